package v1beta2

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

// DriverSpec shapes the driver pod.
type DriverSpec struct {
	SparkPodSpec `json:",inline"`

	// PodName names the driver pod. The default is the application's name with -driver added, which Airflow relies on.
	PodName *string `json:"podName,omitempty"`
	// KubernetesMaster is the API server address that the driver uses, or local[n] for a job with no executors.
	KubernetesMaster *string `json:"kubernetesMaster,omitempty"`
	// ServiceAnnotations go on the headless Service through which executors reach the driver.
	ServiceAnnotations map[string]string `json:"serviceAnnotations,omitempty"`
	// ServiceLabels go on that Service.
	ServiceLabels map[string]string `json:"serviceLabels,omitempty"`
}

// ExecutorSpec shapes the executor pods.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minInstances) || !has(self.instances) || self.minInstances <= self.instances",message="minInstances must not be above instances"
type ExecutorSpec struct {
	SparkPodSpec `json:",inline"`

	// Instances is the number of executors. The default is 1, or none under dynamic allocation.
	// +kubebuilder:validation:Minimum=1
	Instances *int32 `json:"instances,omitempty"`
	// MinInstances lets a queued job start once there is quota for this many executors. The others follow as quota allows,
	// and can be preempted one by one. The default is all of them.
	// +kubebuilder:validation:Minimum=1
	MinInstances *int32 `json:"minInstances,omitempty"`
	// MaxRunning caps the executors that run at a time under a queue. An edit restarts nothing, and lowering it stops the excess.
	// It cannot raise their number above instances or maxExecutors. There is no cap by default.
	// +kubebuilder:validation:Minimum=1
	MaxRunning *int32 `json:"maxRunning,omitempty"`
	// DeleteOnTermination has Spark delete executor pods that have ended. The default is true.
	DeleteOnTermination *bool `json:"deleteOnTermination,omitempty"`
}

