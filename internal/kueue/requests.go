package kueue

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/internal/limits"
)

// schedulingTemplate keeps what decides how much a pod takes and where it can run, as a valid pod spec.
// Leaving out the rest keeps a backlog small, and env values away from those who may read Workloads.
func schedulingTemplate(meta *metav1.ObjectMeta, spec *corev1.PodSpec) corev1.PodTemplateSpec {
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		RestartPolicy:             spec.RestartPolicy,
		Containers:                schedulingContainers(spec.Containers, spec.HostNetwork),
		InitContainers:            schedulingContainers(spec.InitContainers, spec.HostNetwork),
		Resources:                 spec.Resources,
		ResourceClaims:            spec.ResourceClaims,
		RuntimeClassName:          spec.RuntimeClassName,
		Overhead:                  spec.Overhead,
		NodeSelector:              spec.NodeSelector,
		Affinity:                  spec.Affinity,
		Tolerations:               spec.Tolerations,
		TopologySpreadConstraints: spec.TopologySpreadConstraints,
		PriorityClassName:         spec.PriorityClassName,
		HostNetwork:               spec.HostNetwork,
	}}
	if topology := withPrefix(meta.Annotations, topologyAnnotationPrefix); len(topology) > 0 {
		template.Annotations = topology
	}
	return *template.DeepCopy()
}

func schedulingContainers(containers []corev1.Container, hostNetwork bool) []corev1.Container {
	var slim []corev1.Container
	for i := range containers {
		from := &containers[i]
		to := corev1.Container{Name: from.Name, Image: from.Image, RestartPolicy: from.RestartPolicy, Resources: *from.Resources.DeepCopy()}
		limits.RequestWhatIsLimited(&to.Resources) // Kueue would charge a LimitRange's default instead.
		for _, port := range from.Ports {
			if hostNetwork || port.HostPort != 0 {
				to.Ports = append(to.Ports, port)
			}
		}
		slim = append(slim, to)
	}
	return slim
}

func podRequests(spec *corev1.PodSpec) corev1.ResourceList {
	return resourcehelper.PodRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
}

// Requests sums what a Workload's pods request.
func Requests(workload *kueueapi.Workload) corev1.ResourceList {
	total := corev1.ResourceList{}
	for i := range workload.Spec.PodSets {
		set := &workload.Spec.PodSets[i]
		for name, each := range podRequests(&set.Template.Spec) {
			sum := times(each, set.Count)
			sum.Add(total[name])
			total[name] = sum
		}
	}
	return total
}

func times(quantity resource.Quantity, count int32) resource.Quantity {
	product := quantity.DeepCopy()
	product.Mul(int64(count))
	return product
}

// describeRequest gives, for example, "cpu=3, memory=4224Mi for 1 driver and 2 executors".
func describeRequest(workload *kueueapi.Workload) string {
	var counts []string
	for i := range workload.Spec.PodSets {
		set := &workload.Spec.PodSets[i]
		count := fmt.Sprintf("%d %s", set.Count, set.Name)
		if set.Count != 1 {
			count += "s"
		}
		counts = append(counts, count)
	}
	return describeAmounts(Requests(workload)) + " for " + strings.Join(counts, " and ")
}

func describeAmounts(requests corev1.ResourceList) string {
	var each []string
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		amount := requests[name]
		each = append(each, fmt.Sprintf("%s=%s", name, amount.String()))
	}
	return strings.Join(each, ", ")
}
