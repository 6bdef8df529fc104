package pods

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// FailedMount is the reason of the kubelet's Event about a volume that it cannot mount.
	// The pod's own status only says ContainerCreating.
	FailedMount = "FailedMount"
	// SubjectIndex is the cache index that finds those Events by the pod's UID.
	SubjectIndex = "stoker.subject"
)

// Trouble is why a pod does not start, in the kubelet's or the scheduler's own words.
type Trouble struct {
	Reason, Message string
	// Stuck is false for a pod that only waits for a node.
	Stuck bool
}

var conditionReason = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,63}$`)

// Trouble returns why a pending pod does not start, or nil if nothing is known to be wrong.
func (s *Set) Trouble(ctx context.Context, pod *corev1.Pod) (*Trouble, error) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := status.State.Waiting
		if waiting == nil || slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason) {
			continue
		}
		trouble := &Trouble{
			Reason:  waiting.Reason,
			Message: fmt.Sprintf("container %s of pod %s cannot start: %s: %s", status.Name, pod.Name, waiting.Reason, waiting.Message),
			Stuck:   true,
		}
		if !conditionReason.MatchString(trouble.Reason) {
			trouble.Reason = "ContainerCannotStart"
		}
		return trouble, nil
	}
	if scheduled := Condition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		reason := corev1.PodReasonUnschedulable
		if scheduled.Reason == corev1.PodReasonSchedulingGated {
			reason = corev1.PodReasonSchedulingGated
			if len(pod.Spec.SchedulingGates) == 0 {
				return nil, nil // The scheduler has not looked at it since the gates were lifted.
			}
		}
		return &Trouble{Reason: reason, Message: fmt.Sprintf("pod %s has no node yet: %s", pod.Name, scheduled.Message)}, nil
	}
	return s.mountTrouble(ctx, pod)
}

func (s *Set) mountTrouble(ctx context.Context, pod *corev1.Pod) (*Trouble, error) {
	if pod.Status.Phase != corev1.PodPending || Condition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue {
		return nil, nil
	}
	var found corev1.EventList
	if err := s.client.List(ctx, &found, client.InNamespace(pod.Namespace),
		client.MatchingFields{SubjectIndex: string(pod.UID)}); err != nil {
		return nil, fmt.Errorf("listing the events of pod %s: %w", pod.Name, err)
	}
	if found.Items = slices.DeleteFunc(found.Items, passing); len(found.Items) == 0 {
		return nil, nil
	}
	latest := slices.MaxFunc(found.Items, func(a, b corev1.Event) int {
		return cmp.Or(a.LastTimestamp.Compare(b.LastTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return &Trouble{
		Reason:  FailedMount,
		Message: fmt.Sprintf("pod %s cannot start: %s: %s", pod.Name, FailedMount, latest.Message),
		Stuck:   true,
	}, nil
}

// passing reports whether a failed mount is one that healthy pods meet too, and that has not lasted.
// Spark creates its first executors before their ConfigMap, and the kubelet may be slow to fill its caches.
func passing(event corev1.Event) bool {
	const lasting = 6 // The kubelet's sixth try comes after about 15 seconds.
	return event.Count < lasting &&
		(strings.Contains(event.Message, `"spark-conf-volume-exec"`) || strings.Contains(event.Message, "failed to sync"))
}

// SubjectIndexValues computes SubjectIndex.
func SubjectIndexValues(event client.Object) []string {
	return []string{string(event.(*corev1.Event).InvolvedObject.UID)}
}
