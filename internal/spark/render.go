package spark

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

// The keys of the driver's ConfigMap.
const (
	PropertiesKey = "spark.properties"
	// ExecutorTemplateKey holds a Pod as JSON, under the file name that spark-submit uses.
	ExecutorTemplateKey = "pod-spec-template.yml"
)

// maxConfSize stays below a ConfigMap's limit of 1 MiB, with room for what is added to the template at launch.
const maxConfSize = 1_000_000

// Objects are what launches one attempt.
type Objects struct {
	// Before are created in order, before the driver. The first is the ConfigMap with Spark's configuration.
	Before []client.Object
	Driver *corev1.Pod
	// After expose and protect the driver. A failure to create one does not fail the launch.
	After []client.Object
	// UI holds the fields about the UI, but for WebUIAddress, which needs the Service's cluster IP.
	UI v1beta2.DriverInfo
}

// Render builds the plan's objects, which the caller may change. editExecutor, if not nil, changes the
// executor template before it is serialised.
func (p *Plan) Render(editExecutor func(*corev1.PodTemplateSpec)) (*Objects, error) {
	template := p.executorTemplate.DeepCopy()
	if editExecutor != nil {
		editExecutor(template)
	}
	encoded, err := encodeTemplate(template)
	if err != nil {
		return nil, err
	}
	configMap := &corev1.ConfigMap{
		ObjectMeta: *p.confMeta.DeepCopy(),
		Immutable:  new(true),
		Data:       map[string]string{PropertiesKey: EncodeProperties(p.Properties), ExecutorTemplateKey: encoded},
	}
	return &Objects{
		Before: append([]client.Object{configMap}, copies(p.before)...),
		Driver: p.Driver.DeepCopy(),
		After:  copies(p.after),
		UI:     p.ui,
	}, nil
}

// encodeTemplate writes a pod template as the driver reads it.
func encodeTemplate(template *corev1.PodTemplateSpec) (string, error) {
	pod := corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.APIVersion, pod.Kind = "v1", "Pod"
	data, err := json.Marshal(pod)
	if err != nil {
		return "", fmt.Errorf("encoding the executor template: %w", err)
	}
	return string(data), nil
}

func copies(objects []client.Object) []client.Object {
	var copied []client.Object
	for _, object := range objects {
		copied = append(copied, object.DeepCopyObject().(client.Object))
	}
	return copied
}

func (r *resolver) checkConfSize() {
	template, err := encodeTemplate(&r.plan.executorTemplate)
	if err != nil {
		r.refuse(r.executor.path, "%v", err)
	}
	properties := EncodeProperties(r.plan.Properties)
	if size := len(properties) + len(template); size > maxConfSize {
		path := specPath.Child("sparkConf")
		if len(template) > len(properties) {
			path = r.executor.path
		}
		r.refuse(path, "Spark's properties and the executor template come to %d bytes, and must be at most %d to fit in a ConfigMap; "+
			"mount large values as files", size, maxConfSize)
	}
}
