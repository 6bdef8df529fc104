package kueue

import (
	"reflect"

	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
)

// sharePodSets makes cached Workloads of one shape share their pod sets. Those are most of a Workload's
// memory, and a backlog has far fewer shapes than jobs.
func sharePodSets() cache.TransformFunc {
	const shapes = 1024
	recent := lru.New(shapes)
	return func(object any) (any, error) {
		workload, is := object.(*kueueapi.Workload)
		if !is {
			return object, nil
		}
		workload.ManagedFields = nil
		key := workload.Annotations[stoker.SpecHashAnnotation]
		if known, _ := recent.Get(key); reflect.DeepEqual(known, workload.Spec.PodSets) {
			workload.Spec.PodSets = known.([]kueueapi.PodSet)
		} else {
			recent.Add(key, workload.Spec.PodSets)
		}
		return workload, nil
	}
}
