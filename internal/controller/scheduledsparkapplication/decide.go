package scheduledsparkapplication

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/pass"
	"github.com/stoker-operator/stoker/internal/redact"
	"github.com/stoker-operator/stoker/internal/report"
	"github.com/stoker-operator/stoker/internal/schedules"
	"github.com/stoker-operator/stoker/internal/spark"
	"github.com/stoker-operator/stoker/internal/timetable"
)

// turn is one pass over one schedule.
type turn struct {
	saved  *v1beta2.ScheduledSparkApplication
	status *v1beta2.ScheduledSparkApplicationStatus
	out    *report.Report
	// table is nil while the spec is invalid.
	table *timetable.Timetable
	// runs are the schedule's own, newest first.
	runs []*v1beta2.SparkApplication
	// due is the tick to act on, or the zero time.
	due time.Time
	// surplus are the runs to delete once status is saved.
	surplus []*v1beta2.SparkApplication
}

// decide is a pure function of a schedule, the applications that carry its name, and the time.
// It returns nil for a schedule that is to be left alone.
func decide(schedule *v1beta2.ScheduledSparkApplication, labelled []*v1beta2.SparkApplication, options spark.Options, served bool, now time.Time) *turn {
	t := &turn{saved: schedule, status: schedule.Status.DeepCopy()}
	t.runs = slices.DeleteFunc(labelled, func(run *v1beta2.SparkApplication) bool { return !schedule.Owns(run) })
	t.out = report.New(&stoker.Progress{Conditions: t.status.Conditions, Timeline: t.status.Timeline}, now)
	redactor := sync.OnceValue(func() func(string) string {
		return redact.New(&schedule.Spec.Template).Text
	})
	t.out.Redact = func(text string) string { return redactor()(text) }
	t.out.Observed(schedule.Generation)

	// A run whose tick status does not show was made by a pass that could not save.
	for _, run := range slices.Backward(t.runs) {
		if tick := run.ScheduledTime(); tick.After(t.status.LastTick.Time) && !tick.After(now) {
			t.recordRun(run)
		}
	}
	// Outside its namespaces, the operator only records a run that it made, which nothing deletes until then.
	if !served && t.status.LastTick.Equal(&schedule.Status.LastTick) {
		return nil
	}
	suspended := ptr.Deref(schedule.Spec.Suspend, false)
	t.noteSuspension(suspended)
	t.validate(options)
	switch {
	case t.table == nil:
	case suspended:
		t.out.NotReady(stoker.ReasonSuspended, suspendedMessage)
	case served:
		t.findDue()
	}
	t.conclude()
	return t
}

const suspendedMessage = "No runs are started until spec.suspend is false. Those that exist go on"

func (t *turn) noteSuspension(suspended bool) {
	switch was := t.out.Is(stoker.ConditionSuspended); {
	case suspended && !was:
		t.out.Set(stoker.ConditionSuspended, true, stoker.ReasonSuspended, suspendedMessage)
		t.out.Normal(v1beta2.EventScheduleSuspended, suspendedMessage)
	case was && !suspended:
		t.out.Set(stoker.ConditionSuspended, false, stoker.ReasonResumed, "The schedule was resumed")
		t.out.Normal(v1beta2.EventScheduleResumed, "The schedule was resumed")
	}
}

func (t *turn) validate(options spark.Options) {
	table, warnings, errs := schedules.Validate(t.saved, options)
	if len(errs) > 0 {
		reason := t.out.Clean(errs.ToAggregate().Error())
		if reason != t.status.Reason {
			t.out.Warning(v1beta2.EventScheduleInvalid, reason)
		}
		t.status.ScheduleState, t.status.Reason = v1beta2.ScheduleStateFailedValidation, reason
		t.status.NextRun, t.status.ObservedSchedule = metav1.Time{}, ""
		t.out.NotReady(stoker.ReasonInvalidSpec, reason)
		return
	}
	if t.status.ObservedGeneration != t.saved.Generation {
		pass.WarnOfIgnoredFields(t.out, warnings)
	}
	// A tick that another operator computed is kept, so that a takeover neither drops nor shifts it.
	inherited := t.status.ObservedSchedule == "" && table.Allows(t.status.NextRun.Time, t.out.Now)
	if t.status.ObservedSchedule != table.String() && !inherited {
		t.status.NextRun = metav1.Time{}
	}
	t.table = table
	t.status.ScheduleState, t.status.Reason, t.status.ObservedSchedule = v1beta2.ScheduleStateScheduled, "", table.String()
}

func (t *turn) findDue() {
	if t.status.NextRun.IsZero() {
		from := t.out.Now
		if t.saved.Generation == 1 && t.saved.Status.ScheduleState == v1beta2.ScheduleStateNew {
			from = t.saved.CreationTimestamp.Time
		}
		t.status.NextRun = metav1.NewTime(t.table.Next(from))
		t.out.Normal(v1beta2.EventScheduleAccepted, "The next run is at "+t.table.Format(t.status.NextRun.Time))
	}
	if !t.status.NextRun.After(t.status.LastTick.Time) {
		t.status.NextRun = metav1.NewTime(t.table.Next(t.status.LastTick.Time))
	}
	if !t.status.NextRun.IsZero() && t.out.Due(t.status.NextRun.Time) {
		t.due = t.table.Latest(t.status.NextRun.Time, t.out.Now)
	} else {
		t.ready()
	}
}

func (t *turn) ready() {
	t.out.Set(stoker.ConditionReady, true, v1beta2.ReasonScheduled, "A run is started at each tick")
}

func (t *turn) recordRun(run *v1beta2.SparkApplication) {
	t.status.LastTick, t.status.LastRun, t.status.LastRunName = metav1.NewTime(run.ScheduledTime()), run.CreationTimestamp, run.Name
	t.out.Normal(v1beta2.EventRunCreated, fmt.Sprintf("Created SparkApplication %s", run.Name))
}

// conclude completes the status from what the turn has found and done so far.
func (t *turn) conclude() {
	t.listHistory()
	t.status.Conditions, t.status.Timeline, t.status.ObservedGeneration = t.out.Conditions, t.out.Timeline, t.saved.Generation
}

func (t *turn) changed() bool { return !equality.Semantic.DeepEqual(&t.saved.Status, t.status) }

func (t *turn) hasWork() bool { return !t.due.IsZero() || len(t.surplus) > 0 || t.changed() }
