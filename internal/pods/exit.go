package pods

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/internal/spark"
)

const (
	exitKilled     = 128 + 9
	exitTerminated = 128 + 15
)

// EndedUnasked reports whether the pod's Spark container ended by itself, and not because the pod was deleted.
// Where the timestamps cannot tell, within one second or once the time of deletion is lost, a signal's exit code does.
func EndedUnasked(pod *corev1.Pod) bool {
	exit := spark.Exit(pod)
	switch {
	case FailedByKueue(pod) != "":
		return false
	case exit == nil:
		return pod.Status.Phase == corev1.PodSucceeded || (pod.Status.Phase == corev1.PodFailed && !Deleted(pod))
	case !Deleted(pod):
		return true
	case exit.FinishedAt.After(DeletionRequested(pod)):
		return false
	case exit.FinishedAt.IsZero() || exit.FinishedAt.Time.Equal(DeletionRequested(pod)) || DeletionTimeLost(pod):
		return exit.Reason == "OOMKilled" ||
			(exit.ExitCode != exitTerminated && exit.ExitCode != exitKilled && exit.Reason != "ContainerStatusUnknown")
	default:
		return true
	}
}

// Disruption returns why the cluster took the pod off its node, or refused it there, or "".
func Disruption(pod *corev1.Pod) string {
	reason, message := pod.Status.Reason, pod.Status.Message
	if target := Condition(pod, corev1.DisruptionTarget); target.Status == corev1.ConditionTrue && reason == "" {
		reason, message = cmp.Or(target.Reason, string(target.Type)), target.Message
	}
	if reason == "" || reason == "DeadlineExceeded" {
		return ""
	}
	return strings.TrimSuffix(reason+": "+message, ": ")
}

// FailedInit says which init container kept Spark from starting, or returns "".
func FailedInit(pod *corev1.Pod) string {
	if spark.Exit(pod) != nil {
		return ""
	}
	for _, status := range pod.Status.InitContainerStatuses {
		if exit := status.State.Terminated; exit != nil && exit.ExitCode != 0 {
			return fmt.Sprintf("init container %s failed with ExitCode: %d, Reason: %s", status.Name, exit.ExitCode, exit.Reason)
		}
	}
	return ""
}
