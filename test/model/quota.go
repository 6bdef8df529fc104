package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
)

// OwnerUID is the UID of the resource that a pod, a Workload or another child is labelled with.
func OwnerUID(child metav1.Object) types.UID {
	return types.UID(child.GetLabels()[stoker.OwnerUIDLabel])
}

// Terminal reports whether a pod is Succeeded or Failed.
func Terminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Stopped reports whether a pod no longer uses a node, and never will.
func Stopped(pod *corev1.Pod) bool {
	return Terminal(pod) || pod.DeletionTimestamp != nil && (pod.Spec.NodeName == "" || ptr.Deref(pod.DeletionGracePeriodSeconds, 1) == 0)
}

// Gated reports whether a pod still waits behind Stoker's scheduling gate.
func Gated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: stoker.QuotaGate})
}

// Requests is what the scheduler reserves for a pod.
func Requests(spec corev1.PodSpec) corev1.ResourceList {
	return resourcehelper.PodRequests(&corev1.Pod{Spec: spec}, resourcehelper.PodResourcesOptions{})
}

func is(w *kueue.Workload, condition string) bool {
	return w != nil && meta.IsStatusConditionTrue(w.Status.Conditions, condition)
}

// HoldsQuota reports whether quota is reserved for a Workload. It ignores deactivation, where Kueue frees the quota
// without waiting for the pods.
func HoldsQuota(w *kueue.Workload) bool {
	return is(w, kueue.WorkloadQuotaReserved) && w.Status.Admission != nil && !is(w, kueue.WorkloadFinished)
}

// Admitted reports whether a Workload holds quota and has passed its checks.
func Admitted(w *kueue.Workload) bool {
	return HoldsQuota(w) && is(w, kueue.WorkloadAdmitted)
}

// Reclaimed is the number of a pod set's pods whose quota a Workload has given back.
func Reclaimed(w *kueue.Workload, set kueue.PodSetReference) int32 {
	for _, pods := range w.Status.ReclaimablePods {
		if pods.Name == set {
			return pods.Count
		}
	}
	return 0
}

// Usage is the quota that Kueue charges a Workload with a reservation.
func Usage(w *kueue.Workload) corev1.ResourceList {
	total := corev1.ResourceList{}
	for _, assignment := range w.Status.Admission.PodSetAssignments {
		count := int64(ptr.Deref(assignment.Count, 1))
		left := count - int64(Reclaimed(w, assignment.Name))
		for name, all := range assignment.ResourceUsage {
			if left < count {
				all = *resource.NewMilliQuantity(all.MilliValue()/count*left, all.Format)
			}
			sum := total[name]
			sum.Add(all)
			total[name] = sum
		}
	}
	return total
}

// revoked reports whether Kueue wants a Workload's pods stopped.
func revoked(w *kueue.Workload) bool {
	return !ptr.Deref(w.Spec.Active, true) || is(w, kueue.WorkloadEvicted) && HoldsQuota(w)
}

// QueueEvents returns the reasons of the events that may each report this change of a base or floor Workload once.
// before is nil for one that is first seen, and after for a removal.
func QueueEvents(before, after *kueue.Workload) []string {
	if after == nil {
		return nil
	}
	became := func(state func(*kueue.Workload) bool) bool { return state(after) && (before == nil || !state(before)) }
	mayRun := func(w *kueue.Workload) bool { return Admitted(w) && !revoked(w) }
	waits := func(w *kueue.Workload) bool { return w.Status.Admission == nil && !revoked(w) }

	var reasons []string
	// Every Workload has waited once, even one that is first seen admitted, as in a restored recording.
	if before == nil || became(waits) || before.Spec.QueueName != after.Spec.QueueName {
		reasons = append(reasons, stoker.EventAdmissionPending)
	}
	// An eviction that Kueue takes back counts as a new admission.
	if became(Admitted) || became(mayRun) {
		reasons = append(reasons, stoker.EventAdmitted)
	}
	if became(revoked) {
		reasons = append(reasons, stoker.EventEvicted)
	}
	return reasons
}
