package kueue

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
)

// syncStatus moves status.kueue along with the base Workload, adding a step for each move.
// A reconcile may find several moves at once; then it adds them all, in order.
func (w *Workloads) syncStatus() {
	workload := w.base
	if !w.baseInStatus() {
		w.recordEnqueued(workload)
	}
	if over(workload) {
		return
	}
	status := w.Report.Kueue
	moved := status.LocalQueue != string(workload.Spec.QueueName)
	back := status.State == stoker.WorkloadEvicted && inQueue(workload)
	switch {
	case back && reserved(workload) && !w.yielded(workload):
		// An eviction can end with the quota never given back: Kueue's scheduler may preempt a Workload
		// before it has written the admission, which then erases the eviction, or spec.active may flip twice.
		w.recordPending(workload)
	case back, status.State == stoker.WorkloadPending && moved:
		w.recordEnqueued(workload)
	}
	status = w.Report.Kueue
	if status.State == stoker.WorkloadPending && admitted(workload) {
		w.recordAdmitted(workload)
	}
	installedSince := w.Report.Condition(stoker.ConditionAdmitted).Reason == stoker.ReasonKueueNotInstalled && len(w.readers.unserved) == 0
	if status.State == stoker.WorkloadAdmitted && installedSince {
		w.Report.Set(stoker.ConditionAdmitted, true, stoker.ReasonAdmitted, fmt.Sprintf("Admitted by ClusterQueue %s.", status.ClusterQueue))
	}
	if status.State != stoker.WorkloadEvicted && (revoked(workload) || (status.State == stoker.WorkloadAdmitted && !admitted(workload))) {
		w.recordEvicted(workload)
	}
}

func (w *Workloads) recordEnqueued(workload *kueueapi.Workload) {
	w.recordPending(workload)
	w.Report.Normal(stoker.EventAdmissionPending, pendingMessage(workload))
}

func (w *Workloads) recordPending(workload *kueueapi.Workload) {
	before := ptr.Deref(w.Report.Kueue, stoker.KueueStatus{})
	since := workload.CreationTimestamp
	if before.WorkloadUID == workload.UID {
		since = w.Report.Stamp()
	}
	w.Report.Kueue = &stoker.KueueStatus{
		Workload: workload.Name, WorkloadUID: workload.UID, State: stoker.WorkloadPending,
		LocalQueue: string(workload.Spec.QueueName), Requests: Requests(workload), QueuedTime: &since,
		Evictions: before.Evictions, LastEvictionReason: before.LastEvictionReason,
	}
	w.Report.Set(stoker.ConditionAdmitted, false, stoker.ReasonWaitingForQuota, pendingMessage(workload))
}

func pendingMessage(workload *kueueapi.Workload) string {
	return fmt.Sprintf("Waiting in LocalQueue %s: Workload %s requests %s.", workload.Spec.QueueName, workload.Name, describeRequest(workload))
}

func (w *Workloads) recordAdmitted(workload *kueueapi.Workload) {
	status, admission := w.Report.Kueue, workload.Status.Admission
	at := condition(workload, kueueapi.WorkloadAdmitted).LastTransitionTime
	flavors := sets.New[string]()
	for i := range admission.PodSetAssignments {
		flavors.Insert(flavorNames(&admission.PodSetAssignments[i])...)
	}
	status.State, status.AdmittedTime = stoker.WorkloadAdmitted, &at
	status.ClusterQueue, status.Flavors, status.Requests = string(admission.ClusterQueue), sets.List(flavors), Requests(workload)

	waited := max(0, at.Sub(ptr.Deref(status.QueuedTime, at).Time)).Round(time.Second)
	noun := "flavor"
	if len(flavors) != 1 {
		noun += "s"
	}
	message := fmt.Sprintf("Admitted by ClusterQueue %s on %s %s after waiting %s.", status.ClusterQueue, noun, strings.Join(status.Flavors, ", "), waited)
	w.Report.Set(stoker.ConditionAdmitted, true, stoker.ReasonAdmitted, message)
	w.Report.Normal(stoker.EventAdmitted, message)
}

func flavorNames(assignment *kueueapi.PodSetAssignment) []string {
	var names []string
	for _, flavor := range slices.Sorted(maps.Values(assignment.Flavors)) {
		names = append(names, string(flavor))
	}
	return slices.Compact(names)
}

func (w *Workloads) recordEvicted(workload *kueueapi.Workload) {
	status, cause := w.Report.Kueue, revocation(workload, w.Report.Now)
	status.State, status.LastEvictionReason = stoker.WorkloadEvicted, cause.Reason
	status.Evictions++
	status.AdmittedTime, status.Grants, status.BurstBackoff = nil, nil, nil
	message := fmt.Sprintf("Kueue evicted Workload %s (%s): %s", workload.Name, cause.Reason, cause.Message)
	w.Report.Set(stoker.ConditionAdmitted, false, stoker.ReasonEvicted, message)
	w.Report.Drop(stoker.ConditionBurstReclaimable)
	w.Report.Warning(stoker.EventEvicted, message)
}

// recordClosed records that the base Workload holds no quota and no place in the queue any more.
func (w *Workloads) recordClosed(state stoker.WorkloadState) {
	w.base = nil
	if !w.baseInStatus() {
		return
	}
	status := w.Report.Kueue
	status.State, status.Grants, status.BurstBackoff = state, nil, nil
	verb := "deleted"
	if state == stoker.WorkloadFinished {
		verb = "finished"
	}
	w.Report.Set(stoker.ConditionAdmitted, false, stoker.ReasonQuotaReleased, fmt.Sprintf("Workload %s was %s, and holds no quota.", status.Workload, verb))
	w.Report.Drop(stoker.ConditionBurstReclaimable)
}
