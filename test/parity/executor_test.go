package parity

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/magiconair/properties"
	corev1 "k8s.io/api/core/v1"
)

const executorTemplateKey = "spark.kubernetes.executor.podTemplateFile"

// footprint keeps the part of an executor that decides its quota and its node.
// Stoker has to know that much before Spark creates the pod.
func footprint(spec corev1.PodSpec) *corev1.PodSpec {
	kept := &corev1.PodSpec{
		NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations,
		SchedulerName: spec.SchedulerName, PriorityClassName: spec.PriorityClassName, Resources: spec.Resources,
	}
	sizes := func(containers []corev1.Container) (sized []corev1.Container) {
		for _, c := range containers {
			resources := c.Resources.DeepCopy()
			// The API server does this.
			for name, limit := range resources.Limits {
				if _, found := resources.Requests[name]; !found {
					if resources.Requests == nil {
						resources.Requests = corev1.ResourceList{}
					}
					resources.Requests[name] = limit
				}
			}
			sized = append(sized, corev1.Container{Name: c.Name, Image: c.Image, Resources: *resources, RestartPolicy: c.RestartPolicy})
		}
		return sized
	}
	kept.InitContainers, kept.Containers = sizes(spec.InitContainers), sizes(spec.Containers)
	slices.SortFunc(kept.Containers, func(a, b corev1.Container) int { return strings.Compare(a.Name, b.Name) })
	return kept
}

// buildExecutors returns, for each launch, the executor that its driver would create.
func buildExecutors(t *testing.T, home string, launches ...*launch) []*corev1.Pod {
	t.Helper()
	var files []string
	for _, l := range launches {
		files = append(files, writeDriverFiles(t, l))
	}
	runJava(t, home, t.TempDir(), "testdata/BuildExecutor.java", files...)

	var built []*corev1.Pod
	for _, file := range files {
		text, err := os.ReadFile(file + ".json")
		must(t, err)
		var pod corev1.Pod
		must(t, json.Unmarshal(text, &pod))
		pod.Namespace = namespace
		built = append(built, &pod)
	}
	return built
}

// writeDriverFiles writes the properties and the executor template, and returns the path of the former.
func writeDriverFiles(t *testing.T, l *launch) string {
	t.Helper()
	dir := t.TempDir()
	conf := properties.NewProperties()
	conf.DisableExpansion = true
	for key, value := range l.Properties {
		if key == executorTemplateKey {
			value = filepath.Join(dir, "template.json")
			must(t, os.WriteFile(value, l.driverFile(t, l.Properties[key]), 0o600))
		}
		_, _, err := conf.Set(key, value)
		must(t, err)
	}
	var text bytes.Buffer
	_, err := conf.Write(&text, properties.UTF8)
	must(t, err)
	path := filepath.Join(dir, propertiesKey)
	must(t, os.WriteFile(path, text.Bytes(), 0o600))
	return path
}
