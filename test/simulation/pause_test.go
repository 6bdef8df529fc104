package simulation

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/test/model"
)

// This file checks what the promises mean for a pause.

func (w *world) suspendPolicy() stoker.SuspendPolicy {
	return pick(w, []stoker.SuspendPolicy{"", stoker.SuspendKeepDriver, stoker.SuspendKeepDriver})
}

func isExecutor(pod *corev1.Pod) bool { return pod.Labels[stoker.RoleLabel] == stoker.RoleExecutor }

// phaseOfOwner is "" for the pod of a resource that is gone.
func (w *world) phaseOfOwner(pod *corev1.Pod) string {
	for _, resource := range w.resources() {
		if resource.GetUID() == model.OwnerUID(pod) {
			return progressOf(resource).Phase
		}
	}
	return ""
}

// isFloorOfRunningDriver reports whether a Workload has slots that may stay empty, as the base's may.
func (w *world) isFloorOfRunningDriver(workload *kueueapi.Workload) bool {
	return slices.ContainsFunc(w.resources(), func(resource client.Object) bool {
		status := progressOf(resource)
		return status.Kueue.FloorState() == stoker.FloorAdmitted && status.Kueue.Floor.WorkloadUID == workload.UID &&
			(status.Phase == stoker.PhaseRunning || status.Phase == stoker.PhaseDegraded)
	})
}

// restsPaused reports whether a resource is paused, and is meant to be.
func restsPaused(resource client.Object, suspend *bool, policy stoker.SuspendPolicy) bool {
	return progressOf(resource).Phase == stoker.PhasePaused && ptr.Deref(suspend, false) && policy == stoker.SuspendKeepDriver
}

// checkPause holds a new status against the store.
func (w *world) checkPause(before, after client.Object) {
	was, is := progressOf(before), progressOf(after)
	if state := is.Kueue.FloorState(); state != "" {
		w.reached.Insert("floor " + string(state))
	}
	if meta.IsStatusConditionTrue(is.Conditions, stoker.ConditionSuspended) !=
		(is.Phase == stoker.PhasePaused || is.Phase == stoker.PhaseSuspended) {
		w.fail(6, "%s is %s, and its Suspended condition disagrees", after.GetName(), is.Phase)
	}
	if is.Phase != stoker.PhasePaused || was.Phase == is.Phase {
		return
	}
	w.ledger(after.GetUID()).happened[stoker.EventSuspendHeld]++
	for _, pod := range w.podsOf(after.GetUID()) {
		if isExecutor(pod) && w.occupies(pod) {
			w.fail(6, "%s is PAUSED while %s runs", after.GetName(), pod.Name)
		}
	}
	for _, workload := range w.workloads() {
		switch {
		case model.OwnerUID(workload) != after.GetUID() || holds(workload, kueueapi.WorkloadFinished):
		case workload.Labels[stoker.GrantLabel] != stoker.GrantBase:
			w.fail(2, "%s is PAUSED, but Workload %s is left", after.GetName(), workload.Name)
		case workload.UID == is.Kueue.WorkloadUID && model.Reclaimed(workload, stoker.RoleExecutor) != workload.Spec.PodSets[1].Count:
			w.fail(2, "%s is PAUSED, but Workload %s keeps its floor", after.GetName(), workload.Name)
		}
	}
}

// checkReleaseAroundPause checks a pod that has just been released on a Workload.
func (w *world) checkReleaseAroundPause(pod *corev1.Pod, workload *kueueapi.Workload) {
	if phase := w.phaseOfOwner(pod); phase == stoker.PhasePausing || phase == stoker.PhasePaused {
		w.fail(1, "%s was released while its job is %s", pod.Name, phase)
	}
	if model.Reclaimed(workload, stoker.RoleExecutor) > 0 {
		w.fail(1, "%s was released on Workload %s, which has given its floor back", pod.Name, workload.Name)
	}
}

func (w *world) checkReclaimed(before, after *kueueapi.Workload) {
	if before == nil || after == nil {
		return
	}
	switch was, is := model.Reclaimed(before, stoker.RoleExecutor), model.Reclaimed(after, stoker.RoleExecutor); {
	case is > was && slices.ContainsFunc(w.occupants(after.Name), isExecutor):
		w.fail(2, "Workload %s gave its floor back under an executor", after.Name)
	case is < was && model.HoldsQuota(after):
		w.fail(1, "Workload %s took its floor back, which Kueue refuses", after.Name)
	}
}
