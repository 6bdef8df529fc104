package kueue

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/parallel"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/spark"
)

const notReadyMessage = "Too few pods are ready"

// ReportReady keeps the base Workload's PodsReady true to whether the job can make progress, since Kueue evicts the
// whole job when it stays false. That takes the leader, without which nothing runs, and one pod of each set.
// After a pause, the executors count for the floor Workload instead.
func (w *Workloads) ReportReady(ctx context.Context, leaderReady bool) error {
	if !w.running() {
		return nil
	}
	ready := leaderReady && !slices.ContainsFunc(w.base.Spec.PodSets, func(set kueueapi.PodSet) bool {
		return w.slotsOf(string(set.Name)) == w.base && stalled(w.Pods.WithRole(string(set.Name)))
	})
	var err, floorErr error
	if w.floor != nil && w.slotsOf(stoker.RoleExecutor) == w.floor {
		w.floor, floorErr = w.setPodsReady(ctx, w.floor, !stalled(w.Pods.WithRole(stoker.RoleExecutor)))
	}
	w.base, err = w.setPodsReady(ctx, w.base, ready)
	return errors.Join(err, floorErr)
}

// reportBurstsReady keeps the PodsReady of these pods' bursts true to them. Until a pod is first ready it writes nothing,
// since Kueue takes a missing condition for a pod that has yet to start.
func (w *Workloads) reportBurstsReady(ctx context.Context, released []*corev1.Pod) error {
	changed := slices.DeleteFunc(slices.Clone(released), func(pod *corev1.Pod) bool {
		return pods.Ready(pod) == is(w.bursts[pod.UID], kueueapi.WorkloadPodsReady)
	})
	written := make([]*kueueapi.Workload, len(changed))
	err := parallel.Each(w.options.ParallelWrites, changed, func(i int, pod *corev1.Pod) (err error) {
		written[i], err = w.setPodsReady(ctx, w.bursts[pod.UID], pods.Ready(pod))
		return err
	})
	for i, pod := range changed {
		w.bursts[pod.UID] = written[i]
	}
	return err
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

// setPodsReady uses the reasons that Kueue's start and recovery timeouts key on. It returns the Workload's latest version,
// since a later write in this reconcile would conflict with this one if it started from the cached version.
func (w *Workloads) setPodsReady(ctx context.Context, workload *kueueapi.Workload, ready bool) (*kueueapi.Workload, error) {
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
		return workload, nil
	}
	written, err := w.patchStatus(ctx, workload, func(workload *kueueapi.Workload) {
		w.setCondition(workload, kueueapi.WorkloadPodsReady, status, reason, message)
	})
	if err != nil {
		return workload, err
	}
	return written, nil
}
