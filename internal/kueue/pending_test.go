package kueue

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

func TestPendingBurstsFollowAdmissions(t *testing.T) {
	now := time.Now()
	admittedAgo := func(age time.Duration) kueueapi.WorkloadStatus {
		return kueueapi.WorkloadStatus{Admission: &kueueapi.Admission{}, Conditions: []metav1.Condition{
			{Type: kueueapi.WorkloadAdmitted, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(now.Add(-age))},
		}}
	}
	answered := func(status metav1.ConditionStatus) kueueapi.WorkloadStatus {
		return kueueapi.WorkloadStatus{Conditions: []metav1.Condition{{Type: kueueapi.WorkloadQuotaReserved, Status: status}}}
	}
	for _, c := range []struct {
		name                                      string
		recent, old, unanswered, checked, refused int
		more                                      int
		surplus                                   []int32
	}{
		{name: "at the start", more: 4},
		{name: "a few admitted", recent: 8, unanswered: 1, more: 3},
		{name: "many admitted", recent: 60, unanswered: 10, more: 20},
		{name: "very many admitted", recent: 900, more: maxBindingsPerReconcile},
		{name: "many admitted long ago", old: 900, more: 4},
		{name: "slow answers", old: 900, unanswered: 30},
		{name: "one turned down", recent: 60, refused: 1, more: 3},
		{name: "one of many turned down", recent: 60, refused: 1, unanswered: 5, surplus: []int32{-4, -5}},
		{name: "reservations are never surplus", refused: 1, checked: 9},
	} {
		t.Run(c.name, func(t *testing.T) {
			pending, pod := newPendingBursts(4), &corev1.Pod{}
			var priority int32
			observe := func(count int, status kueueapi.WorkloadStatus) {
				for range count {
					pending.observe(pod, &kueueapi.Workload{Spec: kueueapi.WorkloadSpec{Priority: new(priority)}, Status: status}, now)
					priority--
				}
			}
			observe(c.refused, answered(metav1.ConditionFalse))
			observe(c.unanswered, kueueapi.WorkloadStatus{})
			observe(c.checked, answered(metav1.ConditionTrue))
			observe(c.recent, admittedAgo(time.Second))
			observe(c.old, admittedAgo(time.Minute))
			var surplus []int32
			for _, burst := range pending.surplus() {
				surplus = append(surplus, priorityOf(burst))
			}
			more := 0
			for pending.add(sizeOf(pod)) {
				more++
			}
			if more != c.more || !slices.Equal(surplus, c.surplus) {
				t.Errorf("got %d more and the surplus %v, want %d and %v", more, surplus, c.more, c.surplus)
			}
		})
	}
}
