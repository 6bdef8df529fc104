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
	"github.com/stoker-operator/stoker/internal/controller/pass"
	"github.com/stoker-operator/stoker/internal/schedules"
)

// maxRefusalRetry is the longest wait after a refusal, whose cause no watch could show to be gone.
const maxRefusalRetry = time.Minute

// fire acts on the due tick, if there is one. A tick that it cannot settle stays due until a later one takes its place.
func (t *turn) fire(ctx context.Context, env pass.Env) error {
	if t.due.IsZero() {
		return nil
	}
	active := t.runsThatAre(unfinished)
	if t.saved.Spec.ConcurrencyPolicy == v1beta2.ConcurrencyForbid && len(active) > 0 {
		t.settle()
		t.out.Normal(v1beta2.EventRunSkipped, fmt.Sprintf("Skipped the run of %s: %s has not finished, and concurrencyPolicy is Forbid", t.table.Format(t.due), active[0].Name))
		return nil
	}
	run := schedules.NewRun(t.saved, t.due)
	var err error
	if t.saved.Spec.ConcurrencyPolicy == v1beta2.ConcurrencyReplace && len(active) > 0 {
		err = t.makeWay(ctx, env.Client, run, batchOf(active))
		if err == nil && len(t.runsThatAre(unfinished)) > 0 {
			return nil // The tick stays due, and the deletions wake the next pass.
		}
	}
	if err == nil {
		err = env.Client.Create(ctx, run)
	}
	if apierrors.IsAlreadyExists(err) {
		if readErr := env.Live.Get(ctx, client.ObjectKeyFromObject(run), run); readErr != nil {
			return fmt.Errorf("reading the run %s: %w", run.Name, readErr)
		}
		if t.saved.Owns(run) && run.ScheduledTime().Equal(t.due) {
			err = nil
		}
	}
	switch {
	case err == nil:
		t.settle()
		t.recordRun(run)
		t.runs = slices.Insert(t.runs, 0, run)
	case apierror.Refused(err), apierrors.IsAlreadyExists(err):
		t.refused(run, err)
	default:
		return fmt.Errorf("starting the run %s: %w", run.Name, err)
	}
	return nil
}

// makeWay deletes the unfinished runs, but not for a successor that the API server would refuse.
func (t *turn) makeWay(ctx context.Context, writer client.Writer, successor *v1beta2.SparkApplication, active []*v1beta2.SparkApplication) error {
	// A full ResourceQuota is no obstacle: the deletion makes room.
	if err := writer.Create(ctx, successor.DeepCopy(), client.DryRunAll); err != nil && !apierror.QuotaFull(err) {
		return err
	}
	for _, run := range active {
		if err := deleteRuns(ctx, writer, []*v1beta2.SparkApplication{run}); err != nil {
			return err
		}
		t.runs = slices.DeleteFunc(t.runs, func(other *v1beta2.SparkApplication) bool { return other == run })
		t.out.Normal(v1beta2.EventRunReplaced, fmt.Sprintf("Deleted the unfinished run %s, because concurrencyPolicy is Replace", run.Name))
	}
	return nil
}

// settle moves the schedule past the due tick.
func (t *turn) settle() {
	if first := t.status.NextRun.Time; first.Before(t.due) {
		t.out.Warning(v1beta2.EventTicksMissed, fmt.Sprintf("The ticks since %s were missed. Only the latest, %s, is made up for", t.table.Format(first), t.table.Format(t.due)))
	}
	t.status.LastTick, t.status.NextRun = metav1.NewTime(t.due), metav1.NewTime(t.table.Next(t.due))
	t.out.WakeAt(t.status.NextRun.Time)
	t.ready()
}

func (t *turn) refused(run *v1beta2.SparkApplication, refusal error) {
	lead := fmt.Sprintf("The API server refused the run %s, which is tried again until the next tick: ", run.Name)
	message := lead + refusal.Error()
	// A refusal may be worded anew each time, and saving each wording would wake the next try at once.
	if !strings.HasPrefix(t.out.Condition(stoker.ConditionReady).Message, lead) {
		t.out.NotReady(v1beta2.ReasonRunRefused, message)
	}
	t.out.Notify(corev1.EventTypeWarning, v1beta2.EventRunRefused, run.Name, message)
	t.out.WakeAt(t.out.Now.Add(min(max(t.out.Now.Sub(t.due), time.Second), maxRefusalRetry)))
	t.out.WakeAt(t.table.Next(t.due))
}
