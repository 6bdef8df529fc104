package sparkapplication

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/spark"
)

// imposedOutcomes are those that Stoker decides on while the driver is still there, so it has to stop it.
var imposedOutcomes = []v1beta2.Outcome{
	v1beta2.OutcomeDriverStuck, v1beta2.OutcomeStartDeadlineExceeded, v1beta2.OutcomeDeadlineExceeded,
	v1beta2.OutcomeExecutorFailures, v1beta2.OutcomeDeactivated, v1beta2.OutcomeAbandoned,
}

// finish makes the last attempt's outcome the application's. It does not wait for the pods: only the quota does.
func (t *turn) finish() {
	if last := t.lastAttempt(); last.Outcome == v1beta2.OutcomeSucceeded {
		t.enter(v1beta2.StateCompleted)
		t.Report.Normal(v1beta2.EventCompleted, "The application succeeded.")
	} else {
		t.enter(v1beta2.StateFailed)
		t.Report.Warning(v1beta2.EventFailed, "The application failed: "+last.Message)
	}
	t.setFinalConditions()
}

func (t *turn) setFinalConditions() {
	last, final := t.lastAttempt(), stoker.ConditionFailed
	if last.Outcome == v1beta2.OutcomeSucceeded {
		final = stoker.ConditionComplete
	}
	t.Report.Set(final, true, string(last.Outcome), last.Message)
	t.Report.NotReady(string(last.Outcome), last.Message)
	if !t.Workloads.Queued() && t.Report.Condition(stoker.ConditionAdmitted).Reason != stoker.ReasonQuotaReleased {
		t.Report.Drop(stoker.ConditionAdmitted)
	}
}

// retire cleans up after a finished application, and deletes it when its time to live is over.
func (t *turn) retire(ctx context.Context) error {
	_, err := t.windDown(ctx)
	return errors.Join(err, t.expire(ctx))
}

func (t *turn) expire(ctx context.Context) error {
	ttl := t.app.Spec.TimeToLiveSeconds
	if ttl == nil && t.options.DefaultTimeToLiveSeconds > 0 {
		ttl = &t.options.DefaultTimeToLiveSeconds
	}
	if ttl == nil || !t.Report.DueOrRequeue(t.status.TerminationTime.Add(seconds(*ttl))) {
		return nil
	}
	if awaited, err := t.awaitedBySchedule(ctx); awaited || err != nil {
		return err
	}
	// An edit since the cached version may have rerun it, or extended its life.
	err := t.Client.Delete(ctx, t.app, client.Preconditions{UID: &t.app.UID, ResourceVersion: &t.app.ResourceVersion})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the application after its time to live: %w", err)
	}
	return nil
}

// windDown stops what an ended attempt still runs, and then frees its quota. It reports whether that is done.
func (t *turn) windDown(ctx context.Context) (bool, error) {
	// Any pod that is left would keep the quota.
	doomed := t.Pods.Where(func(pod *corev1.Pod) bool { return pod.UID != t.status.DriverUID && !pods.Stopped(pod) })
	if driver := t.driver(); driver != nil && pods.Live(driver) {
		if slices.Contains(imposedOutcomes, t.lastAttempt().Outcome) {
			doomed = slices.Insert(doomed, 0, driver)
		} else if err := t.stopSidecars(ctx, driver); err != nil {
			return false, err
		}
	}
	if err := t.Pods.Delete(ctx, doomed...); err != nil {
		return false, err
	}
	return t.finishWorkload(ctx)
}

func (t *turn) finishWorkload(ctx context.Context) (bool, error) {
	last := t.lastAttempt()
	return t.Workloads.Finish(ctx, last.Outcome == v1beta2.OutcomeSucceeded, last.Message)
}

func (t *turn) stopSidecars(ctx context.Context, driver *corev1.Pod) error {
	// Stopping them fails the pod, so status must have stopped naming it to Flyte before.
	if !t.sidecarsOverdue(driver) || t.driverMisleadsFlyte() {
		return nil
	}
	return t.Pods.StopSidecars(ctx, driver)
}

func (t *turn) sidecarsOverdue(driver *corev1.Pod) bool {
	return spark.Exit(driver) != nil && t.Pods.SidecarsOverdue(driver, t.lastAttempt().EndTime.Time)
}
