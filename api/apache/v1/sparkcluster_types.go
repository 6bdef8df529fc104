package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

// Labels shared with the Apache Spark Kubernetes Operator.
const (
	// NameLabel names, on every pod and child, the SparkCluster that it belongs to.
	// On any other pod of the namespace it opens the cluster's network policies to that pod.
	NameLabel = "spark.operator/spark-cluster-name"

	// RoleMaster and RoleWorker are values of spark-role, and the names of the pod sets and the Spark containers.
	RoleMaster = "master"
	RoleWorker = "worker"
)

// SparkCluster runs a Spark standalone cluster: a master and its workers, to which clients submit jobs.
// With the label kueue.x-k8s.io/queue-name it waits for quota in that LocalQueue.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="stoker-operator.github.io/schema=true"
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Queue,type=string,JSONPath=`.metadata.labels.kueue\.x-k8s\.io/queue-name`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name=Suspend,type=boolean,JSONPath=`.spec.suspend`
// +kubebuilder:printcolumn:name=Workers,type=integer,JSONPath=`.status.workers.desired`
// +kubebuilder:printcolumn:name=Ready,type=integer,JSONPath=`.status.workers.ready`
// +kubebuilder:printcolumn:name=Master,type=string,JSONPath=`.status.masterURL`,priority=1
// +kubebuilder:printcolumn:name=LocalQueue,type=string,priority=1,JSONPath=`.status.kueue.localQueue`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() || size(self.metadata.name) <= 45",optionalOldSelf=true,message="metadata.name must be at most 45 characters, because the StatefulSets are named after it"
type SparkCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the cluster to run. Stoker never writes to it.
	Spec SparkClusterSpec `json:"spec"`
	// Status is what Stoker has seen of the cluster.
	// +optional
	Status SparkClusterStatus `json:"status,omitzero"`
}

// SparkClusterList is a list of standalone clusters.
//
// +kubebuilder:object:root=true
type SparkClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SparkCluster `json:"items"`
}

// SparkClusterSpec describes a standalone cluster.
type SparkClusterSpec struct {
	// RuntimeVersions names the Spark release.
	RuntimeVersions RuntimeVersions `json:"runtimeVersions"`
	// SparkConf holds the Spark properties of the master and the workers. spark.kubernetes.container.image names
	// their image, and defaults to apache/spark:{{SPARK_VERSION}}.
	SparkConf map[string]string `json:"sparkConf,omitempty"`
	// ClusterTolerations says how many workers there are.
	// +optional
	ClusterTolerations ClusterTolerations `json:"clusterTolerations,omitzero"`
	// MasterSpec shapes the master's StatefulSet and Service.
	// +optional
	MasterSpec RoleSpec `json:"masterSpec,omitzero"`
	// WorkerSpec shapes the workers' StatefulSet, Service and autoscaler.
	// +optional
	WorkerSpec WorkerSpec `json:"workerSpec,omitzero"`
	// Suspend stops the master and the workers, and frees their quota. Clearing it starts new ones.
	Suspend *bool `json:"suspend,omitempty"`
}

// RuntimeVersions names the Spark release.
type RuntimeVersions struct {
	// SparkVersion replaces {{SPARK_VERSION}} in the image's name, and becomes the spark-version label.
	SparkVersion string `json:"sparkVersion"`
	// ScalaVersion has no effect and draws a warning. The image decides.
	ScalaVersion string `json:"scalaVersion,omitempty"`
	// JDKVersion has no effect and draws a warning. The image decides.
	JDKVersion string `json:"jdkVersion,omitempty"`
}

// ClusterTolerations says how many workers there are.
type ClusterTolerations struct {
	// InstanceConfig bounds the number of workers.
	// +optional
	InstanceConfig InstanceConfig `json:"instanceConfig,omitzero"`
}

