package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// Labels shared with the Kubeflow Spark Operator.
const (
	// NameLabel names, on every pod and child, the SparkConnect that it belongs to.
	NameLabel = "sparkoperator.k8s.io/connect-name"
	// RoleServer is the server pod's spark-role.
	RoleServer = "connect-server"
)

// SparkConnect runs a Spark Connect server: a long-lived driver that clients reach over gRPC, and its executors.
// With the label kueue.x-k8s.io/queue-name it waits for quota in that LocalQueue.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=sparkconn
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=https://github.com/kubeflow/spark-operator/pull/1298"
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Queue,type=string,JSONPath=`.metadata.labels.kueue\.x-k8s\.io/queue-name`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name=Suspend,type=boolean,JSONPath=`.spec.suspend`
// +kubebuilder:printcolumn:name=Executors,type=integer,JSONPath=`.status.executors.running`
// +kubebuilder:printcolumn:name=PodName,type=string,JSONPath=`.status.server.podName`
// +kubebuilder:printcolumn:name=LocalQueue,type=string,priority=1,JSONPath=`.status.kueue.localQueue`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() || size(self.metadata.name) <= 56",optionalOldSelf=true,message="metadata.name must be at most 56 characters, because the Service is named after it"
type SparkConnect struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the server to run. Stoker never writes to it.
	Spec SparkConnectSpec `json:"spec"`
	// Status is what Stoker has seen of the server.
	// +optional
	Status SparkConnectStatus `json:"status,omitzero"`
}

// SparkConnectList is a list of Spark Connect servers.
//
// +kubebuilder:object:root=true
type SparkConnectList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SparkConnect `json:"items"`
}

// SparkConnectSpec describes a Spark Connect server. An edit restarts it, except of suspend, server.service
// and executor.maxRunning.
type SparkConnectSpec struct {
	// SparkVersion becomes the server's spark-version label. The image decides which Spark runs.
	// +optional
	SparkVersion string `json:"sparkVersion"`
	// Image is the Spark image of the server and the executors, unless a template's Spark container names its own.
	Image *string `json:"image,omitempty"`
	// SparkConf holds Spark properties. In a value, $(NAME) stands for a variable of the server's container.
	SparkConf map[string]string `json:"sparkConf,omitempty"`
	// HadoopConf holds Hadoop properties, with or without the spark.hadoop. prefix.
	HadoopConf map[string]string `json:"hadoopConf,omitempty"`
	// Server shapes the server pod and its Service.
	// +optional
	Server ServerSpec `json:"server"`
	// Executor shapes the executor pods.
	// +optional
	Executor ExecutorSpec `json:"executor"`
	// DynamicAllocation lets Spark add and remove executors as the load changes.
	DynamicAllocation *v1beta2.DynamicAllocation `json:"dynamicAllocation,omitempty"`
	// Suspend stops the server and its executors, and frees their quota. Clearing it starts a new server.
	Suspend *bool `json:"suspend,omitempty"`
	// SuspendPolicy says what suspend stops: StopAll (the default), or KeepDriver, which pauses a queued server.
	// Its executors and their quota go, and it goes on where it was when suspend is cleared. An edit restarts nothing.
	SuspendPolicy stoker.SuspendPolicy `json:"suspendPolicy,omitempty"`
}

// PodSpec is what the server and the executors have in common.
type PodSpec struct {
	// Cores is the number of cores that Spark uses, and the CPU request unless another is given. The default is 1.
	// +kubebuilder:validation:Minimum=1
	Cores *int32 `json:"cores,omitempty"`
	// CoreRequest is the CPU request, such as 2 or 500m.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == string || (self >= 0 && self <= 100000)",message="must be from 0 to 100000"
	CoreRequest *intstr.IntOrString `json:"coreRequest,omitempty"`
	// CoreLimit is the CPU limit. There is none by default.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == string || (self >= 0 && self <= 100000)",message="must be from 0 to 100000"
	CoreLimit *intstr.IntOrString `json:"coreLimit,omitempty"`
	// Memory is the size of the heap, such as 2g or 2Gi. The pod requests this plus Spark's overhead.
	Memory *string `json:"memory,omitempty"`
	// GPU gives the Spark container GPUs.
	GPU *v1beta2.GPUSpec `json:"gpu,omitempty"`
	// Template is the base of the pod.
	Template *stoker.PodTemplate `json:"template,omitempty"`
}

// ServerSpec shapes the server pod and its Service.
type ServerSpec struct {
	PodSpec `json:",inline"`

	// Service is the base of the Service that clients connect to. Its ports are kept, and Spark's are added.
	Service *stoker.Object `json:"service,omitempty"`
}

// ExecutorSpec shapes the executor pods.
type ExecutorSpec struct {
	PodSpec `json:",inline"`

	// Instances is the number of executors without dynamic allocation. The default is 2.
	// +kubebuilder:validation:Minimum=0
	Instances *int32 `json:"instances,omitempty"`
	// MinInstances is how many of the instances a queue must find room for before the server starts.
	// The rest join as quota allows. The default is all of them.
	// +kubebuilder:validation:Minimum=1
	MinInstances *int32 `json:"minInstances,omitempty"`
	// MaxRunning caps the executors that run at a time under a queue. An edit restarts nothing, and lowering it stops the excess.
	// It cannot raise their number above instances or maxExecutors. There is no cap by default.
	// +kubebuilder:validation:Minimum=1
	MaxRunning *int32 `json:"maxRunning,omitempty"`
}

// SparkConnectStatus is what Stoker has seen of a server and done about it.
type SparkConnectStatus struct {
	stoker.Progress `json:",inline"`
	stoker.Runs     `json:",inline"`

	// State is Provisioning, Ready, NotReady or Failed. The phase says more.
	State State `json:"state,omitempty"`
	// Server says where the server is.
	// +optional
	Server ServerStatus `json:"server,omitzero"`
	// Executors counts the executor pods by their phase, in lower case.
	Executors map[string]int32 `json:"executors,omitempty"`
	// StartTime is when Stoker first saw the resource.
	// +optional
	// +nullable
	StartTime metav1.Time `json:"startTime,omitzero"`
	// LastUpdateTime is when this status last changed.
	// +optional
	// +nullable
	LastUpdateTime metav1.Time `json:"lastUpdateTime,omitzero"`
}

// ServerStatus says where the server is.
type ServerStatus struct {
	// PodName is the name of the server pod, while there is one.
	PodName string `json:"podName,omitempty"`
	// PodIP is its address.
	PodIP string `json:"podIp,omitempty"`
	// ServiceName is the Service that clients connect to. It stays through restarts and suspensions.
	ServiceName string `json:"serviceName,omitempty"`
	// RouteHost is the host name of the server's GRPCRoute, if it has one.
	RouteHost string `json:"routeHost,omitempty"`
	// RouteHash identifies the GRPCRoute that was last written or refused.
	RouteHash string `json:"routeHash,omitempty"`
}

// State is the state of a server.
type State string

// The states, with the values that clients of the Kubeflow Spark Operator expect.
const (
	StateProvisioning State = "Provisioning"
	StateReady        State = "Ready"
	StateNotReady     State = "NotReady"
	StateFailed       State = "Failed"
)

// The condition that the Kubeflow Spark Operator writes, and its reasons.
const (
	ConditionServerPodReady = "ServerPodReady"
	ReasonServerPodReady    = "ServerPodReady"
	ReasonServerPodNotReady = "ServerPodNotReady"
)
