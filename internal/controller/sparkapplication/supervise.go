package sparkapplication

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/spark"
)

// observeDriver adds what an active attempt's driver shows, beyond what its Workload does.
func (a *adapter) observeDriver(s *lifecycle.Snapshot) {
	driver := a.driver()
	if driver == nil {
		s.AddIf(!s.Confirmed, lifecycle.DriverUnseen)
		return
	}
	evicted := func(reason, message string) {
		s.Add(lifecycle.Cause{Fact: lifecycle.Evicted, Reason: reason, Message: message})
	}
	switch workload, reason := driver.Annotations[stoker.WorkloadAnnotation], driver.Annotations[stoker.StoppedAnnotation]; {
	case workload == "" && s.HasWorkload:
		// The queue label came between a launch whose status write was lost and the driver's arrival in the cache.
		s.Add(lifecycle.Cause{Fact: lifecycle.StrayWorkload})
	case workload != "" && !s.HasWorkload:
		evicted(stoker.ReasonWorkloadDeleted, fmt.Sprintf("Workload %s no longer covers the driver", workload))
	case reason != "":
		// The status write after MarkDriver was lost.
		evicted(reason, fmt.Sprintf("Pod %s was stopped for an eviction (%s) that Kueue then took back", driver.Name, reason))
	case pods.FailedByKueue(driver) != "":
		evicted(kueueapi.WorkloadEvictedDueToNodeFailures, pods.FailedByKueue(driver))
	}
}

func (a *adapter) driverRuns() bool {
	driver := a.driver()
	return a.appState() == v1beta2.StateRunning && driver != nil && pods.Live(driver)
}

// Supervise follows an attempt whose driver has not ended by itself.
func (a *adapter) Supervise(ctx context.Context) (over lifecycle.Cause, err error) {
	driver := a.driver()
	if driver == nil {
		if a.appState() == v1beta2.StateSubmitted &&
			!a.Report.DueOrRequeue(a.status.LastSubmissionAttemptTime.Add(a.options.MissingDriverGrace)) {
			return over, nil
		}
		return ending{outcome: v1beta2.OutcomeDeleted, message: "driver pod not found"}.as(lifecycle.DriverLost), nil
	}
	if err := a.Pods.Relabel(ctx, driver, labels.Set{stoker.AppNameLabel: a.app.Name}, true); err != nil {
		return over, err
	}
	if pods.Deleted(driver) {
		// The attempt fails only once the kubelet has had its say, which may be that the driver had succeeded.
		if spark.Exit(driver) != nil || a.Pods.FreedQuota(driver) {
			return readEnding(stoker.RoleDriver, driver).as(lifecycle.DriverExited), nil
		}
		a.Report.NotReady(stoker.ReasonDriverTerminating, fmt.Sprintf("Driver pod %s was deleted, and is stopping.", driver.Name))
		_, err := a.Pods.NoteStop(ctx, driver)
		return over, err
	}
	err = a.followDriver(ctx, driver) // An error here must not keep executors from their quota.
	before := a.status.DeepCopy()
	a.trackExecutors()
	if outcome, message := a.exceededLimit(); outcome != "" {
		return ending{outcome: outcome, message: message}.as(lifecycle.Failed), nil
	}
	// Counting no executors for a driver that has not started would cost every launch a status write.
	if a.appState() == v1beta2.StateRunning || len(a.executors()) > 0 {
		err = errors.Join(err, a.raiseMemoryLimits(ctx), a.Grant(ctx, stoker.RoleExecutor, a.app.Spec.Executor.MaxRunning))
	}
	a.batchExecutorChanges(before)
	// Only Kueue's timeout breaks the deadlock of jobs that fill a queue and each wait for more.
	canWork := pods.Ready(driver) && a.Report.Reason != stoker.ReasonExecutorsWaitingForQuota
	return over, errors.Join(err, a.executorsOf(driver).StopSidecars(ctx), a.Workloads.ReportReady(ctx, canWork), a.finishExposing(ctx))
}

// raiseMemoryLimits gives executors their memoryLimit, which Spark has no key for. Call it before their gates are lifted.
func (a *adapter) raiseMemoryLimits(ctx context.Context) error {
	if a.app.Spec.Executor.MemoryLimit == nil {
		return nil // That spares most jobs a plan in each reconcile.
	}
	plan := a.resolve().plan
	if plan == nil || plan.ExecutorMemoryLimit == nil {
		return nil
	}
	return a.Pods.RaiseMemoryLimits(ctx, a.executors(), *plan.ExecutorMemoryLimit)
}

func (a *adapter) followDriver(ctx context.Context, driver *corev1.Pod) error {
	status := a.status
	running := driver.Status.Phase == corev1.PodRunning || pods.ContainerState(driver, spark.SparkContainer(driver)).Running != nil
	// A node that stops reporting changes nothing until its pods are deleted.
	if running || a.appState() == v1beta2.StateRunning {
		if a.appState() != v1beta2.StateRunning {
			a.Report.Normal(v1beta2.EventDriverRunning, fmt.Sprintf("Driver pod %s is running.", driver.Name))
		}
		status.AppState, status.DriverStuckSince = v1beta2.ApplicationState{State: v1beta2.StateRunning}, nil
		return a.reportExecutorTrouble(ctx, driver)
	}
	trouble, err := a.Pods.Trouble(ctx, driver)
	if err != nil {
		return err
	}
	status.AppState = v1beta2.ApplicationState{State: v1beta2.StateSubmitted}
	if trouble == nil {
		trouble = &pods.Trouble{Reason: stoker.ReasonStarting, Message: startingMessage(driver)}
	}
	a.Report.NotReady(trouble.Reason, trouble.Message)
	if !trouble.Stuck {
		status.DriverStuckSince = nil
		return nil
	}
	status.AppState.ErrorMessage = a.Report.Clean(trouble.Message)
	if status.DriverStuckSince == nil {
		status.DriverStuckSince = new(a.Report.Stamp())
		a.Report.Warning(v1beta2.EventDriverCannotStart, trouble.Message)
	}
	return nil
}
