package v1beta2

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

// Every CEL rule in this package looks at the old object too, and passes what was stored before.
// An object made under another operator's CRD can therefore always be suspended, finished and deleted.

// SparkApplication runs one Spark job: a driver pod, and the executor pods that the driver creates.
// With the label kueue.x-k8s.io/queue-name it waits for quota in that LocalQueue.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=sparkapp
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=https://github.com/kubeflow/spark-operator/pull/1298"
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Queue,type=string,JSONPath=`.metadata.labels.kueue\.x-k8s\.io/queue-name`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name=Suspend,type=boolean,JSONPath=`.spec.suspend`
// +kubebuilder:printcolumn:name=Attempts,type=string,JSONPath=`.status.executionAttempts`
// +kubebuilder:printcolumn:name=Start,type=string,JSONPath=`.status.lastSubmissionAttemptTime`
// +kubebuilder:printcolumn:name=Finish,type=string,JSONPath=`.status.terminationTime`
// +kubebuilder:printcolumn:name=LocalQueue,type=string,priority=1,JSONPath=`.status.kueue.localQueue`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() || size(self.metadata.name) <= 63",optionalOldSelf=true,message="metadata.name must be at most 63 characters, because it is a label value on the application's pods"
type SparkApplication struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the job to run. Stoker never writes to it.
	Spec SparkApplicationSpec `json:"spec"`
	// Status is what Stoker has seen of the job.
	// +optional
	Status SparkApplicationStatus `json:"status,omitzero"`
}

// SparkApplicationList is a list of applications.
//
// +kubebuilder:object:root=true
type SparkApplicationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SparkApplication `json:"items"`
}

