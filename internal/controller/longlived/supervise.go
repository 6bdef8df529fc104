package longlived

import (
	"context"
	"errors"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/kueue"
)

// supervise follows a live run.
func (t *Turn) supervise(ctx context.Context) error {
	if revocation := t.Workloads.Revocation(); revocation != nil {
		return t.loseQuota(ctx, revocation)
	}
	starting := t.Report.Phase == stoker.PhaseStarting
	switch {
	case t.Workloads.Queued() && t.Report.Kueue.State == stoker.WorkloadPending:
		// The queue label went while a Workload's status write was lost, and the run began without that Workload.
		return t.Workloads.Discard(ctx)
	case t.Workloads.Blind():
		why := t.Report.Condition(stoker.ConditionAdmitted)
		t.Report.NotReady(why.Reason, why.Message)
		return nil
	case !t.Workloads.MayCreate():
		return nil // The informer is about to deliver the Workload.
	case t.plan == nil && starting:
		t.fail(stoker.ReasonInvalidSpec, t.invalidMessage())
		return nil
	case t.plan == nil:
		// A typo must not take down what clients are using.
	case starting && t.Pods.LeftoverWithName(t.plan.NeedsName) != nil:
		t.restart("A deleted resource with the same name has left a pod, which has to go first.")
		return nil
	case !t.Workloads.Queued() && kueue.QueueName(t.Resource) != "":
		t.restart("The queue label was added, so the pods are stopped until there is quota for them.")
		return nil
	case t.plan.Hash != t.Runs.SpecHash:
		t.restart("The spec was edited in a way that needs all pods to be replaced.")
		return nil
	}

	var unmet error
	if t.plan != nil {
		if unmet = t.Subject.Stand(ctx); unmet == nil {
			unmet = t.Subject.Converge(ctx)
		}
	}
	if starting && refused(unmet) {
		t.failRun(stoker.ReasonObjectRefused, unmet.Error())
		return nil
	}
	health, err := t.Subject.Observe(ctx)
	switch {
	case health.Reason == "":
		return errors.Join(unmet, err)
	case health.Failed:
		t.failRun(health.Reason, health.Message)
		return err
	case t.stuckTooLong(health):
		t.failRun(stoker.ReasonServerFailed, health.Message)
		return err
	case health.Gone:
		t.restart(health.Message)
		return err
	case t.plan == nil:
		t.show(Health{Reason: stoker.ReasonInvalidSpec, Message: "The pods of the last valid spec keep running; " + t.invalidMessage()})
	case refused(unmet):
		// Each refusal may be worded anew, and each new message would trigger the reconcile that meets the next.
		if t.edited || t.Report.Reason != stoker.ReasonObjectRefused {
			t.show(Health{Reason: stoker.ReasonObjectRefused, Message: unmet.Error()})
		}
	case starting && unmet != nil:
		unmet = t.delay(unmet)
	default:
		t.show(health)
	}
	return errors.Join(unmet, err, t.Workloads.ReportReady(ctx, health.LeaderReady))
}

// stuckTooLong keeps status.stuckSince, and reports whether a container has been unable to start for so long
// that the run must give up its quota. The clock starts with the trouble, which may come long after the pod did.
func (t *Turn) stuckTooLong(health Health) bool {
	if !health.Stuck {
		t.Runs.StuckSince = nil
		return false
	}
	if t.Runs.StuckSince == nil {
		t.Runs.StuckSince = new(t.Report.Stamp())
	}
	return t.Options.StuckTimeout > 0 && t.Report.DueOrRequeue(t.Runs.StuckSince.Add(t.Options.StuckTimeout))
}

// show puts a live run's health into the phase and the Ready condition.
func (t *Turn) show(health Health) {
	before := t.Report.Phase
	specFault := health.Reason == stoker.ReasonInvalidSpec || health.Reason == stoker.ReasonObjectRefused
	phase := stoker.PhaseDegraded
	switch {
	case specFault:
	case before == stoker.PhaseStarting && !health.Ready:
		phase = before
	case health.Updating, before == stoker.PhaseUpdating && !health.Ready:
		phase = stoker.PhaseUpdating
	case health.Ready:
		phase = stoker.PhaseRunning
	}
	switch {
	case specFault && t.Report.Reason != health.Reason:
		t.Report.Warning(health.Reason, health.Message)
	case phase == before:
		// A server that has just begun to listen, or was degraded already, has no change of phase to report this.
		if health.NoExecutor && t.Report.Reason != health.Reason {
			t.Report.Warning(health.Reason, health.Message)
		}
	case phase == stoker.PhaseRunning:
		t.Report.Normal(stoker.EventReady, health.Message)
	case phase == stoker.PhaseUpdating:
		t.Report.Normal(stoker.EventUpdating, "The spec was edited, so its pods are replaced one by one.")
	case phase == stoker.PhaseDegraded:
		t.Report.Warning(stoker.EventDegraded, health.Message)
	}
	t.Report.Phase = phase
	t.Report.Set(stoker.ConditionReady, health.Ready, health.Reason, health.Message)
}

// loseQuota stops the run in this very reconcile: another job may be waiting, or Kueue may have freed the quota already.
func (t *Turn) loseQuota(ctx context.Context, revocation *kueue.Revocation) error {
	if revocation.Final {
		t.deactivated(revocation)
	} else {
		t.Report.Phase = stoker.PhaseQueued
		t.Workloads.ReportStopping(revocation)
	}
	return t.stopPods(ctx, true)
}
