package kueue

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/events"
)

func isExecutorSet(set kueueapi.PodSet) bool { return set.Name == stoker.RoleExecutor }

func isExecutor(pod *corev1.Pod) bool { return pod.Labels[stoker.RoleLabel] == stoker.RoleExecutor }

// GatesExecutors reports whether the resource has executors that wait for quota, under a base Workload that is admitted.
// Only those can be paused. If Workloads cannot be read, it goes by status.
func (w *Workloads) GatesExecutors() bool {
	return w.Queued() && w.Revocation() == nil && w.Report.Kueue.State == stoker.WorkloadAdmitted &&
		(w.Unreadable() || slices.ContainsFunc(w.base.Spec.PodSets, isExecutorSet))
}

// BeginPause takes the executors' slots away. Save status before any executor is stopped.
func (w *Workloads) BeginPause() {
	status := w.Report.Kueue
	status.Floor = &stoker.FloorStatus{State: stoker.FloorReleasing, Number: ptr.Deref(status.Floor, stoker.FloorStatus{}).Number}
}

// ReleaseFloor gives back all quota but the driver's, once a live read shows that no executor holds any. It reports whether that is done.
func (w *Workloads) ReleaseFloor(ctx context.Context) (bool, error) {
	if !w.running() {
		return false, nil
	}
	if freed, err := w.Pods.TheseFreedQuota(ctx, isExecutor); err != nil || !freed {
		return false, err
	}
	// Bursts that wait go first, or they would take the quota that the base is about to give back.
	if err := w.removeAllButBase(ctx); err != nil {
		return false, err
	}
	if hasReclaimed(w.base) {
		return true, nil
	}
	floor := w.base.Spec.PodSets[slices.IndexFunc(w.base.Spec.PodSets, isExecutorSet)]
	if err := w.countBeforeRelease(ctx, stoker.RoleExecutor, w.base); err != nil {
		return false, err
	}
	written, err := w.patchStatus(ctx, w.base, func(base *kueueapi.Workload) {
		base.Status.ReclaimablePods = []kueueapi.ReclaimablePod{{Name: floor.Name, Count: floor.Count}}
	})
	if err != nil {
		return false, err
	}
	w.base = written
	events.Log(ctx, "Gave the floor's quota back", written)
	return true, nil
}

// removeAllButBase reads the Workloads live, since the cache may lack one that was just created.
func (w *Workloads) removeAllButBase(ctx context.Context) error {
	if w.readers == nil {
		return nil
	}
	var live kueueapi.WorkloadList
	ofOwner := client.MatchingLabels{stoker.OwnerUIDLabel: string(w.Owner.UID)}
	if err := w.APIReader.List(ctx, &live, client.InNamespace(w.Owner.Namespace), ofOwner); err != nil {
		return fmt.Errorf("listing Workloads: %w", err)
	}
	var others []*kueueapi.Workload
	for i := range live.Items {
		if workload := &live.Items[i]; w.owns(workload) && (isBurst(workload) || workload.Labels[stoker.GrantLabel] == stoker.GrantFloor) {
			others = append(others, workload)
		}
	}
	if err := w.remove(ctx, others...); err != nil {
		return err
	}
	w.floor = nil
	clear(w.bursts)
	return nil
}

// CompletePause records that ReleaseFloor is done, and describes the quota that was released and the quota that is kept.
func (w *Workloads) CompletePause() (released, kept string) {
	w.setFloorState(stoker.FloorReleased)
	w.Report.Kueue.BurstBackoff = nil // It would delay the resume.
	floor, driver := splitAtFloor(w.base)
	return describeRequest(floor), describeRequest(driver)
}

// EndPause names the floor Workload, which KeepFloor creates once status is saved.
func (w *Workloads) EndPause() { w.nameNextFloor() }

// forgetPause ends the floor together with its attempt. It reports whether that is done.
func (w *Workloads) forgetPause(ctx context.Context) (bool, error) {
	if w.Report.Kueue.FloorState() == "" {
		return true, nil
	}
	if freed, err := w.Pods.AllFreedQuota(ctx); err != nil || !freed {
		return false, err
	}
	if err := w.removeAllButBase(ctx); err != nil {
		return false, err
	}
	w.Report.Kueue.Floor = nil
	return true, nil
}

// hasReclaimed reports whether a Workload has given back a part of its quota. It cannot have that again while it keeps the rest.
func hasReclaimed(workload *kueueapi.Workload) bool {
	return slices.ContainsFunc(workload.Status.ReclaimablePods, func(pods kueueapi.ReclaimablePod) bool { return pods.Count > 0 })
}

// splitAtFloor returns two Workloads with nothing but pod sets: the base's executors, and the rest.
func splitAtFloor(base *kueueapi.Workload) (floor, driver *kueueapi.Workload) {
	floor, driver = &kueueapi.Workload{}, &kueueapi.Workload{}
	for _, set := range base.Spec.PodSets {
		part := driver
		if isExecutorSet(set) {
			part = floor
		}
		part.Spec.PodSets = append(part.Spec.PodSets, *set.DeepCopy())
	}
	return floor, driver
}

// Held is what a Workload requests, less a floor that it has given back.
func Held(workload *kueueapi.Workload) corev1.ResourceList {
	if hasReclaimed(workload) && workload.Labels[stoker.GrantLabel] == stoker.GrantBase {
		_, workload = splitAtFloor(workload)
	}
	return Requests(workload)
}
