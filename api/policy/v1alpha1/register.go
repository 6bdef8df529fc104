// Package v1alpha1 holds the types of stoker-operator.github.io/v1alpha1.
//
// +kubebuilder:object:generate=true
// +groupName=stoker-operator.github.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	// GroupVersion is the group and version of this package's kind.
	GroupVersion = schema.GroupVersion{Group: "stoker-operator.github.io", Version: "v1alpha1"}
	// SparkPolicyKind identifies SparkPolicy.
	SparkPolicyKind = GroupVersion.WithKind("SparkPolicy")

	// SchemeBuilder collects this package's kind.
	SchemeBuilder = runtime.NewSchemeBuilder(addKnownTypes)
	// AddToScheme registers this package's kind.
	AddToScheme = SchemeBuilder.AddToScheme
)

func addKnownTypes(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &SparkPolicy{}, &SparkPolicyList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
