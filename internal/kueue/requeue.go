package kueue

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/events"
)

const (
	pendingReason   = "Pending"
	requeuedMessage = "The pods have stopped after an eviction"
)

// requeue gives back the quota of an evicted Workload, and deletes one that somebody else ended.
// It reports whether no revoked quota is held any more.
func (w *Workloads) requeue(ctx context.Context) (bool, error) {
	workload := w.base
	switch {
	case !w.Queued():
		return true, nil
	case workload == nil || over(workload):
		return w.deleteBase(ctx)
	case w.Report.Kueue.PodsGatedTwice:
		err := w.block(ctx, w.secondGate())
		return err == nil && !w.Queued(), err
	case w.uncached:
		return false, nil
	case onHold(workload):
		return true, w.endOnHold(ctx)
	case !revoked(workload) || !reserved(workload):
		return true, nil
	case w.saved.State != stoker.WorkloadEvicted:
		return false, nil // Save the eviction first: giving the quota back erases the evidence.
	}
	if freed, err := w.Pods.AllFreedQuota(ctx); err != nil || !freed {
		return false, err
	}
	// While an old pod lingers no new one can start, so quota that Kueue granted again would lie idle.
	reason := pendingReason
	if len(w.Pods.Remaining()) > 0 {
		reason = kueueapi.WorkloadOnHold
	}
	if err := w.countBeforeRelease(ctx, "", workload); err != nil {
		return false, err
	}
	_, err := w.patchStatus(ctx, workload, func(workload *kueueapi.Workload) { w.clearAdmission(workload, reason) })
	if err == nil {
		events.Log(ctx, "Gave an evicted Workload's quota back", workload)
	}
	return err == nil, err
}

func (w *Workloads) endOnHold(ctx context.Context) error {
	if gone, err := w.Pods.AllGone(ctx); err != nil || !gone {
		return err
	}
	_, err := w.patchStatus(ctx, w.base, func(workload *kueueapi.Workload) {
		w.setCondition(workload, kueueapi.WorkloadQuotaReserved, metav1.ConditionFalse, pendingReason, requeuedMessage)
	})
	return err
}

// clearAdmission is the one write that Kueue waits for after an eviction.
func (w *Workloads) clearAdmission(workload *kueueapi.Workload, reason string) {
	cause := revocation(workload, w.Report.Now)
	if is(workload, kueueapi.WorkloadAdmitted) {
		// Without this the time limit would start afresh with each admission.
		workload.Status.AccumulatedPastExecutionTimeSeconds = ptr.To(usedSeconds(workload, w.Report.Now))
	}
	// Kueue lets reclaimablePods fall only without a reservation. The next attempt needs the floor that a pause gave back.
	workload.Status.Admission, workload.Status.ReclaimablePods = nil, nil
	w.setCondition(workload, kueueapi.WorkloadQuotaReserved, metav1.ConditionFalse, reason, requeuedMessage)
	w.setCondition(workload, kueueapi.WorkloadAdmitted, metav1.ConditionFalse, "NoReservation", "The workload has no reservation")
	w.setCondition(workload, kueueapi.WorkloadPodsReady, metav1.ConditionFalse, kueueapi.WorkloadWaitForStart, w.requeueMark())

	// Kueue turns a false Requeued true when its cause ends, and matches the reason exactly to do so.
	requeued := metav1.ConditionFalse
	switch {
	case cause.Preempted(), cause.Reason == kueueapi.WorkloadEvictedDueToNodeFailures:
		requeued = metav1.ConditionTrue
	case strings.HasPrefix(cause.Reason, kueueapi.WorkloadDeactivated):
		cause.Reason = kueueapi.WorkloadDeactivated
	}
	w.setCondition(workload, kueueapi.WorkloadRequeued, requeued, cause.Reason, cause.Message)
}

// requeueMark is the message of PodsReady once the quota was given back. It is stored there because it must be written
// together with the cleared admission, and Kueue's next admission leaves that condition alone.
func (w *Workloads) requeueMark() string {
	return fmt.Sprintf("The pods have stopped after eviction %d", w.Report.Kueue.Evictions)
}

// gaveQuotaBack reports whether we gave the quota back after the latest eviction.
func (w *Workloads) gaveQuotaBack(workload *kueueapi.Workload) bool {
	return condition(workload, kueueapi.WorkloadPodsReady).Message == w.requeueMark()
}
