package clients

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// What an Airflow task does next.
const (
	AirflowWaits Verdict = "waits"
	// AirflowFollows means that the operator has stopped reading status, and follows the driver pod.
	AirflowFollows  Verdict = "follows the driver"
	AirflowSucceeds Verdict = "succeeds"
	// AirflowFails is a failure that was read from status. The application is left.
	AirflowFails Verdict = "fails"
	// AirflowFailsWithPod is a failure that was read from the pod. The cleanup then labels the pod and deletes the application.
	AirflowFailsWithPod Verdict = "fails with its pod"
	// AirflowMissesPod is the 404 that fails a task and its cleanup, so that the application is left.
	AirflowMissesPod Verdict = "fails on a missing pod"
)

const (
	// AirflowContainer is the container whose logs the operator follows.
	AirflowContainer = "spark-kubernetes-driver"
	// AirflowCheckedLabel is what the cleanup sets to True on the driver pod.
	AirflowCheckedLabel = "already_checked"
	// AirflowFieldManager is the name under which Kubernetes' Python client writes.
	AirflowFieldManager = "OpenAPI-Generator"
)

// AirflowLabels are what the operator adds to both roles' labels. Older providers add none, nor does any without reattach_on_restart.
func AirflowLabels(task string, try int) map[string]string {
	return map[string]string{
		"spark_kubernetes_operator": "True", "dag_id": "nightly", "task_id": task, "run_id": "manual__1", "try_number": strconv.Itoa(try),
	}
}

// AirflowPod names the pod that the operator follows. It ignores status.driverInfo.
func AirflowPod(app Application) string { return app.Metadata.Name + "-driver" }

// AirflowOperator is one try of a SparkKubernetesOperator's task, which has just created its application.
type AirflowOperator struct{ last Verdict }

// Poll has the task look once more. A task that has ended keeps its verdict.
func (o *AirflowOperator) Poll(app Application, pods Pods) Verdict {
	driver := pods[AirflowPod(app)]
	switch o.last {
	case "", AirflowWaits:
		o.last = awaitDriver(app, driver)
	case AirflowFollows:
		o.last = followDriver(driver)
	}
	return o.last
}

func awaitDriver(app Application, driver *corev1.Pod) Verdict {
	switch state, present := app.state(); {
	case state == "FAILED":
		return AirflowFails
	case present && state != "SUBMITTED":
		return followDriver(driver)
	case driver == nil || len(driver.Status.ContainerStatuses) == 0:
		return AirflowWaits
	}
	waiting := driver.Status.ContainerStatuses[0].State.Waiting
	if waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
		return AirflowFails
	}
	return AirflowWaits
}

func followDriver(driver *corev1.Pod) Verdict {
	if driver == nil {
		return AirflowMissesPod
	}
	phase := driver.Status.Phase
	// Istio's is the one sidecar that the operator overlooks.
	if slices.ContainsFunc(driver.Spec.Containers, func(c corev1.Container) bool { return c.Name == "istio-proxy" }) {
		for _, status := range driver.Status.ContainerStatuses {
			if exit := status.State.Terminated; status.Name == AirflowContainer && exit != nil {
				if phase = corev1.PodFailed; exit.ExitCode == 0 {
					phase = corev1.PodSucceeded
				}
			}
		}
	}
	switch phase {
	case corev1.PodSucceeded:
		return AirflowSucceeds
	case corev1.PodFailed:
		return AirflowFailsWithPod
	default:
		return AirflowFollows
	}
}

// AirflowSensor is one poke of a SparkKubernetesSensor.
func AirflowSensor(app Application) Verdict {
	switch state, _ := app.state(); state {
	case "COMPLETED":
		return AirflowSucceeds
	case "FAILED", "UNKNOWN":
		return AirflowFails
	}
	return AirflowWaits
}
