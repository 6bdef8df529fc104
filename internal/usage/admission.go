// Package usage measures quota times time. It is pure: status, the metrics and the plugin all take their sums from here.
package usage

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/digest"
)

// Admission is the quota that Kueue has admitted for one pod set of a Workload. It ends when the
// Workload is finished, deleted or requeued, or when a pause gives that pod set back.
type Admission struct {
	// ID differs between two admissions of one Workload.
	ID    string
	Set   string
	Burst bool
	*kueueapi.PodSetAssignment
	Since time.Time
	// Until is zero unless the Workload is finished.
	Until time.Time
	// Preempted says that Kueue has asked for the quota back, for another Workload.
	Preempted bool
}

// idLength keeps status small when thousands of bursts end at once.
const idLength = 10

// Admissions returns those that a Workload shows.
func Admissions(workload *kueueapi.Workload) []Admission {
	holding := func(conditionType string) *metav1.Condition {
		found := meta.FindStatusCondition(workload.Status.Conditions, conditionType)
		if found != nil && found.Status == metav1.ConditionTrue {
			return found
		}
		return nil
	}
	admitted := holding(kueueapi.WorkloadAdmitted)
	if admitted == nil || workload.Status.Admission == nil {
		return nil
	}
	reclaimed := map[kueueapi.PodSetReference]bool{}
	for _, pods := range workload.Status.ReclaimablePods {
		reclaimed[pods.Name] = pods.Count > 0 // Stoker gives back all of a pod set or none.
	}
	since := strconv.FormatInt(admitted.LastTransitionTime.Unix(), 10)
	var found []Admission
	for i := range workload.Status.Admission.PodSetAssignments {
		assigned := &workload.Status.Admission.PodSetAssignments[i]
		if reclaimed[assigned.Name] {
			continue
		}
		found = append(found, Admission{
			ID:  digest.Of(string(workload.UID), string(assigned.Name), since)[:idLength],
			Set: string(assigned.Name), Burst: workload.Labels[stoker.GrantLabel] == stoker.GrantBurst, PodSetAssignment: assigned,
			Since:     admitted.LastTransitionTime.Time,
			Until:     ptr.Deref(holding(kueueapi.WorkloadFinished), metav1.Condition{}).LastTransitionTime.Time,
			Preempted: ptr.Deref(holding(kueueapi.WorkloadEvicted), metav1.Condition{}).Reason == kueueapi.WorkloadEvictedByPreemption,
		})
	}
	return found
}

// Seconds is how long the admission has lasted by now.
func (a Admission) Seconds(now time.Time) int64 {
	if !a.Until.IsZero() {
		now = a.Until
	}
	return max(0, now.Unix()-a.Since.Unix())
}

// Outlasts reports whether the admission was counted as ended, and has lasted longer by now than was counted.
func (a Admission) Outlasts(ended stoker.EndedUsage, now time.Time) bool {
	counted, hasEnded := ended.Counted[a.ID]
	return hasEnded && a.Seconds(now) > counted
}

func addResources(sum *corev1.ResourceList, more corev1.ResourceList) {
	for name, amount := range more {
		if *sum == nil {
			*sum = corev1.ResourceList{}
		}
		total := (*sum)[name]
		total.Add(amount)
		(*sum)[name] = total
	}
}
