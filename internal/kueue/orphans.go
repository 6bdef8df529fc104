package kueue

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/pods"
)

// addSecondOwner makes one of the resource's Services an owner of each Workload that has a pod on a node.
//
// Deleting a resource with the orphan policy leaves its pods running, and takes its owner reference off its Workloads.
// From 0.18 on, Kueue frees the quota of a Workload that has no owner left. The Service is orphaned too, so its reference
// stays; any other deletion takes the Service along. Waiting for a node keeps this write off the launch.
func (w *Workloads) addSecondOwner(ctx context.Context) error {
	if !w.running() {
		return nil
	}
	inUse := sets.New[string]()
	for _, pod := range w.Pods.All() {
		if pods.Live(pod) && pod.Spec.NodeName != "" {
			inUse.Insert(boundTo(pod))
		}
	}
	exposed := slices.DeleteFunc(w.workloads(), func(workload *kueueapi.Workload) bool {
		return !inUse.Has(workload.Name) || !runnable(workload) || len(workload.OwnerReferences) != 1
	})
	if len(exposed) == 0 {
		return nil
	}
	services, err := children.Set{Client: w.Client, Owner: w.Owner}.List(ctx, children.Service)
	services = slices.DeleteFunc(services, func(service *metav1.PartialObjectMetadata) bool { return service.DeletionTimestamp != nil })
	if len(services) == 0 {
		return err
	}
	service := slices.MinFunc(services, func(a, b *metav1.PartialObjectMetadata) int { return strings.Compare(a.Name, b.Name) })
	// Each write triggers the next reconcile, which does the rest.
	for _, workload := range exposed[:min(len(exposed), maxBindingsPerReconcile)] {
		if err := w.patch(ctx, workload, func(workload *kueueapi.Workload) {
			workload.OwnerReferences = append(workload.OwnerReferences, metav1.OwnerReference{
				APIVersion: children.Service.Version, Kind: children.Service.Kind, Name: service.Name, UID: service.UID,
			})
		}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// inheritSecondOwner spares addSecondOwner a write for a new Workload.
func inheritSecondOwner(workload, base *kueueapi.Workload) {
	for _, owner := range base.OwnerReferences {
		if owner.Kind == children.Service.Kind {
			workload.OwnerReferences = append(workload.OwnerReferences, owner)
		}
	}
}

// workloads returns all of Stoker's Workloads for the resource, by name.
func (w *Workloads) workloads() []*kueueapi.Workload {
	all := slices.Concat(w.spent, w.spentFloors)
	if w.floor != nil {
		all = append(all, w.floor)
	}
	if w.base != nil {
		all = append(all, w.base)
	}
	for _, burst := range w.bursts {
		all = append(all, burst)
	}
	slices.SortFunc(all, func(a, b *kueueapi.Workload) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// PodsWithoutQuota returns the live pods whose Workload was evicted, finished or deleted, or is gone.
// It is for a resource that is gone, whose pods may run on only for as long as they have quota.
func (w *Workloads) PodsWithoutQuota(ctx context.Context) ([]*corev1.Pod, error) {
	if w.readers == nil {
		return nil, nil // Workloads cannot be read, which does not show that they are gone.
	}
	covers := map[string]bool{}
	for _, workload := range w.workloads() {
		if runnable(workload) {
			covers[workload.Name] = true
		}
	}
	var found []*corev1.Pod
	for _, pod := range w.Pods.Where(func(pod *corev1.Pod) bool { return pods.Live(pod) && boundTo(pod) != "" }) {
		name := boundTo(pod)
		if _, known := covers[name]; !known {
			// The cache may lag behind the admission that the pod was released on.
			live, err := w.get(ctx, name)
			if err != nil {
				return nil, err
			}
			covers[name] = live != nil && runnable(live)
		}
		if !covers[name] {
			found = append(found, pod)
		}
	}
	return found, nil
}