// SparkApplicationSpec describes a Spark job.
//
// +kubebuilder:validation:XValidation:rule="has(self.mainApplicationFile) || (oldSelf.hasValue() && !has(oldSelf.value().mainApplicationFile))",optionalOldSelf=true,fieldPath=".mainApplicationFile",reason=FieldValueRequired,message="name the program to run, or spark-internal for a main class that is on the image's class path"
// +kubebuilder:validation:XValidation:rule="has(self.managedBy) == has(oldSelf.managedBy) && (!has(self.managedBy) || self.managedBy == oldSelf.managedBy)",fieldPath=".managedBy",message="is immutable"
type SparkApplicationSpec struct {
	// Type is the job's language, for the reader's benefit. As in Spark, the main file's extension decides how it runs.
	Type SparkApplicationType `json:"type,omitempty"`
	// SparkVersion becomes the driver's spark-version label. The image decides which Spark runs.
	// +optional
	SparkVersion string `json:"sparkVersion"`
	// Mode must be cluster, the default: the driver always has a pod of its own.
	// +kubebuilder:validation:XValidation:rule="self != 'client' || (oldSelf.hasValue() && oldSelf.value() == self)",optionalOldSelf=true,message="client mode would run the job inside the operator; use cluster"
	Mode DeployMode `json:"mode,omitempty"`
	// ProxyUser is the user that the job acts as towards Hadoop services.
	ProxyUser *string `json:"proxyUser,omitempty"`
	// Image is the Spark image of the driver and the executors, unless a role names its own.
	Image *string `json:"image,omitempty"`
	// ImagePullPolicy is Always, IfNotPresent (the default) or Never.
	ImagePullPolicy *string `json:"imagePullPolicy,omitempty"`
	// ImagePullSecrets names the Secrets that hold registry credentials.
	ImagePullSecrets []string `json:"imagePullSecrets,omitempty"`
	// MainClass is the entry point of a Java or Scala job.
	MainClass *string `json:"mainClass,omitempty"`
	// MainApplicationFile is the jar, .py or .R file to run, and is required. Use local:// for a file in the image or on a
	// volume. The driver fetches any other URI itself.
	MainApplicationFile *string `json:"mainApplicationFile,omitempty"`
	// Arguments go to the program. Kubernetes expands $(VAR) in them; write $$(VAR) to keep it.
	Arguments []string `json:"arguments,omitempty"`
	// SparkConf holds Spark properties.
	SparkConf map[string]string `json:"sparkConf,omitempty"`
	// HadoopConf holds Hadoop properties, without the spark.hadoop. prefix.
	HadoopConf map[string]string `json:"hadoopConf,omitempty"`
	// SparkConfigMap names a ConfigMap of files such as log4j2.properties. It becomes SPARK_CONF_DIR, at /etc/spark/conf, in every pod.
	// A spark-defaults.conf in it gives the properties that the spec and Stoker leave unset.
	SparkConfigMap *string `json:"sparkConfigMap,omitempty"`
	// HadoopConfigMap names a ConfigMap of files such as core-site.xml. It becomes HADOOP_CONF_DIR, at /etc/hadoop/conf, in every pod.
	HadoopConfigMap *string `json:"hadoopConfigMap,omitempty"`
	// Volumes are Kubernetes volumes. A pod gets those that one of its containers mounts.
	Volumes []corev1.Volume `json:"volumes,omitempty"`
	// Driver shapes the driver pod.
	// +optional
	Driver DriverSpec `json:"driver"`
	// Executor shapes the executor pods.
	// +optional
	Executor ExecutorSpec `json:"executor"`
	// Deps lists what the job needs besides its main file. The driver fetches it all.
	Deps Dependencies `json:"deps,omitzero"`
	// RestartPolicy says when the job runs again.
	RestartPolicy RestartPolicy `json:"restartPolicy,omitzero"`
	// NodeSelector applies to every pod. A role's own selector wins key by key.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// FailureRetries has no effect and draws a warning. Use restartPolicy.onFailureRetries.
	FailureRetries *int32 `json:"failureRetries,omitempty"`
	// RetryInterval has no effect and draws a warning. Use restartPolicy.onFailureRetryInterval.
	RetryInterval *int64 `json:"retryInterval,omitempty"`
	// PythonVersion is passed to Spark, which has supported only 3 since release 3.1.
	// +kubebuilder:validation:Enum="2";"3"
	PythonVersion *string `json:"pythonVersion,omitempty"`
	// MemoryOverheadFactor is the share of the heap that is added to each pod's memory, for a role with no memoryOverhead.
	// It defaults to 0.1 for Java and Scala, and 0.4 for Python and R.
	MemoryOverheadFactor *string `json:"memoryOverheadFactor,omitempty"`
	// Monitoring exports Spark's metrics to Prometheus through the JMX exporter.
	Monitoring *MonitoringSpec `json:"monitoring,omitempty"`
	// BatchScheduler is the scheduler of every pod. With --enable-batch-scheduler, volcano, yunikorn and the
	// names in --kube-scheduler-names also get what they need to schedule the pods as a group.
	BatchScheduler *string `json:"batchScheduler,omitempty"`
	// BatchSchedulerOptions tunes that group.
	BatchSchedulerOptions *BatchSchedulerConfiguration `json:"batchSchedulerOptions,omitempty"`
	// TimeToLiveSeconds is how long the application is kept after it has completed or failed.
	TimeToLiveSeconds *int64 `json:"timeToLiveSeconds,omitempty"`
	// Suspend stops the job's pods and frees its quota. Clearing it runs the job again from the start.
	Suspend *bool `json:"suspend,omitempty"`
	// ManagedBy, with the value kueue.x-k8s.io/multikueue, has the job run on a worker cluster of its queue. It cannot be changed.
	// +kubebuilder:validation:Enum=sparkoperator.k8s.io/spark-operator;kueue.x-k8s.io/multikueue
	// +optional
	ManagedBy *string `json:"managedBy,omitempty"`
	// SuspendPolicy says what suspend stops: StopAll (the default), or KeepDriver, which pauses a queued job.
	// Its executors and their quota go, and it goes on where it was when suspend is cleared. An edit restarts nothing.
	SuspendPolicy stoker.SuspendPolicy `json:"suspendPolicy,omitempty"`
	// StartDeadlineSeconds fails an attempt whose driver is not running this long after it was created. Time in the queue does not count.
	// +kubebuilder:validation:Minimum=1
	StartDeadlineSeconds *int64 `json:"startDeadlineSeconds,omitempty"`
	// ActiveDeadlineSeconds fails an attempt that lasts longer than this. Time in the queue does not count.
	// +kubebuilder:validation:Minimum=1
	ActiveDeadlineSeconds *int64 `json:"activeDeadlineSeconds,omitempty"`
	// SparkUIOptions shapes the Service and the Ingress in front of the Spark UI.
	SparkUIOptions *SparkUIConfiguration `json:"sparkUIOptions,omitempty"`
	// DriverIngressOptions exposes further ports of the driver, each through a Service and an Ingress.
	DriverIngressOptions []DriverIngressConfiguration `json:"driverIngressOptions,omitempty"`
	// DynamicAllocation lets Spark add and remove executors as the load changes.
	DynamicAllocation *DynamicAllocation `json:"dynamicAllocation,omitempty"`
	// DriverPodDisruptionBudget keeps node drains from evicting the driver. It needs --enable-driver-pdb.
	DriverPodDisruptionBudget *bool `json:"driverPodDisruptionBudget,omitempty"`

	// BadValues are the stored values that did not fit their fields. They make the spec invalid.
	BadValues []stoker.BadValue `json:"-"`
}

