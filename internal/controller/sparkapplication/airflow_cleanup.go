package sparkapplication

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/spark"
)

const (
	// airflowCleanupTime is how long a failed driver pod is kept for Airflow, which reads it every 2 seconds.
	airflowCleanupTime = 30 * time.Second
	// airflowCheckedLabel is what Airflow's cleanup puts on the driver pod of a task that has ended.
	airflowCheckedLabel = "already_checked"
	// pythonClient is the field manager of whatever is written through Kubernetes' Python client, as Airflow does.
	pythonClient = "OpenAPI-Generator"
)

// airflowSuffix is the random end of the names that Airflow gives. Without one, a retry cannot make a second application.
var airflowSuffix = regexp.MustCompile(`-[a-z0-9]{8}$`)

// noticeAirflowCleanup learns from the driver pod of a task that put no labels in the spec. It reports whether that is
// news, which must be saved before the pod may go.
func (a *adapter) noticeAirflowCleanup() bool {
	driver, task := a.driver(), a.status.AirflowTask
	if driver == nil || driver.Labels[airflowCheckedLabel] != "True" || task == v1beta2.AirflowFollowing || task == v1beta2.AirflowEnded {
		return false
	}
	a.status.AirflowTask = v1beta2.AirflowFollowing
	return true
}

// keepsDriverForAirflow gives Airflow time to see the driver fail. Airflow's cleanup deletes the application only if
// it still finds the pod. A stopped pod holds no quota meanwhile.
func (a *adapter) keepsDriverForAirflow(ctx context.Context) (bool, error) {
	driver, task := a.driver(), a.status.AirflowTask
	switch {
	case driver == nil || len(driver.Finalizers) == 0 || a.attemptLive():
		return false, nil
	case task == "" && !airflowSuffix.MatchString(a.app.Name), task == v1beta2.AirflowEnded && !a.appState().Terminal():
		return false, nil
	}
	exit := spark.Exit(driver)
	switch {
	case exit != nil && exit.ExitCode == 0:
		return false, nil // Airflow would take a driver that exits with 0 when it is told to stop for a success.
	case !a.Pods.FreedQuota(driver):
		return true, nil
	case exit == nil || a.Report.DueOrRequeue(lastExit(driver).Add(airflowCleanupTime)):
		return false, nil
	case task != "":
		return true, nil
	}
	// A guess will do, because all that a wrong one costs is the wait.
	return a.writtenByPython(ctx)
}

// lastExit returns when the last of the pod's containers ended.
func lastExit(pod *corev1.Pod) time.Time {
	var last time.Time
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if exit := status.State.Terminated; exit != nil && exit.FinishedAt.After(last) {
			last = exit.FinishedAt.Time
		}
	}
	return last
}

// writtenByPython reads the application live, because the cache drops managed fields.
func (a *adapter) writtenByPython(ctx context.Context) (bool, error) {
	live := children.Metadata(v1beta2.SparkApplicationKind)
	if err := a.APIReader.Get(ctx, a.Owner.NamespacedName, live); client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading the application's field managers: %w", err)
	}
	return slices.ContainsFunc(live.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == pythonClient }), nil
}
