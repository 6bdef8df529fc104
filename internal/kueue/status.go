package kueue

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
)

// syncStatus moves status.kueue along with the base Workload, with a result for each move, in order.
func (w *Workloads) syncStatus() {
	workload := w.base
	if !w.baseInStatus() {
		w.recordPending(workload, Enqueued)
	}
	if over(workload) {
		if w.Report.Kueue.State == stoker.WorkloadPending && w.WorkerOutcome() != nil && admitted(workload) {
			w.recordAdmitted(workload) // The whole attempt ran on the worker while this operator was away.
		}
		return
	}
	status := w.Report.Kueue
	moved := status.LocalQueue != string(workload.Spec.QueueName)
	back := status.State == stoker.WorkloadEvicted && inQueue(workload)
	switch {
	case back && reserved(workload) && !w.gaveQuotaBack(workload):
		// An eviction can end with the quota never given back: Kueue's scheduler may preempt a Workload
		// before it has written the admission, which then erases the eviction, or spec.active may flip twice.
		w.recordPending(workload, Unevicted)
	case back, status.State == stoker.WorkloadPending && moved:
		w.recordPending(workload, Enqueued)
	}
	status = w.Report.Kueue
	wasBlind := w.Report.Condition(stoker.ConditionAdmitted).Reason == stoker.ReasonKueueNotInstalled
	if status.State == stoker.WorkloadPending && admitted(workload) {
		w.recordAdmitted(workload)
	} else if status.State == stoker.WorkloadAdmitted && wasBlind && len(w.readers.unserved) == 0 {
		w.found(StillAdmitted, stoker.ReasonAdmitted, fmt.Sprintf("Admitted by ClusterQueue %s.", status.ClusterQueue))
	}
	if status.State != stoker.WorkloadEvicted && (revoked(workload) || (status.State == stoker.WorkloadAdmitted && !admitted(workload))) {
		w.recordEvicted(workload)
	}
}

func (w *Workloads) recordPending(workload *kueueapi.Workload, finding Finding) {
	before := ptr.Deref(w.Report.Kueue, stoker.KueueStatus{})
	since := workload.CreationTimestamp
	if before.WorkloadUID == workload.UID {
		since = w.Report.Stamp()
	}
	w.Report.Kueue = &stoker.KueueStatus{
		Workload: workload.Name, WorkloadUID: workload.UID, State: stoker.WorkloadPending,
		LocalQueue: string(workload.Spec.QueueName), Requests: Requests(workload), QueuedTime: &since,
		Evictions: before.Evictions, LastEvictionReason: before.LastEvictionReason, BurstPreemptions: before.BurstPreemptions,
		Floor: before.Floor,
	}
	w.found(finding, stoker.ReasonWaitingForQuota, pendingMessage(workload))
}

func pendingMessage(workload *kueueapi.Workload) string {
	return fmt.Sprintf("Waiting in LocalQueue %s: Workload %s requests %s.", workload.Spec.QueueName, workload.Name,
		describeRequest(workload))
}

func (w *Workloads) recordAdmitted(workload *kueueapi.Workload) {
	status := w.Report.Kueue
	status.State, status.AdmittedTime = stoker.WorkloadAdmitted, new(condition(workload, kueueapi.WorkloadAdmitted).LastTransitionTime)
	status.ClusterQueue, status.Flavors = string(workload.Status.Admission.ClusterQueue), flavorsOf(workload)
	status.Requests, status.Cluster = Requests(workload), ptr.Deref(workload.Status.ClusterName, "")
	if state := status.FloorState(); state != "" {
		w.setFloorState(state) // Kueue took an eviction back from an attempt that was paused.
	}
	w.found(Admitted, stoker.ReasonAdmitted, admittedMessage(workload, status.QueuedTime))
}

func admittedMessage(workload *kueueapi.Workload, queued *metav1.Time) string {
	at, flavors := condition(workload, kueueapi.WorkloadAdmitted).LastTransitionTime, flavorsOf(workload)
	waited := max(0, at.Sub(ptr.Deref(queued, at).Time)).Round(time.Second)
	noun := "flavor"
	if len(flavors) != 1 {
		noun += "s"
	}
	message := fmt.Sprintf("Admitted by ClusterQueue %s on %s %s after waiting %s.",
		workload.Status.Admission.ClusterQueue, noun, strings.Join(flavors, ", "), waited)
	if cluster := workload.Status.ClusterName; cluster != nil {
		message += fmt.Sprintf(" It runs on cluster %s.", *cluster)
	}
	return message
}

func flavorsOf(workload *kueueapi.Workload) []string {
	flavors, assignments := sets.New[string](), workload.Status.Admission.PodSetAssignments
	for i := range assignments {
		flavors.Insert(flavorNames(&assignments[i])...)
	}
	return sets.List(flavors)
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
	w.found(Evicted, stoker.ReasonEvicted, evictedMessage(workload, cause))
}

func evictedMessage(workload *kueueapi.Workload, cause *Revocation) string {
	return fmt.Sprintf("Kueue evicted Workload %s (%s): %s", workload.Name, cause.Reason, cause.Message)
}

// recordClosed records that the base Workload holds no quota and no place in the queue any more.
func (w *Workloads) recordClosed(state stoker.WorkloadState) {
	w.base = nil
	if !w.baseInStatus() {
		return
	}
	status := w.Report.Kueue
	status.State, status.Grants, status.BurstBackoff, status.PodsGatedTwice = state, nil, nil, false
	verb := "deleted"
	if state == stoker.WorkloadFinished {
		verb = "finished"
	}
	w.found(Closed, stoker.ReasonQuotaReleased, fmt.Sprintf("Workload %s was %s, and holds no quota.", status.Workload, verb))
}
