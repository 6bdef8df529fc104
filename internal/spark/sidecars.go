package spark

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

func isNativeSidecar(container corev1.Container) bool {
	return ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

// moveNativeSidecars makes an init container of each sidecar with restartPolicy Always. Only there does the kubelet stop it
// after Spark, and leave it out of the pod's phase. They go last, so that they still start after the init containers have ended.
func moveNativeSidecars(pod *corev1.PodSpec) {
	for _, container := range pod.Containers {
		if isNativeSidecar(container) {
			pod.InitContainers = append(pod.InitContainers, container)
		}
	}
	pod.Containers = slices.DeleteFunc(pod.Containers, isNativeSidecar)
}

// warnAboutPlainSidecars names the containers that can fail the driver pod of a job that succeeded.
// Call it while the role's pod has only the template's containers.
func (r *resolver) warnAboutPlainSidecars(role *role) {
	// Clients read the pod's phase only for an application's driver.
	if role != r.driver || r.owner.Kind != v1beta2.SparkApplicationKind.Kind {
		return
	}
	check := func(path *field.Path, container corev1.Container) {
		if !isNativeSidecar(container) {
			r.warn(path, "unless it exits with 0 when Spark ends, the driver pod ends as Failed, and Airflow fails a job that succeeded; "+
				"add restartPolicy: Always to this container to make it a native sidecar")
		}
	}
	template, index := role.path.Child("template", "spec", "containers"), 0
	for _, container := range role.pod.Spec.Containers {
		if template.Index(index).String() == role.containerPath.String() {
			index++ // The Spark container has been taken out of the list.
		}
		check(template.Index(index), container)
		index++
	}
	for i, container := range role.spec.Sidecars {
		// One that repeats a container of the template is ignored or refused.
		if containerIndex(role.pod.Spec.Containers, container.Name) < 0 {
			check(role.path.Child("sidecars").Index(i), container)
		}
	}
}