// InstanceConfig bounds the number of workers.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minWorkers) || !has(self.maxWorkers) || self.maxWorkers == 0 || self.minWorkers <= self.maxWorkers || (oldSelf.hasValue() && oldSelf.value() == self)",optionalOldSelf=true,message="minWorkers must not be above maxWorkers"
type InstanceConfig struct {
	// InitWorkers is the number to start with, brought within the other two. Editing it resizes the cluster.
	// +kubebuilder:validation:Minimum=0
	InitWorkers int32 `json:"initWorkers,omitempty"`
	// MinWorkers is the number that a queue reserves with the master, and that must be ready for the cluster to be.
	// +kubebuilder:validation:Minimum=0
	MinWorkers int32 `json:"minWorkers,omitempty"`
	// MaxWorkers, if above minWorkers, is the number up to which an autoscaler adds workers.
	// +kubebuilder:validation:Minimum=0
	MaxWorkers int32 `json:"maxWorkers,omitempty"`
}

// RoleSpec shapes the StatefulSet and the Service of the master or the workers.
type RoleSpec struct {
	// StatefulSetMetadata goes on the StatefulSet.
	// +optional
	StatefulSetMetadata Metadata `json:"statefulSetMetadata,omitzero"`
	// StatefulSetSpec is the base of the StatefulSet's spec. Spark runs in the template's container named master or worker.
	StatefulSetSpec *stoker.Object `json:"statefulSetSpec,omitempty"`
	// ServiceMetadata goes on the Service.
	// +optional
	ServiceMetadata Metadata `json:"serviceMetadata,omitzero"`
	// ServiceSpec is the base of the Service's spec. Its ports are kept, and Spark's are added.
	ServiceSpec *stoker.Object `json:"serviceSpec,omitempty"`
}

// WorkerSpec shapes the workers' StatefulSet, Service and autoscaler.
type WorkerSpec struct {
	RoleSpec `json:",inline"`

	// HorizontalPodAutoscalerSpec replaces the default metrics and behaviour of the autoscaler.
	HorizontalPodAutoscalerSpec *stoker.Object `json:"horizontalPodAutoscalerSpec,omitempty"`
}

// Metadata is added to a child object.
type Metadata struct {
	// Labels are added to Stoker's own, which win.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are added to Stoker's own, which win.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// SparkClusterStatus is what Stoker has seen of a cluster and done about it.
type SparkClusterStatus struct {
	stoker.Progress `json:",inline"`
	stoker.Runs     `json:",inline"`

	// CurrentState is the state as clients of the Apache Spark Kubernetes Operator read it. The phase says more.
	// +optional
	CurrentState CurrentState `json:"currentState,omitzero"`
	// MasterURL is what clients in the same Kubernetes cluster pass as --master.
	MasterURL string `json:"masterURL,omitempty"`
	// Workers counts the worker pods.
	// +optional
	Workers WorkerCounts `json:"workers"`
}

// CurrentState is a state, and how the cluster came to be in it.
type CurrentState struct {
	// CurrentStateSummary is Submitted, RunningHealthy, RunningUnhealthy, Suspended, SchedulingFailure or Failed.
	CurrentStateSummary StateSummary `json:"currentStateSummary,omitempty"`
	// LastTransitionTime is when the summary last changed, as RFC 3339 text.
	LastTransitionTime string `json:"lastTransitionTime,omitempty"`
	// Message repeats that of the Ready condition.
	Message string `json:"message,omitempty"`
}

// StateSummary is the state of a cluster.
type StateSummary string

// The states.
const (
	// StateSubmitted waits for quota or for its pods to start.
	StateSubmitted StateSummary = "Submitted"
	// StateRunningHealthy has a ready master and at least minWorkers ready workers.
	StateRunningHealthy StateSummary = "RunningHealthy"
	// StateRunningUnhealthy was healthy, and has lost its master or a worker that it needs.
	StateRunningUnhealthy StateSummary = "RunningUnhealthy"
	StateSuspended        StateSummary = "Suspended"
	// StateSchedulingFailure had one of its objects refused by the API server. Stoker keeps trying.
	StateSchedulingFailure StateSummary = "SchedulingFailure"
	StateFailed            StateSummary = "Failed"
)

// WorkerCounts counts the worker pods.
type WorkerCounts struct {
	// Desired is the number that the spec or the autoscaler asks for, and 0 while the cluster is stopped.
	// +optional
	Desired int32 `json:"desired"`
	// Ready is the number that are ready.
	// +optional
	Ready int32 `json:"ready"`
	// Updated is the number that were made from the present spec.
	// +optional
	Updated int32 `json:"updated"`
}
