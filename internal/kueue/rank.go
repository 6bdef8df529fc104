package kueue

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/parallel"
)

func priorityOf(workload *kueueapi.Workload) int32 { return ptr.Deref(workload.Spec.Priority, 0) }

// standing sorts the bursts, given the pods that keep theirs.
func (w *Workloads) standing(kept []*corev1.Pod) standing {
	rungOf := func(burst *kueueapi.Workload) rung {
		return rung{pod: podUID(burst), size: charge(burst), priority: priorityOf(burst)}
	}
	var bursts standing
	others := sets.KeySet(w.bursts)
	for _, pod := range kept {
		others.Delete(pod.UID)
		if burst := w.bursts[pod.UID]; reserved(burst) {
			bursts.holding = append(bursts.holding, rungOf(burst))
		} else {
			bursts.pending = append(bursts.pending, rungOf(burst))
		}
	}
	for _, uid := range sets.List(others) {
		if burst := w.bursts[uid]; reserved(burst) && !finished(burst) {
			bursts.leaving = append(bursts.leaving, rungOf(burst))
		}
	}
	return bursts
}

// rankBursts moves the bursts to their places on the ladder. It reports whether all are there, so that new ones may follow.
// If not, a watch or a deadline triggers the next reconcile.
func (w *Workloads) rankBursts(ctx context.Context, l *ladder, kept []*corev1.Pod) (bool, error) {
	stages := l.rank(w.standing(kept))
	if len(stages) > 0 && w.AwaitsAnswer() {
		// New bursts reach Kueue and the cache out of order. The gaps that this shows close by themselves.
		w.Report.RequeueAt(w.Report.Now.Add(AnswerTime))
		return false, nil
	}
	for _, stage := range stages {
		batch := stage[:min(len(stage), maxBindingsPerReconcile)]
		err := w.applyMoves(ctx, batch)
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return false, nil
		}
		if err != nil || len(batch) < len(stage) {
			return false, err
		}
	}
	return true, nil
}

func (w *Workloads) applyMoves(ctx context.Context, moves []move) error {
	written := make([]*kueueapi.Workload, len(moves))
	err := parallel.Each(w.options.ParallelWrites, moves, func(i int, m move) error {
		burst := w.bursts[m.pod]
		changed := burst.DeepCopy()
		changed.Spec.Priority = &m.to
		err := w.Client.Patch(ctx, changed, locked(burst))
		if err == nil {
			written[i] = changed
			events.Log(events.WithReason(ctx, "FairShare"), "Changed a Workload's priority", burst)
		}
		return w.failed("changing the priority of", burst.Name, err)
	})
	var lowered []types.UID
	for i, m := range moves {
		if written[i] != nil {
			w.bursts[m.pod] = written[i]
			if m.lowers() && admitted(written[i]) {
				lowered = append(lowered, m.pod)
			}
		}
	}
	if wakeErr := w.wakeQueue(ctx, lowered); wakeErr != nil {
		return wakeErr
	}
	return err
}

// wakeQueue has Kueue try its waiting Workloads again, which may now outrank these bursts. A new priority does that only for a
// Workload with a WorkloadPriorityClass. A change of reclaimablePods does it for any, and a count of zero changes nothing else.
// An entry cannot be removed, so this works once for each burst.
func (w *Workloads) wakeQueue(ctx context.Context, lowered []types.UID) error {
	i := slices.IndexFunc(lowered, func(pod types.UID) bool { return len(w.bursts[pod].Status.ReclaimablePods) == 0 })
	if i < 0 {
		return nil
	}
	written, err := w.patchStatus(ctx, w.bursts[lowered[i]], func(burst *kueueapi.Workload) {
		burst.Status.ReclaimablePods = []kueueapi.ReclaimablePod{{Name: burst.Spec.PodSets[0].Name}}
	})
	if err == nil {
		w.bursts[lowered[i]] = written
	}
	return err
}

// notOutranked leaves out the pods whose burst is below one that Kueue has yet to look at. Bursts are created in parallel, so a
// lower one can take the last of the quota, and the higher one then preempts it. That costs nothing while its pod is gated.
func (w *Workloads) notOutranked(granted []*corev1.Pod) []*corev1.Pod {
	var highest *kueueapi.Workload
	for _, burst := range w.bursts {
		if w.awaitsAnswer(burst) && (highest == nil || priorityOf(burst) > priorityOf(highest)) {
			highest = burst
		}
	}
	safe := slices.DeleteFunc(slices.Clone(granted), func(pod *corev1.Pod) bool {
		return highest != nil && priorityOf(w.bursts[pod.UID]) < priorityOf(highest)
	})
	if len(safe) < len(granted) {
		w.Report.RequeueAt(w.Report.Now.Add(AnswerTime))
	}
	return safe
}
