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
func (c *Claim) Yield(ctx context.Context) (bool, error) {
	workload := c.base
	switch {
	case !c.Queued():
		return true, nil
	case workload == nil || over(workload):
		return c.Release(ctx)
	case c.gatedTwice():
		err := c.block(ctx, c.secondGate())
		return err == nil && !c.Queued(), err
	case c.uncached:
		return false, nil
	case onHold(workload):
		return true, c.endHold(ctx)
	case !revoked(workload) || !reserved(workload):
		return true, nil
	case c.saved.State != stoker.WorkloadEvicted:
		return false, nil // Save the eviction first: yielding erases the evidence.
	}
	if quiet, err := c.Pods.AllQuiet(ctx); err != nil || !quiet {
		return false, err
	}
	// While an old pod lingers no new one can start, so quota that Kueue granted again would lie idle.
	reason := pendingReason
	if len(c.Pods.Remaining()) > 0 {
		reason = kueueapi.WorkloadOnHold
	}
	_, err := c.patchStatus(ctx, workload, func(workload *kueueapi.Workload) { c.clearAdmission(workload, reason) })
	return err == nil, err
}

func (c *Claim) endHold(ctx context.Context) error {
	if gone, err := c.Pods.AllGone(ctx); err != nil || !gone {
		return err
	}
	_, err := c.patchStatus(ctx, c.base, func(workload *kueueapi.Workload) {
		c.setCondition(workload, kueueapi.WorkloadQuotaReserved, metav1.ConditionFalse, pendingReason, yieldedMessage)
	})
	return err
}

// clearAdmission is the one write that Kueue waits for after an eviction.
func (c *Claim) clearAdmission(workload *kueueapi.Workload, reason string) {
	cause := revocation(workload, c.Report.Now)
	if is(workload, kueueapi.WorkloadAdmitted) {
		// Without this the time limit would start afresh with each admission.
		workload.Status.AccumulatedPastExecutionTimeSeconds = ptr.To(usedSeconds(workload, c.Report.Now))
	}
	workload.Status.Admission = nil
	c.setCondition(workload, kueueapi.WorkloadQuotaReserved, metav1.ConditionFalse, reason, yieldedMessage)
	c.setCondition(workload, kueueapi.WorkloadAdmitted, metav1.ConditionFalse, "NoReservation", "The workload has no reservation")
	c.setCondition(workload, kueueapi.WorkloadPodsReady, metav1.ConditionFalse, kueueapi.WorkloadWaitForStart, c.yieldMark())

	// Kueue turns a false Requeued true when its cause ends, and matches the reason exactly to do so.
	requeued := metav1.ConditionFalse
	switch {
	case cause.Preempted(), cause.Reason == kueueapi.WorkloadEvictedDueToNodeFailures:
		requeued = metav1.ConditionTrue
	case strings.HasPrefix(cause.Reason, kueueapi.WorkloadDeactivated):
		cause.Reason = kueueapi.WorkloadDeactivated
	}
	c.setCondition(workload, kueueapi.WorkloadRequeued, requeued, cause.Reason, cause.Message)
}

// yieldMark is the message of PodsReady after a yield. Kueue's next admission leaves that condition alone.
func (c *Claim) yieldMark() string {
	return fmt.Sprintf("The pods have stopped after eviction %d", c.Report.Kueue.Evictions)
}

// yielded reports whether we gave the quota back after the latest eviction.
func (c *Claim) yielded(workload *kueueapi.Workload) bool {
	return condition(workload, kueueapi.WorkloadPodsReady).Message == c.yieldMark()
}

// ReportStopping says that the pods are being stopped because of a revocation.
func (c *Claim) ReportStopping(cause *Revocation) {
	if cause.Reason == stoker.ReasonWorkloadDeleted {
		message := cause.Message + ". The pods are stopped, and quota is asked for again."
		c.Report.Set(stoker.ConditionAdmitted, false, stoker.ReasonWorkloadDeleted, message)
		c.Report.Warning(stoker.EventWorkloadLost, message)
	}
	if c.Report.Is(stoker.ConditionAdmitted) {
		message := cause.Message + ". The Workload keeps its quota, and the job starts again."
		c.Report.NotReady(stoker.ReasonRestarting, message)
		c.Report.Normal(stoker.EventRestarting, message)
		return
	}
	c.repeatInReady()
}
