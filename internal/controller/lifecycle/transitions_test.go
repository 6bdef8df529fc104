package lifecycle

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stoker-operator/stoker/api/stoker"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func snapshot(state State, facts ...Fact) Snapshot {
	s := Snapshot{State: state}
	for _, fact := range facts {
		s.Add(Cause{Fact: fact})
	}
	return s
}

func (s Snapshot) suspended() Snapshot    { s.Suspend = true; return s }
func (s Snapshot) announced() Snapshot    { s.HoldAnnounced = true; return s }
func (s Snapshot) withWorkload() Snapshot { s.HasWorkload = true; return s }
func (s Snapshot) backingOff() Snapshot   { s.RetryAt = noon.Add(time.Minute); return s }

// pausable has a driver that runs under a queue, the policy KeepDriver, and a floor in this state.
func pausable(floor stoker.FloorState, facts ...Fact) Snapshot {
	s := snapshot(Active, facts...).withWorkload()
	s.KeepDriver, s.GatesExecutors, s.Floor = true, true, floor
	return s
}

func (s Snapshot) stoppingAll() Snapshot { s.KeepDriver = false; return s }
func (s Snapshot) ungated() Snapshot     { s.GatesExecutors = false; return s }

const (
	cached = false
	live   = true
)

var (
	stopAndHold = do(StopPods, DeleteWorkload, AnnounceHold)
	pause       = do(DrainExecutors, Supervise, ReleaseFloor, AnnouncePause)
	paused      = pausable(stoker.FloorReleased).suspended().announced()
	windDown    = do(StopLeftovers, FinishWorkload)
)

