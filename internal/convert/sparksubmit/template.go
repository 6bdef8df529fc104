package sparksubmit

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/convert"
)

// takeTemplate reads the file of a role's pod template, which the operator would not open. It returns nil if there is none.
func (c *converter) takeTemplate(role string) (*corev1.PodTemplateSpec, error) {
	key := convert.TemplateFileKey(role)
	uri := c.take(key)
	if uri == "" {
		return nil, nil
	}
	template, err := c.readTemplate(uri)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return template, nil
}

func (c *converter) readTemplate(uri string) (*corev1.PodTemplateSpec, error) {
	// For a template, spark-submit takes local: to mean its own machine.
	if rest, found := strings.CutPrefix(uri, "local:"); found {
		uri = "file:" + rest
	}
	name, local, err := localPath(uri)
	if err != nil {
		return nil, err
	}
	if !local {
		return nil, errors.New("must be a file on this machine; download it first")
	}
	data, err := c.host.read(name)
	if err != nil {
		return nil, err
	}
	if data, err = yaml.YAMLToJSON(data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if string(data) == "null" {
		return nil, fmt.Errorf("%s is empty", name)
	}
	var pod struct {
		metav1.TypeMeta        `json:",inline"`
		corev1.PodTemplateSpec `json:",inline"`
	}
	report := stoker.DecodeLeniently(data, &pod)
	if len(report.BadValues) > 0 {
		bad := report.BadValues[0]
		return nil, fmt.Errorf("%s: %s", name, strings.TrimSpace(bad.Field+" "+bad.Problem))
	}
	if pod.Kind != "" && pod.Kind != "Pod" {
		return nil, fmt.Errorf("%s: kind must be Pod", name)
	}
	for _, unknown := range report.UnknownFields {
		c.Warn(name+": "+unknown, "is ignored: a pod template has no such field")
	}
	// Spark names the pod, whatever the template says. Files have a name only to be valid manifests.
	pod.Name = ""
	return &pod.PodTemplateSpec, nil
}
