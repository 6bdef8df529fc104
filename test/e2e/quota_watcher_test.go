//go:build e2e

package e2e

import (
	"fmt"
	"iter"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/test/model"
)

// balance compares, at one revision, what one owner's released pods request with what Kueue has admitted for it.
type balance struct {
	revision            uint64
	owner               string
	requested, admitted corev1.ResourceList
}

// balances replays a history, and yields the balance of the owner that each change concerns.
func balances(changes []change) iter.Seq[balance] {
	return func(yield func(balance) bool) {
		live := map[types.UID]client.Object{}
		for _, change := range changes {
			labels := change.object.GetLabels()
			if labels[stoker.OwnerUIDLabel] == "" {
				continue
			}
			live[change.object.GetUID()] = change.object
			if change.deleted {
				delete(live, change.object.GetUID())
			}
			b := balance{change.revision, labels[stoker.OwnerNameLabel], corev1.ResourceList{}, corev1.ResourceList{}}
			for _, object := range live {
				if object.GetLabels()[stoker.OwnerUIDLabel] == labels[stoker.OwnerUIDLabel] {
					b.count(object)
				}
			}
			if !yield(b) {
				return
			}
		}
	}
}

func (b balance) count(object client.Object) {
	switch object := object.(type) {
	case *corev1.Pod:
		if len(object.Spec.SchedulingGates) == 0 && !model.Stopped(object) {
			addResources(b.requested, model.Requests(object.Spec))
		}
	case *kueue.Workload:
		conditions := object.Status.Conditions
		if meta.IsStatusConditionTrue(conditions, kueue.WorkloadAdmitted) &&
			!meta.IsStatusConditionTrue(conditions, kueue.WorkloadFinished) {
			addResources(b.admitted, model.Usage(object))
		}
	}
}

func addResources(sum, more corev1.ResourceList) {
	for name, quantity := range more {
		total := sum[name]
		total.Add(quantity)
		sum[name] = total
	}
}

// overdraft reports the first moment at which ungated, unfinished pods requested more than was admitted.
func overdraft(changes []change) error {
	for b := range balances(changes) {
		for name, requested := range b.requested {
			if admitted := b.admitted[name]; requested.Cmp(admitted) > 0 {
				return fmt.Errorf("at revision %d the pods of %s requested %s of %s, and %s was admitted",
					b.revision, b.owner, &requested, name, &admitted)
			}
		}
	}
	return nil
}

var _ = Describe("The quota watcher", Label("elastic"), func() {
	It("notices a pod that is released before its quota, or outlives it", func() {
		cpu := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
		labels := map[string]string{stoker.OwnerUIDLabel: "uid", stoker.OwnerNameLabel: "job"}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{UID: "pod", Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpu}}}},
		}
		workload := &kueue.Workload{ObjectMeta: metav1.ObjectMeta{UID: "workload", Labels: labels}, Status: kueue.WorkloadStatus{
			Conditions: []metav1.Condition{{Type: kueue.WorkloadAdmitted, Status: metav1.ConditionTrue}},
			Admission:  &kueue.Admission{PodSetAssignments: []kueue.PodSetAssignment{{ResourceUsage: cpu}}},
		}}
		admit, release := change{object: workload}, change{object: workload, deleted: true}
		start, stop := change{object: pod}, change{object: pod, deleted: true}

		Expect(overdraft([]change{admit, start, stop, release})).To(Succeed())
		Expect(overdraft([]change{start, admit, stop, release})).To(MatchError(ContainSubstring("requested 1 of cpu, and 0 was")))
		Expect(overdraft([]change{admit, start, release, stop})).To(MatchError(ContainSubstring("requested 1 of cpu, and 0 was")))

		paused := workload.DeepCopy()
		paused.Status.ReclaimablePods = []kueue.ReclaimablePod{{Count: 1}}
		Expect(overdraft([]change{admit, start, {object: paused}})).To(MatchError(ContainSubstring("requested 1 of cpu, and 0 was")))
	})
})
