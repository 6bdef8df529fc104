package children

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/internal/apierror"
)

// DeleteOptional deletes a child of a kind whose CRD may be absent. Such a kind is not among Kinds, since it cannot be
// watched: Missing always returns its objects, Sweep never finds them, and the owner must record their names.
func (s Set) DeleteOptional(ctx context.Context, kind schema.GroupVersionKind, name string) error {
	child := Metadata(kind)
	err := s.APIReader.Get(ctx, client.ObjectKey{Namespace: s.Owner.Namespace, Name: name}, child)
	if err == nil && s.Owner.Controls(child) {
		err = s.Delete(ctx, child)
	}
	if client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("removing %s %s: %w", kind.Kind, name, err)
	}
	return nil
}

// Refused reports whether writing a child again would fail again. Its owner may be able to run without it.
func Refused(err error) bool {
	return apierror.Permanent(err) || apierror.QuotaFull(err) || apierror.KindGone(err) || errors.Is(err, ErrNameTaken)
}
