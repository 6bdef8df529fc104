package longlived

import (
	"context"
	"errors"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
)

func (t *Turn) beginSuspension(ctx context.Context) error {
	if err := t.Hold.Begin(ctx); err != nil {
		return err
	}
	t.Report.Phase = stoker.PhaseSuspending
	t.Report.Drop(stoker.ConditionFailed)
	return nil
}

// suspend goes all the way to SUSPENDED, even if spec.suspend has been cleared meanwhile.
func (t *Turn) suspend(ctx context.Context) error {
	if err := t.Subject.Dismantle(ctx, true); err != nil {
		return err
	}
	if held, err := t.Hold.Advance(ctx); err != nil || !held {
		return err
	}
	t.nextRun()
	t.Report.Phase = stoker.PhaseSuspended
	return nil
}

func (t *Turn) staySuspended(ctx context.Context) error {
	if err := t.Subject.Dismantle(ctx, false); err != nil {
		return err
	}
	switch {
	case len(t.Pods.Remaining()) > 0 || t.Workloads.Queued():
		_, err := t.Hold.Advance(ctx)
		return err
	case t.Suspend:
		return errors.Join(t.standIdle(ctx), t.Workloads.WarnOfSetup(ctx, t.Resource))
	default:
		t.Hold.End()
		t.Report.Phase = stoker.PhaseQueued
	}
	return nil
}

// standIdle keeps the objects that outlast a run. What is invalid or refused is reported on resuming.
func (t *Turn) standIdle(ctx context.Context) error {
	if t.plan == nil {
		return nil
	}
	if err := t.Subject.Stand(ctx); !refused(err) && !apierror.QuotaFull(err) {
		return err
	}
	return nil
}
