package children

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
)

// Owner identifies a resource that Stoker serves. It stays valid after the resource is gone.
type Owner struct {
	Kind schema.GroupVersionKind
	types.NamespacedName
	UID types.UID
}

// OwnerOf returns the reference to a resource.
func OwnerOf(kind schema.GroupVersionKind, object metav1.Object) Owner {
	return Owner{
		Kind:           kind,
		NamespacedName: types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()},
		UID:            object.GetUID(),
	}
}

// Labels returns the labels that lead from a child back to the owner.
func (o Owner) Labels() map[string]string {
	return map[string]string{
		stoker.OwnerKindLabel: o.Kind.Kind,
		stoker.OwnerNameLabel: o.Name,
		stoker.OwnerUIDLabel:  string(o.UID),
	}
}

// ControllerReference returns the owner reference that a direct child carries.
func (o Owner) ControllerReference() metav1.OwnerReference {
	return *metav1.NewControllerRef(&metav1.ObjectMeta{Name: o.Name, UID: o.UID}, o.Kind)
}

// Controls reports whether the child's controller is this very resource.
func (o Owner) Controls(child metav1.Object) bool {
	controller := metav1.GetControllerOfNoCopy(child)
	return controller != nil && controller.UID == o.UID
}

// OwnerIndex is the cache index that finds children by their owner's kind and name.
const OwnerIndex = "stoker.owner"

// Children selects, from a cache with OwnerIndex, what was made for any resource of this kind and name.
func (o Owner) Children() []client.ListOption {
	return []client.ListOption{
		client.InNamespace(o.Namespace),
		client.MatchingFields{OwnerIndex: o.Kind.Kind + "/" + o.Name},
		client.UnsafeDisableDeepCopy,
	}
}

// OwnerIndexValues computes OwnerIndex.
func OwnerIndexValues(child client.Object) []string {
	if kind, name := OwnerName(child); name != "" {
		return []string{kind + "/" + name}
	}
	return nil
}

// OwnerName returns the kind and name of the resource that a child's labels point to.
// It also reads the labels of children that the Kubeflow Spark Operator made.
func OwnerName(child metav1.Object) (kind, name string) {
	labels := child.GetLabels()
	if name := labels[stoker.OwnerNameLabel]; name != "" {
		return labels[stoker.OwnerKindLabel], name
	}
	if name := labels[stoker.AppNameLabel]; name != "" {
		return "SparkApplication", name
	}
	return "SparkConnect", labels["sparkoperator.k8s.io/connect-name"]
}
