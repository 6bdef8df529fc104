package kueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/events"
)

// Side is this cluster's part in a job that MultiKueue runs. It is zero for any other.
type Side struct {
	// Manager says that the base Workload is dispatched from here. No pod runs on it here.
	Manager bool
	// Prebuilt, on a worker, names the copy of the manager's Workload. Stoker makes no other base, and never changes its spec.
	Prebuilt string
}

// PrebuiltFor returns the Workload that MultiKueue made the resource for, or "". Kueue 0.17 uses the label, later ones the annotation.
func PrebuiltFor(resource metav1.Object) string {
	if resource.GetLabels()[kueueapi.MultiKueueOriginLabel] == "" {
		return ""
	}
	return cmp.Or(resource.GetAnnotations()[jobconstants.PrebuiltWorkloadAnnotation],
		resource.GetLabels()[jobconstants.PrebuiltWorkloadLabel])
}

// AwaitsAdoption reports whether the Workload is a copy from a manager that no job here has taken. It has the labels of its
// owner there, and is admitted before any job arrives. Until then it is Kueue's to delete.
func AwaitsAdoption(workload *kueueapi.Workload) bool {
	return workload.Labels[kueueapi.MultiKueueOriginLabel] != "" && workload.Labels[jobconstants.JobUIDLabel] == ""
}

func (w *Workloads) nextBaseName() string { return cmp.Or(w.Side.Prebuilt, baseName(w.Owner, *w.Run)) }

func (w *Workloads) mayAdopt(workload *kueueapi.Workload) bool {
	return workload.Name == w.Side.Prebuilt && !w.baseInStatus() && AwaitsAdoption(workload) && !over(workload) &&
		metav1.GetControllerOfNoCopy(workload) == nil
}

func (w *Workloads) adopt(ctx context.Context, workload *kueueapi.Workload) (*kueueapi.Workload, error) {
	adopted := workload.DeepCopy()
	adopted.Labels = labels.Merge(adopted.Labels, w.Owner.Labels())
	adopted.Labels[jobconstants.JobUIDLabel] = string(w.Owner.UID)
	adopted.OwnerReferences = append(adopted.OwnerReferences, w.Owner.ControllerReference())
	adopted.Finalizers = append(adopted.Finalizers, stoker.QuotaFinalizer)
	if err := w.Client.Patch(ctx, adopted, locked(workload)); err != nil {
		return nil, w.failed("adopting", workload.Name, err)
	}
	events.Log(ctx, "Adopted a Workload", workload)
	return adopted, nil
}

// ErrNotCovered means that a worker cannot run the job on the Workload that its manager built. That fails the submission,
// since a new dispatch would only bring the same Workload.
var ErrNotCovered = errors.New("the job cannot run on this worker")

// admitPrebuilt is Admit on a worker.
func (w *Workloads) admitPrebuilt(ctx context.Context, sets []PodSet) (bool, error) {
	switch {
	case w.base == nil:
		w.found(NotInQueue, stoker.ReasonWaitingForQuota, fmt.Sprintf("Waiting for Workload %s from the manager cluster.", w.Side.Prebuilt))
		return false, nil
	case w.uncached:
		return false, nil
	case !runnable(w.base):
		if _, err := w.requeue(ctx); err != nil {
			return false, err
		}
		return false, w.explainWait(ctx)
	}
	if live, err := w.reread(ctx, w.base); live == nil || !runnable(live) {
		return false, err
	}
	samples, _, err := w.samples(sets)
	if err != nil {
		return false, err
	}
	sizes, blocked, err := w.measureAll(ctx, samples)
	switch {
	case err != nil:
		return false, err
	case blocked != nil:
		return false, fmt.Errorf("%w: %s", ErrNotCovered, blocked.message)
	}
	for i := range sets {
		if set := &sets[i]; set.Count > 0 && sizes[set.Name] == nil {
			sizes[set.Name] = &set.Template.Spec // No dry run has told more.
		}
	}
	if set := w.outgrown(sizes); set != "" {
		return false, fmt.Errorf("%w: its %s pod would request %s here, and the manager's Workload requests %s; "+
			"give both clusters the same SparkPolicies, and declare in the spec what admission adds to the pod",
			ErrNotCovered, set, describeAmounts(podRequests(sizes[set])), describeRequest(w.base))
	}
	return true, nil
}

var managerNeedsQueue = &obstacle{stoker.ReasonQueueRequired, fmt.Sprintf(
	"spec.managedBy asks for MultiKueue, which needs a queue. Add the label %s.", jobconstants.QueueLabel)}

// OnWorker reports whether a worker has the job, or has finished it.
func (w *Workloads) OnWorker() bool {
	return w.Side.Manager && w.base != nil && !w.uncached &&
		(w.base.Status.ClusterName != nil && runnable(w.base) || w.WorkerOutcome() != nil)
}

// WorkerOutcome returns the Finished condition that Kueue has copied from the worker's Workload, or nil.
// Kueue does that once it has copied the worker's status for the last time.
func (w *Workloads) WorkerOutcome() *metav1.Condition {
	if !w.Side.Manager || w.base == nil || !finished(w.base) {
		return nil
	}
	outcome := condition(w.base, kueueapi.WorkloadFinished)
	if outcome.Reason != kueueapi.WorkloadFinishedReasonSucceeded && outcome.Reason != kueueapi.WorkloadFinishedReasonFailed {
		return nil
	}
	return &outcome
}

// WorkerIsStopping reports whether Kueue passes an eviction on to the worker, which then reports back.
// After a deactivation it deletes the job there, and nothing is reported.
func (w *Workloads) WorkerIsStopping() bool {
	return w.base != nil && revoked(w.base) && reserved(w.base) && active(w.base) && !over(w.base)
}

// MayBeOnWorker reports, by a live read, whether Kueue may have copied the spec to a worker already.
func (w *Workloads) MayBeOnWorker(ctx context.Context) (bool, error) {
	if w.base == nil {
		return false, nil
	}
	live, err := w.reread(ctx, w.base)
	return live != nil && reserved(live), err
}
