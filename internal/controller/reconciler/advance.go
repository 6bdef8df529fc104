package reconciler

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/suspend"
)

// machine takes one resource through one decision of the lifecycle.
type machine struct {
	*Context
	adapter Adapter
	// found is a cause that an action came across. The lifecycle decides on it in the same reconcile.
	found lifecycle.Cause
	// snapshot is what the current decision rests on.
	snapshot lifecycle.Snapshot
	// laterErr has the errors that were put off.
	laterErr error
}

type transition struct {
	from, to lifecycle.State
	reason   string
}

// putOff keeps an error for the end of the reconcile, so that it is retried but holds up no later action.
func (m *machine) putOff(err error) { m.laterErr = errors.Join(m.laterErr, err) }

// advance makes at most one transition. Status is saved before the next.
func advance(ctx context.Context, c *Context, adapter Adapter) error {
	m := &machine{Context: c, adapter: adapter}
	goOn, err := adapter.Sync(ctx)
	c.reportResults()
	for goOn {
		var stepErr error
		goOn, stepErr = m.step(ctx)
		err = errors.Join(err, stepErr)
	}
	return errors.Join(err, m.laterErr, adapter.Conclude(ctx))
}

// step observes, decides and applies. It reports whether to decide again.
func (m *machine) step(ctx context.Context) (again bool, err error) {
	snapshot, err := m.observe(ctx)
	if err != nil {
		return false, err
	}
	m.snapshot = snapshot
	decision := lifecycle.Decide(snapshot, m.Report.Now)
	if decision.NeedsLiveRead {
		err := m.Pods.Confirm(ctx)
		return err == nil, err
	}
	m.Report.RequeueAt(decision.RequeueAt)

	cause := decision.Cause
	reason := cmp.Or(cause.Reason, string(cause.Fact), m.Report.Reason)
	hadFound := m.found.Fact != ""
	if done, err := m.applyAll(ctx, decision.Do, cause, reason); !done {
		return m.found.Fact != "" && !hadFound, err // An action that finds a cause is not done, and the table answers that cause.
	}
	if decision.To != "" {
		// Pin the policies when an attempt begins, or is refused.
		if decision.To == lifecycle.Active || snapshot.State == lifecycle.Waiting && decision.To != lifecycle.Suspending {
			m.Report.Policies = slices.Clone(m.nextPolicies())
		}
		m.adapter.Enter(decision.To, cause)
		m.moved = transition{from: snapshot.State, to: m.adapter.State(), reason: reason}
		suspend.ForgetPause(m.Report) // No row keeps a pause and names a state.
	}
	_, err = m.applyAll(ctx, decision.Then, cause, reason)
	return decision.Again, err
}

func (m *machine) observe(ctx context.Context) (lifecycle.Snapshot, error) {
	snapshot := lifecycle.Snapshot{
		State: m.adapter.State(), Confirmed: m.Pods.Confirmed(),
		HasWorkload: m.Workloads.Queued(), HoldAnnounced: suspend.Announced(m.Report),
		GatesExecutors: m.Workloads.GatesExecutors(), Floor: m.Report.Kueue.FloorState(),
	}
	if m.found.Fact != "" {
		snapshot.Add(m.found)
	}
	if revocation := m.Workloads.Revocation(); revocation != nil {
		cause := lifecycle.Cause{Fact: lifecycle.Evicted, Reason: revocation.Reason, Message: revocation.Message}
		if revocation.Final {
			cause.Fact = lifecycle.Deactivated
		}
		snapshot.Add(cause)
	}
	if snapshot.State == lifecycle.Waiting || snapshot.State == lifecycle.Suspended {
		snapshot.AddIf(len(m.Pods.Remaining()) > 0, lifecycle.PodsRemain)
	}
	if snapshot.State == lifecycle.Waiting {
		m.observePolicies(&snapshot)
	}
	if snapshot.State == lifecycle.Active {
		m.observeExecutors(ctx, &snapshot)
	}
	err := m.adapter.Observe(ctx, &snapshot)
	return snapshot, err
}

// applyAll stops at the first action that fails or is not done.
func (m *machine) applyAll(ctx context.Context, actions []lifecycle.Action, cause lifecycle.Cause, reason string) (bool, error) {
	for _, action := range actions {
		done, err := m.apply(events.WithReason(ctx, reason), action, cause, reason)
		if m.reportResults(); err != nil || !done {
			return false, err
		}
	}
	return true, nil
}
