package stoker

import corev1 "k8s.io/api/core/v1"

// PolicyRules are what a SparkPolicy does to the resources in its namespaces.
type PolicyRules struct {
	// Defaults apply where a resource says nothing, in any spelling.
	// +optional
	Defaults PolicyDefaults `json:"defaults,omitzero"`
	// Enforced values override a resource's own, with a Warning where they differ.
	// +optional
	Enforced PolicyEnforced `json:"enforced,omitzero"`
	// Limits refuse a resource that passes them. They are checked on the planned pods, and again on each real executor.
	// +optional
	Limits PolicyLimits `json:"limits,omitzero"`
}

// PolicyDefaults are the values for what a resource leaves out.
type PolicyDefaults struct {
	// Queue is the LocalQueue of a resource without the label kueue.x-k8s.io/queue-name.
	// +optional
	Queue string `json:"queue,omitempty"`
	// PriorityClass is the WorkloadPriorityClass of a resource that names no priority class of either kind.
	// +optional
	PriorityClass string `json:"priorityClass,omitempty"`
	// Image is the Spark image of each role that names none.
	// +optional
	Image string `json:"image,omitempty"`
	// ServiceAccount is the account of each role that names none.
	// +optional
	ServiceAccount string `json:"serviceAccount,omitempty"`
	// TimeToLiveSeconds is how long a finished SparkApplication is kept.
	// +optional
	// +kubebuilder:validation:Minimum=1
	TimeToLiveSeconds int64 `json:"timeToLiveSeconds,omitempty"`
	// SuspendPolicy is StopAll or KeepDriver.
	// +optional
	SuspendPolicy SuspendPolicy `json:"suspendPolicy,omitempty"`
	// SparkConf holds Spark properties.
	// +optional
	// +kubebuilder:validation:MaxProperties=500
	SparkConf map[string]string `json:"sparkConf,omitempty"`
	// DriverTemplate fills in the pod of a driver, a Connect server or a master. Its container named spark is Spark's.
	// +optional
	DriverTemplate *PodTemplate `json:"driverTemplate,omitempty"`
	// ExecutorTemplate does the same for executors and workers.
	// +optional
	ExecutorTemplate *PodTemplate `json:"executorTemplate,omitempty"`
}

// PolicyEnforced are the values that a resource cannot change.
type PolicyEnforced struct {
	// SparkConf holds Spark properties. They override a resource's sparkConf, and the fields that stand for them.
	// +optional
	// +kubebuilder:validation:MaxProperties=500
	SparkConf map[string]string `json:"sparkConf,omitempty"`
}

// PolicyLimits bound what a resource may ask for. One that is left out does not apply.
type PolicyLimits struct {
	// MaxExecutors is the most executors or workers of one resource. Dynamic allocation without a maximum gets this one.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MaxExecutors int32 `json:"maxExecutors,omitempty"`
	// MaxPodResources bounds the requests and the limits of each pod, with its overhead and sidecars.
	// +optional
	MaxPodResources corev1.ResourceList `json:"maxPodResources,omitempty"`
	// MaxActiveDeadlineSeconds is how long an attempt of a SparkApplication may run. One without a deadline gets this one.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MaxActiveDeadlineSeconds int64 `json:"maxActiveDeadlineSeconds,omitempty"`
	// ImagePrefixes are the registries, repositories or images that every container must come from.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	ImagePrefixes []string `json:"imagePrefixes,omitempty"`
	// ServiceAccounts are the accounts that pods may run as.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	ServiceAccounts []string `json:"serviceAccounts,omitempty"`
	// PriorityClasses are the WorkloadPriorityClasses and PriorityClasses that a resource may name.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	PriorityClasses []string `json:"priorityClasses,omitempty"`
	// ForbiddenConf are the Spark properties that a resource may not set. A * stands for any text.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=500
	ForbiddenConf []string `json:"forbiddenConf,omitempty"`
}

// AppliedPolicy is a SparkPolicy as it was when an attempt began.
type AppliedPolicy struct {
	// Name is the SparkPolicy's name.
	Name string `json:"name"`
	// Generation is the SparkPolicy's generation.
	// +optional
	Generation int64 `json:"generation,omitempty"`

	PolicyRules `json:",inline"`
}

// Reasons of the Ready condition for a resource that a SparkPolicy holds up. Each is also the reason of a Warning event.
const (
	// ReasonPolicyInvalid is a policy for the namespace that cannot be applied.
	ReasonPolicyInvalid = "PolicyInvalid"
	// ReasonPoliciesUnreadable is an operator that cannot tell which policies apply.
	ReasonPoliciesUnreadable = "PoliciesUnreadable"
	// ReasonPolicyViolated is an attempt that failed because it made an executor beyond a limit.
	ReasonPolicyViolated = "PolicyViolated"
)

// EventExecutorLimit reports executors that stay gated because of a policy's maxExecutors.
const EventExecutorLimit = "ExecutorLimitReached"
