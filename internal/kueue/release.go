package kueue

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/pods"
)

// Finish ends the base Workload with its attempt, once the pods have stopped. It reports whether that is done.
func (w *Workloads) Finish(ctx context.Context, succeeded bool, message string) (bool, error) {
	if !w.Queued() && len(w.foreign) == 0 {
		return true, nil
	}
	if freed, err := w.Pods.AllFreedQuota(ctx); err != nil || !freed {
		return false, err
	}
	// A job that was taken over from Kueue's own integration has nobody else left to free its quota.
	for _, workload := range w.foreign {
		if err := w.remove(ctx, workload); err != nil {
			return false, err
		}
	}
	if workload := w.base; workload != nil {
		if !finished(workload) {
			reason := kueueapi.WorkloadFinishedReasonFailed
			if succeeded {
				reason = kueueapi.WorkloadFinishedReasonSucceeded
			}
			if _, err := w.patchStatus(ctx, workload, func(workload *kueueapi.Workload) {
				w.setCondition(workload, kueueapi.WorkloadFinished, metav1.ConditionTrue, reason, message)
			}); err != nil {
				return false, err
			}
		}
		if err := w.removeFinalizer(ctx, workload); err != nil {
			return false, err
		}
	}
	if w.Blind() {
		// A Workload that turns up after all is deleted then, which one that counts as finished would not be.
		w.recordClosed(stoker.WorkloadReleased)
	}
	w.recordClosed(stoker.WorkloadFinished)
	return true, nil
}

// PrepareRelease makes status name a Workload only if there is an unfinished one to release.
// After the next Release, Released then tells whether one really was.
func (w *Workloads) PrepareRelease(ctx context.Context) error {
	if w.base != nil && !w.uncached {
		// An earlier reconcile may have deleted or finished it, and lost its status write.
		switch live, err := w.liveBase(ctx); {
		case err != nil:
			return err
		case live == nil:
			w.recordClosed(stoker.WorkloadReleased)
		case finished(live):
			if err := w.removeFinalizer(ctx, live); err != nil {
				return err
			}
			w.recordClosed(stoker.WorkloadFinished)
		}
	}
	if err := w.confirm(ctx); err != nil {
		return err
	}
	if w.base == nil {
		w.recordClosed(stoker.WorkloadReleased)
		if status := w.Report.Kueue; status != nil && status.State == stoker.WorkloadReleased {
			status.Workload = ""
		}
	}
	return nil
}

// Discard deletes a base Workload that was made for pods that turn out to run without one. No pod is bound to it.
func (w *Workloads) Discard(ctx context.Context) error {
	if w.base != nil {
		if err := w.remove(ctx, w.base); err != nil {
			return err
		}
	}
	w.recordClosed(stoker.WorkloadReleased)
	return nil
}

// Released returns the name of the unfinished Workload that was deleted since PrepareRelease, or "".
func (w *Workloads) Released() string {
	if status := w.Report.Kueue; status != nil && status.State == stoker.WorkloadReleased {
		return status.Workload
	}
	return ""
}

// Release deletes the base Workload, once the pods have stopped. It reports whether that is done.
func (w *Workloads) Release(ctx context.Context) (bool, error) {
	if freed, err := w.Pods.AllFreedQuota(ctx); err != nil || !freed {
		return false, err
	}
	if err := w.confirm(ctx); err != nil {
		return false, err
	}
	state := stoker.WorkloadReleased
	if workload := w.base; workload != nil {
		if workload.UID != w.saved.WorkloadUID {
			return false, nil // Save its name first, or a crash would hide that it existed.
		}
		if err := w.remove(ctx, workload); err != nil {
			return false, err
		}
		if finished(workload) {
			state = stoker.WorkloadFinished
		}
	}
	w.recordClosed(state)
	return true, nil
}

// Withdraw deletes the base Workload, if there is one, of a resource that cannot start for now.
func (w *Workloads) Withdraw(ctx context.Context) error {
	if !w.Queued() {
		return nil
	}
	_, err := w.Release(ctx)
	return err
}

// ReleaseIfStranded deletes an admitted base Workload that was being kept for the next run, if a pod on a
// lost node keeps that run from starting.
func (w *Workloads) ReleaseIfStranded(ctx context.Context) error {
	lost := func(pod *corev1.Pod) bool { return !pods.Stopped(pod) && w.Pods.FreedQuota(pod) }
	if !w.running() || !slices.ContainsFunc(w.Pods.Remaining(), lost) {
		return nil
	}
	return w.Withdraw(ctx)
}
