package kueue

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
)

func TestTheFloorHasTheBasesExecutorsOutsideTheirGroup(t *testing.T) {
	g := NewWithT(t)
	grouped := func(name kueueapi.PodSetReference, count int32) kueueapi.PodSet {
		meta := metav1.ObjectMeta{Annotations: map[string]string{kueueapi.PodSetGroupName: "job"}}
		return kueueapi.PodSet{
			Name: name, Count: count, Template: corev1.PodTemplateSpec{ObjectMeta: meta},
			TopologyRequest: &kueueapi.PodSetTopologyRequest{Required: new("rack"), PodSetGroupName: new("job")},
		}
	}
	base := &kueueapi.Workload{Spec: kueueapi.WorkloadSpec{
		QueueName: "main", Priority: new(int32(7)), PriorityClassRef: kueueapi.NewWorkloadPriorityClassRef("high"),
		MaximumExecutionTimeSeconds: new(int32(60)),
		PodSets:                     []kueueapi.PodSet{grouped(stoker.RoleDriver, 1), grouped(stoker.RoleExecutor, 3)},
	}}
	cached := base.DeepCopy()

	g.Expect(buildFloor(children.Owner{}, base, "floor").Spec).To(Equal(kueueapi.WorkloadSpec{
		QueueName: "main", Priority: new(int32(7)), PodSets: []kueueapi.PodSet{{
			Name: stoker.RoleExecutor, Count: 3, TopologyRequest: &kueueapi.PodSetTopologyRequest{Required: new("rack")},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{}}},
		}},
	}))
	g.Expect(base).To(Equal(cached), "the base is shared with the cache")
}
