// Package scheduledsparkapplication creates one SparkApplication for each tick of a schedule.
//
// Three things keep it to exactly one. A run's name derives from its tick, so the API server refuses a second.
// status.lastTick remembers the tick after the run is gone. And nothing deletes a run before that status is saved:
// not the history limits, a time to live or a replacement.
package scheduledsparkapplication

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/policy"
	"github.com/stoker-operator/stoker/internal/schedules"
	"github.com/stoker-operator/stoker/internal/spark"
)

type scheduleReconciler struct {
	env     reconciler.Env
	options spark.Options

	statuses reconciler.Statuses
}

// Reconcile runs one reconcile.
func (r *scheduleReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	wake, err := r.reconcile(ctx, request.NamespacedName)
	return r.env.Result(ctx, wake, err)
}

func (r *scheduleReconciler) reconcile(ctx context.Context, key types.NamespacedName) (time.Time, error) {
	d, err := r.look(ctx, r.env.Client, key)
	if d != nil && d.hasWork() {
		// The caches only tell that nothing needs doing. Whatever is done rests on live reads.
		d, err = r.look(ctx, r.env.APIReader, key)
	}
	if d == nil {
		return time.Time{}, err
	}
	status := r.statuses.Of(children.OwnerOf(v1beta2.ScheduledSparkApplicationKind, d.saved), d.savedProgress())
	fireErr := d.fire(ctx, r.env)
	d.conclude()
	saveErr := r.save(ctx, d, status)
	if saveErr == nil {
		// Their going triggers the reconcile that deletes the next batch.
		saveErr = deleteRuns(ctx, r.env.Client, batchOf(d.surplus))
	}
	_, publishErr := status.Publish(ctx, r.env, d.savedProgress(), d.out)
	return d.out.RequeueTime(), errors.Join(fireErr, saveErr, publishErr)
}

// look reads a schedule and its runs, and decides. It returns nil for a schedule that is not ours to serve.
func (r *scheduleReconciler) look(ctx context.Context, reader client.Reader, key types.NamespacedName) (*decision, error) {
	// Runs come first: if one has been deleted, the status that is read next already records its tick.
	runs, err := listRuns(ctx, reader, key)
	if err != nil {
		return nil, err
	}
	schedule := &v1beta2.ScheduledSparkApplication{}
	if err := reader.Get(ctx, key, schedule); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the schedule: %w", err)
	}
	if schedule.UID == "" || schedule.DeletionTimestamp != nil {
		r.statuses.Forget(key)
		return nil, nil
	}
	served, err := r.env.Scope.Includes(ctx, r.env.Client, key.Namespace)
	if err != nil {
		return nil, err
	}
	check := schedules.Check{Options: r.options}
	var problem *policy.Problem
	check.Policies, problem = r.env.PoliciesFor(ctx, key.Namespace)
	check.SkipTemplate = problem != nil // Its runs wait, and say why.
	return decide(schedule, runs, check, served, r.env.Clock.Now()), nil
}

func (r *scheduleReconciler) save(ctx context.Context, d *decision, status *reconciler.Status) error {
	if !d.changed() {
		return nil
	}
	updated := d.saved.DeepCopy()
	d.status.DeepCopyInto(&updated.Status)
	pruned := func() bool { return updated.Status.ObservedGeneration == 0 }
	if err := status.Save(ctx, r.env, updated, &updated.Status.Timeline, d.out, pruned); err != nil {
		return err
	}
	d.saved = updated
	return nil
}

func (d *decision) savedProgress() *stoker.Progress {
	return &stoker.Progress{Timeline: d.saved.Status.Timeline}
}

// New returns a reconciler that no controller drives yet. See Setup.
func New(env reconciler.Env, options spark.Options) reconcile.Reconciler {
	return &scheduleReconciler{env: env, options: options}
}
