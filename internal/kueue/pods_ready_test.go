package kueue

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/spark"
)

// podThatIs returns a released pod that is ready, pending, exited or restarting, or a gated one.
func podThatIs(state string) *corev1.Pod {
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "sidecar"}, {Name: spark.ExecutorContainer}},
	}}
	pod.Annotations = map[string]string{stoker.WorkloadAnnotation: "base"}
	ended := []corev1.ContainerStatus{{
		Name: spark.ExecutorContainer, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}},
	}}
	switch state {
	case "ready":
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	case "exited":
		pod.Status.ContainerStatuses = ended
	case "restarting":
		pod.Spec.RestartPolicy, pod.Status.ContainerStatuses = corev1.RestartPolicyAlways, ended
	case "gated":
		pod.Annotations = nil
	}
	return pod
}

func TestStalled(t *testing.T) {
	for pods, want := range map[string]bool{
		"": false, "gated": false, "exited": false, "pending ready": false, "ready restarting": false,
		"pending pending": true, "exited pending": true, "restarting": true,
	} {
		var members []*corev1.Pod
		for state := range strings.FieldsSeq(pods) {
			members = append(members, podThatIs(state))
		}
		if got := stalled(members); got != want {
			t.Errorf("with the pods %q, stalled is %v", pods, got)
		}
	}
}
