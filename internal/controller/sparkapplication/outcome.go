package sparkapplication

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/cause"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/spark"
)

// readEnding says how a pod ended. Call it once the pod has stopped or its Spark container has exited.
func readEnding(role string, pod *corev1.Pod) ending {
	exit, unasked := spark.Exit(pod), pods.EndedUnasked(pod)
	var end ending
	exited := role + " container status missing"
	if exit != nil {
		end.exitCode, end.at = &exit.ExitCode, exit.FinishedAt
		exited = fmt.Sprintf("%s container failed with ExitCode: %d, Reason: %s", role, exit.ExitCode, exit.Reason)
	}
	switch disruption := pods.Disruption(pod); {
	case unasked && (exit != nil && exit.ExitCode == 0 || exit == nil && pod.Status.Phase == corev1.PodSucceeded):
		end.outcome, end.message = v1beta2.OutcomeSucceeded, fmt.Sprintf("Pod %s succeeded.", pod.Name)
	case exit != nil && exit.Reason == "OOMKilled":
		end.outcome = v1beta2.OutcomeOutOfMemory
		end.message = fmt.Sprintf("%s; raise spec.%s.memoryOverhead or spec.%s.memory", exited, role, role)
	case exit != nil && exit.ExitCode == cause.ExitOutOfHeap && role == stoker.RoleExecutor:
		end.outcome, end.message = v1beta2.OutcomeOutOfMemory, fmt.Sprintf("%s; %s", exited, cause.ExecutorHeap)
	case disruption != "":
		end.outcome = v1beta2.OutcomeNodeEvicted
		end.message = fmt.Sprintf("%s pod %s was evicted from its node: %s", role, pod.Name, disruption)
	case !unasked:
		end.outcome, end.message = v1beta2.OutcomeDeleted, fmt.Sprintf("%s pod %s was deleted", role, pod.Name)
	case pod.Status.Reason == "DeadlineExceeded":
		end.outcome = v1beta2.OutcomeDeadlineExceeded
		end.message = fmt.Sprintf("%s pod %s passed its own activeDeadlineSeconds", role, pod.Name)
	default:
		end.outcome, end.message = v1beta2.OutcomeError, cmp.Or(pods.FailedInit(pod), exited)
	}
	return end
}

// driverExit returns how the driver ended, if it did so by itself and that is news. After an interruption, only a success is.
func (a *adapter) driverExit() (ending, bool) {
	driver := a.driver()
	if driver == nil || !a.attemptLive() && !a.mayStillSucceed() || !pods.EndedUnasked(driver) {
		return ending{}, false
	}
	end := readEnding(stoker.RoleDriver, driver)
	_, noted := driver.Annotations[stoker.ToldToStopAnnotation]
	// A driver may exit with 0 when told to stop, so where that is known, the same second does not count as before.
	if (noted || !a.attemptLive()) && pods.Deleted(driver) && (end.at.IsZero() || !end.at.Time.Before(a.toldToStop(driver))) {
		return ending{}, false
	}
	return end, a.attemptLive() || end.outcome == v1beta2.OutcomeSucceeded
}

// toldToStop returns the earliest time at which the deleted driver of an interrupted attempt may have been told to stop.
func (a *adapter) toldToStop(driver *corev1.Pod) time.Time {
	if pods.DeletionTimeLost(driver) {
		return a.lastAttempt().EndTime.Time
	}
	return pods.DeletionRequested(driver)
}

// mayStillSucceed reports whether the attempt was interrupted with a spec that is still wanted.
func (a *adapter) mayStillSucceed() bool {
	last := a.lastAttempt()
	return a.attemptEnded() && last.Outcome.Interrupted() && last.Outcome != v1beta2.OutcomeSuperseded
}

// removeDriverFinalizers lets the drivers go whose outcome is saved and can no longer change.
func (a *adapter) removeDriverFinalizers(ctx context.Context) error {
	if kept, err := a.keepsDriverForAirflow(ctx); kept || err != nil {
		return err
	}
	for _, driver := range a.Pods.Where(func(pod *corev1.Pod) bool { return len(pod.Finalizers) > 0 }) {
		if driver.UID == a.status.DriverUID && (a.attemptLive() || (a.mayStillSucceed() && !a.Pods.FreedQuota(driver))) {
			continue
		}
		if err := a.Pods.RemoveFinalizer(ctx, driver); err != nil {
			return err
		}
	}
	return nil
}
