package kueue

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/events"
)

// DeleteUnused deletes the Workloads that nothing needs: bursts whose pod has stopped, bases of earlier runs, and
// those of Kueue's own integration that somebody has deleted. It gives those in use a second owner.
func (w *Workloads) DeleteUnused(ctx context.Context) error {
	ctx = events.WithReason(ctx, "Unused")
	return errors.Join(w.removeUnneeded(ctx), w.addSecondOwner(ctx))
}

func (w *Workloads) removeUnneeded(ctx context.Context) error {
	for _, workload := range w.spent {
		// The last finished Workload stays, as a record.
		if workload.UID == w.saved.WorkloadUID && w.saved.State == stoker.WorkloadFinished && workload.DeletionTimestamp == nil {
			continue
		}
		if len(w.Pods.Where(func(pod *corev1.Pod) bool { return boundTo(pod) == workload.Name && !w.Pods.FreedQuota(pod) })) > 0 {
			continue
		}
		if err := w.remove(ctx, workload); err != nil {
			return err
		}
	}
	for _, workload := range w.foreign {
		if workload.DeletionTimestamp == nil {
			continue
		}
		if freed, err := w.Pods.AllFreedQuota(ctx); err != nil || !freed {
			return cmp.Or(err, w.deleteUnusedBursts(ctx))
		}
		if err := w.removeFinalizer(ctx, workload); err != nil {
			return err
		}
	}
	return w.deleteUnusedBursts(ctx)
}

// deleteUnusedBursts deletes the burst Workloads whose pod has stopped, or has found a slot in the base.
func (w *Workloads) deleteUnusedBursts(ctx context.Context) error {
	if len(w.bursts) == 0 {
		return nil
	}
	cached := make(map[types.UID]*corev1.Pod, len(w.Pods.All()))
	for _, pod := range w.Pods.All() {
		cached[pod.UID] = pod
	}
	for _, uid := range slices.Sorted(maps.Keys(w.bursts)) {
		burst, pod := w.bursts[uid], cached[uid]
		if pod == nil {
			var err error
			if pod, err = w.Pods.Lookup(ctx, burst.Annotations[podAnnotation]); err != nil {
				return err
			}
		}
		if pod != nil && pod.UID == uid && !w.Pods.FreedQuota(pod) && (boundTo(pod) == "" || boundTo(pod) == burst.Name) {
			continue
		}
		if err := w.remove(ctx, burst); err != nil {
			return err
		}
	}
	return nil
}
