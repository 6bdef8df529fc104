package simulation

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/test/model"
)

const (
	flavor        = "standard"
	givenUpReason = "DeactivatedDueToMaximumExecutionTimeExceeded"
)

func holds(workload *kueueapi.Workload, conditionType string) bool {
	return meta.IsStatusConditionTrue(workload.Status.Conditions, conditionType)
}

func isBurst(workload *kueueapi.Workload) bool {
	return workload.Labels[stoker.GrantLabel] == stoker.GrantBurst
}

func conditionOf(workload *kueueapi.Workload, conditionType string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(workload.Status.Conditions, conditionType), metav1.Condition{})
}

func (w *world) setCondition(workload *kueueapi.Workload, conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&workload.Status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message, LastTransitionTime: w.stamp(),
		ObservedGeneration: workload.Generation,
	})
}

// kueueMoves follows Kueue's scheduler and Workload controller, with quota that comes and goes at random.
func (w *world) kueueMoves() []move {
	var moves []move
	for _, workload := range w.workloads() {
		if holds(workload, kueueapi.WorkloadFinished) {
			continue
		}
		kueue := func(weight int, benign bool, what string, change func(*kueueapi.Workload)) {
			moves = append(moves, move{
				weight: weight, benign: benign, what: "kueue " + what + " " + workload.Name, do: func() { edit(w.store, workload, change) },
			})
		}
		evict := func(reason string) func(*kueueapi.Workload) {
			return func(workload *kueueapi.Workload) {
				w.setCondition(workload, kueueapi.WorkloadEvicted, metav1.ConditionTrue, reason, "evicted")
			}
		}
		active, evicted := ptr.Deref(workload.Spec.Active, true), holds(workload, kueueapi.WorkloadEvicted)
		switch {
		case !active && !evicted:
			kueue(30, true, "evicts the deactivated", evict(kueueapi.WorkloadDeactivated))
			kueue(3, false, "is too slow for the deactivation of", reactivate)
		case !active:
			kueue(10, true, "reactivates", reactivate)
		case model.HoldsQuota(workload) && evicted:
			if conditionOf(workload, kueueapi.WorkloadEvicted).Reason == kueueapi.WorkloadEvictedByPreemption {
				// The scheduler can preempt a Workload whose admission it has yet to write.
				kueue(5, false, "overwrites the preemption of", func(workload *kueueapi.Workload) {
					meta.RemoveStatusCondition(&workload.Status.Conditions, kueueapi.WorkloadEvicted)
				})
			}
		case model.HoldsQuota(workload):
			if !holds(workload, kueueapi.WorkloadAdmitted) {
				kueue(40, true, "passes the checks of", w.admit)
			}
			kueue(3, false, "preempts", evict(kueueapi.WorkloadEvictedByPreemption))
			kueue(1, false, "times out", evict(kueueapi.WorkloadEvictedByPodsReadyTimeout))
			kueue(1, false, "gives up on", func(workload *kueueapi.Workload) {
				workload.Spec.Active = new(false)
				evict(givenUpReason)(workload)
			})
		case conditionOf(workload, kueueapi.WorkloadRequeued).Status == metav1.ConditionFalse:
			kueue(20, true, "requeues", func(workload *kueueapi.Workload) {
				w.setCondition(workload, kueueapi.WorkloadRequeued, metav1.ConditionTrue, kueueapi.WorkloadBackoffFinished, "")
			})
		case w.obstacle == queueFull && isBurst(workload):
		case conditionOf(workload, kueueapi.WorkloadQuotaReserved).Reason != kueueapi.WorkloadOnHold:
			kueue(40, true, "admits", func(workload *kueueapi.Workload) { w.reserve(workload); w.admit(workload) })
			kueue(8, false, "reserves quota for", w.reserve)
			kueue(8, false, "explains", func(workload *kueueapi.Workload) {
				w.setCondition(workload, kueueapi.WorkloadQuotaReserved, metav1.ConditionFalse, "Pending",
					fmt.Sprintf("insufficient unused quota for cpu, %d more needed", w.version))
			})
		}
		if active {
			kueue(1, false, "is told to deactivate", func(workload *kueueapi.Workload) { workload.Spec.Active = new(false) })
		}
		moves = append(moves, move{weight: 1, what: "somebody deletes Workload " + workload.Name, do: func() { w.delete(workload, false) }})
	}
	return moves
}

func reactivate(workload *kueueapi.Workload) { workload.Spec.Active = new(true) }

func (w *world) reserve(workload *kueueapi.Workload) {
	workload.Status.Admission = &kueueapi.Admission{ClusterQueue: "shared"}
	for _, set := range workload.Spec.PodSets {
		charged := model.Requests(set.Template.Spec)
		for name, each := range charged {
			each.Mul(int64(set.Count))
			charged[name] = each
		}
		workload.Status.Admission.PodSetAssignments = append(workload.Status.Admission.PodSetAssignments, kueueapi.PodSetAssignment{
			Name: set.Name, Count: &set.Count, ResourceUsage: charged,
			Flavors: map[corev1.ResourceName]kueueapi.ResourceFlavorReference{corev1.ResourceCPU: flavor},
		})
	}
	w.setCondition(workload, kueueapi.WorkloadQuotaReserved, metav1.ConditionTrue, "QuotaReserved", "")
	if holds(workload, kueueapi.WorkloadEvicted) {
		w.setCondition(workload, kueueapi.WorkloadEvicted, metav1.ConditionFalse, "QuotaReserved", "")
	}
}

func (w *world) admit(workload *kueueapi.Workload) {
	w.setCondition(workload, kueueapi.WorkloadAdmitted, metav1.ConditionTrue, "Admitted", "")
}
