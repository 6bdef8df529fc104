package scheduledsparkapplication

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/schedules"
)

// maxRefusalRetry is the longest wait after a refusal, whose cause no watch could show to be gone.
const maxRefusalRetry = time.Minute

// fire acts on the due tick, if there is one. A tick that it cannot settle stays due until a later one takes its place.
func (d *decision) fire(ctx context.Context, env reconciler.Env) error {
	if d.due.IsZero() {
		return nil
	}
	active := d.runsThatAre(unfinished)
	if d.saved.Spec.ConcurrencyPolicy == v1beta2.ConcurrencyForbid && len(active) > 0 {
		d.settle()
		d.out.Normal(v1beta2.EventRunSkipped, fmt.Sprintf("Skipped the run of %s: %s has not finished, and concurrencyPolicy is Forbid",
			d.table.Format(d.due), active[0].Name))
		return nil
	}
	run := schedules.NewRun(d.saved, d.due)
	var err error
	if d.saved.Spec.ConcurrencyPolicy == v1beta2.ConcurrencyReplace && len(active) > 0 {
		if !d.status.LastTick.Equal(&d.saved.Status.LastTick) {
			return nil // The run that would go is not in saved status yet. Saving that triggers the next reconcile.
		}
		err = d.makeWay(ctx, env.Client, run, batchOf(active))
		if err == nil && len(d.runsThatAre(unfinished)) > 0 {
			return nil // The tick stays due, and the deletions trigger the next reconcile.
		}
	}
	if err == nil {
		err = env.Client.Create(ctx, run)
	}
	if apierrors.IsAlreadyExists(err) {
		if readErr := env.APIReader.Get(ctx, client.ObjectKeyFromObject(run), run); readErr != nil {
			return fmt.Errorf("reading the run %s: %w", run.Name, readErr)
		}
		if d.saved.Owns(run) && run.ScheduledTime().Equal(d.due) {
			err = nil
		}
	}
	switch {
	case err == nil:
		d.settle()
		d.recordRun(run)
		d.runs = slices.Insert(d.runs, 0, run)
	case apierror.Refused(err), apierrors.IsAlreadyExists(err):
		d.refused(run, err)
	default:
		return fmt.Errorf("starting the run %s: %w", run.Name, err)
	}
	return nil
}

// makeWay deletes the unfinished runs, but not for a successor that the API server would refuse.
func (d *decision) makeWay(
	ctx context.Context, writer client.Writer, successor *v1beta2.SparkApplication, active []*v1beta2.SparkApplication,
) error {
	// A full ResourceQuota is no obstacle: the deletion makes room.
	if err := writer.Create(ctx, successor.DeepCopy(), client.DryRunAll); err != nil && !apierror.QuotaFull(err) {
		return err
	}
	for _, run := range active {
		if err := deleteRuns(ctx, writer, []*v1beta2.SparkApplication{run}); err != nil {
			return err
		}
		d.runs = slices.DeleteFunc(d.runs, func(other *v1beta2.SparkApplication) bool { return other == run })
		d.out.Normal(v1beta2.EventRunReplaced, fmt.Sprintf("Deleted the unfinished run %s, because concurrencyPolicy is Replace", run.Name))
	}
	return nil
}

// settle moves the schedule past the due tick.
func (d *decision) settle() {
	if first := d.status.NextRun.Time; first.Before(d.due) {
		d.out.Warning(v1beta2.EventTicksMissed, fmt.Sprintf("The ticks since %s were missed. Only the latest, %s, is made up for",
			d.table.Format(first), d.table.Format(d.due)))
	}
	d.status.LastTick, d.status.NextRun = metav1.NewTime(d.due), metav1.NewTime(d.table.Next(d.due))
	d.out.RequeueAt(d.status.NextRun.Time)
	d.ready()
}

func (d *decision) refused(run *v1beta2.SparkApplication, refusal error) {
	lead := fmt.Sprintf("The API server refused the run %s, which is tried again until the next tick: ", run.Name)
	message := lead + refusal.Error()
	// A refusal may be worded anew each time, and saving each wording would trigger the next try at once.
	if !strings.HasPrefix(d.out.Condition(stoker.ConditionReady).Message, lead) {
		d.out.NotReady(v1beta2.ReasonRunRefused, message)
	}
	d.out.Notify(corev1.EventTypeWarning, v1beta2.EventRunRefused, run.Name, message)
	d.out.RequeueAt(d.out.Now.Add(min(max(d.out.Now.Sub(d.due), time.Second), maxRefusalRetry)))
	d.out.RequeueAt(d.table.Next(d.due))
}
