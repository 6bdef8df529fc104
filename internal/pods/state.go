package pods

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/stoker"
)

// Stopped reports whether a pod that still exists can no longer use a node's resources.
func Stopped(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return true
	}
	return Deleted(pod) && (pod.Spec.NodeName == "" || ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0)
}

// Deleted reports whether somebody has asked for the pod to go.
func Deleted(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// Live reports whether the pod has neither ended nor been told to.
func Live(pod *corev1.Pod) bool { return !Deleted(pod) && !Stopped(pod) }

// DeletionRequested returns when the pod was told to go. Its deletion timestamp is that plus the grace period.
func DeletionRequested(pod *corev1.Pod) time.Time {
	if noted, known := notedStop(pod); known {
		return noted
	}
	return pod.DeletionTimestamp.Add(-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
}

// DeletionTimeLost reports whether a deleted pod may have been told to go before DeletionRequested. The
// kubelet ends a termination by deleting with no grace period, which moves the timestamp to that moment.
func DeletionTimeLost(pod *corev1.Pod) bool {
	_, known := notedStop(pod)
	return !known && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0
}

func notedStop(pod *corev1.Pod) (time.Time, bool) {
	noted, err := time.Parse(time.RFC3339, pod.Annotations[stoker.ToldToStopAnnotation])
	return noted, err == nil
}

// Ready reports whether the kubelet finds the pod ready.
func Ready(pod *corev1.Pod) bool {
	return Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// Condition returns the pod's condition of that type, or a zero one.
func Condition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == conditionType {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// ContainerState returns the state of the named container, or a zero one.
func ContainerState(pod *corev1.Pod, name string) corev1.ContainerState {
	for i := range pod.Status.ContainerStatuses {
		if pod.Status.ContainerStatuses[i].Name == name {
			return pod.Status.ContainerStatuses[i].State
		}
	}
	return corev1.ContainerState{}
}

// FailedByKueue returns why Kueue's topology controller failed the pod, or "". It does that to a pod that has
// not started and is pinned to a node that went bad, and finds the Workload another node.
func FailedByKueue(pod *corev1.Pod) string {
	if terminated := Condition(pod, "TerminatedByKueue"); terminated.Status == corev1.ConditionTrue {
		return fmt.Sprintf("Kueue stopped pod %s (%s): %s", pod.Name, terminated.Reason, terminated.Message)
	}
	return ""
}

// Count returns how many of the pods match.
func Count(pods []*corev1.Pod, matches func(*corev1.Pod) bool) (n int32) {
	for _, pod := range pods {
		if matches(pod) {
			n++
		}
	}
	return n
}
