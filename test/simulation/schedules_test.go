package simulation

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

const scheduleName = "nightly"

var concurrencyPolicies = []v1beta2.ConcurrencyPolicy{v1beta2.ConcurrencyAllow, v1beta2.ConcurrencyForbid, v1beta2.ConcurrencyReplace}

func (w *world) schedule() *v1beta2.ScheduledSparkApplication {
	schedule, _ := w.objects[scheduleKind][scheduleName].(*v1beta2.ScheduledSparkApplication)
	return schedule
}

func (w *world) newSchedule() *v1beta2.ScheduledSparkApplication {
	template := w.newApp(scheduleName)
	template.Spec.Suspend = new(false)
	return &v1beta2.ScheduledSparkApplication{ObjectMeta: template.ObjectMeta, Spec: v1beta2.ScheduledSparkApplicationSpec{
		Schedule: pick(w, []string{"*/4 * * * *", "@every 3m"}), TimeZone: "UTC", Template: template.Spec,
		ConcurrencyPolicy: pick(w, concurrencyPolicies), SuccessfulRunHistoryLimit: new(w.random.Int32N(2)),
	}}
}

// scheduleMoves are those of a schedule's user, in the seeds that have one.
func (w *world) scheduleMoves() []move {
	schedule := w.schedule()
	switch {
	case !w.hasSchedule:
		return nil
	case schedule == nil:
		return []move{{weight: 30, what: "user creates " + scheduleName, do: func() { w.create(w.newSchedule()) }}}
	}
	suspended, weight := ptr.Deref(schedule.Spec.Suspend, false), 1
	if suspended {
		weight = 15
	}
	moves := []move{
		{weight: 1, what: "user deletes " + scheduleName, do: func() { w.delete(schedule, false) }},
		{weight: weight, what: "user suspends or resumes " + scheduleName, do: func() { w.suspendSchedule(!suspended) }},
		{weight: 1, what: "user changes the concurrency of " + scheduleName, do: func() {
			edit(w.store, schedule, func(schedule *v1beta2.ScheduledSparkApplication) {
				schedule.Spec.ConcurrencyPolicy, schedule.Generation = pick(w, concurrencyPolicies), schedule.Generation+1
			})
		}},
	}
	if next := schedule.Status.NextRun.Time; next.After(w.now) {
		moves = append(moves, move{weight: 6, what: "the next tick comes", do: func() { w.now = next }})
	}
	return moves
}

func (w *world) suspendSchedule(suspend bool) {
	edit(w.store, w.schedule(), func(schedule *v1beta2.ScheduledSparkApplication) {
		schedule.Spec.Suspend, schedule.Generation = &suspend, schedule.Generation+1
	})
}

// endSchedule checks that the schedule has caught up, and suspends it: its ticks would never let the world settle.
func (w *world) endSchedule() {
	if w.schedule() == nil {
		return
	}
	var caughtUp time.Time
	for range 2 { // The second round is for a reconcile that backed off.
		w.now = w.now.Add(time.Minute)
		caughtUp = w.now
		w.comeToRest()
	}
	schedule := w.schedule()
	if !ptr.Deref(schedule.Spec.Suspend, false) && !schedule.Status.NextRun.After(caughtUp) {
		w.fail(9, "%s has not acted on its tick of %s: %s", schedule.Name, schedule.Status.NextRun, schedule.Status.Reason)
	}
	w.suspendSchedule(true)
}

func (w *world) checkSchedule(before, after *v1beta2.ScheduledSparkApplication) {
	if w.byOperator && (before == nil || after == nil || before.Generation != after.Generation) {
		w.fail(4, "the operator changed more of %s than its status", scheduleName)
	}
}

// checkRunCreated holds a new run against the schedule that the reconcile read from the API server.
func (w *world) checkRunCreated(run *v1beta2.SparkApplication) {
	owner := run.OwnerReferences[0].UID
	ledger, tick := w.ledger(owner), run.ScheduledTime()
	if ledger.ticks.Has(tick.Unix()) || tick.After(w.now) {
		w.fail(3, "the tick of %s got a second run, or an early one", tick)
	}
	ledger.ticks = ledger.ticks.Union(sets.New(tick.Unix()))
	ledger.happened[v1beta2.EventRunCreated]++
	if w.readSchedule.Spec.ConcurrencyPolicy == v1beta2.ConcurrencyAllow {
		return
	}
	for _, other := range w.apps() {
		if other != run && len(other.OwnerReferences) > 0 && other.OwnerReferences[0].UID == owner &&
			!other.Status.AppState.State.Terminal() {
			w.fail(3, "%s was created beside %s, and concurrencyPolicy is %s", run.Name, other.Name, w.readSchedule.Spec.ConcurrencyPolicy)
		}
	}
}

// checkRunDeleted checks a deletion by the schedule's reconcile.
func (w *world) checkRunDeleted(run *v1beta2.SparkApplication) {
	replaces := w.readSchedule.Spec.ConcurrencyPolicy == v1beta2.ConcurrencyReplace
	if !w.readSchedule.Owns(run) || !run.Status.AppState.State.Terminal() && !replaces {
		w.fail(4, "the schedule deleted %s", run.Name)
	}
}

func (w *world) checkScheduleAtRest() {
	schedule := w.schedule()
	if schedule == nil {
		return
	}
	ledger := w.ledger(schedule.UID)
	if reported := ledger.reported[v1beta2.EventRunCreated]; reported != len(ledger.ticks) {
		w.fail(6, "%s has %d RunCreated events for %d runs", schedule.Name, reported, len(ledger.ticks))
	}
	active, succeeded := 0, 0
	for _, run := range w.apps() {
		switch state := run.Status.AppState.State; {
		case !metav1.IsControlledBy(run, schedule):
		case !state.Terminal():
			active++
		case state == v1beta2.StateCompleted:
			succeeded++
		}
	}
	if active != len(schedule.Status.ActiveRunNames) || succeeded > int(*schedule.Spec.SuccessfulRunHistoryLimit) {
		w.fail(6, "%s lists %v, and has %d unfinished runs and %d successful ones",
			schedule.Name, schedule.Status.ActiveRunNames, active, succeeded)
	}
}
