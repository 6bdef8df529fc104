package kueue

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestShape(t *testing.T) {
	cpu := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
	}
	shapeAfter := func(edit func(*PodSet, *corev1.PodSpec)) string {
		set := PodSet{Name: "worker", Count: 2}
		set.Template.Spec.Containers = []corev1.Container{{Name: "worker", Image: "spark:1",
			Resources: corev1.ResourceRequirements{Requests: cpu("1")}}}
		edit(&set, &set.Template.Spec)
		shape, err := Shape([]PodSet{set})
		if err != nil {
			t.Fatal(err)
		}
		return shape
	}
	before := shapeAfter(func(*PodSet, *corev1.PodSpec) {})
	for name, tc := range map[string]struct {
		edit    func(*PodSet, *corev1.PodSpec)
		changes bool
	}{
		"image":            {func(_ *PodSet, s *corev1.PodSpec) { s.Containers[0].Image = "spark:2" }, false},
		"environment":      {func(_ *PodSet, s *corev1.PodSpec) { s.Containers[0].Env = []corev1.EnvVar{{Name: "A"}} }, false},
		"limit":            {func(_ *PodSet, s *corev1.PodSpec) { s.Containers[0].Resources.Limits = cpu("4") }, false},
		"spelling":         {func(_ *PodSet, s *corev1.PodSpec) { s.Containers[0].Resources.Requests = cpu("1000m") }, false},
		"a free container": {func(_ *PodSet, s *corev1.PodSpec) { s.InitContainers = []corev1.Container{{Name: "prepare"}} }, false},
		"label":            {func(set *PodSet, _ *corev1.PodSpec) { set.Template.Labels = map[string]string{"team": "ads"} }, false},
		"volume":           {func(_ *PodSet, s *corev1.PodSpec) { s.Volumes = []corev1.Volume{{Name: "scratch"}} }, false},
		"request":          {func(_ *PodSet, s *corev1.PodSpec) { s.Containers[0].Resources.Requests = cpu("2") }, true},
		"count":            {func(set *PodSet, _ *corev1.PodSpec) { set.Count = 3 }, true},
		"node selector":    {func(_ *PodSet, s *corev1.PodSpec) { s.NodeSelector = map[string]string{"pool": "spot"} }, true},
		"a sidecar with only a limit": {func(_ *PodSet, s *corev1.PodSpec) {
			s.Containers = append(s.Containers, corev1.Container{Name: "proxy", Resources: corev1.ResourceRequirements{Limits: cpu("1")}})
		}, true},
	} {
		if changed := shapeAfter(tc.edit) != before; changed != tc.changes {
			t.Errorf("%s: changed is %v, want %v", name, changed, tc.changes)
		}
	}
}
