package kueue

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// slot is the room that the base or floor Workload has for each pod of a set.
type slot struct {
	count int32
	// declared is what the pod set asks for each pod. charged is what Kueue took for all of them, which
	// can be more: Kueue adds a RuntimeClass's overhead and a LimitRange's defaults where no dry run has.
	declared, charged corev1.ResourceList
}

func (w *Workloads) slot(set string) (slot, bool) {
	holder := w.slotsOf(set)
	if holder == nil {
		return slot{}, false
	}
	i := slices.IndexFunc(holder.Spec.PodSets, func(s kueueapi.PodSet) bool { return string(s.Name) == set })
	if i < 0 {
		return slot{}, false
	}
	declared := &holder.Spec.PodSets[i]
	found, assigned := slot{count: declared.Count, declared: podRequests(&declared.Template.Spec)}, assignment(holder, set)
	if assigned != nil {
		found.count, found.charged = ptr.Deref(assigned.Count, declared.Count), assigned.ResourceUsage
	}
	return found, assigned != nil
}

func (s slot) holds(spec *corev1.PodSpec) bool {
	for name, request := range podRequests(spec) {
		if all := times(request, s.count); request.Cmp(s.declared[name]) > 0 && all.Cmp(s.charged[name]) > 0 {
			return false
		}
	}
	return true
}

// isFor keeps the slots for a StatefulSet's first pods. It shrinks from the last, so a later one would
// leave its slot idle while an earlier one runs on burst quota.
func (s slot) isFor(pod *corev1.Pod) bool {
	index, err := strconv.Atoi(pod.Labels[appsv1.PodIndexLabel])
	return err != nil || index < int(s.count)
}