// plainSpec is the spec without its JSON methods.
//
// +kubebuilder:object:generate=false
type plainSpec SparkApplicationSpec

// UnmarshalJSON never fails, since one application that cannot be decoded would break the list and the watch for all.
func (s *SparkApplicationSpec) UnmarshalJSON(data []byte) error {
	*s = SparkApplicationSpec{}
	report := stoker.DecodeLeniently(data, (*plainSpec)(s))
	s.BadValues = report.BadValues
	return nil
}

// MarshalJSON writes the spec with its bad values back in place.
func (s SparkApplicationSpec) MarshalJSON() ([]byte, error) {
	return stoker.EncodeWithBadValues(plainSpec(s), s.BadValues)
}

// SparkApplicationType is a job's language.
//
// +kubebuilder:validation:Enum=Java;Scala;Python;R
type SparkApplicationType string

// The languages.
const (
	SparkApplicationTypeJava   SparkApplicationType = "Java"
	SparkApplicationTypeScala  SparkApplicationType = "Scala"
	SparkApplicationTypePython SparkApplicationType = "Python"
	SparkApplicationTypeR      SparkApplicationType = "R"
)

// DeployMode says where the driver runs.
//
// +kubebuilder:validation:Enum=cluster;client
type DeployMode string

// The deploy modes. Stoker refuses the second.
const (
	DeployModeCluster DeployMode = "cluster"
	DeployModeClient  DeployMode = "client"
)

// RestartPolicy says when a job runs again.
type RestartPolicy struct {
	// Type is Never (the default), OnFailure, or Always, which also reruns a job that succeeded.
	Type RestartPolicyType `json:"type,omitempty"`
	// OnSubmissionFailureRetries is how often OnFailure tries again to create a driver that was refused. The default is 0.
	// +kubebuilder:validation:Minimum=0
	OnSubmissionFailureRetries *int32 `json:"onSubmissionFailureRetries,omitempty"`
	// OnFailureRetries is how often OnFailure runs a failed job again. The default is 0.
	// +kubebuilder:validation:Minimum=0
	OnFailureRetries *int32 `json:"onFailureRetries,omitempty"`
	// OnSubmissionFailureRetryInterval is the first delay after a refused driver, in seconds. The default is 5.
	// +kubebuilder:validation:Minimum=1
	OnSubmissionFailureRetryInterval *int64 `json:"onSubmissionFailureRetryInterval,omitempty"`
	// OnFailureRetryInterval is the first delay after a failed run, in seconds. The default is 5.
	// +kubebuilder:validation:Minimum=1
	OnFailureRetryInterval *int64 `json:"onFailureRetryInterval,omitempty"`
}

