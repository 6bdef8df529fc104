package kueue

import (
	"testing"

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
