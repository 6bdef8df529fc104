package kueue

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/internal/policy"
)

// QueueFor returns the LocalQueue that a resource names, or else the policies' default, or "" if it runs without quota.
func QueueFor(resource metav1.Object, policies policy.Set) string {
	return cmp.Or(QueueName(resource), policies.Queue().Value)
}

// WithDefaults returns, for Build, the resource's metadata with the policies' queue and priority class where it names none.
func WithDefaults(resource client.Object, policies policy.Set, sets []PodSet) client.Object {
	if len(policies) == 0 {
		return resource
	}
	defaults := labels.Set{jobconstants.QueueLabel: QueueFor(resource, policies)}
	named := resource.GetLabels()[jobconstants.WorkloadPriorityClassLabel] != ""
	for i := range sets {
		named = named || sets[i].Template.Spec.PriorityClassName != ""
	}
	if !named {
		defaults[jobconstants.WorkloadPriorityClassLabel] = policies.PriorityClass().Value
	}
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: resource.GetNamespace(), Name: resource.GetName(), UID: resource.GetUID(),
		Labels: labels.Merge(resource.GetLabels(), defaults), Annotations: resource.GetAnnotations(),
	}}
}
