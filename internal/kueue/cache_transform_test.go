package kueue

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

func TestOnlyEqualPodSetsAreShared(t *testing.T) {
	share := sharePodSets()
	cached := func(count int32) *kueueapi.PodSet {
		workload := &kueueapi.Workload{Spec: kueueapi.WorkloadSpec{PodSets: []kueueapi.PodSet{{Name: "driver", Count: count}}}}
		if _, err := share(workload); err != nil {
			t.Fatal(err)
		}
		return &workload.Spec.PodSets[0]
	}
	first, same, edited := cached(1), cached(1), cached(2)
	if first != same {
		t.Error("equal pod sets are kept twice")
	}
	if edited.Count != 2 {
		t.Errorf("a Workload with the same hash and a count of 2 was cached with %d", edited.Count)
	}
}

func TestWorkloadsWithTheirOwnImageShareOnlyEqualRequests(t *testing.T) {
	share := sharePodSets()
	cached := func(image, cpu string) corev1.ResourceList {
		container := corev1.Container{Image: image}
		container.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
		workload := &kueueapi.Workload{Spec: kueueapi.WorkloadSpec{PodSets: make([]kueueapi.PodSet, 1)}}
		workload.Spec.PodSets[0].Template.Spec.Containers = []corev1.Container{container}
		if _, err := share(workload); err != nil {
			t.Fatal(err)
		}
		return workload.Spec.PodSets[0].Template.Spec.Containers[0].Resources.Requests
	}
	first, same, larger := cached("a", "1"), cached("b", "1"), cached("c", "2")
	if reflect.ValueOf(first).Pointer() != reflect.ValueOf(same).Pointer() {
		t.Error("equal requests are kept twice")
	}
	if larger.Cpu().Value() != 2 {
		t.Errorf("a request of 2 CPUs was cached as %s", larger.Cpu())
	}
}