// RestartPolicyType is a kind of restart policy.
//
// +kubebuilder:validation:Enum=Never;OnFailure;Always
type RestartPolicyType string

// The restart policies.
const (
	RestartPolicyNever     RestartPolicyType = "Never"
	RestartPolicyOnFailure RestartPolicyType = "OnFailure"
	RestartPolicyAlways    RestartPolicyType = "Always"
)

// Dependencies lists what a job needs besides its main file.
type Dependencies struct {
	// Jars go on the class path of the driver and the executors.
	Jars []string `json:"jars,omitempty"`
	// Files are placed in every pod's working directory.
	Files []string `json:"files,omitempty"`
	// PyFiles are .py, .zip or .egg files for the Python path.
	PyFiles []string `json:"pyFiles,omitempty"`
	// Archives are unpacked in every pod's working directory, under the name after # if there is one.
	Archives []string `json:"archives,omitempty"`
	// Packages are Maven coordinates, as group:artifact:version.
	Packages []string `json:"packages,omitempty"`
	// ExcludePackages are left out when packages are resolved, as group:artifact.
	ExcludePackages []string `json:"excludePackages,omitempty"`
	// Repositories are further Maven repositories to find packages in.
	Repositories []string `json:"repositories,omitempty"`
}

// DynamicAllocation lets Spark add and remove executors as the load changes.
//
// +kubebuilder:validation:XValidation:rule="!has(self.enabled) || !self.enabled || !has(self.minExecutors) || !has(self.maxExecutors) || self.minExecutors <= self.maxExecutors || (oldSelf.hasValue() && oldSelf.value() == self)",optionalOldSelf=true,message="minExecutors must not be above maxExecutors"
type DynamicAllocation struct {
	// Enabled turns dynamic allocation on. Without it the other fields here have no effect.
	Enabled bool `json:"enabled,omitempty"`
	// InitialExecutors is the number to start with.
	InitialExecutors *int32 `json:"initialExecutors,omitempty"`
	// MinExecutors is the number never to go below. A queue reserves this many, and at least one, with the driver.
	MinExecutors *int32 `json:"minExecutors,omitempty"`
	// MaxExecutors is the number never to go above.
	MaxExecutors *int32 `json:"maxExecutors,omitempty"`
	// ShuffleTrackingEnabled keeps executors that hold shuffle data. The default is true.
	ShuffleTrackingEnabled *bool `json:"shuffleTrackingEnabled,omitempty"`
	// ShuffleTrackingTimeout is how long an idle executor is kept for its shuffle data, in milliseconds.
	ShuffleTrackingTimeout *int64 `json:"shuffleTrackingTimeout,omitempty"`
}

// MonitoringSpec exports Spark's metrics through the Prometheus JMX exporter.
type MonitoringSpec struct {
	// ExposeDriverMetrics runs the exporter in the driver.
	// +optional
	ExposeDriverMetrics bool `json:"exposeDriverMetrics"`
	// ExposeExecutorMetrics runs the exporter in every executor.
	// +optional
	ExposeExecutorMetrics bool `json:"exposeExecutorMetrics"`
	// MetricsProperties is the text of Spark's metrics.properties. The default sends every metric to JMX.
	MetricsProperties *string `json:"metricsProperties,omitempty"`
	// MetricsPropertiesFile is the path of that file in the image. It wins over metricsProperties.
	MetricsPropertiesFile *string `json:"metricsPropertiesFile,omitempty"`
	// Prometheus configures the exporter. Without it the other fields here have no effect.
	Prometheus *PrometheusSpec `json:"prometheus,omitempty"`
}

