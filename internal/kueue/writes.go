package kueue

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/parallel"
)

// failed wraps the error of a Workload request, and tells the user if it was a refusal.
func (w *Workloads) failed(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	if apierror.Refused(err) {
		w.Report.Notify(corev1.EventTypeWarning, stoker.EventAdmissionRequestFailed,
			fmt.Sprint(verb, *w.Run, apierrors.ReasonForError(err), w.Report.ObservedGeneration),
			fmt.Sprintf("The API server refused %s Workload %s: %v", verb, name, err))
	}
	return fmt.Errorf("%s Workload %s: %w", verb, name, err)
}

func (w *Workloads) patch(ctx context.Context, workload *kueueapi.Workload, change func(*kueueapi.Workload)) error {
	changed := workload.DeepCopy()
	change(changed)
	return w.failed("updating", workload.Name, w.Client.Patch(ctx, changed, locked(workload)))
}

// patchStatus sends a merge patch: an apply could not remove the admission, and an update would drop
// fields that are newer than our types. It replaces the whole list of conditions, hence the lock.
func (w *Workloads) patchStatus(
	ctx context.Context, workload *kueueapi.Workload, change func(*kueueapi.Workload),
) (*kueueapi.Workload, error) {
	changed := workload.DeepCopy()
	change(changed)
	return changed, w.failed("updating the status of", workload.Name, w.Client.Status().Patch(ctx, changed, locked(workload)))
}

func locked(from client.Object) client.Patch {
	return client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{})
}

func (w *Workloads) setCondition(workload *kueueapi.Workload, conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&workload.Status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message,
		LastTransitionTime: w.Report.Stamp(), ObservedGeneration: workload.Generation,
	})
}

// remove deletes some of Stoker's own Workloads, once their usage is saved.
func (w *Workloads) remove(ctx context.Context, workloads ...*kueueapi.Workload) error {
	if err := w.countBeforeRelease(ctx, "", workloads...); err != nil {
		return err
	}
	return removeAll(ctx, w, workloads)
}

// removeUnchanged is remove, but gives a conflict for a Workload that has changed since it was read. Otherwise the cache could
// deliver that change after the deletion, and show an admission on which a pod is then released.
func (w *Workloads) removeUnchanged(ctx context.Context, workloads []*kueueapi.Workload) error {
	if err := w.countBeforeRelease(ctx, "", workloads...); err != nil {
		return err
	}
	return parallel.Each(w.options.ParallelWrites, workloads, func(_ int, workload *kueueapi.Workload) error {
		return w.removeVersion(ctx, workload, new(workload.ResourceVersion))
	})
}

func (w *Workloads) removeOne(ctx context.Context, workload client.Object) error {
	return w.removeVersion(ctx, workload, nil)
}

// removeVersion deletes a Workload at this resource version, or at any if that is nil. The finalizer goes second, so that a crash
// in between cannot leave a live Workload unprotected.
func (w *Workloads) removeVersion(ctx context.Context, workload client.Object, version *string) error {
	if workload.GetDeletionTimestamp() == nil {
		err := w.Client.Delete(ctx, workload, client.Preconditions{UID: new(workload.GetUID()), ResourceVersion: version})
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) && version == nil {
			return nil // It is gone, and another may have its name.
		}
		if err != nil {
			return w.failed("deleting", workload.GetName(), err)
		}
		events.Log(ctx, "Deleted a Workload", workload)
	}
	return w.removeFinalizer(ctx, workload)
}

func removeAll[W client.Object](ctx context.Context, w *Workloads, workloads []W) error {
	return parallel.Each(w.options.ParallelWrites, workloads, func(_ int, workload W) error { return w.removeOne(ctx, workload) })
}

func (w *Workloads) removeFinalizer(ctx context.Context, workload client.Object) error {
	finalizer := kueueapi.ResourceInUseFinalizerName
	if controllerutil.ContainsFinalizer(workload, stoker.QuotaFinalizer) {
		finalizer = stoker.QuotaFinalizer // An adopted Workload has only this one.
	}
	if !controllerutil.ContainsFinalizer(workload, finalizer) {
		return nil
	}
	patch := children.WithoutFinalizer(workload, finalizer)
	target := &kueueapi.Workload{ObjectMeta: metav1.ObjectMeta{Namespace: workload.GetNamespace(), Name: workload.GetName()}}
	err := w.Client.Patch(ctx, target, client.RawPatch(types.JSONPatchType, patch))
	if apierrors.IsInvalid(err) {
		// That is also how a failed test is answered.
		live, readErr := w.get(ctx, workload.GetName())
		if readErr != nil || live == nil || live.UID != workload.GetUID() {
			return readErr
		}
		if !slices.Equal(live.Finalizers, workload.GetFinalizers()) {
			return w.removeFinalizer(ctx, live)
		}
	}
	return w.failed("removing the finalizer of", workload.GetName(), client.IgnoreNotFound(err))
}
