package scheduledsparkapplication

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/redact"
	"github.com/stoker-operator/stoker/internal/schedules"
	"github.com/stoker-operator/stoker/internal/timetable"
)

// decision is one reconcile over one schedule.
type decision struct {
	saved  *v1beta2.ScheduledSparkApplication
	status *v1beta2.ScheduledSparkApplicationStatus
	out    *events.Report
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
func decide(
	schedule *v1beta2.ScheduledSparkApplication, labelled []*v1beta2.SparkApplication, check schedules.Check, served bool, now time.Time,
) *decision {
	d := &decision{saved: schedule, status: schedule.Status.DeepCopy()}
	d.runs = slices.DeleteFunc(labelled, func(run *v1beta2.SparkApplication) bool { return !schedule.Owns(run) })
	d.out = events.NewReport(&stoker.Progress{Conditions: d.status.Conditions, Timeline: d.status.Timeline}, now)
	d.out.RedactWith(func() func(string) string { return redact.New(&schedule.Spec.Template).Text })
	d.out.Observed(schedule.Generation)

	// A run whose tick status does not show was made by a reconcile that could not save.
	for _, run := range slices.Backward(d.runs) {
		if tick := run.ScheduledTime(); tick.After(d.status.LastTick.Time) && !tick.After(now) {
			d.recordRun(run)
		}
	}
	// Outside its namespaces, the operator only records a run that it made, which nothing deletes until then.
	if !served && d.status.LastTick.Equal(&schedule.Status.LastTick) {
		return nil
	}
	suspended := ptr.Deref(schedule.Spec.Suspend, false)
	d.noteSuspension(suspended)
	d.validate(check)
	switch {
	case d.table == nil:
	case suspended:
		d.out.NotReady(stoker.ReasonSuspended, suspendedMessage)
	case served:
		d.findDue()
	}
	d.conclude()
	return d
}

const suspendedMessage = "No runs are started until spec.suspend is false. Those that exist go on"

func (d *decision) noteSuspension(suspended bool) {
	switch was := d.out.Is(stoker.ConditionSuspended); {
	case suspended && !was:
		d.out.Set(stoker.ConditionSuspended, true, stoker.ReasonSuspended, suspendedMessage)
		d.out.Normal(v1beta2.EventScheduleSuspended, suspendedMessage)
	case was && !suspended:
		d.out.Set(stoker.ConditionSuspended, false, stoker.ReasonResumed, "The schedule was resumed")
		d.out.Normal(v1beta2.EventScheduleResumed, "The schedule was resumed")
	}
}

func (d *decision) validate(check schedules.Check) {
	table, warnings, errs := schedules.Validate(d.saved, check)
	if len(errs) > 0 {
		reason := d.out.Clean(errs.ToAggregate().Error())
		if reason != d.status.Reason {
			d.out.Warning(v1beta2.EventScheduleInvalid, reason)
		}
		d.status.ScheduleState, d.status.Reason = v1beta2.ScheduleStateFailedValidation, reason
		d.status.NextRun, d.status.ObservedSchedule = metav1.Time{}, ""
		d.out.NotReady(stoker.ReasonInvalidSpec, reason)
		return
	}
	if d.status.ObservedGeneration != d.saved.Generation {
		d.out.WarnOfIgnoredFields(warnings)
	}
	// A tick that another operator computed is kept, so that a takeover neither drops nor shifts it.
	inherited := d.status.ObservedSchedule == "" && table.Allows(d.status.NextRun.Time, d.out.Now)
	if d.status.ObservedSchedule != table.String() && !inherited {
		d.status.NextRun = metav1.Time{}
	}
	d.table = table
	d.status.ScheduleState, d.status.Reason, d.status.ObservedSchedule = v1beta2.ScheduleStateScheduled, "", table.String()
}

func (d *decision) findDue() {
	if d.status.NextRun.IsZero() {
		from := d.out.Now
		if d.saved.Generation == 1 && d.saved.Status.ScheduleState == v1beta2.ScheduleStateNew {
			from = d.saved.CreationTimestamp.Time
		}
		d.status.NextRun = metav1.NewTime(d.table.Next(from))
		d.out.Normal(v1beta2.EventScheduleAccepted, "The next run is at "+d.table.Format(d.status.NextRun.Time))
	}
	if !d.status.NextRun.After(d.status.LastTick.Time) {
		d.status.NextRun = metav1.NewTime(d.table.Next(d.status.LastTick.Time))
	}
	if !d.status.NextRun.IsZero() && d.out.DueOrRequeue(d.status.NextRun.Time) {
		d.due = d.table.Latest(d.status.NextRun.Time, d.out.Now)
	} else {
		d.ready()
	}
}

func (d *decision) ready() {
	d.out.Set(stoker.ConditionReady, true, v1beta2.ReasonScheduled, "A run is started at each tick")
}

func (d *decision) recordRun(run *v1beta2.SparkApplication) {
	d.status.LastTick, d.status.LastRun, d.status.LastRunName = metav1.NewTime(run.ScheduledTime()), run.CreationTimestamp, run.Name
	d.out.Normal(v1beta2.EventRunCreated, fmt.Sprintf("Created SparkApplication %s", run.Name))
}

// conclude completes the status from what the reconcile has found and done so far.
func (d *decision) conclude() {
	d.listHistory()
	d.status.Conditions, d.status.Timeline, d.status.ObservedGeneration = d.out.Conditions, d.out.Timeline, d.saved.Generation
}

func (d *decision) changed() bool { return !equality.Semantic.DeepEqual(&d.saved.Status, d.status) }

func (d *decision) hasWork() bool { return !d.due.IsZero() || len(d.surplus) > 0 || d.changed() }
