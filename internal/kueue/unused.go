package kueue

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/parallel"
)

// DeleteUnused deletes the Workloads that nothing needs: bursts whose pod has stopped, earlier bases and floors, and
// those of Kueue's own integration that somebody has deleted. It gives those in use a second owner.
func (w *Workloads) DeleteUnused(ctx context.Context) error {
	ctx = events.WithReason(ctx, "Unused")
	return errors.Join(w.removeUnneeded(ctx), w.deleteUnusedFloors(ctx), w.addSecondOwner(ctx))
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
	uids := slices.Sorted(maps.Keys(w.bursts))
	missing := slices.DeleteFunc(slices.Clone(uids), func(uid types.UID) bool { return cached[uid] != nil })
	live := make([]*corev1.Pod, len(missing))
	if err := parallel.Each(w.options.ParallelWrites, missing, func(i int, uid types.UID) (err error) {
		live[i], err = w.Pods.Lookup(ctx, w.bursts[uid].Annotations[podAnnotation])
		return err
	}); err != nil {
		return err
	}
	for i, uid := range missing {
		cached[uid] = live[i]
	}
	var unused []*kueueapi.Workload
	for _, uid := range uids {
		pod, burst := cached[uid], w.bursts[uid]
		if pod == nil || pod.UID != uid || w.Pods.FreedQuota(pod) || boundTo(pod) != "" && boundTo(pod) != burst.Name {
			unused = append(unused, burst)
		}
	}
	return w.remove(ctx, unused...)
}
