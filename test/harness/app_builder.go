package harness

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

// Image is the image of every application unless a spec sets another. Nothing pulls it.
const Image = "example.com/spark:4.1"

// AppBuilder describes a SparkApplication.
type AppBuilder struct{ app v1beta2.SparkApplication }

// App begins a Scala application with one executor. Each of its pods asks for 1 CPU and 1408Mi.
func App(name string) *AppBuilder {
	pod := func() v1beta2.SparkPodSpec { return v1beta2.SparkPodSpec{Cores: new(int32(1)), Memory: new("1g")} }
	return &AppBuilder{v1beta2.SparkApplication{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1beta2.SparkApplicationSpec{
			Type:                v1beta2.SparkApplicationTypeScala,
			Mode:                v1beta2.DeployModeCluster,
			SparkVersion:        "4.1.2",
			Image:               new(Image),
			MainClass:           new("org.example.Pi"),
			MainApplicationFile: new("local:///opt/jobs/pi.jar"),
			Driver:              v1beta2.DriverSpec{SparkPodSpec: pod()},
			Executor:            v1beta2.ExecutorSpec{SparkPodSpec: pod(), Instances: new(int32(1))},
		},
	}}
}

// Obj returns a copy of the application as described so far.
func (b *AppBuilder) Obj() *v1beta2.SparkApplication { return b.app.DeepCopy() }

// With changes the spec in any way.
func (b *AppBuilder) With(edit func(*v1beta2.SparkApplicationSpec)) *AppBuilder {
	edit(&b.app.Spec)
	return b
}

// Label sets a label on the application.
func (b *AppBuilder) Label(key, value string) *AppBuilder {
	metav1.SetMetaDataLabel(&b.app.ObjectMeta, key, value)
	return b
}

// Annotation sets an annotation on the application.
func (b *AppBuilder) Annotation(key, value string) *AppBuilder {
	metav1.SetMetaDataAnnotation(&b.app.ObjectMeta, key, value)
	return b
}

// Queued puts the application in the Env's main queue.
func (b *AppBuilder) Queued() *AppBuilder { return b.Queue(MainQueue) }

// Queue puts the application in a LocalQueue.
func (b *AppBuilder) Queue(name string) *AppBuilder { return b.Label(kueueconstants.QueueLabel, name) }

// Priority names a WorkloadPriorityClass.
func (b *AppBuilder) Priority(class string) *AppBuilder {
	return b.Label(kueueconstants.WorkloadPriorityClassLabel, class)
}

// Suspended sets spec.suspend.
func (b *AppBuilder) Suspended() *AppBuilder {
	b.app.Spec.Suspend = new(true)
	return b
}

// Python makes it a PySpark application.
func (b *AppBuilder) Python() *AppBuilder {
	b.app.Spec.Type, b.app.Spec.MainClass = v1beta2.SparkApplicationTypePython, nil
	b.app.Spec.MainApplicationFile = new("local:///opt/jobs/pi.py")
	return b
}

// Conf sets a key of sparkConf.
func (b *AppBuilder) Conf(key, value string) *AppBuilder {
	b.app.Spec.SparkConf = labels.Merge(b.app.Spec.SparkConf, labels.Set{key: value})
	return b
}

// Instances sets the number of executors.
func (b *AppBuilder) Instances(n int32) *AppBuilder {
	b.app.Spec.Executor.Instances = &n
	return b
}

// Dynamic turns dynamic allocation on, in place of a number of executors.
func (b *AppBuilder) Dynamic(minimum, maximum int32) *AppBuilder {
	b.app.Spec.Executor.Instances = nil
	b.app.Spec.DynamicAllocation = &v1beta2.DynamicAllocation{Enabled: true, MinExecutors: &minimum, MaxExecutors: &maximum}
	return b
}

// DriverSidecar adds a plain container beside the driver's.
func (b *AppBuilder) DriverSidecar(name string) *AppBuilder {
	b.app.Spec.Driver.Sidecars = append(b.app.Spec.Driver.Sidecars, corev1.Container{Name: name, Image: Image})
	return b
}

// Retries sets the restart policy OnFailure, for failed runs.
func (b *AppBuilder) Retries(n int32, intervalSeconds int64) *AppBuilder {
	policy := &b.app.Spec.RestartPolicy
	policy.Type, policy.OnFailureRetries, policy.OnFailureRetryInterval = v1beta2.RestartPolicyOnFailure, &n, &intervalSeconds
	return b
}

// SubmissionRetries sets the restart policy OnFailure, for failed submissions.
func (b *AppBuilder) SubmissionRetries(n int32, intervalSeconds int64) *AppBuilder {
	policy := &b.app.Spec.RestartPolicy
	policy.Type = v1beta2.RestartPolicyOnFailure
	policy.OnSubmissionFailureRetries, policy.OnSubmissionFailureRetryInterval = &n, &intervalSeconds
	return b
}

// Always sets the restart policy Always.
func (b *AppBuilder) Always(intervalSeconds int64) *AppBuilder {
	b.app.Spec.RestartPolicy = v1beta2.RestartPolicy{Type: v1beta2.RestartPolicyAlways, OnFailureRetryInterval: &intervalSeconds}
	return b
}

// TTL sets the time to live.
func (b *AppBuilder) TTL(seconds int64) *AppBuilder {
	b.app.Spec.TimeToLiveSeconds = &seconds
	return b
}