// SparkPodSpec holds the fields that the driver and the executors share.
type SparkPodSpec struct {
	// Template is a pod template that the other fields are applied over. Spark runs in the container named
	// spark-kubernetes-driver or spark-kubernetes-executor, or else in the first.
	Template *stoker.PodTemplate `json:"template,omitempty"`
	// Cores is the number of cores that Spark uses, and the CPU request unless coreRequest is set. The default is 1.
	// +kubebuilder:validation:Minimum=1
	Cores *int32 `json:"cores,omitempty"`
	// CoreRequest is the CPU request, such as 500m.
	CoreRequest *string `json:"coreRequest,omitempty"`
	// CoreLimit is the CPU limit. There is none by default.
	CoreLimit *string `json:"coreLimit,omitempty"`
	// Memory is the JVM heap, such as 512m, 4g or 4Gi. The default is 1g. The pod requests this plus the overhead.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('(?i)^ *([0-9]+([.][0-9]+)? *([kmgtp]i?)?b?)? *$') || (oldSelf.hasValue() && oldSelf.value() == self)",optionalOldSelf=true,message="must be a size such as 512m, 4g or 4Gi"
	Memory *string `json:"memory,omitempty"`
	// MemoryOverhead is the memory beyond the heap. The default is the overhead factor times the heap, and at least 384m.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('(?i)^ *([0-9]+([.][0-9]+)? *([kmgtp]i?)?b?)? *$') || (oldSelf.hasValue() && oldSelf.value() == self)",optionalOldSelf=true,message="must be a size such as 512m, 4g or 4Gi"
	MemoryOverhead *string `json:"memoryOverhead,omitempty"`
	// MemoryLimit raises the memory limit above the request. Executors are resized for that once Spark has created them.
	// Where they cannot be, their request is raised too, with a warning.
	MemoryLimit *string `json:"memoryLimit,omitempty"`
	// GPU gives the Spark container GPUs.
	GPU *GPUSpec `json:"gpu,omitempty"`
	// Image is this role's Spark image. It wins over spec.image.
	Image *string `json:"image,omitempty"`
	// ServiceAccount is the pod's account. The driver's must be allowed to manage pods. Executors default to the driver's.
	ServiceAccount *string `json:"serviceAccount,omitempty"`
	// JavaOptions are extra JVM options. Set the heap with memory, not with -Xmx.
	JavaOptions *string `json:"javaOptions,omitempty"`
	// Labels go on the pod, over the application's own.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations go on the pod.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Env sets environment variables in the Spark container, over those from any other source.
	Env []corev1.EnvVar `json:"env,omitempty"`
	// EnvFrom loads environment variables from ConfigMaps and Secrets.
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`
	// EnvVars sets environment variables by name. Prefer env.
	EnvVars map[string]string `json:"envVars,omitempty"`
	// EnvSecretKeyRefs sets environment variables from keys of Secrets. Prefer env.
	EnvSecretKeyRefs map[string]NameKey `json:"envSecretKeyRefs,omitempty"`
	// Secrets are mounted in the Spark container.
	Secrets []SecretInfo `json:"secrets,omitempty"`
	// ConfigMaps are mounted in the Spark container.
	ConfigMaps []NamePath `json:"configMaps,omitempty"`
	// VolumeMounts mounts volumes of spec.volumes or of the template in the Spark container.
	// Spark uses those named spark-local-dir-* as scratch space.
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty"`
	// Sidecars run beside the Spark container. One with restartPolicy Always is a native sidecar, which ends with Spark.
	Sidecars []corev1.Container `json:"sidecars,omitempty"`
	// InitContainers run before the Spark container.
	InitContainers []corev1.Container `json:"initContainers,omitempty"`
	// Ports are further ports of the Spark container.
	Ports []Port `json:"ports,omitempty"`
	// Lifecycle holds the Spark container's hooks.
	Lifecycle *corev1.Lifecycle `json:"lifecycle,omitempty"`
	// SecurityContext is the Spark container's security context.
	SecurityContext *corev1.SecurityContext `json:"securityContext,omitempty"`
	// PodSecurityContext is the pod's security context.
	PodSecurityContext *corev1.PodSecurityContext `json:"podSecurityContext,omitempty"`
	// Affinity is the pod's affinity.
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// Tolerations are added to the pod's.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// NodeSelector is added to the pod's.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// SchedulerName is the pod's scheduler, unless spec.batchScheduler is set.
	SchedulerName *string `json:"schedulerName,omitempty"`
	// PriorityClassName is the pod's PriorityClass.
	PriorityClassName *string `json:"priorityClassName,omitempty"`
	// DNSConfig is the pod's DNS configuration.
	DNSConfig *corev1.PodDNSConfig `json:"dnsConfig,omitempty"`
	// HostAliases are added to the pod's hosts file.
	HostAliases []corev1.HostAlias `json:"hostAliases,omitempty"`
	// HostNetwork puts the pod on its node's network, with cluster DNS kept.
	HostNetwork *bool `json:"hostNetwork,omitempty"`
	// ShareProcessNamespace lets the pod's containers see each other's processes.
	ShareProcessNamespace *bool `json:"shareProcessNamespace,omitempty"`
	// TerminationGracePeriodSeconds is how long the pod gets to stop.
	TerminationGracePeriodSeconds *int64 `json:"terminationGracePeriodSeconds,omitempty"`
}

// GPUSpec asks for GPUs.
type GPUSpec struct {
	// Name is the resource's name, such as nvidia.com/gpu.
	Name string `json:"name"`
	// Quantity is the number for each pod.
	Quantity int64 `json:"quantity"`
}

// NameKey points to one key of a Secret.
type NameKey struct {
	// Name is the Secret's name.
	Name string `json:"name"`
	// Key is the key within it.
	Key string `json:"key"`
}

// NamePath mounts a ConfigMap.
type NamePath struct {
	// Name is the ConfigMap's name.
	Name string `json:"name"`
	// Path is the directory to mount it at.
	Path string `json:"path"`
}

// SecretInfo mounts a Secret.
type SecretInfo struct {
	// Name is the Secret's name.
	Name string `json:"name"`
	// Path is the directory to mount it at.
	Path string `json:"path"`
	// Type GCPServiceAccount points GOOGLE_APPLICATION_CREDENTIALS at the key key.json, and HadoopDelegationToken points
	// HADOOP_TOKEN_FILE_LOCATION at the key hadoop.token. Generic only mounts the Secret.
	// +optional
	Type SecretType `json:"secretType"`
}

// SecretType says what a mounted Secret is for.
type SecretType string

// The types of Secret.
const (
	SecretTypeGCPServiceAccount     SecretType = "GCPServiceAccount"
	SecretTypeHadoopDelegationToken SecretType = "HadoopDelegationToken"
	SecretTypeGeneric               SecretType = "Generic"
)

// Port is a port of the Spark container.
type Port struct {
	// Name is the port's name.
	Name string `json:"name"`
	// Protocol is TCP (the default), UDP or SCTP.
	// +optional
	Protocol string `json:"protocol"`
	// ContainerPort is the port's number.
	ContainerPort int32 `json:"containerPort"`
}
