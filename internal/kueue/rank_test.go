package kueue

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/events"
)

func TestAPodStaysGatedWhileAHigherBurstOfItsJobMayPreemptIt(t *testing.T) {
	g, created := NewWithT(t), time.Now()
	w := &Workloads{bursts: map[types.UID]*kueueapi.Workload{}}
	add := func(uid types.UID, priority int32, conditions ...metav1.Condition) *corev1.Pod {
		w.bursts[uid] = &kueueapi.Workload{
			ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(created)},
			Spec:       kueueapi.WorkloadSpec{Priority: &priority}, Status: kueueapi.WorkloadStatus{Conditions: conditions},
		}
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid}}
	}
	hasQuota := metav1.Condition{Type: kueueapi.WorkloadQuotaReserved, Status: metav1.ConditionTrue}
	above, below := add("above", -1, hasQuota), add("below", -3, hasQuota)
	add("late", -2)
	releasedAfter := func(wait time.Duration) []*corev1.Pod {
		w.Report = events.NewReport(&stoker.Progress{}, created.Add(wait))
		return w.notOutranked([]*corev1.Pod{above, below})
	}

	g.Expect(releasedAfter(0)).To(HaveExactElements(above))
	g.Expect(w.Report.RequeueTime()).NotTo(BeZero(), "Kueue may never answer")
	g.Expect(releasedAfter(AnswerTime)).To(HaveLen(2))
	add("late", -2, metav1.Condition{Type: kueueapi.WorkloadQuotaReserved, Status: metav1.ConditionFalse})
	g.Expect(releasedAfter(0)).To(HaveLen(2))
}
