package kueue

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/events"
)

// Mode is how Release gives the base Workload's quota back.
type Mode int

// All modes but Discard wait until a live read shows that no pod holds quota.
const (
	Requeue   Mode = iota // After an eviction. The Workload keeps its place in the queue.
	Succeeded             // The Workload is finished, and stays as a record.
	Failed                // The same, with the reason Failed.
	Delete                // The Workload is deleted.
	Discard               // It is deleted at once, because the pods turn out to run without it.
	DeleteAll             // The resource is gone, and so all its Workloads go.
)

// Release is the one way to end the base Workload's claim on quota. It reports whether that is done.
// The message is for a Workload that is finished.
func (w *Workloads) Release(ctx context.Context, mode Mode, message string) (bool, error) {
	if done, err := w.forgetPause(ctx); !done {
		return false, err
	}
	switch mode {
	case Requeue:
		return w.requeue(ctx)
	case Succeeded:
		return w.finish(ctx, kueueapi.WorkloadFinishedReasonSucceeded, message)
	case Failed:
		return w.finish(ctx, kueueapi.WorkloadFinishedReasonFailed, message)
	case Discard:
		return w.discard(ctx)
	case DeleteAll:
		return w.deleteAll(ctx)
	default:
		return w.deleteBase(ctx)
	}
}

func (w *Workloads) finish(ctx context.Context, reason, message string) (bool, error) {
	if !w.Queued() && len(w.foreign) == 0 {
		return true, nil
	}
	if freed, err := w.Pods.AllFreedQuota(ctx); err != nil || !freed {
		return false, err
	}
	// A job that was taken over from Kueue's own integration has nobody else left to free its quota.
	if err := removeAll(ctx, w, w.foreign); err != nil {
		return false, err
	}
	if workload := w.base; workload != nil {
		if !finished(workload) {
			// One that somebody has deleted will not stay to show what it held.
			if workload.DeletionTimestamp != nil {
				if err := w.countBeforeRelease(ctx, "", workload); err != nil {
					return false, err
				}
			}
			written, err := w.patchStatus(ctx, workload, func(workload *kueueapi.Workload) {
				w.setCondition(workload, kueueapi.WorkloadFinished, metav1.ConditionTrue, reason, message)
			})
			if err != nil {
				return false, err
			}
			if !w.uncached { // See countBeforeRelease.
				w.countFinished(written)
			}
			events.Log(ctx, "Finished a Workload", workload)
		}
		if err := w.removeFinalizer(ctx, workload); err != nil {
			return false, err
		}
	}
	if w.Unreadable() {
		// A Workload that turns up after all is deleted then, which one that counts as finished would not be.
		w.recordClosed(stoker.WorkloadReleased)
	}
	w.recordClosed(stoker.WorkloadFinished)
	return true, nil
}

// ForgetBaseIfGone reads the base Workload live, and leaves its name in status only if it exists or was finished.
// So after a later Release, status tells whether that really deleted one.
func (w *Workloads) ForgetBaseIfGone(ctx context.Context) error {
	if w.base != nil && !w.uncached {
		// An earlier reconcile may have deleted or finished it, and lost its status write.
		switch live, err := w.reread(ctx, w.base); {
		case err != nil:
			return err
		case live == nil:
			w.recordClosed(stoker.WorkloadReleased)
		case finished(live):
			if err := w.removeFinalizer(ctx, live); err != nil {
				return err
			}
			w.countFinished(live)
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

func (w *Workloads) discard(ctx context.Context) (bool, error) {
	if w.base != nil {
		if err := w.remove(ctx, w.base); err != nil {
			return false, err
		}
	}
	w.recordClosed(stoker.WorkloadReleased)
	return true, nil
}

func (w *Workloads) deleteBase(ctx context.Context) (bool, error) {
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

func (w *Workloads) deleteAll(ctx context.Context) (bool, error) {
	workloads := w.workloads()
	if len(workloads)+len(w.foreign) == 0 {
		return true, nil
	}
	if freed, err := w.Pods.AllFreedQuota(ctx); err != nil || !freed {
		// Nobody lifts an orphan's gates, so quota for its gated pods would lie idle.
		err = cmp.Or(err, w.deleteUnusedBursts(ctx), w.deleteUnusedFloors(ctx))
		_, withdrawErr := w.withdrawBursts(ctx, w.burstsOfGatedPods()...)
		return false, cmp.Or(err, withdrawErr)
	}
	err := cmp.Or(removeAll(ctx, w, workloads), removeAll(ctx, w, w.foreign))
	return err == nil, err
}
