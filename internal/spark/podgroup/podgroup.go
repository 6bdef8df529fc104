// Package podgroup has the PodGroup types of Volcano and scheduler-plugins. They hold only the fields that Stoker writes,
// which avoids a dependency on each scheduler.
package podgroup

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Spec is what the two kinds of PodGroup share. Only Volcano has a queue and a priority.
type Spec struct {
	MinMember         int32               `json:"minMember"`
	MinResources      corev1.ResourceList `json:"minResources,omitempty"`
	Queue             string              `json:"queue,omitempty"`
	PriorityClassName string              `json:"priorityClassName,omitempty"`
}

// Volcano is a PodGroup of scheduling.volcano.sh/v1beta1.
type Volcano struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              Spec `json:"spec"`
}

// SchedulerPlugins is a PodGroup of scheduling.x-k8s.io/v1alpha1.
type SchedulerPlugins Volcano

// The kinds of PodGroup.
var (
	VolcanoKind          = schema.GroupVersionKind{Group: "scheduling.volcano.sh", Version: "v1beta1", Kind: "PodGroup"}
	SchedulerPluginsKind = schema.GroupVersionKind{Group: "scheduling.x-k8s.io", Version: "v1alpha1", Kind: "PodGroup"}
)

// AddToScheme registers the PodGroups.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypeWithName(VolcanoKind, &Volcano{})
	scheme.AddKnownTypeWithName(SchedulerPluginsKind, &SchedulerPlugins{})
	metav1.AddToGroupVersion(scheme, VolcanoKind.GroupVersion())
	metav1.AddToGroupVersion(scheme, SchedulerPluginsKind.GroupVersion())
	return nil
}

// DeepCopyObject implements runtime.Object.
func (g *Volcano) DeepCopyObject() runtime.Object { return g.deepCopy() }

// DeepCopyObject implements runtime.Object.
func (g *SchedulerPlugins) DeepCopyObject() runtime.Object {
	return (*SchedulerPlugins)((*Volcano)(g).deepCopy())
}

func (g *Volcano) deepCopy() *Volcano {
	copied := *g
	copied.ObjectMeta = *g.DeepCopy()
	copied.Spec.MinResources = g.Spec.MinResources.DeepCopy()
	return &copied
}
