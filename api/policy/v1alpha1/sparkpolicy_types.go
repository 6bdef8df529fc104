package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

// The condition of a SparkPolicy, and its reasons.
const (
	// ConditionValid is false while the policy cannot be applied. No attempt starts in its namespaces meanwhile.
	ConditionValid = "Valid"
	ReasonValid    = "Valid"
	ReasonInvalid  = stoker.ReasonInvalidSpec
)

// SparkPolicy gives the Spark resources of some namespaces defaults, enforced values and limits.
// Several apply in the order of their names: a later one's value wins, and every limit holds.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name=Valid,type=string,JSONPath=`.status.conditions[?(@.type=="Valid")].status`
// +kubebuilder:printcolumn:name=Queue,type=string,JSONPath=`.spec.defaults.queue`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Valid")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type SparkPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the policy. An edit affects waiting resources and later attempts, and restarts nothing.
	Spec SparkPolicySpec `json:"spec"`
	// Status says whether the policy can be applied.
	// +optional
	Status SparkPolicyStatus `json:"status,omitzero"`
}

// SparkPolicySpec says where a policy applies, and what it does there.
type SparkPolicySpec struct {
	// NamespaceSelector picks the namespaces by their labels. An empty one, {}, picks all.
	NamespaceSelector metav1.LabelSelector `json:"namespaceSelector"`

	stoker.PolicyRules `json:",inline"`
}

// SparkPolicyStatus is what Stoker has found of a policy.
type SparkPolicyStatus struct {
	// ObservedGeneration is the generation of the spec that this status answers.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions has Valid, whose message names each field that is wrong.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SparkPolicyList is a list of SparkPolicies.
//
// +kubebuilder:object:root=true
type SparkPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SparkPolicy `json:"items"`
}
