package kueue

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
)

const (
	pendingReason  = "Pending"
	yieldedMessage = "The pods have stopped after an eviction"
)

// Yield gives back the quota of an evicted Workload, which keeps its place in the queue. One that
// somebody else ended is released instead. It reports whether no revoked quota is held any more.
func (w *Workloads) Yield(ctx context.Context) (bool, error) {
	workload := w.base
	switch {
	case !w.Queued():
		return true, nil
	case workload == nil || over(workload):
		return w.Release(ctx)
	case w.gatedTwice():
		err := w.block(ctx, w.secondGate())
		return err == nil && !w.Queued(), err
	case w.uncached:
		return false, nil
	case onHold(workload):
		return true, w.endHold(ctx)
	case !revoked(workload) || !reserved(workload):
		return true, nil
	case w.saved.State != stoker.WorkloadEvicted:
		return false, nil // Save the eviction first: yielding erases the evidence.
	}
	if freed, err := w.Pods.AllFreedQuota(ctx); err != nil || !freed {
		return false, err
	}
	// While an old pod lingers no new one can start, so quota that Kueue granted again would lie idle.
	reason := pendingReason
	if len(w.Pods.Remaining()) > 0 {
		reason = kueueapi.WorkloadOnHold
	}
	_, err := w.patchStatus(ctx, workload, func(workload *kueueapi.Workload) { w.clearAdmission(workload, reason) })
	return err == nil, err
}

func (w *Workloads) endHold(ctx context.Context) error {
	if gone, err := w.Pods.AllGone(ctx); err != nil || !gone {
		return err
	}
	_, err := w.patchStatus(ctx, w.base, func(workload *kueueapi.Workload) {
		w.setCondition(workload, kueueapi.WorkloadQuotaReserved, metav1.ConditionFalse, pendingReason, yieldedMessage)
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
	workload.Status.Admission = nil
	w.setCondition(workload, kueueapi.WorkloadQuotaReserved, metav1.ConditionFalse, reason, yieldedMessage)
	w.setCondition(workload, kueueapi.WorkloadAdmitted, metav1.ConditionFalse, "NoReservation", "The workload has no reservation")
	w.setCondition(workload, kueueapi.WorkloadPodsReady, metav1.ConditionFalse, kueueapi.WorkloadWaitForStart, w.yieldMark())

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

// yieldMark is the message of PodsReady after a yield. Kueue's next admission leaves that condition alone.
func (w *Workloads) yieldMark() string {
	return fmt.Sprintf("The pods have stopped after eviction %d", w.Report.Kueue.Evictions)
}

// yielded reports whether we gave the quota back after the latest eviction.
func (w *Workloads) yielded(workload *kueueapi.Workload) bool {
	return condition(workload, kueueapi.WorkloadPodsReady).Message == w.yieldMark()
}

// ReportStopping says that the pods are being stopped because of a revocation.
func (w *Workloads) ReportStopping(cause *Revocation) {
	if cause.Reason == stoker.ReasonWorkloadDeleted {
		message := cause.Message + ". The pods are stopped, and quota is asked for again."
		w.Report.Set(stoker.ConditionAdmitted, false, stoker.ReasonWorkloadDeleted, message)
		w.Report.Warning(stoker.EventWorkloadLost, message)
	}
	if w.Report.Is(stoker.ConditionAdmitted) {
		message := cause.Message + ". The Workload keeps its quota, and the job starts again."
		w.Report.NotReady(stoker.ReasonRestarting, message)
		w.Report.Normal(stoker.EventRestarting, message)
		return
	}
	w.repeatInReady()
}
