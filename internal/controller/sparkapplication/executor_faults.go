package sparkapplication

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/driver"
	"github.com/stoker-operator/stoker/internal/spark"
	"github.com/stoker-operator/stoker/internal/suspend"
)

// countExecutorFailures counts each executor that has crashed once, whether or not status.executorState has room for it.
func (a *adapter) countExecutorFailures() {
	status := a.status
	counted, failed := sets.New(status.CountedExecutors...), []int64{}
	// Format 1 has no list. It counted every failed executor that it had seen, and did not still take for live.
	unlisted := status.CountedExecutors == nil && status.ExecutorFailures > 0
	for _, pod := range a.executors() {
		if executorState(pod) != v1beta2.ExecutorFailed {
			continue
		}
		id := executorID(pod.Name)
		failed = append(failed, id)
		was, tracked := status.ExecutorState[pod.Name]
		if !counted.Has(id) && !ended(was) && (tracked || !unlisted || id > status.LastExecutorID) {
			a.countExecutorFailure(pod)
		}
	}
	if len(failed) > 0 || status.CountedExecutors != nil {
		status.CountedExecutors = failed
	}
}

func (a *adapter) countExecutorFailure(pod *corev1.Pod) {
	status := a.status
	since := status.ExecutorFailuresSince
	if since != nil && len(a.resolve().problems) == 0 {
		if window := a.resolve().plan.ExecutorFailureWindow; window > 0 && a.Report.Now.Sub(since.Time) > window {
			since = nil
		}
	}
	if since == nil {
		status.ExecutorFailures, status.ExecutorFailuresSince = 0, new(a.Report.Stamp())
	}
	status.LastExecutorFailure = a.Report.Clean(readEnding(stoker.RoleExecutor, pod).message)
	if status.ExecutorFailures++; status.ExecutorFailures <= maxExecutorEvents {
		a.Report.Notify(corev1.EventTypeWarning, v1beta2.EventExecutorFailed, status.SubmissionID+pod.Name,
			fmt.Sprintf("Executor %s failed: %s", pod.Name, status.LastExecutorFailure))
	}
}

// executorFailureLimit is Spark's own limit where Stoker applies it in Spark's place, and otherwise 0.
// Spark would count the executors that Stoker stops.
func (a *adapter) executorFailureLimit() int32 {
	if a.status.ExecutorFailures == 0 || len(a.resolve().problems) > 0 {
		return 0
	}
	return a.resolve().plan.ExecutorFailureLimit
}

func (a *adapter) executorsOf(pod *corev1.Pod) driver.Executors {
	return driver.Executors{
		Context: a.Context, Driver: pod, All: a.executors(),
		Plan: func() *spark.Plan { return a.resolve().plan },
		// A program may stop Spark, and with it the executors, long before it ends.
		Expected: func(plan *spark.Plan) bool { return plan.InitialExecutors > 0 && a.status.LastExecutorID == 0 },
	}
}

// reportExecutorTrouble sets Ready for a running driver.
func (a *adapter) reportExecutorTrouble(ctx context.Context, pod *corev1.Pod) error {
	if why, noFloor := suspend.WhyNoFloor(a.Report); noFloor {
		a.Report.NotReady(why.Reason, why.Message)
		return nil
	}
	trouble, err := a.executorsOf(pod).Trouble(ctx)
	switch {
	case err != nil:
		return err
	case trouble == nil:
		a.Report.Set(stoker.ConditionReady, true, stoker.ReasonRunning, fmt.Sprintf("Driver pod %s is running.", pod.Name))
		return nil
	}
	reason, event := driver.ReadyReason(trouble), trouble.Reason
	if reason == stoker.ReasonExecutorCannotStart {
		event = v1beta2.EventExecutorCannotStart
	}
	if a.Report.Reason != reason {
		a.Report.Notify(corev1.EventTypeWarning, event, a.status.SubmissionID+trouble.Reason, trouble.Message)
	}
	a.Report.NotReady(reason, trouble.Message)
	return nil
}

// lacksExecutors reports whether status shows a running driver and no live executor.
func lacksExecutors(app *v1beta2.SparkApplication) bool {
	for _, state := range app.Status.ExecutorState {
		if !ended(state) {
			return false
		}
	}
	return app.Status.AppState.State == v1beta2.StateRunning
}
