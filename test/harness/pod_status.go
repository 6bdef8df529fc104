package harness

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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

func markRunning(pod *corev1.Pod, since time.Time) {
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
	setCondition(pod, corev1.PodCondition{Type: corev1.PodInitialized, Status: corev1.ConditionTrue})
	markReady(pod, true)
}

// markEnded ends the named container or, without a name, all that have not ended.
func markEnded(pod *corev1.Pod, ending Ending) {
	reason := "Completed"
	if ending.Code != 0 {
		reason = "Error"
	}
	if ending.At.IsZero() {
		ending.At = time.Now()
	}
	phase := corev1.PodSucceeded
	if len(pod.Status.ContainerStatuses) == 0 {
		phase = corev1.PodFailed
	}
	alive := false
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
		if status.State.Terminated == nil {
			alive = true
		} else if status.State.Terminated.ExitCode != 0 {
			phase = corev1.PodFailed
		}
	}
	if !alive {
		pod.Status.Phase = phase
	}
	markReady(pod, false)
}

func markReady(pod *corev1.Pod, ready bool) {
	status := corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
	}
	setCondition(pod, corev1.PodCondition{Type: corev1.ContainersReady, Status: status})
	setCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: status})
}

func setCondition(pod *corev1.Pod, condition corev1.PodCondition) {
	condition.LastTransitionTime = metav1.Now()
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
