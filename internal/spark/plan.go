package spark

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/policy"
)

// Run identifies the attempt to plan.
type Run struct {
	// Number is status.run.
	Number int32
	// Queued says that the attempt runs under a Workload.
	Queued bool
	// Policies are those that the attempt runs under. Each must have passed ValidatePolicy.
	Policies policy.Set
	// Active says that the attempt has begun. An edit of its deadline or its priority label can then no longer make it invalid.
	Active bool
}

// Plan is one attempt at an application, with every default and precedence settled.
type Plan struct {
	SubmissionID  string
	ApplicationID string
	Warnings      []Warning

	// Driver is the complete driver pod. Its Spark container comes first.
	Driver *corev1.Pod
	// Executor is the pod that the driver will create, as far as scheduling and quota can tell. Its Spark container comes first.
	Executor corev1.PodTemplateSpec
	// ExecutorMemoryLimit, if set, is the limit to give each executor's Spark container once Spark has created it with a lower one.
	ExecutorMemoryLimit *resource.Quantity
	Allocation
	// KeepsShuffle says that shuffle output outlives the last executor: in fallback storage, or in a shuffle service.
	KeepsShuffle bool

	// Properties is the driver's configuration. It may hold secrets, so do not log it.
	Properties map[string]string
	// Sources says where the values came from.
	Sources func() []Source

	// executorTemplate is Executor without what Spark itself appends.
	executorTemplate corev1.PodTemplateSpec
	confMeta         metav1.ObjectMeta
	before, after    []client.Object
	// newClaims name the claims that Stoker or the driver creates.
	newClaims []string
	ui        v1beta2.DriverInfo
}
