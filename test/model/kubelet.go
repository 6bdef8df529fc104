package model

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SigtermExitCode is that of a JVM that was told to stop.
const SigtermExitCode = 143

// Ending is how a container ended.
type Ending struct {
	// Container names the container. Without a name, all that still run end.
	Container string
	Code      int32
	// Reason defaults to Completed or Error, and At to now.
	Reason string
	At     time.Time
}

// statuses gives containers one state, sorted by name as the kubelet sorts them.
func statuses(containers []corev1.Container, state corev1.ContainerState) []corev1.ContainerStatus {
	var all []corev1.ContainerStatus
	for _, c := range containers {
		running := state.Running != nil
		all = append(all, corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: *state.DeepCopy(), Ready: running, Started: &running})
	}
	slices.SortFunc(all, func(a, b corev1.ContainerStatus) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// MarkRunning reports the containers and sidecars running and ready, and the other init containers completed.
func MarkRunning(pod *corev1.Pod, since, now time.Time) {
	started := metav1.NewTime(since)
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &started
	pod.Status.ContainerStatuses = statuses(pod.Spec.Containers, running)
	pod.Status.InitContainerStatuses = nil
	for _, c := range pod.Spec.InitContainers {
		state := running
		if c.RestartPolicy == nil {
			state = corev1.ContainerState{
				Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: started, FinishedAt: started},
			}
		}
		pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, statuses([]corev1.Container{c}, state)...)
	}
	setCondition(pod, corev1.PodCondition{Type: corev1.PodInitialized, Status: corev1.ConditionTrue}, now)
	MarkReady(pod, true, now)
}

// MarkWaiting reports that the containers cannot start, as for ImagePullBackOff.
func MarkWaiting(pod *corev1.Pod, reason, message string, now time.Time) {
	pod.Status.Phase = corev1.PodPending
	pod.Status.StartTime = cmp.Or(pod.Status.StartTime, new(metav1.NewTime(now)))
	pod.Status.ContainerStatuses = statuses(pod.Spec.Containers, corev1.ContainerState{
		Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message},
	})
	MarkReady(pod, false, now)
}

// MarkUnschedulable reports that the scheduler finds no node.
func MarkUnschedulable(pod *corev1.Pod, message string, now time.Time) {
	setCondition(pod, corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: message,
	}, now)
}

// MarkEvicted ends a pod as the kubelet does under node pressure.
func MarkEvicted(pod *corev1.Pod, message string, now time.Time) {
	EndContainers(pod, Ending{Code: 137}, now)
	pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, "Evicted", message
	setCondition(pod, corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonTerminationByKubelet, Message: message,
	}, now)
}

// EndContainers leaves the phase as it is. The kubelet may report that a moment later, with UpdatePhase.
func EndContainers(pod *corev1.Pod, ending Ending, now time.Time) {
	if ending.At.IsZero() {
		ending.At = now
	}
	reason := "Completed"
	if ending.Code != 0 {
		reason = "Error"
	}
	for i := range pod.Status.ContainerStatuses {
		status := &pod.Status.ContainerStatuses[i]
		if status.State.Terminated == nil && (ending.Container == "" || ending.Container == status.Name) {
			ended := &corev1.ContainerStateTerminated{
				ExitCode: ending.Code, Reason: cmp.Or(ending.Reason, reason), FinishedAt: metav1.NewTime(ending.At),
			}
			if status.State.Running != nil {
				ended.StartedAt = status.State.Running.StartedAt
			}
			status.State, status.Ready, status.Started = corev1.ContainerState{Terminated: ended}, false, new(false)
		}
	}
	MarkReady(pod, false, now)
}

// UpdatePhase ends a pod once all its containers have ended. One that never had any fails.
func UpdatePhase(pod *corev1.Pod) {
	phase := corev1.PodSucceeded
	if len(pod.Status.ContainerStatuses) == 0 {
		phase = corev1.PodFailed
	}
	for _, status := range pod.Status.ContainerStatuses {
		if status.State.Terminated == nil {
			return
		}
		if status.State.Terminated.ExitCode != 0 {
			phase = corev1.PodFailed
		}
	}
	pod.Status.Phase = phase
}

// MarkReady sets the pod's two conditions of readiness.
func MarkReady(pod *corev1.Pod, ready bool, now time.Time) {
	status := corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
	}
	setCondition(pod, corev1.PodCondition{Type: corev1.ContainersReady, Status: status}, now)
	setCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: status}, now)
}

func setCondition(pod *corev1.Pod, condition corev1.PodCondition, now time.Time) {
	condition.LastTransitionTime = metav1.NewTime(now)
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition.Type })
	if i < 0 {
		pod.Status.Conditions = append(pod.Status.Conditions, condition)
		return
	}
	if old := pod.Status.Conditions[i]; old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	pod.Status.Conditions[i] = condition
}
