package metrics

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
)

func TestUsageCountersFollowWorkloads(t *testing.T) {
	g, now := NewWithT(t), time.Unix(1_900_000_000, 0)
	counters := newUsageCounters(func() time.Time { return now })
	burst := &kueue.Workload{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ads", UID: "a", Labels: map[string]string{stoker.GrantLabel: stoker.GrantBurst,
				stoker.OwnerKindLabel: "SparkConnect"},
		},
		Spec: kueue.WorkloadSpec{QueueName: "spark"},
		Status: kueue.WorkloadStatus{
			Conditions: []metav1.Condition{
				{Type: kueue.WorkloadAdmitted, Status: metav1.ConditionTrue,
					LastTransitionTime: metav1.NewTime(now.Add(-100 * time.Second))},
			},
			Admission: &kueue.Admission{ClusterQueue: "team", PodSetAssignments: []kueue.PodSetAssignment{{
				Flavors:       map[corev1.ResourceName]kueue.ResourceFlavorReference{corev1.ResourceCPU: "spot"},
				ResourceUsage: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")},
			}}},
		},
	}
	after := func(seconds int) (held, preempted float64) {
		now = now.Add(time.Duration(seconds) * time.Second)
		counters.Collect(make(chan prometheus.Metric, 2))
		value := func(counter *prometheus.CounterVec) float64 {
			var sample dto.Metric
			g.Expect(counter.WithLabelValues("SparkConnect", "ads", "spark", "team", "burst", "spot", "cpu").Write(&sample)).To(Succeed())
			return sample.GetCounter().GetValue()
		}
		return value(counters.held), value(counters.preempted)
	}
	counters.Count(burst, burst)
	g.Expect(after(10)).To(Equal(20.0), "the time before belongs to an earlier leader")
	burst.Status.Conditions = append(burst.Status.Conditions,
		metav1.Condition{Type: kueue.WorkloadEvicted, Status: metav1.ConditionTrue, Reason: kueue.WorkloadEvictedByPreemption})
	counters.Count(burst, burst)
	now = now.Add(5 * time.Second)
	counters.Gone(burst)
	held, preempted := after(60)
	g.Expect([]float64{held, preempted}).To(Equal([]float64{30, 230}))
}
