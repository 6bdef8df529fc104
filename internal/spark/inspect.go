package spark

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

// SparkContainer names the container in which Spark runs, also in a pod that another operator made.
func SparkContainer(pod *corev1.Pod) string {
	containers := pod.Spec.Containers
	for _, name := range []string{DriverContainer, ExecutorContainer} {
		if containerIndex(containers, name) >= 0 {
			return name
		}
	}
	// A container keeps the name that its template gave it, but Spark always gives it one of these variables.
	for _, container := range containers {
		if envIndex(container.Env, envBindAddress) >= 0 || envIndex(container.Env, "SPARK_DRIVER_URL") >= 0 {
			return container.Name
		}
	}
	if containerIndex(containers, stoker.RoleExecutor) >= 0 {
		return stoker.RoleExecutor
	}
	if len(containers) == 0 {
		return ""
	}
	return containers[0].Name
}

// Exit returns how a pod's Spark container ended, or nil.
func Exit(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	name := SparkContainer(pod)
	for i := range pod.Status.ContainerStatuses {
		if status := &pod.Status.ContainerStatuses[i]; status.Name == name {
			return status.State.Terminated
		}
	}
	return nil
}
