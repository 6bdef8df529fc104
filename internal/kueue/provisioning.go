package kueue

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// addProvisioningInputs adds to a schedulingTemplate what an autoscaler needs, besides the size, to book the right
// nodes for a ProvisioningRequest: the labels that the job's own rules select by, and the claims, which have a zone.
func addProvisioningInputs(to *corev1.PodTemplateSpec, labels map[string]string, spec *corev1.PodSpec, selected sets.Set[string]) {
	for key, value := range labels {
		if selected.Has(key) {
			metav1.SetMetaDataLabel(&to.ObjectMeta, key, value)
		}
	}
	for _, volume := range spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			to.Spec.Volumes = append(to.Spec.Volumes, *volume.DeepCopy())
		}
	}
}

// selectedLabels returns the label keys that a pod's affinity and spread constraints look at.
func selectedLabels(spec *corev1.PodSpec) sets.Set[string] {
	keys := sets.New[string]()
	add := func(selector *metav1.LabelSelector, more []string) {
		if keys.Insert(more...); selector == nil {
			return
		}
		keys.Insert(slices.Collect(maps.Keys(selector.MatchLabels))...)
		for _, requirement := range selector.MatchExpressions {
			keys.Insert(requirement.Key)
		}
	}
	for _, constraint := range spec.TopologySpreadConstraints {
		add(constraint.LabelSelector, constraint.MatchLabelKeys)
	}
	// A preferred term never needs another node.
	var terms []corev1.PodAffinityTerm
	if affinity := spec.Affinity; affinity != nil && affinity.PodAffinity != nil {
		terms = append(terms, affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	if affinity := spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		terms = append(terms, affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	for _, term := range terms {
		add(term.LabelSelector, slices.Concat(term.MatchLabelKeys, term.MismatchLabelKeys))
	}
	return keys
}
