package sparkapplication

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/spark"
)

// imposedOutcomes are those that Stoker decides on while the driver is still there, so it has to stop it.
var imposedOutcomes = []v1beta2.Outcome{
	v1beta2.OutcomeDriverStuck, v1beta2.OutcomeStartDeadlineExceeded, v1beta2.OutcomeDeadlineExceeded,
	v1beta2.OutcomeExecutorFailures, v1beta2.OutcomeDeactivated, v1beta2.OutcomeAbandoned, v1beta2.OutcomePolicyViolated,
}

// Keeps leaves the pods that have stopped, and a driver that has ended by itself. Any other would keep the quota.
func (a *adapter) Keeps(pod *corev1.Pod) bool {
	return pods.Stopped(pod) ||
		pod.UID == a.status.DriverUID && (!pods.Live(pod) || !slices.Contains(imposedOutcomes, a.lastAttempt().Outcome))
}

// expire deletes a finished application when its time to live is over.
func (a *adapter) expire(ctx context.Context) error {
	ttl := a.app.Spec.TimeToLiveSeconds
	if fallback := cmp.Or(a.Pinned().TimeToLiveSeconds().Value, a.options.DefaultTimeToLiveSeconds); ttl == nil && fallback > 0 {
		ttl = &fallback
	}
	// An edit that is not accepted yet may be a rerun. Kueue would create a worker's application again.
	if ttl == nil || a.Workloads.Side.Prebuilt != "" || a.revision() != a.accepted() ||
		!a.Report.DueOrRequeue(a.status.TerminationTime.Add(seconds(*ttl))) {
		return nil
	}
	if awaited, err := a.awaitedBySchedule(ctx); awaited || err != nil {
		return err
	}
	// An edit since the cached version may have rerun it, or extended its life.
	err := a.Client.Delete(ctx, a.app, client.Preconditions{UID: &a.app.UID, ResourceVersion: &a.app.ResourceVersion})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the application after its time to live: %w", err)
	}
	return nil
}

func (a *adapter) stopSidecars(ctx context.Context) error {
	// Stopping them fails the pod, so status must have stopped naming it to Flyte before.
	driver := a.driver()
	if driver == nil || !pods.Live(driver) || !a.Keeps(driver) || !a.sidecarsOverdue(driver) || a.driverMisleadsFlyte() {
		return nil
	}
	return a.Pods.Stop(ctx, pods.KeepLogs, "SparkExited", driver)
}

func (a *adapter) sidecarsOverdue(driver *corev1.Pod) bool {
	return spark.Exit(driver) != nil && a.Pods.SidecarsOverdue(driver, a.lastAttempt().EndTime.Time)
}
