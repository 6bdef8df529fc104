package kueue

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/spark"
)

const notReadyMessage = "Too few pods are ready"

// ReportReady keeps the base Workload's PodsReady true to whether the job can make progress, since Kueue evicts the
// whole job when it stays false. That takes the leader, without which nothing runs, and one pod of each set.
func (w *Workloads) ReportReady(ctx context.Context, leaderReady bool) error {
	if !w.running() {
		return nil
	}
	return w.setPodsReady(ctx, w.base, leaderReady && !slices.ContainsFunc(w.base.Spec.PodSets, func(set kueueapi.PodSet) bool {
		return stalled(w.Pods.WithRole(string(set.Name)))
	}))
}

// stalled reports whether a pod set waits for a released pod, and has no ready one. Spark runs its tasks on
// whichever executors or workers it has. Empty slots are not waited for, or Kueue would evict an idle job.
func stalled(members []*corev1.Pod) bool {
	var ready, awaited int32
	for _, pod := range members {
		switch {
		case !pods.Live(pod) || boundTo(pod) == "" || exited(pod):
		case pods.Ready(pod):
			ready++
		default:
			awaited++
		}
	}
	return awaited > 0 && ready == 0
}

// exited reports whether a pod's Spark container has ended for good. A sidecar may keep the pod running.
func exited(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy == corev1.RestartPolicyNever && spark.Exit(pod) != nil
}

// running reports whether the informer shows a base Workload that pods may run on.
func (w *Workloads) running() bool { return w.base != nil && !w.uncached && runnable(w.base) }

// setPodsReady uses the reasons that Kueue's start and recovery timeouts key on.
func (w *Workloads) setPodsReady(ctx context.Context, workload *kueueapi.Workload, ready bool) error {
	before := condition(workload, kueueapi.WorkloadPodsReady)
	status, reason, message := metav1.ConditionTrue, kueueapi.WorkloadStarted, "Enough pods are ready"
	switch {
	case ready && before.Reason == kueueapi.WorkloadWaitForRecovery:
		reason = kueueapi.WorkloadRecovered
	case !ready && before.Status == metav1.ConditionTrue:
		status, reason, message = metav1.ConditionFalse, kueueapi.WorkloadWaitForRecovery, notReadyMessage
	case !ready:
		status, reason, message = metav1.ConditionFalse, kueueapi.WorkloadWaitForStart, notReadyMessage
	}
	if before.Status == status {
		return nil
	}
	written, err := w.patchStatus(ctx, workload, func(workload *kueueapi.Workload) {
		w.setCondition(workload, kueueapi.WorkloadPodsReady, status, reason, message)
	})
	// A later write in this reconcile would conflict with this one if it started from the cached version.
	switch {
	case err != nil:
	case workload == w.base:
		w.base = written
	default:
		w.bursts[podUID(workload)] = written
	}
	return err
}
