// Package children creates and removes the objects that a resource owns, other than pods and Workloads.
package children

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
)

// The kinds whose metadata is cached, for the objects that carry stoker.CreatedLabel.
var (
	ConfigMap        = schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}
	Service          = schema.GroupVersionKind{Version: "v1", Kind: "Service"}
	VolumeClaim      = schema.GroupVersionKind{Version: "v1", Kind: "PersistentVolumeClaim"}
	Ingress          = schema.GroupVersionKind{Group: "networking.k8s.io", Version: "v1", Kind: "Ingress"}
	DisruptionBudget = schema.GroupVersionKind{Group: "policy", Version: "v1", Kind: "PodDisruptionBudget"}

	Kinds = []schema.GroupVersionKind{ConfigMap, Service, VolumeClaim, Ingress, DisruptionBudget}
)

// DigestAnnotation identifies the content that a child was made with.
const DigestAnnotation = stoker.Prefix + "digest"

// ErrNameTaken means that an object of the wanted name belongs to somebody else.
var ErrNameTaken = errors.New("already exists and belongs to something else")

// ErrAwaitsCollection means that an object of the wanted name is about to go.
var ErrAwaitsCollection = errors.New("it belongs to a deleted resource with the same name, and is waiting for garbage collection")

// Metadata returns the empty object that stands for a cached kind.
func Metadata(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	return object
}

// MetadataList is Metadata for a list.
func MetadataList(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

// Set is the children of one resource.
type Set struct {
	// Client reads from the cache, and APIReader from the API server.
	Client    client.Client
	APIReader client.Reader
	Owner     Owner
}

// Missing marks the objects with their content, and returns those that the cache does not show as wanted. It makes no request.
func (s Set) Missing(ctx context.Context, objects []client.Object) ([]client.Object, error) {
	var missing []client.Object
	for _, object := range objects {
		if err := Mark(object); err != nil {
			return nil, err
		}
		kind, err := s.Client.GroupVersionKindFor(object)
		if err != nil {
			return nil, fmt.Errorf("creating %s: %w", object.GetName(), err)
		}
		cached := Metadata(kind)
		if !slices.Contains(Kinds, kind) || s.Client.Get(ctx, client.ObjectKeyFromObject(object), cached) != nil ||
			!s.Current(cached, object) {
			missing = append(missing, object)
		}
	}
	return missing, nil
}

// Create creates an object that Missing returned. One that an earlier reconcile made with the same content is kept, one
// with other content is replaced, and somebody else's gives ErrNameTaken.
func (s Set) Create(ctx context.Context, object client.Object) error {
	return s.create(ctx, object, func(context.Context) (bool, error) { return true, nil })
}

func (s Set) create(ctx context.Context, object client.Object, unused func(context.Context) (bool, error)) error {
	kind, err := s.Client.GroupVersionKindFor(object)
	if err != nil {
		return fmt.Errorf("creating %s: %w", object.GetName(), err)
	}
	if err = s.Client.Create(ctx, object); apierrors.IsAlreadyExists(err) {
		err = s.keepOrReplace(ctx, object, Metadata(kind), unused)
	}
	if err != nil {
		return fmt.Errorf("creating %s %s: %w", kind.Kind, object.GetName(), err)
	}
	return nil
}

func upToDate(existing, wanted metav1.Object) bool {
	return existing.GetDeletionTimestamp() == nil &&
		existing.GetAnnotations()[DigestAnnotation] == wanted.GetAnnotations()[DigestAnnotation]
}

func (s Set) keepOrReplace(ctx context.Context, wanted, existing client.Object, unused func(context.Context) (bool, error)) error {
	if err := s.APIReader.Get(ctx, client.ObjectKeyFromObject(wanted), existing); err != nil {
		return err
	}
	if err := s.CheckOwner(existing); err != nil {
		return err
	}
	if upToDate(existing, wanted) {
		return nil
	}
	if free, err := unused(ctx); err != nil || !free {
		return cmp.Or(err, ErrNotReadyForPod)
	}
	if err := s.Delete(ctx, existing); err != nil {
		return err
	}
	return s.Client.Create(ctx, wanted)
}

// CheckOwner returns ErrNameTaken for an object that is somebody else's, and ErrAwaitsCollection for one that is about to go.
func (s Set) CheckOwner(existing metav1.Object) error {
	switch controller := metav1.GetControllerOfNoCopy(existing); {
	case s.Owner.Controls(existing):
		return nil
	case controller != nil && controller.Kind == s.Owner.Kind.Kind && controller.Name == s.Owner.Name:
		return ErrAwaitsCollection
	default:
		return ErrNameTaken
	}
}

// List returns the cached children of one of Kinds. They are shared with the cache: never change them.
func (s Set) List(ctx context.Context, kind schema.GroupVersionKind) ([]*metav1.PartialObjectMetadata, error) {
	list := MetadataList(kind)
	if err := s.Client.List(ctx, list, s.Owner.Children()...); err != nil {
		return nil, fmt.Errorf("listing %ss: %w", kind.Kind, err)
	}
	var owned []*metav1.PartialObjectMetadata
	for i := range list.Items {
		if s.Owner.Controls(&list.Items[i]) {
			list.Items[i].SetGroupVersionKind(kind)
			owned = append(owned, &list.Items[i])
		}
	}
	return owned, nil
}

// Sweep deletes one batch of the cached children of the given kinds that are no longer wanted.
func (s Set) Sweep(ctx context.Context, unwanted func(metav1.Object) bool, kinds ...schema.GroupVersionKind) error {
	left := BatchSize
	for _, kind := range kinds {
		owned, err := s.List(ctx, kind)
		if err != nil {
			return err
		}
		for _, child := range owned {
			if !unwanted(child) || child.DeletionTimestamp != nil {
				continue
			}
			if err := s.Delete(ctx, child); err != nil {
				return err
			}
			if left--; left == 0 {
				return nil
			}
		}
	}
	return nil
}

// Delete deletes that very child, not a later one with its name.
func (s Set) Delete(ctx context.Context, child client.Object) error {
	if child.GetDeletionTimestamp() != nil {
		return nil
	}
	uid := child.GetUID()
	err := s.Client.Delete(ctx, child, client.Preconditions{UID: &uid})
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting %s: %w", child.GetName(), err)
	}
	return nil
}
