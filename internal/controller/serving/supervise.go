package serving

import (
	"context"
	"errors"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/suspend"
)

// Health is how the pods of an active attempt are.
type Health struct {
	// Ready says that clients are served. LeaderReady says so only of the pod without which nothing runs.
	Ready, LeaderReady bool
	// Stuck says that a container which the attempt needs cannot start, and NoExecutor that a ready server has none to work with.
	Stuck, NoExecutor bool
	// Updating says that pods of an earlier spec are left.
	Updating bool
	// Over is Failed or NeedsNewPods if the attempt cannot go on.
	Over            lifecycle.Fact
	Reason, Message string
}

// Supervise implements reconciler.Adapter.
func (a *Adapter) Supervise(ctx context.Context) (over lifecycle.Cause, err error) {
	if a.Workloads.Unreadable() {
		why := a.Report.Condition(stoker.ConditionAdmitted)
		a.Report.NotReady(why.Reason, why.Message)
	}
	if !a.Workloads.MayCreatePods() {
		return over, nil
	}
	unmet := a.EnsureObjects(ctx)
	if a.plan != nil && unmet == nil {
		unmet = a.Server.ApplyRun(ctx)
	}
	if a.starting() && reconciler.Refused(unmet) {
		return lifecycle.Cause{Fact: lifecycle.Refused, Reason: stoker.ReasonObjectRefused, Message: unmet.Error()}, nil
	}
	health, err := a.Server.Health(ctx)
	switch {
	case health.Reason == "":
		return over, errors.Join(unmet, err)
	case health.Over != "":
		return lifecycle.Cause{Fact: health.Over, Reason: health.Reason, Message: health.Message}, err
	case a.stuckTooLong(health):
		return lifecycle.Cause{Fact: lifecycle.Failed, Reason: stoker.ReasonServerFailed, Message: health.Message}, err
	case a.plan == nil:
		a.showInvalidEdit()
	case reconciler.Refused(unmet):
		// The first message is kept: it can differ on each retry, and every status write triggers another reconcile.
		if a.edited || a.Report.Reason != stoker.ReasonObjectRefused {
			a.show(Health{Reason: stoker.ReasonObjectRefused, Message: unmet.Error()})
		}
	case a.starting() && unmet != nil:
		unmet = a.Delay(unmet)
	default:
		a.show(health)
	}
	return over, errors.Join(unmet, err, a.Workloads.ReportReady(ctx, health.LeaderReady))
}

func (a *Adapter) showInvalidEdit() {
	invalid := lifecycle.Invalidity(a.problems)
	a.show(Health{Reason: invalid.Reason, Message: "The pods of the last valid spec keep running; " + invalid.Message})
}

// stuckTooLong keeps status.stuckSince, and reports whether a container has been unable to start for so long
// that the attempt must give up its quota. The clock starts with the trouble, which may come long after the pod did.
func (a *Adapter) stuckTooLong(health Health) bool {
	if !health.Stuck {
		a.Runs.StuckSince = nil
		return false
	}
	if a.Runs.StuckSince == nil {
		a.Runs.StuckSince = new(a.Report.Stamp())
	}
	return a.Options.StuckTimeout > 0 && a.Report.DueOrRequeue(a.Runs.StuckSince.Add(a.Options.StuckTimeout))
}

// show puts an active attempt's health into the phase and the Ready condition.
func (a *Adapter) show(health Health) {
	before := a.Report.Phase
	specFault := health.Reason == stoker.ReasonInvalidSpec || health.Reason == stoker.ReasonObjectRefused
	phase := stoker.PhaseDegraded
	switch paused := suspend.PausePhase(a.Report); {
	case paused != "":
		phase = paused
	case specFault:
	case before == stoker.PhaseStarting && !health.Ready:
		phase = before
	case health.Updating, before == stoker.PhaseUpdating && !health.Ready:
		phase = stoker.PhaseUpdating
	case health.Ready:
		phase = stoker.PhaseRunning
	}
	switch {
	case specFault && a.Report.Reason != health.Reason:
		a.Report.Warning(health.Reason, health.Message)
	case phase == before:
		// A server that has just begun to listen, or was degraded already, has no change of phase to report this.
		if health.NoExecutor && a.Report.Reason != health.Reason {
			a.Report.Warning(health.Reason, health.Message)
		}
	case phase == stoker.PhaseRunning:
		a.Report.Normal(stoker.EventReady, health.Message)
	case phase == stoker.PhaseUpdating:
		a.Report.Normal(stoker.EventUpdating, "The spec was edited, so its pods are replaced one by one.")
	case phase == stoker.PhaseDegraded:
		a.Report.Warning(stoker.EventDegraded, health.Message)
	}
	a.Report.Phase = phase
	a.Report.Set(stoker.ConditionReady, health.Ready, health.Reason, health.Message)
}
