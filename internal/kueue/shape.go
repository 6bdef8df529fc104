package kueue

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/internal/digest"
)

// Shape identifies what pod sets ask of a queue: how many pods, how large, and where they may run.
// While it stays the same, an admitted Workload covers pods whose image or configuration has changed.
func Shape(sets []PodSet) (string, error) {
	// The hash is stored, so it must not follow the fields of PodSet.
	type shape struct {
		Name     string
		Count    int32
		Template corev1.PodTemplateSpec
	}
	var shapes []shape
	for _, set := range sets {
		if set.Count == 0 {
			continue
		}
		template := schedulingTemplate(&set.Template.ObjectMeta, &set.Template.Spec)
		for _, containers := range [][]corev1.Container{template.Spec.Containers, template.Spec.InitContainers} {
			for i := range containers {
				containers[i].Name, containers[i].Image, containers[i].Resources.Limits = "", "", nil
			}
		}
		template.Spec.Containers = slices.DeleteFunc(template.Spec.Containers, requestsNothing)
		template.Spec.InitContainers = slices.DeleteFunc(template.Spec.InitContainers, requestsNothing)
		shapes = append(shapes, shape{Name: set.Name, Count: set.Count, Template: template})
	}
	return digest.OfJSON(shapes)
}

func requestsNothing(container corev1.Container) bool {
	return len(container.Resources.Requests)+len(container.Resources.Claims)+len(container.Ports) == 0
}
