package pods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

// HasGate reports whether the pod spec carries the named scheduling gate.
func HasGate(spec *corev1.PodSpec, name string) bool {
	return slices.Contains(spec.SchedulingGates, corev1.PodSchedulingGate{Name: name})
}

// AddGate adds a scheduling gate, unless it is there.
func AddGate(spec *corev1.PodSpec, name string) {
	if !HasGate(spec, name) {
		spec.SchedulingGates = append(spec.SchedulingGates, corev1.PodSchedulingGate{Name: name})
	}
}

// LiftGate removes a scheduling gate.
func LiftGate(spec *corev1.PodSpec, name string) {
	spec.SchedulingGates = slices.DeleteFunc(spec.SchedulingGates, func(gate corev1.PodSchedulingGate) bool { return gate.Name == name })
}

// AwaitsQuota reports whether the pod is live and still has Stoker's scheduling gate.
func AwaitsQuota(pod *corev1.Pod) bool { return Live(pod) && HasGate(&pod.Spec, stoker.QuotaGate) }
