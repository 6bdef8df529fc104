package longlived

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/dryrun"
	"github.com/stoker-operator/stoker/internal/kueue"
)

// start takes a resource that has no run through the queue.
func (t *Turn) start(ctx context.Context) error {
	if t.Report.Phase == "" {
		t.Report.Phase = stoker.PhaseQueued
		t.Report.NotReady(stoker.ReasonStarting, "Stoker has taken it on.")
	}
	if revocation := t.Workloads.Revocation(); revocation != nil && revocation.Final {
		t.deactivated(revocation)
		return nil
	}
	if t.plan == nil {
		t.fail(stoker.ReasonInvalidSpec, t.invalidMessage())
		return nil
	}
	// Another operator may have left pods, and a StatefulSet's controller may have made one last pod.
	if err := t.stopPods(ctx, false); err != nil || t.waitsForOldPod() {
		return err
	}
	if err := t.Subject.Stand(ctx); refused(err) {
		t.failRun(stoker.ReasonObjectRefused, err.Error())
		return nil
	} else if err != nil {
		return t.delay(err)
	}
	if old := t.Pods.LeftoverWithName(t.plan.NeedsName); old != nil {
		t.Report.Phase = stoker.PhaseQueued
		t.Report.NotReady(stoker.ReasonWaitingForOldPods, fmt.Sprintf("Waiting for pod %s of a deleted resource with the same name to go.", old.Name))
		return t.Workloads.Withdraw(ctx)
	}

	admitted, err := t.Workloads.Admit(ctx, kueue.Request{Resource: t.Resource, PodSets: t.plan.PodSets})
	if !admitted {
		t.Report.Phase = stoker.PhaseQueued
		switch _, inDryRun := errors.AsType[*dryrun.Error](err); {
		case !inDryRun:
			return err
		case !refused(err):
			return t.delay(err)
		}
		t.failRun(stoker.ReasonObjectRefused, err.Error())
		return nil
	}
	if gone, err := t.Pods.AllGone(ctx); err != nil || !gone {
		return err
	}
	t.Report.Phase, t.Runs.RunStartTime, t.Runs.SpecHash = stoker.PhaseStarting, new(t.Report.Stamp()), t.plan.Hash
	t.Report.NotReady(stoker.ReasonStarting, "Creating the pods.")
	return nil
}

// refused reports whether the same request will fail again unless somebody changes something.
func refused(err error) bool {
	return apierror.Permanent(err) || errors.Is(err, children.ErrNameTaken) || errors.Is(err, kueue.ErrConflict)
}

// delay says what passing fault holds a start up. The message is kept, since each refusal may word it anew.
func (t *Turn) delay(err error) error {
	reason, message := stoker.ReasonAPIUnavailable, fmt.Sprintf("This is tried again shortly: %v", err)
	if apierror.QuotaFull(err) {
		// A change of the ResourceQuota triggers the next reconcile.
		reason, message, err = stoker.ReasonResourceQuotaFull, fmt.Sprintf("Waiting for room in the namespace's ResourceQuota: %v", err), nil
	}
	if apierror.Denied(err) {
		t.Report.Notify(corev1.EventTypeWarning, stoker.ReasonAPIUnavailable, fmt.Sprint(t.Runs.Run), message)
	}
	if t.Report.Reason != reason {
		t.Report.NotReady(reason, message)
	}
	return err
}
