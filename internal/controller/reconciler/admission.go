package reconciler

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/kueue"
)

// reportResults puts what package kueue has found into the conditions and the timeline.
func (c *Context) reportResults() {
	report := c.Report
	for _, result := range c.Workloads.TakeResults() {
		reason, message := result.Reason, result.Message
		condition, holds := result.Condition(), false
		switch result.Finding {
		case kueue.Enqueued:
			report.Normal(stoker.EventAdmissionPending, message)
		case kueue.Admitted:
			report.Normal(stoker.EventAdmitted, message)
			holds = true
		case kueue.StillAdmitted:
			holds = true
		case kueue.Unevicted:
		case kueue.Evicted:
			report.Warning(stoker.EventEvicted, message)
			if !result.Floor {
				report.Drop(stoker.ConditionBurstReclaimable)
			}
		case kueue.Lost:
			report.Warning(stoker.EventWorkloadLost, message)
		case kueue.Closed:
			report.Drop(stoker.ConditionBurstReclaimable)
		case kueue.Pending:
			reportPending(report, result)
			if !result.Floor { // Supervise sets Ready while a driver runs.
				report.NotReady(reason, report.Condition(condition).Message)
			}
			continue
		case kueue.NotInQueue:
			if !result.Floor {
				report.NotReady(reason, message)
			}
		case kueue.Misconfigured:
			warnIfNew(report, condition, reason, message)
		case kueue.Reclaimable:
			condition, holds = stoker.ConditionBurstReclaimable, true
		case kueue.NotReclaimable:
			condition = stoker.ConditionBurstReclaimable
			warnIfNew(report, condition, reason, message)
		}
		report.Set(condition, holds, reason, message)
	}
}

func warnIfNew(report *events.Report, condition, reason, message string) {
	if report.Condition(condition).Reason != reason {
		report.Warning(reason, message)
	}
}

// reportPending says why a Workload waits in the queue, unless only Kueue's numbers have changed.
func reportPending(report *events.Report, pending kueue.Result) {
	shown, message := report.Condition(pending.Condition()), report.Clean(pending.Message)
	sameRequest := shown.Reason == pending.Reason && strings.HasPrefix(shown.Message, report.Clean(pending.Request))
	if sameRequest && (kueue.SameCause(shown.Message, message) || !mayReword(report, pending.Reason)) {
		return
	}
	if pending.Reason == stoker.ReasonLocalQueueNotFound || pending.Reason == stoker.ReasonRequestNeverFits {
		warnIfNew(report, pending.Condition(), pending.Reason, message)
	}
	report.Amend(stoker.EventAdmissionPending, message)
	report.Set(pending.Condition(), false, pending.Reason, message)
}

// mayReword counts a change of cause, and reports whether it is worth a write. While a backlog drains, Kueue can blame another
// resource for every job whenever one ends. The first four changes are written at once, and later ones 1h, 2h, 4h... after queueing.
func mayReword(report *events.Report, reason string) bool {
	const prompt = 4
	if reason != stoker.ReasonWaitingForQuota {
		return true
	}
	status := report.Kueue
	_, since := status.Waiting()
	if status.Rewordings >= prompt && since != nil && !report.DueOrRequeue(since.Add(time.Hour<<min(status.Rewordings-prompt, 20))) {
		return false
	}
	status.Rewordings++
	return true
}

// reportEviction says why the pods of an attempt that has lost its quota are being stopped.
func (c *Context) reportEviction(cause lifecycle.Cause) {
	report := c.Report
	if cause.Reason == stoker.ReasonWorkloadDeleted {
		message := cause.Message + ". The pods are stopped, and quota is asked for again."
		report.Set(stoker.ConditionAdmitted, false, stoker.ReasonWorkloadDeleted, message)
		report.Warning(stoker.EventWorkloadLost, message)
	}
	if admitted := report.Condition(stoker.ConditionAdmitted); admitted.Status != metav1.ConditionTrue {
		report.NotReady(admitted.Reason, admitted.Message)
		return
	}
	message := cause.Message + ". The Workload keeps its quota, and the job starts again."
	report.NotReady(stoker.ReasonRestarting, message)
	report.Normal(stoker.EventRestarting, message)
}

// DropAdmitted removes the Admitted condition of a resource that no longer asks for quota, unless it says that quota was released.
func (c *Context) DropAdmitted() {
	if !c.Workloads.Queued() && c.Report.Condition(stoker.ConditionAdmitted).Reason != stoker.ReasonQuotaReleased {
		c.Report.Drop(stoker.ConditionAdmitted)
	}
}
