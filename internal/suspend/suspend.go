// Package suspend is the hold that spec.suspend asks for, for every kind: stop the pods, wait, release
// the Workload, and report what was really done.
package suspend

import (
	"context"
	"fmt"
	"strings"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
)

// Hold is one reconcile's handle on the suspension of a resource.
type Hold struct {
	Owner     children.Owner
	Report    *events.Report
	Pods      *pods.Set
	Workloads *kueue.Workloads
}

// Begin records that the hold was asked for, and which Workload it will have to release. Save status
// before calling Advance, so that no crash can make a stopped pod look like a failure, or hide the release.
func (h Hold) Begin(ctx context.Context) error {
	if err := h.Workloads.PrepareRelease(ctx); err != nil {
		return err
	}
	h.suspending("Stopping the pods. Quota is released once they have stopped.")
	return nil
}

// Advance takes the hold as far as it can go now, and reports whether it is complete. The caller must
// first remove whatever would bring pods back, such as a StatefulSet.
func (h Hold) Advance(ctx context.Context) (held bool, err error) {
	if err := h.Pods.Delete(ctx, h.Pods.All()...); err != nil {
		return false, err
	}
	if released, err := h.Workloads.Release(ctx); err != nil || !released {
		return false, err
	}
	if gone, err := h.Pods.AllGone(ctx); err != nil || !gone {
		if err == nil && !h.Held() {
			h.suspending(fmt.Sprintf("Waiting for pod %s to go.", h.Pods.Remaining()[0].Name))
		}
		return false, err
	}
	if !h.Held() {
		h.announce()
	}
	return true, nil
}

// Held reports whether the hold is complete and has been announced.
func (h Hold) Held() bool { return h.Report.Is(stoker.ConditionSuspended) }

// End records that the resource was resumed.
func (h Hold) End() {
	const message = "spec.suspend was cleared."
	h.Report.Set(stoker.ConditionSuspended, false, stoker.ReasonResumed, message)
	h.Report.NotReady(stoker.ReasonResumed, message)
}

func (h Hold) suspending(message string) {
	h.Report.Set(stoker.ConditionSuspended, false, stoker.ReasonSuspending, message)
	h.Report.NotReady(stoker.ReasonSuspending, message)
}

func (h Hold) announce() {
	message := "Suspended: no pod is running."
	if workload := h.Workloads.Released(); workload != "" {
		message += fmt.Sprintf(" Workload %s was deleted, so it holds no quota and no place in the queue; the earlier %s event no longer applies.",
			workload, stoker.EventAdmissionPending)
	}
	message += fmt.Sprintf(` To resume, set spec.suspend to false: kubectl patch %s %s -n %s --type merge -p '{"spec":{"suspend":false}}'`,
		strings.ToLower(h.Owner.Kind.Kind), h.Owner.Name, h.Owner.Namespace)
	h.Report.Set(stoker.ConditionSuspended, true, stoker.ReasonSuspended, message)
	h.Report.NotReady(stoker.ReasonSuspended, message)
	h.Report.Normal(stoker.EventSuspendHeld, message)
}
