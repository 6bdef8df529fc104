package kueue

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
)

var jobKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Job"}

func job() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: "team", Name: "pi", UID: "uid", Labels: map[string]string{jobconstants.QueueLabel: "main"},
		Annotations: map[string]string{},
	}}
}

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

func podSpec(requests corev1.ResourceList) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{Requests: requests}}}}
}

func podSets() []PodSet {
	return []PodSet{
		{Name: "driver", Count: 1, Template: corev1.PodTemplateSpec{Spec: podSpec(cpu("1"))}},
		{Name: "executor", Count: 3, Template: corev1.PodTemplateSpec{Spec: podSpec(cpu("500m"))}},
	}
}

func mustBuild(t *testing.T, resource *metav1.PartialObjectMetadata, sets []PodSet) *kueueapi.Workload {
	t.Helper()
	workload, err := Build(resource, jobKind, 0, sets)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return workload
}

func TestBuild(t *testing.T) {
	g := NewWithT(t)
	workload := mustBuild(t, job(), append(podSets(), PodSet{Name: "empty"}))
	g.Expect(workload.Finalizers).To(ConsistOf(kueueapi.ResourceInUseFinalizerName))
	g.Expect(metav1.IsControlledBy(workload, job())).To(BeTrue())
	g.Expect(workload.Spec.QueueName).To(BeEquivalentTo("main"))
	g.Expect(describeRequest(workload)).To(Equal("cpu=2500m for 1 driver and 3 executors"))
}

func TestBuildNamesTheBadLabel(t *testing.T) {
	for _, c := range []struct{ label, value string }{
		{jobconstants.MaxExecTimeSecondsLabel, "0"},
		{jobconstants.MaxExecTimeSecondsLabel, "1h"},
		{jobconstants.MaxExecTimeSecondsLabel, ""},
		{jobconstants.MaxExecTimeSecondsLabel, "2147483648"},
		{jobconstants.QueueLabel, "Main_Queue"},
		{jobconstants.WorkloadPriorityClassLabel, "High"},
	} {
		t.Run(c.label+"="+c.value, func(t *testing.T) {
			resource := job()
			resource.Labels[c.label] = c.value
			_, err := Build(resource, jobKind, 0, podSets())
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring("metadata.labels[" + c.label + "]")))
		})
	}
}

func TestSpecHashFollowsOnlyWhatKueueReads(t *testing.T) {
	type meta = *metav1.PartialObjectMetadata
	before := mustBuild(t, job(), podSets()).Annotations[stoker.SpecHashAnnotation]
	for name, c := range map[string]struct {
		edit    func(meta, []PodSet)
		changes bool
	}{
		"queue":            {func(m meta, _ []PodSet) { m.Labels[jobconstants.QueueLabel] = "other" }, true},
		"priority class":   {func(m meta, _ []PodSet) { m.Labels[jobconstants.WorkloadPriorityClassLabel] = "high" }, true},
		"provisioning":     {func(m meta, _ []PodSet) { m.Annotations[jobconstants.ProvReqAnnotationPrefix+"a"] = "b" }, true},
		"count":            {func(_ meta, s []PodSet) { s[1].Count++ }, true},
		"node selector":    {func(_ meta, s []PodSet) { s[0].Template.Spec.NodeSelector = map[string]string{"a": "b"} }, true},
		"other annotation": {func(m meta, _ []PodSet) { m.Annotations["note"] = "b" }, false},
		"env":              {func(_ meta, s []PodSet) { s[0].Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "TOKEN"}} }, false},
	} {
		t.Run(name, func(t *testing.T) {
			resource, sets := job(), podSets()
			c.edit(resource, sets)
			changed := mustBuild(t, resource, sets).Annotations[stoker.SpecHashAnnotation] != before
			NewWithT(t).Expect(changed).To(Equal(c.changes))
		})
	}
}

func TestWorkloadNamesAreValidAndDistinct(t *testing.T) {
	g := NewWithT(t)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "0f8fad5b-d9cb-469f-a165-70867728950e"}}
	for _, name := range []string{"pi", strings.Repeat("a", 253), strings.Repeat("a.", 100) + "a", "b" + strings.Repeat("a.", 100) + "a"} {
		resource := job()
		resource.Name = name
		ref := children.OwnerOf(jobKind, resource)
		namesake := ref
		namesake.UID = "other"
		seen := map[string]bool{}
		for _, made := range []string{baseName(ref, 0), baseName(ref, 1), baseName(namesake, 0), burstName(ref, pod)} {
			g.Expect(validation.IsDNS1123Subdomain(made)).To(BeEmpty())
			g.Expect(validation.IsValidLabelValue(made)).To(BeEmpty())
			seen[made] = true
		}
		g.Expect(seen).To(HaveLen(4))
	}
}

func TestPriorityClass(t *testing.T) {
	for name, c := range map[string]struct {
		label, driver, executor string
		want                    *kueueapi.PriorityClassRef
	}{
		"none":                {},
		"the label first":     {"w", "d", "e", kueueapi.NewWorkloadPriorityClassRef("w")},
		"then the driver's":   {"", "d", "e", kueueapi.NewPodPriorityClassRef("d")},
		"then the executors'": {"", "", "e", kueueapi.NewPodPriorityClassRef("e")},
	} {
		t.Run(name, func(t *testing.T) {
			resource, sets := job(), podSets()
			resource.Labels[jobconstants.WorkloadPriorityClassLabel] = c.label
			sets[0].Template.Spec.PriorityClassName, sets[1].Template.Spec.PriorityClassName = c.driver, c.executor
			NewWithT(t).Expect(mustBuild(t, resource, sets).Spec.PriorityClassRef).To(Equal(c.want))
		})
	}
}

func TestSchedulingTemplate(t *testing.T) {
	g := NewWithT(t)
	spec := corev1.PodSpec{ServiceAccountName: "spark", Containers: []corev1.Container{{
		Name: "main", Image: "spark", Env: []corev1.EnvVar{{Name: "TOKEN", Value: "secret"}},
		Ports: []corev1.ContainerPort{{ContainerPort: 1}, {ContainerPort: 2, HostPort: 2}},
		Resources: corev1.ResourceRequirements{Requests: cpu("1"),
			Limits: corev1.ResourceList{"cpu": resource.MustParse("2"), "gpu": resource.MustParse("1")}},
	}}}
	before := spec.DeepCopy()
	got := schedulingTemplate(
		&metav1.ObjectMeta{Annotations: map[string]string{kueueapi.PodSetRequiredTopologyAnnotation: "rack", "note": "x"}}, &spec)
	g.Expect(got).To(BeComparableTo(corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{kueueapi.PodSetRequiredTopologyAnnotation: "rack"}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: "spark", Ports: []corev1.ContainerPort{{ContainerPort: 2, HostPort: 2}},
			Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{"cpu": resource.MustParse("1"), "gpu": resource.MustParse("1")},
				Limits:   before.Containers[0].Resources.Limits,
			},
		}}},
	}))
	g.Expect(&spec).To(BeComparableTo(before))
}
