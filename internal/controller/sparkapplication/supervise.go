package sparkapplication

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/spark"
)

// supervise follows a live attempt whose driver has not ended by itself.
func (t *turn) supervise(ctx context.Context) error {
	if t.driver() == nil {
		if err := t.Pods.Confirm(ctx); err != nil {
			return err
		}
		if t.identifyDriver(); t.noticeOwnEnd() {
			return nil
		}
	}
	driver := t.driver()
	if driver != nil && driver.Annotations[stoker.WorkloadAnnotation] == "" && t.Workloads.Queued() {
		// The queue label came between a launch whose status write was lost and the driver's arrival in the cache.
		return t.Workloads.Discard(ctx)
	}
	if revocation := t.revocation(driver); revocation != nil {
		return t.loseQuota(ctx, revocation)
	}
	if driver == nil {
		t.missDriver()
		return nil
	}
	if err := t.markDriver(ctx, driver); err != nil {
		return err
	}
	if pods.Deleted(driver) {
		return t.awaitDeletedDriver(ctx, driver)
	}
	// An error here must not keep executors from their quota.
	followErr := t.followDriver(ctx, driver)
	before := t.status.DeepCopy()
	t.trackExecutors()
	if end, failed := t.breach(); failed {
		// The cache may lag behind a driver that has just ended by itself.
		if err := t.Pods.Confirm(ctx); err != nil || t.noticeOwnEnd() {
			return err
		}
		t.endWithDriver(end)
		return nil
	}
	var grantErr error
	// Counting no executors for a driver that has not started would cost every launch a status write.
	if t.state() == v1beta2.StateRunning || len(t.executors()) > 0 {
		grantErr = t.Workloads.Grant(ctx, stoker.RoleExecutor)
	}
	t.batchExecutorChanges(before)
	// Kueue's timeout is all that parts jobs which fill a queue, and each wait for more.
	canWork := pods.Ready(driver) && t.Report.Reason != stoker.ReasonExecutorsWaitingForQuota
	return errors.Join(followErr, grantErr, t.executorsOf(driver).StopSidecars(ctx), t.Workloads.ReportReady(ctx, canWork), t.finishExposing(ctx))
}

// revocation says why a live attempt must stop through no fault of its own, or is nil.
func (t *turn) revocation(driver *corev1.Pod) *kueue.Revocation {
	if revocation := t.Workloads.Revocation(); revocation != nil || driver == nil {
		return revocation
	}
	workload := driver.Annotations[stoker.WorkloadAnnotation]
	switch reason := driver.Annotations[stoker.StoppedAnnotation]; {
	case workload != "" && !t.Workloads.Queued():
		return &kueue.Revocation{Reason: stoker.ReasonWorkloadDeleted, Message: fmt.Sprintf("Workload %s no longer covers the driver", workload)}
	case reason != "":
		// The status write of loseQuota was lost.
		return &kueue.Revocation{Reason: reason, Message: fmt.Sprintf("Pod %s was stopped for an eviction (%s) that Kueue then took back", driver.Name, reason)}
	case pods.FailedByKueue(driver) != "":
		return &kueue.Revocation{Reason: kueueapi.WorkloadEvictedDueToNodeFailures, Message: pods.FailedByKueue(driver)}
	default:
		return nil
	}
}

// loseQuota stops the attempt in this very reconcile: another job may be waiting, or Kueue may have freed the quota already.
func (t *turn) loseQuota(ctx context.Context, revocation *kueue.Revocation) error {
	if driver := t.driver(); driver != nil {
		if _, err := t.Pods.MarkStopped(ctx, driver, revocation.Reason); err != nil {
			return err
		}
	}
	if err := t.Pods.Delete(ctx, t.Pods.All()...); err != nil {
		return err
	}
	if revocation.Final {
		t.end(ending{outcome: v1beta2.OutcomeDeactivated, message: revocation.Message})
		return nil
	}
	outcome := v1beta2.OutcomeQuotaRevoked
	if revocation.Preempted() {
		outcome = v1beta2.OutcomePreempted
	}
	t.interrupt(outcome, revocation.Message)
	t.enter(v1beta2.StateNew)
	t.Workloads.ReportStopping(revocation)
	return nil
}

func (t *turn) missDriver() {
	if t.state() == v1beta2.StateSubmitted && !t.Report.DueOrRequeue(t.status.LastSubmissionAttemptTime.Add(t.options.MissingDriverGrace)) {
		return
	}
	t.end(ending{outcome: v1beta2.OutcomeDeleted, message: "driver pod not found"})
	t.Report.Warning(v1beta2.EventDriverNotFound, fmt.Sprintf("Driver pod %s no longer exists.", t.status.DriverInfo.PodName))
}

// awaitDeletedDriver fails the attempt only once the kubelet has had its say, which may be that the driver had succeeded.
func (t *turn) awaitDeletedDriver(ctx context.Context, driver *corev1.Pod) error {
	if spark.Exit(driver) != nil || t.Pods.FreedQuota(driver) {
		t.endWithDriver(readEnding(stoker.RoleDriver, driver))
		return nil
	}
	t.Report.NotReady(stoker.ReasonDriverTerminating, fmt.Sprintf("Driver pod %s was deleted, and is stopping.", driver.Name))
	_, err := t.Pods.NoteStop(ctx, driver)
	return err
}

func (t *turn) followDriver(ctx context.Context, driver *corev1.Pod) error {
	status := t.status
	running := driver.Status.Phase == corev1.PodRunning || pods.ContainerState(driver, spark.SparkContainer(driver)).Running != nil
	// A node that stops reporting changes nothing until its pods are deleted.
	if running || t.state() == v1beta2.StateRunning {
		if t.state() != v1beta2.StateRunning {
			t.Report.Normal(v1beta2.EventDriverRunning, fmt.Sprintf("Driver pod %s is running.", driver.Name))
		}
		status.AppState, status.DriverStuckSince = v1beta2.ApplicationState{State: v1beta2.StateRunning}, nil
		return t.reportExecutorTrouble(ctx, driver)
	}
	trouble, err := t.Pods.Trouble(ctx, driver)
	if err != nil {
		return err
	}
	status.AppState = v1beta2.ApplicationState{State: v1beta2.StateSubmitted}
	if trouble == nil {
		trouble = &pods.Trouble{Reason: stoker.ReasonStarting, Message: startingMessage(driver)}
	}
	t.Report.NotReady(trouble.Reason, trouble.Message)
	if !trouble.Stuck {
		status.DriverStuckSince = nil
		return nil
	}
	status.AppState.ErrorMessage = t.Report.Clean(trouble.Message)
	if status.DriverStuckSince == nil {
		status.DriverStuckSince = new(t.Report.Stamp())
		t.Report.Warning(v1beta2.EventDriverCannotStart, trouble.Message)
	}
	return nil
}
