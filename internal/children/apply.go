package children

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/digest"
)

const fieldManager = "stoker"

// Apply is Create for a child that must keep its identity through edits, such as a Service with its
// address: one with other content is changed in place. The metadata of its kind must be cached.
func (s Set) Apply(ctx context.Context, object client.Object) error {
	kind, err := s.Client.GroupVersionKindFor(object)
	if err != nil {
		return fmt.Errorf("applying %s: %w", object.GetName(), err)
	}
	if err := Mark(object); err != nil {
		return err
	}
	if cached := Metadata(kind); s.Client.Get(ctx, client.ObjectKeyFromObject(object), cached) == nil && s.Current(cached, object) {
		return nil
	}
	return s.WriteIfStale(ctx, object)
}

// Mark records an object's content in its DigestAnnotation.
func Mark(object client.Object) error {
	content, err := digest.OfJSON(object)
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), map[string]string{DigestAnnotation: content}))
	return err
}

// Current reports whether an existing child was made from the marked object.
func (s Set) Current(existing, marked metav1.Object) bool {
	return s.Owner.Controls(existing) && upToDate(existing, marked)
}

// Write creates the object or changes it in place, leaving alone the fields that others have added.
// Somebody else's object gives ErrNameTaken.
func (s Set) Write(ctx context.Context, object client.Object) error {
	return s.writeUnless(ctx, object, func(metav1.Object) bool { return false })
}

// WriteIfStale is Write for a marked object that the cache lacks. The cache may only lag, but one that lost its label never reaches it.
func (s Set) WriteIfStale(ctx context.Context, object client.Object) error {
	return s.writeUnless(ctx, object, func(live metav1.Object) bool {
		return s.Current(live, object) && live.GetLabels()[stoker.CreatedLabel] != ""
	})
}

func (s Set) writeUnless(ctx context.Context, object client.Object, willDo func(live metav1.Object) bool) error {
	kind, err := s.Client.GroupVersionKindFor(object)
	if err == nil {
		object.GetObjectKind().SetGroupVersionKind(kind)
		err = s.write(ctx, object, Metadata(kind), willDo)
	}
	if err != nil {
		return fmt.Errorf("applying %s %s: %w", kind.Kind, object.GetName(), err)
	}
	return nil
}

func (s Set) write(ctx context.Context, object, existing client.Object, willDo func(metav1.Object) bool) error {
	if err := s.APIReader.Get(ctx, client.ObjectKeyFromObject(object), existing); client.IgnoreNotFound(err) != nil {
		return err
	}
	if existing.GetUID() != "" {
		if err := s.CheckOwner(existing); err != nil || willDo(existing) {
			return err
		}
		if existing.GetDeletionTimestamp() != nil {
			return errors.New("its predecessor is still being deleted")
		}
		object.SetUID(existing.GetUID())
	}
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	err = s.Client.Patch(ctx, object, client.RawPatch(types.ApplyPatchType, body), client.FieldOwner(fieldManager), client.ForceOwnership)
	if _, isService := object.(*corev1.Service); isService && existing.GetUID() != "" && changesHeadlessness(err) {
		return s.Delete(ctx, existing) // Its going triggers the reconcile that makes the new one.
	}
	return err
}

func changesHeadlessness(err error) bool {
	return apierrors.IsInvalid(err) && strings.Contains(err.Error(), "spec.clusterIP") &&
		strings.Contains(err.Error(), corev1.ClusterIPNone)
}
