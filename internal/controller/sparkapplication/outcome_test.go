package sparkapplication

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

type podChange func(*corev1.Pod)

func exitedAtNoon(code int32, reason string) podChange {
	return func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, State: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, FinishedAt: metav1.NewTime(noon)},
		}}}
	}
}

func deletedAfterNoon(by time.Duration) podChange {
	return func(pod *corev1.Pod) {
		pod.DeletionGracePeriodSeconds, pod.DeletionTimestamp = new(int64(30)), new(metav1.NewTime(noon.Add(by+30*time.Second)))
	}
}

func failedWith(reason, message string) podChange {
	return func(pod *corev1.Pod) {
		pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, reason, message
	}
}

func TestReadEnding(t *testing.T) {
	drained := func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue,
			Reason: "EvictionByEvictionAPI"}}
	}
	initFailed := func(pod *corev1.Pod) {
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "fetch", State: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{ExitCode: 2, Reason: "Error"},
		}}}
	}
	const succeeded, deleted = "Pod pi-driver succeeded.", "driver pod pi-driver was deleted"
	for name, c := range map[string]struct {
		changes []podChange
		outcome v1beta2.Outcome
		message string
	}{
		"exit 0 beside a sidecar": {[]podChange{exitedAtNoon(0, "Completed")}, v1beta2.OutcomeSucceeded, succeeded},
		"collected after success": {[]podChange{exitedAtNoon(0, "Completed"), deletedAfterNoon(time.Second)},
			v1beta2.OutcomeSucceeded, succeeded},
		"collected in the same second": {[]podChange{exitedAtNoon(0, "Completed"), deletedAfterNoon(0)}, v1beta2.OutcomeSucceeded,
			succeeded},
		"exit 0 after being deleted": {[]podChange{exitedAtNoon(0, "Completed"), deletedAfterNoon(-time.Second)},
			v1beta2.OutcomeDeleted, deleted},
		"terminated in the same second":  {[]podChange{exitedAtNoon(143, "Error"), deletedAfterNoon(0)}, v1beta2.OutcomeDeleted, deleted},
		"deleted before it ever started": {[]podChange{deletedAfterNoon(0)}, v1beta2.OutcomeDeleted, deleted},
		"an exit code": {[]podChange{exitedAtNoon(1, "Error")}, v1beta2.OutcomeError,
			"driver container failed with ExitCode: 1, Reason: Error"},
		"no status": {[]podChange{failedWith("", "")}, v1beta2.OutcomeError, "driver container status missing"},
		"an init container": {[]podChange{failedWith("", ""), initFailed}, v1beta2.OutcomeError,
			"init container fetch failed with ExitCode: 2, Reason: Error"},
		"out of memory": {[]podChange{exitedAtNoon(137, "OOMKilled")}, v1beta2.OutcomeOutOfMemory,
			"driver container failed with ExitCode: 137, Reason: OOMKilled; raise spec.driver.memoryOverhead or spec.driver.memory"},
		"node pressure": {[]podChange{exitedAtNoon(137, "Error"), failedWith("Evicted", "low on memory")}, v1beta2.OutcomeNodeEvicted,
			"driver pod pi-driver was evicted from its node: Evicted: low on memory"},
		"a drain": {[]podChange{exitedAtNoon(143, "Error"), deletedAfterNoon(-time.Second), drained}, v1beta2.OutcomeNodeEvicted,
			"driver pod pi-driver was evicted from its node: EvictionByEvictionAPI"},
	} {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "pi-driver"},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "spark-kubernetes-driver"}}},
			Status:     corev1.PodStatus{Phase: corev1.PodRunning},
		}
		for _, change := range c.changes {
			change(pod)
		}
		if got := readEnding(stoker.RoleDriver, pod); got.outcome != c.outcome || got.message != c.message {
			t.Errorf("%s: got %s: %s", name, got.outcome, got.message)
		}
	}
}
