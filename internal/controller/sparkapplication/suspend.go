package sparkapplication

import (
	"context"

	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

// suspendAsked reports whether spec.suspend is set and has yet to take effect. An attempt that is about
// to end the application is left to do so.
func (t *turn) suspendAsked() bool {
	if !ptr.Deref(t.app.Spec.Suspend, false) {
		return false
	}
	switch t.state() {
	case v1beta2.StateSuspending, v1beta2.StateSuspended, v1beta2.StateCompleted, v1beta2.StateFailed:
		return false
	case v1beta2.StateSucceeding, v1beta2.StateFailing, v1beta2.StateSubmissionFailed:
		return !t.attemptEnded() || t.runsAgain()
	default:
		return true
	}
}

func (t *turn) beginSuspension(ctx context.Context) error {
	if err := t.Hold.Begin(ctx); err != nil {
		return err
	}
	t.interrupt(v1beta2.OutcomeSuspended, "spec.suspend was set.")
	t.status.AppState = v1beta2.ApplicationState{State: v1beta2.StateSuspending}
	t.Report.Normal(v1beta2.EventSuspending, "spec.suspend was set.")
	return nil
}

// suspend goes all the way to SUSPENDED, even if spec.suspend has been cleared meanwhile.
func (t *turn) suspend(ctx context.Context) error {
	// An attempt that had ended by itself finishes its Workload, as it would have anyway.
	if t.attemptEnded() && !t.lastAttempt().Outcome.Interrupted() {
		if err := t.Pods.Delete(ctx, t.Pods.All()...); err != nil {
			return err
		}
		if finished, err := t.finishWorkload(ctx); err != nil || !finished {
			return err
		}
	}
	if held, err := t.Hold.Advance(ctx); err != nil || !held {
		return err
	}
	t.nextRun(v1beta2.StateSuspended)
	t.Report.Normal(v1beta2.EventSuspended, "The application is suspended.")
	return nil
}

func (t *turn) staySuspended(ctx context.Context) error {
	// Another operator may have left it in this state with pods still there. If it has been resumed
	// since, there is no hold to announce.
	wanted := ptr.Deref(t.app.Spec.Suspend, false)
	if (wanted && !t.Hold.Held()) || len(t.Pods.Remaining()) > 0 || t.Workloads.Queued() {
		_, err := t.Hold.Advance(ctx)
		return err
	}
	if wanted {
		return t.Workloads.WarnOfSetup(ctx, t.app)
	}
	t.Hold.End()
	t.enter(v1beta2.StateResuming)
	t.Report.Normal(v1beta2.EventResuming, "spec.suspend was cleared, so the application runs again from the start.")
	return nil
}
