package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// BatchSize is how many children one step of a reconcile creates or deletes, so that no resource keeps a worker for long.
// The watch on those children triggers the reconcile that goes on.
const BatchSize = 10

// ErrNotReadyForPod means that the pod must not be created in this reconcile, and that a watch triggers the next.
// Either a pod already relies on a child with other content than is wanted now, or there are more claims to create than one batch.
var ErrNotReadyForPod = errors.New("is not ready for a new pod")

// EnsureBeforePod creates the missing objects that a pod is about to rely on. An earlier reconcile may have made the pod
// too and lost its status write, so it replaces one only if noPod says yes, and otherwise gives ErrNotReadyForPod.
func (s Set) EnsureBeforePod(ctx context.Context, objects []client.Object, noPod func(context.Context) (bool, error)) error {
	missing, err := s.Missing(ctx, objects)
	if err == nil && len(missing) > BatchSize {
		missing, err = s.withoutOthersClaims(ctx, missing)
	}
	if err != nil {
		return err
	}
	claims := 0
	for _, object := range missing {
		// Only claims can be many.
		if isClaim(object) {
			if claims++; claims > BatchSize {
				return ErrNotReadyForPod
			}
		}
		err := s.create(ctx, object, noPod)
		if isClaim(object) && errors.Is(err, ErrNameTaken) {
			continue // The user named a claim that exists: it is theirs to mount.
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// withoutOthersClaims leaves out the claims that the user made. They never reach the cache, so they would fill every batch.
func (s Set) withoutOthersClaims(ctx context.Context, objects []client.Object) ([]client.Object, error) {
	list := MetadataList(VolumeClaim)
	if err := s.APIReader.List(ctx, list, client.InNamespace(s.Owner.Namespace)); err != nil {
		return nil, fmt.Errorf("listing claims: %w", err)
	}
	others := sets.New[string]()
	for i := range list.Items {
		if errors.Is(s.CheckOwner(&list.Items[i]), ErrNameTaken) {
			others.Insert(list.Items[i].Name)
		}
	}
	return slices.DeleteFunc(objects, func(object client.Object) bool { return isClaim(object) && others.Has(object.GetName()) }), nil
}

func isClaim(object metav1.Object) bool {
	_, is := object.(*corev1.PersistentVolumeClaim)
	return is
}
