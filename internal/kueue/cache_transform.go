package kueue

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
)

// sharePodSets makes cached Workloads of one shape share their pod sets. Those are most of a Workload's memory, and a backlog
// has far fewer shapes than jobs. Workloads that differ, as in their image, still share their lists of resources.
func sharePodSets() cache.TransformFunc {
	const shapes = 1024
	podSets, amounts := lru.New(shapes), lru.New(shapes)
	shareAmounts := func(list *corev1.ResourceList) {
		key := describeAmounts(*list)
		if same, found := amounts.Get(key); found {
			*list = same.(corev1.ResourceList)
		} else {
			amounts.Add(key, *list)
		}
	}
	return func(object any) (any, error) {
		workload, is := object.(*kueueapi.Workload)
		if !is {
			return object, nil
		}
		workload.ManagedFields = nil
		for i := range workload.Status.ResourceRequests {
			shareAmounts(&workload.Status.ResourceRequests[i].Resources)
		}
		key := workload.Annotations[stoker.SpecHashAnnotation]
		if known, _ := podSets.Get(key); reflect.DeepEqual(known, workload.Spec.PodSets) {
			workload.Spec.PodSets = known.([]kueueapi.PodSet)
			return workload, nil
		}
		// An informer can transform an object twice, and then these pod sets are already shared.
		workload.Spec.PodSets = workload.Spec.DeepCopy().PodSets
		for i := range workload.Spec.PodSets {
			containers := workload.Spec.PodSets[i].Template.Spec.Containers
			for j := range containers {
				shareAmounts(&containers[j].Resources.Requests)
				shareAmounts(&containers[j].Resources.Limits)
			}
		}
		podSets.Add(key, workload.Spec.PodSets)
		return workload, nil
	}
}
