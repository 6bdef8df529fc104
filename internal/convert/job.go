// Package convert holds what the conversions from Spark's other launchers share. It and its subpackages are pure.
package convert

import (
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/spark"
)

// Spark properties that both launchers give a meaning of their own.
const (
	// KubernetesPrefix starts the keys of Spark's Kubernetes backend.
	KubernetesPrefix = "spark.kubernetes."
	MasterKey        = "spark.master"
	NamespaceKey     = KubernetesPrefix + "namespace"
	InstancesKey     = "spark.executor.instances"
	JarsKey          = "spark.jars"
	PyFilesKey       = "spark.submit.pyFiles"

	driverMasterKey = KubernetesPrefix + "driver.master"
	kueuePrefix     = "kueue.x-k8s.io/"
)

// Object is any object that can be written as a manifest.
type Object interface {
	metav1.Object
	schema.ObjectKind
}

// Job is an application, and the objects that are created and removed with it.
type Job struct {
	Application *v1beta2.SparkApplication
	Dependents  []Object
	// Warnings name what has no equivalent, in the words of the input: by its option, key or path.
	Warnings []spark.Warning
}

// NewJob starts a job with an empty spec.
func NewJob(meta metav1.ObjectMeta) *Job {
	app := &v1beta2.SparkApplication{ObjectMeta: meta}
	app.SetGroupVersionKind(v1beta2.SparkApplicationKind)
	return &Job{Application: app}
}

// Warn reports a part of the input that is left out or changes its meaning.
func (j *Job) Warn(path, format string, args ...any) {
	j.Warnings = append(j.Warnings, spark.Warning{Path: path, Message: fmt.Sprintf(format, args...)})
}

// AddDependent puts an object in the application's namespace, and marks it for removal with the application.
func (j *Job) AddDependent(kind schema.GroupVersionKind, object Object) {
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	annotations[stoker.RemoveWithJobAnnotation] = "true"
	object.SetAnnotations(annotations)
	object.SetGroupVersionKind(kind)
	object.SetNamespace(j.Application.Namespace)
	j.Dependents = append(j.Dependents, object)
}

// Configure gives the application its properties and pod templates, which it may change. A template may be nil.
//
// Properties stay properties, and are not moved into typed fields: those have another precedence, and an error then names
// the key that the user wrote.
func (j *Job) Configure(conf map[string]string, driver, executor *corev1.PodTemplateSpec) {
	switch master := strings.TrimSpace(conf[MasterKey]); {
	case strings.HasPrefix(master, "local"):
		conf[driverMasterKey] = master
		delete(conf, MasterKey)
	case master == "", strings.HasPrefix(master, "k8s://"):
		delete(conf, MasterKey)
	}
	// Spark's default differs from the SparkApplication's, which is 1.
	if strings.TrimSpace(conf[InstancesKey]) == "" && !IsDynamic(conf) && !strings.HasPrefix(conf[driverMasterKey], "local") {
		conf[InstancesKey] = "2"
	}
	j.moveKueueLabels(conf, stoker.RoleDriver, driver)
	j.moveKueueLabels(conf, stoker.RoleExecutor, executor)

	spec := &j.Application.Spec
	spec.SparkConf = conf
	if driver != nil {
		spec.Driver.Template = stoker.NewPodTemplate(*driver)
	}
	if executor != nil {
		spec.Executor.Template = stoker.NewPodTemplate(*executor)
	}
}

// IsDynamic reports whether Spark chooses the number of executors itself.
func IsDynamic(conf map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(conf["spark.dynamicAllocation.enabled"]), "true") ||
		strings.EqualFold(strings.TrimSpace(conf["spark.streaming.dynamicAllocation.enabled"]), "true")
}

// moveKueueLabels keeps a job in the queue that its pods were in, as Stoker reads Kueue's labels only from the application.
// The first value of a label wins. One that differs stays where it is, and the operator warns of it.
func (j *Job) moveKueueLabels(conf map[string]string, role string, template *corev1.PodTemplateSpec) {
	move := func(from map[string]string, prefix string) {
		for key, value := range from {
			if !strings.HasPrefix(key, prefix+kueuePrefix) {
				continue
			}
			label, value := strings.TrimPrefix(key, prefix), strings.TrimSpace(value)
			if existing, set := j.Application.Labels[label]; !set || existing == value {
				metav1.SetMetaDataLabel(&j.Application.ObjectMeta, label, value)
				delete(from, key)
			}
		}
	}
	move(conf, KubernetesPrefix+role+".label.")
	if template != nil {
		move(template.Labels, "")
	}
}

// TemplateFileKey is the property that names a role's pod template.
func TemplateFileKey(role string) string { return KubernetesPrefix + role + ".podTemplateFile" }
