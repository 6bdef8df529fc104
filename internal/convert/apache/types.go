package apache

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// spec is the spec of a SparkApplication in the group spark.apache.org. Only the plugin reads it, so it has no CRD.
type spec struct {
	RuntimeVersions struct {
		SparkVersion string `json:"sparkVersion"`
		// These two only describe the image, here as in Apache's operator.
		ScalaVersion string `json:"scalaVersion"`
		JDKVersion   string `json:"jdkVersion"`
	} `json:"runtimeVersions"`

	MainClass      string            `json:"mainClass"`
	Jars           string            `json:"jars"`
	PyFiles        string            `json:"pyFiles"`
	SparkRFiles    string            `json:"sparkRFiles"`
	Files          string            `json:"files"`
	DriverArgs     []string          `json:"driverArgs"`
	ProxyUser      string            `json:"proxyUser"`
	DeploymentMode string            `json:"deploymentMode"`
	SparkConf      map[string]string `json:"sparkConf"`
	Suspend        *bool             `json:"suspend"`

	DriverSpec   roleSpec    `json:"driverSpec"`
	ExecutorSpec roleSpec    `json:"executorSpec"`
	Tolerations  tolerations `json:"applicationTolerations"`

	ConfigMapSpecs []configMapSpec `json:"configMapSpecs"`
	Ingresses      []ingressEntry  `json:"driverServiceIngressList"`
	HTTPRoutes     []httpEntry     `json:"driverHttpRouteList"`
	GRPCRoutes     []grpcEntry     `json:"driverGrpcRouteList"`
}

type roleSpec struct {
	Template *corev1.PodTemplateSpec `json:"podTemplateSpec"`
}

type tolerations struct {
	Restart  restartConfig `json:"restartConfig"`
	Timeouts struct {
		DriverStart      int64 `json:"driverStartTimeoutMillis"`
		DriverReady      int64 `json:"driverReadyTimeoutMillis"`
		ExecutorStart    int64 `json:"executorStartTimeoutMillis"`
		ForceTermination int64 `json:"forceTerminationGracePeriodMillis"`
		Requeue          int64 `json:"terminationRequeuePeriodMillis"`
	} `json:"applicationTimeoutConfig"`
	Instances struct {
		Init int32 `json:"initExecutors"`
		Min  int32 `json:"minExecutors"`
		Max  int32 `json:"maxExecutors"`
	} `json:"instanceConfig"`
	RetainPolicy   string `json:"resourceRetainPolicy"`
	RetainDuration *int64 `json:"resourceRetainDurationMillis"`
	TimeToLive     *int64 `json:"ttlAfterStopMillis"`
}

type restartConfig struct {
	Policy                     string `json:"restartPolicy"`
	Max                        *int64 `json:"maxRestartAttempts"`
	MaxOnFailure               *int64 `json:"maxRestartOnFailure"`
	MaxOnSchedulingFailure     *int64 `json:"maxRestartOnSchedulingFailure"`
	Backoff                    *int64 `json:"restartBackoffMillis"`
	BackoffOnFailure           *int64 `json:"restartBackoffMillisForFailure"`
	BackoffOnSchedulingFailure *int64 `json:"restartBackoffMillisForSchedulingFailure"`
	CounterReset               *int64 `json:"restartCounterResetMillis"`
}

type configMapSpec struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	Data        map[string]string `json:"data"`
}

// driverService is the part that the entries of all three lists share.
type driverService struct {
	ServiceMetadata metav1.ObjectMeta  `json:"serviceMetadata"`
	ServiceSpec     corev1.ServiceSpec `json:"serviceSpec"`
}

type ingressEntry struct {
	driverService `json:",inline"`
	Metadata      *metav1.ObjectMeta        `json:"ingressMetadata"`
	Spec          *networkingv1.IngressSpec `json:"ingressSpec"`
}

type httpEntry struct {
	driverService `json:",inline"`
	Metadata      metav1.ObjectMeta `json:"httpRouteMetadata"`
	Spec          routeSpec         `json:"httpRouteSpec"`
}

type grpcEntry struct {
	driverService `json:",inline"`
	Metadata      metav1.ObjectMeta `json:"grpcRouteMetadata"`
	Spec          routeSpec         `json:"grpcRouteSpec"`
}

// routeSpec is the spec of an HTTPRoute or a GRPCRoute. Its entries pass through as written, for the API server to check.
type routeSpec struct {
	ParentRefs []json.RawMessage `json:"parentRefs"`
	Hostnames  []string          `json:"hostnames,omitempty"`
	Rules      []json.RawMessage `json:"rules"`
}

type route struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              routeSpec `json:"spec"`
}