// PrometheusSpec configures the Prometheus JMX exporter.
type PrometheusSpec struct {
	// JmxExporterJar is the path of the exporter's Java agent in the image.
	JmxExporterJar string `json:"jmxExporterJar"`
	// Port is where the exporter listens. The default is 8090.
	// +kubebuilder:validation:Minimum=1024
	// +kubebuilder:validation:Maximum=49151
	Port *int32 `json:"port,omitempty"`
	// PortName names that container port. The default is jmx-exporter.
	PortName *string `json:"portName,omitempty"`
	// ConfigFile is the path of the exporter's configuration in the image. It wins over configuration.
	ConfigFile *string `json:"configFile,omitempty"`
	// Configuration is the text of the exporter's configuration. The default exports the main driver and executor metrics.
	Configuration *string `json:"configuration,omitempty"`
}

// BatchSchedulerConfiguration tunes the group that a batch scheduler places.
type BatchSchedulerConfiguration struct {
	// Queue is the Volcano or YuniKorn queue.
	Queue *string `json:"queue,omitempty"`
	// PriorityClassName is the priority of the Volcano PodGroup.
	PriorityClassName *string `json:"priorityClassName,omitempty"`
	// Resources is what Volcano must find free before it starts the job. The default is the driver plus the initial executors.
	Resources corev1.ResourceList `json:"resources,omitempty"`
}

// SparkUIConfiguration shapes the Service and the Ingress in front of the Spark UI.
type SparkUIConfiguration struct {
	// ServicePort is the Service's port. The default is 4040.
	ServicePort *int32 `json:"servicePort,omitempty"`
	// ServicePortName names that port. The default is spark-driver-ui-port.
	ServicePortName *string `json:"servicePortName,omitempty"`
	// ServiceType is ClusterIP (the default), NodePort or LoadBalancer.
	ServiceType *corev1.ServiceType `json:"serviceType,omitempty"`
	// ServiceAnnotations go on the Service.
	ServiceAnnotations map[string]string `json:"serviceAnnotations,omitempty"`
	// ServiceLabels go on the Service.
	ServiceLabels map[string]string `json:"serviceLabels,omitempty"`
	// IngressAnnotations go on the Ingress, in place of those of --ingress-annotations.
	IngressAnnotations map[string]string `json:"ingressAnnotations,omitempty"`
	// IngressTLS goes on the Ingress, in place of --ingress-tls.
	IngressTLS []networkingv1.IngressTLS `json:"ingressTLS,omitempty"`
}

// DriverIngressConfiguration exposes one port of the driver.
type DriverIngressConfiguration struct {
	// ServicePort is the driver's port, and the Service's.
	// +required
	ServicePort *int32 `json:"servicePort"`
	// ServicePortName names the Service's port.
	// +required
	ServicePortName *string `json:"servicePortName"`
	// ServiceType is ClusterIP (the default), NodePort or LoadBalancer.
	ServiceType *corev1.ServiceType `json:"serviceType,omitempty"`
	// ServiceAnnotations go on the Service.
	ServiceAnnotations map[string]string `json:"serviceAnnotations,omitempty"`
	// ServiceLabels go on the Service.
	ServiceLabels map[string]string `json:"serviceLabels,omitempty"`
	// IngressURLFormat is the Ingress's URL, and may use {{$appName}}, {{$appNamespace}} and {{$appId}}.
	// Without it only the Service is made.
	IngressURLFormat string `json:"ingressURLFormat,omitempty"`
	// IngressAnnotations go on the Ingress, in place of those of --ingress-annotations.
	IngressAnnotations map[string]string `json:"ingressAnnotations,omitempty"`
	// IngressTLS goes on the Ingress, in place of --ingress-tls.
	IngressTLS []networkingv1.IngressTLS `json:"ingressTLS,omitempty"`
}
