package simulation

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/test/model"
)

// admission is one pod set's hold on quota, and the least and the most of it that status may count.
type admission struct {
	owner              types.UID
	burst              bool
	milliCPU           int64
	since, least, most time.Time
	// saved says that the operator had to save its usage before it gave the quota back. No stale cache may add to it then.
	saved bool
}

// admissionsOf returns the ledger's entries for what a version of a Workload holds.
func (w *world) admissionsOf(workload *kueueapi.Workload) map[string]*admission {
	if !model.Admitted(workload) {
		return nil
	}
	found, since := map[string]*admission{}, conditionOf(workload, kueueapi.WorkloadAdmitted).LastTransitionTime.Time
	for _, assigned := range workload.Status.Admission.PodSetAssignments {
		if model.Reclaimed(workload, assigned.Name) > 0 {
			continue
		}
		key := fmt.Sprint(workload.UID, assigned.Name, since.Unix())
		if w.admissions[key] == nil {
			w.admissions[key] = &admission{
				owner: model.OwnerUID(workload), burst: isBurst(workload), milliCPU: assigned.ResourceUsage.Cpu().MilliValue(),
				since: since, least: since, most: since,
			}
		}
		found[key] = w.admissions[key]
	}
	return found
}

// reconcileView is what one reconcile knew of the admissions.
type reconcileView struct {
	began      time.Time
	admissions map[string]*admission
	// refused says that the API server refused a request. If that was the write of usage, quota is given back without it.
	refused bool
}

func (w *world) beginView() {
	w.view = reconcileView{began: w.now, admissions: map[string]*admission{}}
	for _, workload := range all[*kueueapi.Workload](w.process.cache, workloadKind) {
		for key, seen := range w.admissionsOf(workload) {
			w.view.admissions[key] = seen
		}
	}
}

// endView allows for a cache that still showed admissions which had ended unsaved.
func (w *world) endView() {
	for _, seen := range w.view.admissions {
		if !seen.saved {
			seen.most = w.now
		}
	}
}

// noteUsage demands that an admission which the operator ends knowingly is counted until that reconcile began.
func (w *world) noteUsage(before, after *kueueapi.Workload) {
	remaining := w.admissionsOf(after)
	for key, ended := range w.admissionsOf(before) {
		if remaining[key] != nil {
			continue
		}
		if ended.most = w.now; w.byOperator && w.view.admissions[key] != nil && !w.view.refused && !w.view.began.Before(ended.since) {
			ended.least = w.view.began
			finished := after != nil && conditionOf(after, kueueapi.WorkloadFinished).Status == metav1.ConditionTrue
			ended.saved = !finished && ended.least.Unix() > ended.since.Unix()
		}
	}
}

// checkUsage holds a resource's record of what has ended between the least and the most that it can be.
func (w *world) checkUsage(resource client.Object) {
	ended := ptr.Deref(progressOf(resource).Usage, stoker.Usage{}).Ended
	for burst, counted := range map[bool]int64{false: ended.Floor.CPU, true: ended.Burst.CPU} {
		var least, most int64
		for _, a := range w.admissions {
			if a.owner == resource.GetUID() && a.burst == burst {
				least += a.milliCPU * (a.least.Unix() - a.since.Unix())
				most += a.milliCPU * (a.most.Unix() - a.since.Unix())
			}
		}
		if counted < least || counted > most {
			w.fail(usagePromise, "%s records %d milli-CPU seconds (of bursts: %t), and held from %d to %d",
				resource.GetName(), counted, burst, least, most)
		}
		if least > 0 {
			w.reached.Insert(fmt.Sprint("usage of bursts ", burst))
		}
	}
}

// usagePromise is that status reports what happened, once.
const usagePromise = 6
