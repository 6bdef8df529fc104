package sparkapplication

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
)

// State reads Kubeflow's state. Where that stands for two, the history says whether the current run has an outcome.
func (a *adapter) State() lifecycle.State {
	switch state := a.appState(); {
	case a.attemptLive():
		return lifecycle.Active
	case state == v1beta2.StateSucceeding, state == v1beta2.StateFailing, state == v1beta2.StateSubmissionFailed && a.attemptEnded():
		return lifecycle.Ended
	case state.Terminal():
		return lifecycle.Finished
	case state == v1beta2.StateInvalidating:
		return lifecycle.Superseded
	case state == v1beta2.StateSuspending:
		return lifecycle.Suspending
	case state == v1beta2.StateSuspended:
		return lifecycle.Suspended
	case a.attemptEnded():
		return lifecycle.Interrupted
	default:
		return lifecycle.Waiting
	}
}

func (a *adapter) appState() v1beta2.ApplicationStateType { return a.status.AppState.State }

// attemptLive reports whether a driver was created whose end is not recorded yet.
func (a *adapter) attemptLive() bool { return isLive(a.appState()) }

func isLive(state v1beta2.ApplicationStateType) bool {
	return state == v1beta2.StateSubmitted || state == v1beta2.StateRunning || state == v1beta2.StateUnknown
}

// ShowQueued leaves no state at all, since any would make Airflow look for a pod.
func (a *adapter) ShowQueued() { a.status.AppState = v1beta2.ApplicationState{} }

func (a *adapter) Enter(to lifecycle.State, cause lifecycle.Cause) {
	switch to {
	case lifecycle.Waiting:
		a.enterWaiting()
	case lifecycle.Active:
		if cause.Fact == lifecycle.DriverFound {
			a.adoptDriver(a.unrecordedDriver())
		} else {
			a.beginAttempt(a.launched.Driver)
		}
	case lifecycle.Interrupted:
		outcome := v1beta2.OutcomeQuotaRevoked
		if cause.Reason == kueueapi.WorkloadEvictedByPreemption {
			outcome = v1beta2.OutcomePreempted
		}
		a.interrupt(outcome, cause.Message)
		a.ShowQueued()
	case lifecycle.Superseded:
		a.interrupt(v1beta2.OutcomeSuperseded, editedMessage)
		a.status.AppState = v1beta2.ApplicationState{State: v1beta2.StateInvalidating}
		a.Report.Drop(stoker.ConditionComplete, stoker.ConditionFailed)
		a.Report.NotReady(stoker.ReasonRestarting, editedMessage)
	case lifecycle.Ended:
		a.enterEnded(cause)
	case lifecycle.Finished:
		a.enterFinished(cause)
	case lifecycle.Suspending:
		a.interrupt(v1beta2.OutcomeSuspended, "spec.suspend was set.")
		a.status.AppState = v1beta2.ApplicationState{State: v1beta2.StateSuspending}
		a.Report.Normal(v1beta2.EventSuspending, "spec.suspend was set.")
	case lifecycle.Suspended:
		a.nextRun(v1beta2.StateSuspended)
		a.Report.Normal(v1beta2.EventSuspended, "The application is suspended.")
	}
}

func (a *adapter) enterWaiting() {
	switch state := a.appState(); state {
	case v1beta2.StateSuspended:
		a.status.AppState.State = v1beta2.StateResuming
		a.Report.Normal(v1beta2.EventResuming, "spec.suspend was cleared, so the application runs again from the start.")
	case v1beta2.StateInvalidating:
		a.nextRun(v1beta2.StatePendingRerun)
		a.status.SubmissionAttempts, a.status.ExecutionAttempts, a.status.LastSubmissionAttemptTime = 0, 0, metav1.Time{}
		a.Report.Normal(v1beta2.EventPendingRerun, editedMessage)
	case v1beta2.StateSucceeding, v1beta2.StateFailing:
		message := fmt.Sprintf("The restart policy is %s, so the application runs again.", a.app.Spec.RestartPolicy.Type)
		a.nextRun(v1beta2.StatePendingRerun)
		a.Report.NotReady(stoker.ReasonRestarting, message)
		if state == v1beta2.StateSucceeding {
			a.Report.Normal(v1beta2.EventPendingRerun, message)
		} else {
			a.Report.Warning(v1beta2.EventPendingRerun, message)
		}
	case v1beta2.StateSubmissionFailed:
		a.nextRun(state)
	default:
		a.nextRun(v1beta2.StateNew)
	}
}

func (a *adapter) enterEnded(cause lifecycle.Cause) {
	switch {
	case cause.Fact == lifecycle.Refused:
		a.failSubmission(cause.Err)
		return
	case cause.Fact == lifecycle.Deactivated:
		a.end(ending{outcome: v1beta2.OutcomeDeactivated, message: cause.Message})
		return
	case !a.attemptLive():
		a.Report.Drop(stoker.ConditionSuspended) // The outcome overrules a suspension that was under way.
	case a.driver() != nil:
		a.trackExecutors()
	}
	end := a.withCause(endingOf(cause))
	a.end(end)
	switch {
	case cause.Fact == lifecycle.Abandoned:
	case cause.Fact == lifecycle.DriverLost:
		a.Report.Warning(v1beta2.EventDriverNotFound, fmt.Sprintf("Driver pod %s no longer exists.", a.status.DriverInfo.PodName))
	case end.outcome == v1beta2.OutcomeSucceeded:
		a.Report.Normal(v1beta2.EventDriverCompleted, end.message)
	default:
		a.Report.Warning(v1beta2.EventDriverFailed, end.message)
	}
}

// enterFinished makes the last attempt's outcome the application's. It does not wait for the pods: only the quota does.
func (a *adapter) enterFinished(cause lifecycle.Cause) {
	switch {
	case a.appState().Terminal():
		return
	case cause.Fact == lifecycle.Invalid:
		a.end(endingOf(cause))
	case a.policyRestarts():
		a.Report.Warning(v1beta2.EventNotRestarted, "spec.restartPolicy is not followed. "+leftToAirflow)
	}
	if succeeded, message := a.Outcome(); succeeded {
		a.status.AppState.State = v1beta2.StateCompleted
		a.Report.Normal(v1beta2.EventCompleted, "The application succeeded.")
	} else {
		a.status.AppState.State = v1beta2.StateFailed
		a.Report.Warning(v1beta2.EventFailed, "The application failed: "+message)
	}
	a.setFinalConditions()
}

func (a *adapter) setFinalConditions() {
	last, final := a.lastAttempt(), stoker.ConditionFailed
	if last.Outcome == v1beta2.OutcomeSucceeded {
		final = stoker.ConditionComplete
	}
	a.Report.Set(final, true, string(last.Outcome), last.Message)
	a.Report.NotReady(string(last.Outcome), last.Message)
	a.DropAdmitted()
}
