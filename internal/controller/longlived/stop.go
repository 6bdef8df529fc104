package longlived

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
)

const firstRetryDelay = 5 * time.Second

// restart ends the run through no fault of its own. The next keeps the Workload, if that still fits it.
func (t *Turn) restart(why string) {
	t.Report.Phase = stoker.PhaseRestarting
	t.Report.NotReady(stoker.ReasonRestarting, why)
	t.Report.Normal(stoker.EventRestarting, why)
}

// failRun ends the run. The next queues afresh, after a delay.
func (t *Turn) failRun(reason, message string) {
	runs := t.Runs
	// As the kubelet reckons it, a run that lasted twice the longest delay was stable.
	if t.Report.Phase != stoker.PhaseStarting && runs.RunStartTime != nil && t.Report.Now.Sub(runs.RunStartTime.Time) >= 2*t.Options.MaxRetryBackoff {
		runs.ConsecutiveFailures = 0
	}
	runs.ConsecutiveFailures++
	runs.RetryTime = new(metav1.NewTime(t.Report.Now.Add(retryDelay(runs.ConsecutiveFailures, t.Options.MaxRetryBackoff))).Rfc3339Copy())
	t.Report.Phase = stoker.PhaseRestarting
	t.Report.NotReady(reason, fmt.Sprintf("The next start is due at %s. The last one failed: %s", runs.RetryTime.UTC().Format(time.RFC3339), message))
	t.Report.Warning(reason, message)
}

func retryDelay(failures int32, limit time.Duration) time.Duration {
	return min(firstRetryDelay<<min(failures-1, 20), limit)
}

// fail ends the run, with no next one until the user acts.
func (t *Turn) fail(reason, message string) {
	t.Report.Phase = stoker.PhaseFailed
	t.Report.Set(stoker.ConditionFailed, true, reason, message)
	t.Report.NotReady(reason, message)
	t.Report.Warning(reason, message)
}

func (t *Turn) deactivated(revocation *kueue.Revocation) {
	t.fail(stoker.ReasonDeactivatedByKueue, fmt.Sprintf("%s. To queue again, edit the spec or set the annotation %s to a new value.", revocation.Message, stoker.RerunAnnotation))
}

func (t *Turn) revive() {
	if t.Workloads.Queued() {
		// The failed run's Workload is yet to be finished, or it would fail the next run too.
		t.Runs.RetryTime = new(t.Report.Stamp())
	}
	t.Report.Phase = stoker.PhaseRestarting
	t.Report.Drop(stoker.ConditionFailed)
	t.Report.NotReady(stoker.ReasonRestarting, "It was changed, so it is tried again.")
}

func (t *Turn) stayFailed(ctx context.Context) error {
	// A label can be what was wrong, and fixing one makes no new generation.
	if t.plan != nil && t.Report.Condition(stoker.ConditionFailed).Reason == stoker.ReasonInvalidSpec {
		t.revive()
		return nil
	}
	if err := t.stopPods(ctx, t.Runs.RunStartTime != nil); err != nil {
		return err
	}
	queued := t.Workloads.Queued()
	finished, err := t.Workloads.Finish(ctx, false, t.Report.Condition(stoker.ConditionFailed).Message)
	if finished && (queued || t.Runs.RunStartTime != nil) {
		t.nextRun()
	}
	return err
}

// windDown sees the last run's pods off, and settles its quota.
func (t *Turn) windDown(ctx context.Context) error {
	retry := t.Runs.RetryTime
	if err := t.Subject.Dismantle(ctx, true); err != nil {
		return err
	}
	// A pod that failed stays for its logs until the next run needs its name.
	due := retry == nil || t.Report.DueOrRequeue(retry.Time)
	if err := t.Pods.Delete(ctx, t.Pods.Where(func(pod *corev1.Pod) bool { return due || !pods.Stopped(pod) })...); err != nil {
		return err
	}
	if settled, err := t.settle(ctx); err != nil || !settled || !due {
		return err
	}
	if gone, err := t.Pods.AllGone(ctx); err != nil || !gone {
		t.waitsForOldPod()
		return errors.Join(err, t.Workloads.ReleaseIfStranded(ctx))
	}
	t.nextRun()
	return nil
}

func (t *Turn) settle(ctx context.Context) (bool, error) {
	if t.Runs.RetryTime != nil {
		return t.Workloads.Finish(ctx, false, t.Report.Condition(stoker.ConditionReady).Message)
	}
	if revocation := t.Workloads.Revocation(); revocation != nil && revocation.Final {
		t.deactivated(revocation)
		return false, nil
	}
	return t.Workloads.Yield(ctx)
}

func (t *Turn) stopPods(ctx context.Context, thorough bool) error {
	if err := t.Subject.Dismantle(ctx, thorough); err != nil {
		return err
	}
	return t.Pods.Delete(ctx, t.Pods.All()...)
}

func (t *Turn) waitsForOldPod() bool {
	remaining := t.Pods.Remaining()
	if len(remaining) > 0 && t.Report.Reason != stoker.ReasonWaitingForOldPods {
		t.Report.NotReady(stoker.ReasonWaitingForOldPods, fmt.Sprintf("Waiting for the pods of the last run to go, such as %s.", remaining[0].Name))
	}
	return len(remaining) > 0
}

// nextRun clears what belonged to the run that is over. Its new number gives new IDs and names.
func (t *Turn) nextRun() {
	t.Runs.Run++
	t.Runs.RunStartTime, t.Runs.RetryTime, t.Runs.StuckSince = nil, nil, nil
}
