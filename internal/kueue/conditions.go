package kueue

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

func condition(workload *kueueapi.Workload, conditionType string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(workload.Status.Conditions, conditionType), metav1.Condition{})
}

func is(workload *kueueapi.Workload, conditionType string) bool {
	return meta.IsStatusConditionTrue(workload.Status.Conditions, conditionType)
}

func reserved(workload *kueueapi.Workload) bool { return is(workload, kueueapi.WorkloadQuotaReserved) }
func finished(workload *kueueapi.Workload) bool { return is(workload, kueueapi.WorkloadFinished) }
func active(workload *kueueapi.Workload) bool   { return ptr.Deref(workload.Spec.Active, true) }

func admitted(workload *kueueapi.Workload) bool {
	return is(workload, kueueapi.WorkloadAdmitted) && workload.Status.Admission != nil
}

// over reports whether the Workload has ended for good.
func over(workload *kueueapi.Workload) bool {
	return finished(workload) || workload.DeletionTimestamp != nil
}

// revoked reports whether Kueue has taken the quota back, or waits for us to give it back.
// Evicted stays true on a Workload that is in the queue again, until its next reservation.
func revoked(workload *kueueapi.Workload) bool {
	return !active(workload) || (is(workload, kueueapi.WorkloadEvicted) && reserved(workload))
}

// runnable reports whether pods may run on the Workload. Admitted alone stays true through an eviction.
func runnable(workload *kueueapi.Workload) bool {
	return admitted(workload) && !revoked(workload) && !over(workload)
}

func onHold(workload *kueueapi.Workload) bool {
	return !reserved(workload) && condition(workload, kueueapi.WorkloadQuotaReserved).Reason == kueueapi.WorkloadOnHold
}

// inQueue reports whether Kueue's scheduler considers the Workload, or has just reserved quota for it.
func inQueue(workload *kueueapi.Workload) bool {
	held := onHold(workload) || condition(workload, kueueapi.WorkloadRequeued).Status == metav1.ConditionFalse
	return !revoked(workload) && (reserved(workload) || !held)
}

// Revocation is why the pods of a Workload must stop.
type Revocation struct {
	// Reason and Message are Kueue's.
	Reason, Message string
	// Final means that Kueue has given up on the Workload: its time limit, its requeue limit or a rejected check.
	Final bool
}

// Preempted reports whether the quota went to another Workload.
func (r *Revocation) Preempted() bool { return r.Reason == kueueapi.WorkloadEvictedByPreemption }

const deactivatedDueTo = kueueapi.WorkloadDeactivated + "DueTo"

// EvictedOnManager is the reason with which MultiKueue passes an eviction on to the worker. The manager queues the job again.
const EvictedOnManager = deactivatedDueTo + kueueapi.WorkloadEvictedOnManagerCluster

// usedSeconds is how long the Workload has been admitted, over all its admissions.
func usedSeconds(workload *kueueapi.Workload, now time.Time) int32 {
	used := ptr.Deref(workload.Status.AccumulatedPastExecutionTimeSeconds, 0)
	if since := condition(workload, kueueapi.WorkloadAdmitted); since.Status == metav1.ConditionTrue {
		used += int32(max(0, now.Sub(since.LastTransitionTime.Time).Seconds()))
	}
	return used
}

func revocation(workload *kueueapi.Workload, now time.Time) *Revocation {
	evicted, target := condition(workload, kueueapi.WorkloadEvicted), condition(workload, kueueapi.WorkloadDeactivationTarget)
	isEvicted, limit := evicted.Status == metav1.ConditionTrue, workload.Spec.MaximumExecutionTimeSeconds
	switch {
	case active(workload) && isEvicted:
		return &Revocation{Reason: evicted.Reason, Message: evicted.Message}
	case active(workload):
		return &Revocation{Reason: "AdmissionCleared", Message: "The workload is no longer admitted"}
	case target.Status == metav1.ConditionTrue:
		// Kueue has deactivated the Workload, and not yet turned its reason into an eviction.
		return &Revocation{Reason: deactivatedDueTo + target.Reason, Message: "The workload is deactivated due to " + target.Message,
			Final: deactivatedDueTo+target.Reason != EvictedOnManager}
	case isEvicted && strings.HasPrefix(evicted.Reason, deactivatedDueTo):
		return &Revocation{Reason: evicted.Reason, Message: evicted.Message, Final: evicted.Reason != EvictedOnManager}
	case isEvicted && evicted.Reason != kueueapi.WorkloadDeactivated && limit != nil && usedSeconds(workload, now) >= *limit:
		// The time ran out while the pods were stopping for an earlier eviction, whose reason Kueue keeps.
		return &Revocation{
			Reason:  deactivatedDueTo + kueueapi.WorkloadMaximumExecutionTimeExceeded,
			Message: "The workload is deactivated due to exceeding the maximum execution time", Final: true,
		}
	default:
		return &Revocation{Reason: kueueapi.WorkloadDeactivated, Message: "The workload is deactivated"}
	}
}

// withAdvice says where to look after a rejected admission check, whose own words Kueue erases when it evicts the Workload.
func (r *Revocation) withAdvice(workload *kueueapi.Workload) *Revocation {
	if r.Reason == deactivatedDueTo+kueueapi.WorkloadEvictedByAdmissionCheck {
		r.Message += ". The events of Workload " + workload.Name + " say why. MultiKueue's check rejects a job without spec.managedBy, " +
			"and a kind that is not among multiKueue.externalFrameworks in Kueue's configuration"
	}
	return r
}
