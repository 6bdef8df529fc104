// Package apierror sorts the errors of requests to the API server by what they tell.
package apierror

import (
	"errors"
	"net/http"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
)

// Refused reports whether the API server looked at a request and said no. A conflict, throttling, a
// timeout and a fault on the way there are not refusals. A webhook that fails closed is one.
func Refused(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	switch code := status.Status().Code; code {
	case http.StatusNotFound, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return false
	case http.StatusInternalServerError:
		return !apierrors.IsServerTimeout(err) && !strings.Contains(err.Error(), "etcdserver:")
	case http.StatusForbidden:
		// That is how admission answers while an API server starts, and to an owner reference for half a minute after its CRD has come.
		return !strings.Contains(err.Error(), "not yet ready to handle request") &&
			!strings.Contains(err.Error(), "cannot find RESTMapping for APIVersion")
	default:
		return code >= http.StatusBadRequest && code < http.StatusInternalServerError
	}
}

// QuotaFull reports whether a ResourceQuota has no room for the object now, or has not been counted yet.
func QuotaFull(err error) bool {
	return apierrors.IsForbidden(err) &&
		(strings.Contains(err.Error(), "exceeded quota") || strings.Contains(err.Error(), "status unknown for quota"))
}

var denial = regexp.MustCompile(`is forbidden: User "[^"]*" cannot \w+ resource`)

// Denied reports whether the operator lacked the right. That says nothing about the object, and may pass
// by itself: an API server that has just started denies everything until it has read the roles.
func Denied(err error) bool { return apierrors.IsForbidden(err) && denial.MatchString(err.Error()) }

// Permanent reports whether the same create will be refused again unless somebody changes something.
func Permanent(err error) bool {
	switch {
	case !Refused(err), Denied(err), QuotaFull(err), apierrors.IsInternalError(err), apierrors.IsUnauthorized(err):
		return false
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return false
	default:
		// Kueue's pod webhook looks the pod's owner up in a cache, and refuses pods of one that is too new.
		return !strings.Contains(err.Error(), "workload owner not found")
	}
}

// KindGone reports whether a create failed because the kind's CRD is missing, or is being removed.
func KindGone(err error) bool {
	return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) ||
		err != nil && strings.Contains(err.Error(), "custom resource definition is terminating")
}