var cases = map[string]struct {
	given   Snapshot
	read    bool
	actions []Action
	to      State
}{
	"a new resource":                {snapshot(Waiting), cached, do(StopPods, EnsureObjects, Admit, Launch), Active},
	"an eviction while it waits":    {snapshot(Waiting, Evicted), cached, do(StopPods, EnsureObjects, Admit, Launch), Active},
	"old pods come before quota":    {snapshot(Waiting, NameTaken, PodsRemain), cached, do(StopPods, AwaitPodsGone), ""},
	"a taken name":                  {snapshot(Waiting, NameTaken), cached, do(EnsureObjects, AwaitPodName), ""},
	"an invalid policy":             {snapshot(Waiting, Invalid, PoliciesUnusable), cached, do(StopPods, AwaitPolicies), ""},
	"an invalid spec":               {snapshot(Waiting, PodsRemain, Invalid), live, nil, Finished},
	"a refused launch":              {snapshot(Waiting, Refused), live, nil, Ended},
	"a refusal after a lost launch": {snapshot(Waiting, Refused, DriverFound), cached, nil, Active},
	"an edit after a lost launch":   {snapshot(Waiting, Outdated, DriverFound).suspended(), cached, nil, Active},
	"deactivated while it waits":    {snapshot(Waiting, Deactivated), live, nil, Ended},

	"a healthy attempt":          {snapshot(Active), cached, do(Supervise), ""},
	"the driver exits":           {snapshot(Active, DriverExited), cached, nil, Ended},
	"an exit beats all else":     {snapshot(Active, Outdated, Evicted, Failed, DriverExited).suspended(), cached, nil, Ended},
	"the cache lacks the driver": {snapshot(Active, Evicted, DriverUnseen), live, nil, ""},
	"the driver is gone":         {snapshot(Active, DriverLost), live, nil, Ended},
	"a deadline":                 {snapshot(Active, Failed), live, nil, Ended},
	"an eviction": {snapshot(Active, NeedsNewPods, Evicted), cached, do(MarkDriver, ReportEviction, StopPods),
		Interrupted},
	"a deactivation":                 {snapshot(Active, Evicted, Deactivated), cached, do(MarkDriver, StopPods), Ended},
	"an unused Workload is evicted":  {snapshot(Active, Evicted, StrayWorkload), cached, do(DiscardWorkload), ""},
	"a server needs new pods":        {snapshot(Active, NeedsNewPods), cached, do(AcceptEdit), Interrupted},
	"a harmless edit":                {snapshot(Active, Edited), live, do(AcceptEdit), ""},
	"an edit that restarts":          {snapshot(Active, Edited, Outdated), live, do(AcceptEdit), Superseded},
	"a suspension beats an eviction": {snapshot(Active, Evicted, NeedsNewPods).suspended(), live, do(BeginHold), Suspending},

	"after an eviction":        {snapshot(Interrupted, Evicted), cached, do(StopPods, RequeueWorkload, AwaitPodsGone), Waiting},
	"it had succeeded":         {snapshot(Interrupted, Evicted, DriverExited), cached, nil, Ended},
	"Airflow has given up":     {snapshot(Interrupted, Abandoned).suspended(), live, nil, Ended},
	"after an edit":            {snapshot(Superseded), cached, do(StopPods, DeleteWorkload), Waiting},
	"during the backoff":       {snapshot(Ended).backingOff(), cached, windDown, ""},
	"after the backoff":        {snapshot(Ended), cached, windDown, Waiting},
	"suspended in the backoff": {snapshot(Ended).backingOff().suspended(), live, do(BeginHold), Suspending},
	"no retry beats a suspend": {snapshot(Ended, NoRetry).suspended(), cached, nil, Finished},
	"finished stays finished":  {snapshot(Finished, Evicted).suspended(), cached, windDown, Finished},
	"a rerun":                  {snapshot(Finished, Outdated), live, do(AcceptEdit), Superseded},
	"a corrected server":       {snapshot(Finished, Edited, Corrected), cached, do(AcceptEdit), Ended},

	"suspending":            {snapshot(Suspending).suspended(), cached, stopAndHold, Suspended},
	"resumed halfway":       {snapshot(Suspending), cached, stopAndHold, Suspended},
	"succeeded just before": {snapshot(Suspending, DriverExited).suspended(), cached, nil, Ended},
	"failed just before": {snapshot(Suspending, EndedByItself), cached, slices.Insert(slices.Clone(stopAndHold), 1, FinishWorkload),
		Suspended},
	"held":                     {snapshot(Suspended).suspended().announced(), cached, do(StopPods, KeepHold), ""},
	"edited while held":        {snapshot(Suspended, Outdated, Edited).suspended().announced(), live, do(AcceptEdit), ""},
	"another operator's hold":  {snapshot(Suspended).suspended(), cached, stopAndHold, ""},
	"a pod turns up":           {snapshot(Suspended, PodsRemain).suspended().announced(), cached, stopAndHold, ""},
	"a Workload holds up next": {snapshot(Suspended).announced().withWorkload(), cached, stopAndHold, ""},
	"resumed":                  {snapshot(Suspended).announced(), cached, do(StopPods, EndHold), Waiting},

	"ended on a worker":      {snapshot(Ended, NoRetry, AwaitsManager), cached, do(StopLeftovers, FinishWorkload), ""},
	"the worker is lost":     {snapshot(Interrupted, WorkerSilent), cached, do(StopPods, DeleteWorkload), Waiting},
	"the worker still stops": {snapshot(Interrupted, WorkerStopping), cached, nil, ""},

	"a pause":                   {pausable("").suspended(), cached, do(BeginPause), ""},
	"a pause without a queue":   {pausable("").ungated().suspended(), live, do(BeginHold), Suspending},
	"pausing":                   {pausable(stoker.FloorReleasing).suspended(), cached, pause, ""},
	"resumed while pausing":     {pausable(stoker.FloorReleasing), cached, pause, ""},
	"paused":                    {paused, cached, do(DrainExecutors, Supervise), ""},
	"the policy changes":        {paused.stoppingAll(), live, do(BeginHold), Suspending},
	"evicted while paused":      {pausable(stoker.FloorReleased, Evicted).suspended(), live, do(BeginHold), Suspending},
	"a paused server is edited": {pausable(stoker.FloorReleased, NeedsNewPods).suspended(), live, do(BeginHold), Suspending},
	"a paused job is edited":    {pausable(stoker.FloorReleased, Outdated).suspended(), live, do(AcceptEdit), Superseded},
	"a paused driver exits":     {pausable(stoker.FloorReleased, DriverExited).suspended(), cached, nil, Ended},
	"a deadline in a pause":     {pausable(stoker.FloorReleased, Failed).suspended(), live, nil, Ended},
	"the pause ends":            {pausable(stoker.FloorReleased).stoppingAll(), cached, do(EndPause), ""},
	"after a pause":             {pausable(stoker.FloorPending), cached, do(KeepFloor, Supervise), ""},
	"paused again":              {pausable(stoker.FloorAdmitted).suspended(), cached, do(BeginPause), ""},
	"evicted after a pause":     {pausable(stoker.FloorAdmitted, Evicted), cached, do(MarkDriver, ReportEviction, StopPods), Interrupted},
}

