package serving

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
)

// State implements reconciler.Adapter.
func (a *Adapter) State() lifecycle.State {
	switch a.Report.Phase {
	case stoker.PhaseStarting, stoker.PhaseRunning, stoker.PhaseDegraded, stoker.PhaseUpdating,
		stoker.PhasePausing, stoker.PhasePaused, stoker.PhaseResuming:
		return lifecycle.Active
	case stoker.PhaseFailed:
		return lifecycle.Finished
	case stoker.PhaseSuspending:
		return lifecycle.Suspending
	case stoker.PhaseSuspended:
		return lifecycle.Suspended
	}
	switch {
	case a.Runs.RetryTime != nil:
		return lifecycle.Ended
	case a.Runs.RunStartTime != nil:
		return lifecycle.Interrupted
	default:
		return lifecycle.Waiting
	}
}

// Active reports whether an attempt has begun, and is not being stopped.
func (a *Adapter) Active() bool { return a.State() == lifecycle.Active }

func (a *Adapter) starting() bool { return a.Report.Phase == stoker.PhaseStarting }

// ShowQueued implements reconciler.Adapter.
func (a *Adapter) ShowQueued() { a.Report.Phase = stoker.PhaseQueued }

// Enter implements reconciler.Adapter.
func (a *Adapter) Enter(to lifecycle.State, cause lifecycle.Cause) {
	report, runs := a.Report, a.Runs
	switch {
	case cause.Fact == lifecycle.Resumed, cause.Fact == lifecycle.Evicted:
		report.Phase = stoker.PhaseQueued
	case cause.Fact == lifecycle.NeedsNewPods:
		report.Phase = stoker.PhaseRestarting
		report.NotReady(stoker.ReasonRestarting, cause.Message)
		report.Normal(stoker.EventRestarting, cause.Message)
	case cause.Fact == lifecycle.Corrected:
		report.Phase, runs.RetryTime = stoker.PhaseRestarting, new(report.Stamp())
		report.Drop(stoker.ConditionFailed)
		report.NotReady(stoker.ReasonRestarting, "It was changed, so it is tried again.")
	case cause.Fact == lifecycle.Deactivated: // No retry can follow, so this ends in Finished at once.
		a.fail(stoker.ReasonDeactivatedByKueue,
			fmt.Sprintf("%s. To queue again, edit the spec or set the annotation %s to a new value.", cause.Message,
				stoker.RerunAnnotation))
	case cause.Fact == lifecycle.Invalid:
		a.fail(cause.Reason, cause.Message)
	case to == lifecycle.Ended:
		a.backOff(cause)
	case to == lifecycle.Active:
		if len(a.Pinned()) > 0 {
			report.WarnOfIgnoredFields(a.plan.Warnings) // A policy may have come, or changed, since the spec was accepted.
		}
		report.Phase, runs.RunStartTime, runs.SpecHash = stoker.PhaseStarting, new(report.Stamp()), a.plan.Hash.Latest()
		report.NotReady(stoker.ReasonStarting, "Creating the pods.")
	case to == lifecycle.Suspending:
		report.Phase = stoker.PhaseSuspending
	case to == lifecycle.Suspended:
		report.Phase = stoker.PhaseSuspended
		a.nextRun()
	case to == lifecycle.Waiting, to == lifecycle.Finished && runs.RunStartTime != nil:
		a.nextRun()
	}
}

func (a *Adapter) backOff(failure lifecycle.Cause) {
	const firstDelay = 5 * time.Second
	report, runs := a.Report, a.Runs
	var ranFor time.Duration
	if !a.starting() && runs.RunStartTime != nil {
		ranFor = report.Now.Sub(runs.RunStartTime.Time)
	}
	runs.ConsecutiveFailures = lifecycle.FailuresInARow(runs.ConsecutiveFailures, ranFor, a.Options.MaxRetryBackoff)
	delay := min(firstDelay<<min(runs.ConsecutiveFailures-1, 20), a.Options.MaxRetryBackoff)
	report.Phase, runs.RetryTime = stoker.PhaseRestarting, new(metav1.NewTime(report.Now.Add(delay)).Rfc3339Copy())
	report.NotReady(failure.Reason,
		fmt.Sprintf("The next start is due at %s. The last one failed: %s", runs.RetryTime.UTC().Format(time.RFC3339), failure.Message))
	report.Warning(failure.Reason, failure.Message)
}

func (a *Adapter) fail(reason, message string) {
	a.Report.Phase = stoker.PhaseFailed
	a.Report.Set(stoker.ConditionFailed, true, reason, message)
	a.Report.NotReady(reason, message)
	a.Report.Warning(reason, message)
}

// nextRun clears what belonged to the attempt that is over. The new number gives new IDs and names.
func (a *Adapter) nextRun() {
	a.Runs.Run++
	a.Runs.RunStartTime, a.Runs.RetryTime, a.Runs.StuckSince = nil, nil, nil
}
