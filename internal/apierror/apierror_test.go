package apierror

import (
	"context"
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestSorting(t *testing.T) {
	pods := schema.GroupResource{Resource: "pods"}
	forbidden := func(why string) error { return apierrors.NewForbidden(pods, "pi", errors.New(why)) }
	for name, c := range map[string]struct {
		err                error
		refused, permanent bool
	}{
		"no error":                {nil, false, false},
		"a timeout":               {context.DeadlineExceeded, false, false},
		"unavailable":             {apierrors.NewServiceUnavailable(""), false, false},
		"throttled":               {apierrors.NewTooManyRequests("", 1), false, false},
		"a conflict":              {apierrors.NewConflict(pods, "pi", errors.New("")), false, false},
		"etcd":                    {apierrors.NewInternalError(errors.New("etcdserver: leader changed")), false, false},
		"a webhook that is down":  {apierrors.NewInternalError(errors.New("failed calling webhook")), true, false},
		"an expired token":        {apierrors.NewUnauthorized(""), true, false},
		"admission that starts":   {forbidden("not yet ready to handle request"), false, false},
		"an owner of a new kind":  {forbidden("cannot set blockOwnerDeletion: cannot find RESTMapping for APIVersion a/v1"), false, false},
		"roles not read yet":      {forbidden(`User "stoker" cannot create resource "pods" in API group ""`), true, false},
		"a full quota":            {forbidden("exceeded quota: team"), true, false},
		"an owner new to Kueue":   {forbidden("workload owner not found"), true, false},
		"a quota's missing limit": {forbidden("failed quota: team: must specify limits.cpu"), true, true},
		"invalid, and wrapped":    {fmt.Errorf("creating: %w", apierrors.NewInvalid(schema.GroupKind{}, "pi", nil)), true, true},
	} {
		if Refused(c.err) != c.refused || Permanent(c.err) != c.permanent {
			t.Errorf("%s: refused %t, permanent %t", name, Refused(c.err), Permanent(c.err))
		}
	}
}