func TestDecide(t *testing.T) {
	taken := make([]bool, len(transitions))
	for name, c := range cases {
		got := Decide(c.given, noon)
		if actions := slices.Concat(got.Do, got.Then); got.NeedsLiveRead != c.read || !slices.Equal(actions, c.actions) || got.To != c.to {
			t.Errorf("%s: got live read %t, %v, then %q; want %t, %v, then %q", name, got.NeedsLiveRead, actions, got.To, c.read, c.actions,
				c.to)
		}
		if c.given.Confirmed = true; Decide(c.given, noon).NeedsLiveRead {
			t.Errorf("%s: a second live read is asked for", name)
		}
		taken[slices.IndexFunc(transitions, func(row Transition) bool { return reflect.DeepEqual(row, got.Transition) })] = true
	}
	if i := slices.Index(taken, false); i >= 0 {
		t.Errorf("no case takes the transition %+v", transitions[i])
	}
}

func TestTheBackoffAsksForARequeue(t *testing.T) {
	waiting := snapshot(Ended).backingOff()
	if got := Decide(waiting, noon).RequeueAt; !got.Equal(waiting.RetryAt) {
		t.Errorf("requeued at %s, want %s", got, waiting.RetryAt)
	}
	if got := Decide(waiting, waiting.RetryAt); got.To != Waiting || !got.RequeueAt.IsZero() {
		t.Errorf("when the backoff is over, got %+v", got)
	}
}

func TestTheDecisionCarriesItsCause(t *testing.T) {
	s := snapshot(Active, Invalid)
	s.Add(Cause{Fact: Evicted, Reason: "Preempted"})
	s.Add(Cause{Fact: Evicted, Reason: "NodeFailures"})
	if got := Decide(s, noon).Cause; got.Reason != "Preempted" {
		t.Errorf("got %+v, want the first eviction", got)
	}
}

// These hold for every state and every pair of facts, so that a new row cannot break a promise unseen.
func TestRulesThatEveryDecisionKeeps(t *testing.T) {
	var facts []Fact
	for _, row := range transitions {
		facts = append(facts, row.When...)
	}
	derived := []Fact{BackoffOver, SuspendAsked, HoldIncomplete, HoldComplete, Resumed,
		PauseAsked, PauseIncomplete, PauseComplete, PauseEnded, AfterPause}
	facts = slices.DeleteFunc(facts, func(fact Fact) bool { return slices.Contains(derived, fact) })
	for _, state := range anyState {
		for _, first := range facts {
			for _, second := range facts {
				for _, s := range variations(snapshot(state, first, second)) {
					if broken := brokenRule(s, Decide(s, noon)); broken != "" {
						t.Fatalf("%s: %+v", broken, s)
					}
				}
			}
		}
	}
}

func variations(s Snapshot) []Snapshot {
	all := []Snapshot{s, s.suspended()}
	s.KeepDriver, s.GatesExecutors = true, true
	for _, s.Floor = range []stoker.FloorState{"", stoker.FloorReleasing, stoker.FloorReleased, stoker.FloorAdmitted} {
		all = append(all, s, s.suspended())
	}
	return all
}

func brokenRule(s Snapshot, d Decision) string {
	actions := slices.Concat(d.Do, d.Then)
	without := func(action Action, earlier ...Action) bool {
		i := slices.Index(actions, action)
		return i >= 0 && !slices.ContainsFunc(actions[:i], func(done Action) bool { return slices.Contains(earlier, done) })
	}
	switch {
	case d.From == nil:
		return "no transition applies"
	case without(Launch, Admit):
		return "a launch without quota"
	case s.Suspend && (slices.Contains(actions, Admit) || slices.Contains(actions, KeepFloor)):
		return "a suspended resource asks for quota"
	case without(RequeueWorkload, StopPods), without(DeleteWorkload, StopPods), without(FinishWorkload, StopPods, StopLeftovers):
		return "quota is released with the pods left running"
	case without(AnnounceHold, DeleteWorkload):
		return "a hold is announced with the Workload left"
	case without(ReleaseFloor, DrainExecutors), without(AnnouncePause, ReleaseFloor):
		return "a pause skips a step"
	case s.State != Active && slices.ContainsFunc(actions, func(action Action) bool { return slices.Contains(pause, action) }):
		return "a pause outlives its attempt"
	case s.State == Active && without(StopPods, MarkDriver):
		return "a driver is stopped with no record of why"
	default:
		return ""
	}
}
