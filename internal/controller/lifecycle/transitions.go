package lifecycle

import (
	"slices"
	"time"
)

// Transition is one row of the table.
type Transition struct {
	// The row applies in any of the states From, if any of the facts When holds, or if it names none.
	From []State
	When []Fact
	// LiveRead has the pods read from the API server first, and the table consulted again. The cache may lag behind a
	// driver that was just created or has just ended, and that comes before what the row would do.
	LiveRead bool
	// Do are applied in order. Once all are done, the resource moves to the state To, if there is one.
	Do []Action
	To State
	// Then are applied after the move, in the same reconcile. The new state's own rows wait until it is saved.
	Then []Action
	// Again has the table consulted again in the same reconcile.
	Again bool
}

func in(states ...State) []State    { return states }
func when(facts ...Fact) []Fact     { return facts }
func do(actions ...Action) []Action { return actions }

var (
	anyState      = in(Waiting, Active, Interrupted, Superseded, Ended, Finished, Suspending, Suspended)
	beforeOutcome = in(Waiting, Active, Interrupted, Superseded, Suspending, Suspended)
)

// transitions is the whole lifecycle. The first row that applies is taken.
var transitions = []Transition{
	// What the driver did comes first. A success even overrules an eviction or a suspension that came just after it.
	{From: in(Waiting, Interrupted, Ended), When: when(DriverFound), To: Active},
	{From: in(Active, Interrupted, Suspending), When: when(DriverExited), To: Ended},

	// Then what the user changed.
	{From: in(Waiting, Active, Interrupted, Superseded, Ended, Finished), When: when(Outdated),
		LiveRead: true, Do: do(AcceptEdit), To: Superseded},
	{From: in(Finished), When: when(Corrected), Do: do(AcceptEdit), To: Ended},
	{From: anyState, When: when(Edited), LiveRead: true, Do: do(AcceptEdit), Again: true},

	// Then failures, and the end of the last attempt, which a suspension does not hold up.
	{From: beforeOutcome, When: when(Failed, Refused, DriverLost, Abandoned), LiveRead: true, To: Ended},
	{From: in(Ended), When: when(AwaitsManager), Do: do(StopLeftovers, FinishWorkload)},
	{From: in(Ended), When: when(NoRetry), To: Finished},

	// Then spec.suspend. Quota is released only after the pods have stopped, and SuspendHeld comes only after both.
	{From: in(Waiting, Active, Interrupted, Superseded, Ended), When: when(SuspendAsked),
		LiveRead: true, Do: do(BeginHold), To: Suspending},
	{From: in(Suspending), When: when(EndedByItself), Do: do(StopPods, FinishWorkload, DeleteWorkload, AnnounceHold), To: Suspended},
	{From: in(Suspending), When: when(HoldIncomplete), Do: do(StopPods, DeleteWorkload, AnnounceHold), To: Suspended},
	{From: in(Suspended), When: when(HoldIncomplete), Do: do(StopPods, DeleteWorkload, AnnounceHold)},
	{From: in(Suspended), When: when(HoldComplete), Do: do(StopPods, KeepHold)},
	{From: in(Suspended), When: when(Resumed), Do: do(StopPods, EndHold), To: Waiting},

	// An attempt that loses its quota is stopped at once: another job may be waiting, or may have the quota already.
	{From: in(Active), When: when(DriverUnseen), LiveRead: true},
	{From: in(Active), When: when(StrayWorkload), Do: do(DiscardWorkload)},
	{From: in(Active), When: when(Deactivated), Do: do(MarkDriver, StopPods), To: Ended},
	{From: in(Active), When: when(Evicted), Do: do(MarkDriver), To: Interrupted, Then: do(ReportEviction, StopPods)},
	{From: in(Waiting, Interrupted), When: when(Deactivated), LiveRead: true, To: Ended},

	// Without the policies there is no telling whether the spec is valid.
	{From: in(Waiting), When: when(PoliciesUnusable), Do: do(StopPods, AwaitPolicies)},
	{From: in(Waiting, Active), When: when(Invalid), LiveRead: true, To: Finished},
	{From: in(Active), When: when(NeedsNewPods), Do: do(AcceptEdit), To: Interrupted},

	// A pause is a part of Active, so all the rows above apply during one.
	{From: in(Active), When: when(PauseAsked), Do: do(BeginPause)},
	{From: in(Active), When: when(PauseIncomplete), Do: do(DrainExecutors, Supervise, ReleaseFloor, AnnouncePause)},
	{From: in(Active), When: when(PauseComplete), Do: do(DrainExecutors, Supervise)},
	{From: in(Active), When: when(PauseEnded), Do: do(EndPause)},
	{From: in(Active), When: when(AfterPause), Do: do(KeepFloor, Supervise)},
	{From: in(Active), Do: do(Supervise)},

	// After an attempt, its pods are stopped and its quota is given back.
	{From: in(Interrupted), When: when(WorkerStopping)},
	// Under the same Workload, Kueue would take a lost worker's old copy for the next attempt when that worker comes back.
	{From: in(Interrupted), When: when(WorkerSilent), Do: do(StopPods, DeleteWorkload), To: Waiting},
	{From: in(Interrupted), Do: do(StopPods, RequeueWorkload, AwaitPodsGone), To: Waiting},
	{From: in(Superseded), Do: do(StopPods, DeleteWorkload), To: Waiting},
	{From: in(Ended), When: when(BackoffOver), Do: do(StopLeftovers, FinishWorkload), To: Waiting},
	{From: in(Ended), Do: do(StopLeftovers, FinishWorkload)},
	{From: in(Finished), Do: do(StopLeftovers, FinishWorkload), To: Finished},

	// The next attempt asks for quota only when it could use it.
	{From: in(Waiting), When: when(PodsRemain), Do: do(StopPods, AwaitPodsGone)},
	{From: in(Waiting), When: when(NameTaken), Do: do(EnsureObjects, AwaitPodName)},
	{From: in(Waiting), Do: do(StopPods, EnsureObjects, Admit, Launch), To: Active},
}

// Decision is the row that applies.
type Decision struct {
	Transition
	// Cause is the one that selected the row, or zero for a row without facts.
	Cause Cause
	// NeedsLiveRead says that nothing may be applied yet. Decide again on a Confirmed snapshot.
	NeedsLiveRead bool
	// RequeueAt is when the decision will change with nothing else changing, or the zero time.
	RequeueAt time.Time
}

// Decide picks the first transition that applies. Every state has one that does.
func Decide(s Snapshot, now time.Time) Decision {
	var decision Decision
	if s.RetryAt.After(now) {
		decision.RequeueAt = s.RetryAt
	}
	s.Causes = append(slices.Clip(s.Causes), Cause{Fact: Fact(s.hold().Stage())})
	s.AddIf(decision.RequeueAt.IsZero(), BackoffOver)

	for _, row := range transitions {
		if cause, holds := s.find(row.When...); slices.Contains(row.From, s.State) && (holds || len(row.When) == 0) {
			decision.Transition, decision.Cause, decision.NeedsLiveRead = row, cause, row.LiveRead && !s.Confirmed
			break
		}
	}
	return decision
}
