package kueue

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/dryrun"
)

// +kubebuilder:rbac:groups=sparkoperator.k8s.io,resources=sparkapplications,verbs=create

// foreign returns the Workloads that Kueue's own integration made for any resource of this kind and name,
// and is not done with.
func (k *Client) foreign(ctx context.Context, ref children.Owner) ([]*metav1.PartialObjectMetadata, error) {
	readers := k.readers.Load()
	if readers == nil {
		return nil, nil
	}
	list := children.MetadataList(workloadKind)
	if err := readers.Foreign.List(ctx, list, ref.Children()...); err != nil {
		return nil, fmt.Errorf("listing other Workloads: %w", err)
	}
	var found []*metav1.PartialObjectMetadata
	for i := range list.Items {
		workload := &list.Items[i]
		if workload.Labels[stoker.GrantLabel] == "" && controllerutil.ContainsFinalizer(workload, kueueapi.ResourceInUseFinalizerName) &&
			metav1.GetControllerOfNoCopy(workload).APIVersion == ref.Kind.GroupVersion().String() {
			workload.SetGroupVersionKind(workloadKind)
			found = append(found, workload)
		}
	}
	return found, nil
}

// ForeignOwners returns the UIDs of the resources of this kind and name for which Kueue's own integration holds a Workload.
func (k *Client) ForeignOwners(ctx context.Context, ref children.Owner) ([]types.UID, error) {
	workloads, err := k.foreign(ctx, ref)
	var owners []types.UID
	for _, workload := range workloads {
		owners = append(owners, metav1.GetControllerOfNoCopy(workload).UID)
	}
	return owners, err
}

// dropStaleForeign deletes the Workloads of Kueue's own integration once that has been turned off.
// Nobody else would, and they may hold quota.
func (w *Workloads) dropStaleForeign(ctx context.Context, resource client.Object) error {
	if len(w.foreign) == 0 {
		return nil
	}
	if on, err := dryrun.WebhookSuspends(ctx, w.Client, w.Owner, resource); err != nil || on {
		w.probeAgain(stoker.ReasonKueueIntegrationEnabled)
		return err
	}
	if freed, err := w.Pods.AllFreedQuota(ctx); err != nil || !freed {
		return err
	}
	if err := removeAll(ctx, w, w.foreign); err != nil {
		return err
	}
	w.foreign = nil
	return nil
}
