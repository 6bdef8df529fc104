package reconciler

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/digest"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/kueue"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=update

// MultiKueue is what a kind provides so that MultiKueue can run it. On the manager, Kueue replaces the resource's whole
// status with the worker's, at any time and with no lock. So the status that counts is kept in a ConfigMap and saved there
// first. The resource's own is a copy, which is written again whenever it differs.
type MultiKueue[T client.Object] struct {
	// Dispatched reports whether this cluster is the resource's manager.
	Dispatched func(T) bool
	// Encode returns the status to keep.
	Encode func(T) (string, error)
	// Restore puts the kept status, which is "" at first, in place of all that is not the worker's to write.
	Restore func(resource T, kept string) error
}

func (k Kind[T]) sideOf(resource T) kueue.Side {
	switch {
	case k.MultiKueue == nil:
		return kueue.Side{}
	case k.MultiKueue.Dispatched(resource):
		return kueue.Side{Manager: true}
	default:
		return kueue.Side{Prebuilt: kueue.PrebuiltFor(resource)}
	}
}

const statusKey = "status.json"

// keptStatus is the ConfigMap with one resource's status.
type keptStatus struct {
	encode func(client.Object) (string, error)
	// latest is nil unless this process knows what the API server has. It has no UID before it is created.
	latest *corev1.ConfigMap
}

func emptyKeptStatus(owner children.Owner) *corev1.ConfigMap {
	const maxStem = 200
	stem := strings.TrimRight(owner.Name[:min(len(owner.Name), maxStem)], ".-")
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.Namespace, Name: stem + "-" + digest.Of(string(owner.UID))[:8] + "-status",
		OwnerReferences: []metav1.OwnerReference{owner.ControllerReference()},
	}}
}

// restoreStatus returns a copy of the resource with the status that was kept.
func (r *Reconciler[T]) restoreStatus(ctx context.Context, status *Status, stored T) (T, error) {
	kept := status.kept
	if kept == nil {
		kept = &keptStatus{encode: func(resource client.Object) (string, error) { return r.kind.MultiKueue.Encode(resource.(T)) }}
	}
	if kept.latest == nil {
		live := emptyKeptStatus(status.owner)
		if err := r.env.APIReader.Get(ctx, client.ObjectKeyFromObject(live), live); client.IgnoreNotFound(err) != nil {
			return stored, fmt.Errorf("reading ConfigMap %s: %w", live.Name, err)
		}
		kept.latest = live
	}
	restored := stored.DeepCopyObject().(T)
	if err := r.kind.MultiKueue.Restore(restored, kept.latest.Data[statusKey]); err != nil {
		name := kept.latest.Name
		kept.latest = nil // It may be mended or deleted.
		return stored, fmt.Errorf("ConfigMap %s does not hold a status: %w", name, err)
	}
	if status.kept == nil {
		status.kept, status.published = kept, events.NewLedger(r.kind.Progress(restored))
	}
	return restored, nil
}

// save does nothing on a nil keptStatus, or if the status is kept already.
func (k *keptStatus) save(ctx context.Context, env Env, resource client.Object) error {
	if k == nil {
		return nil
	}
	if k.latest == nil {
		return errStaleStatus // An earlier write of this reconcile may or may not have happened.
	}
	encoded, err := k.encode(resource)
	if err != nil || encoded == k.latest.Data[statusKey] {
		return err
	}
	next := k.latest.DeepCopy()
	next.Data, k.latest = map[string]string{statusKey: encoded}, nil
	if next.UID != "" {
		err = env.Client.Update(ctx, next)
	}
	if next.UID == "" || apierrors.IsNotFound(err) {
		next.UID, next.ResourceVersion = "", ""
		err = env.Client.Create(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", next.Name, err)
	}
	k.latest = next
	return nil
}
