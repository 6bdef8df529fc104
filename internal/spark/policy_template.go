package spark

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

// policyContainer names Spark's container in a policy's template, which serves every kind.
const policyContainer = "spark"

// splitDefaultTemplate returns a policy's template without Spark's container, and that container.
func splitDefaultTemplate(template *stoker.PodTemplate) (pod corev1.PodTemplateSpec, spark corev1.Container) {
	pod, _ = template.Parse() // ValidatePolicy has refused one with anything to report.
	if i := containerIndex(pod.Spec.Containers, policyContainer); i >= 0 {
		spark = pod.Spec.Containers[i]
		pod.Spec.Containers = slices.Delete(pod.Spec.Containers, i, i+1)
	}
	return pod, spark
}

// applyDefaultTemplates fills in what a role's own template leaves out. ownVolumes are those that the resource lists elsewhere.
func (b *builder) applyDefaultTemplates(role *role, ofExecutors bool, ownVolumes []corev1.Volume) {
	for _, template := range b.policies.Templates(ofExecutors) {
		pod, spark := splitDefaultTemplate(template.Value)
		b.sources = append(b.sources, Source{Name: role.name + " template", From: template.From.String()})
		role.pod.Labels, role.pod.Annotations = merged(pod.Labels, role.pod.Labels), merged(pod.Annotations, role.pod.Annotations)

		spec, from := &role.pod.Spec, &pod.Spec
		from.RestartPolicy = ""
		containerName := func(c corev1.Container) string { return c.Name }
		ownContainers := slices.Concat(role.containers(), role.spec.Sidecars, role.spec.InitContainers)
		spec.Containers = fillList(spec.Containers, &from.Containers, containerName, ownContainers...)
		spec.InitContainers = fillList(spec.InitContainers, &from.InitContainers, containerName, ownContainers...)
		spec.Volumes = fillList(spec.Volumes, &from.Volumes, func(v corev1.Volume) string { return v.Name }, ownVolumes...)
		spec.Tolerations = fillList(spec.Tolerations, &from.Tolerations,
			func(t corev1.Toleration) string { return t.Key }, role.spec.Tolerations...)
		spec.ImagePullSecrets = fillList(spec.ImagePullSecrets, &from.ImagePullSecrets,
			func(s corev1.LocalObjectReference) string { return s.Name })
		spec.NodeSelector = merged(from.NodeSelector, spec.NodeSelector)
		fillUnset(spec, from)

		own := &role.container
		own.Env = fillList(own.Env, &spark.Env, func(e corev1.EnvVar) string { return e.Name })
		mounts := len(own.VolumeMounts)
		own.VolumeMounts = fillList(own.VolumeMounts, &spark.VolumeMounts,
			func(m corev1.VolumeMount) string { return m.MountPath }, role.spec.VolumeMounts...)
		b.recordMounts(role, template.From, own.VolumeMounts[mounts:])
		own.EnvFrom = slices.Concat(spark.EnvFrom, own.EnvFrom) // The last source of a variable wins.
		fillResources(&own.Resources, spark.Resources)
		spark.Resources = corev1.ResourceRequirements{}
		fillUnset(own, &spark)
	}
}

// fillList appends the defaults whose key is not in the list, nor among the entries elsewhere. It empties defaults.
func fillList[T any](list []T, defaults *[]T, key func(T) string, elsewhere ...T) []T {
	taken := slices.Concat(list, elsewhere)
	for _, entry := range *defaults {
		if !slices.ContainsFunc(taken, func(own T) bool { return key(own) == key(entry) }) {
			list = append(list, entry)
		}
	}
	*defaults = nil
	return list
}

// fillResources takes a resource's request and limit together, since a default limit may lie below the user's request.
func fillResources(own *corev1.ResourceRequirements, defaults corev1.ResourceRequirements) {
	chosen := *own.DeepCopy()
	for into, from := range map[*corev1.ResourceList]corev1.ResourceList{&own.Requests: defaults.Requests, &own.Limits: defaults.Limits} {
		for name, amount := range from {
			if _, given := requested(chosen, name); given {
				continue
			}
			if *into == nil {
				*into = corev1.ResourceList{}
			}
			(*into)[name] = amount
		}
	}
}

// fillUnset copies each field of a struct that is unset, whole.
func fillUnset[T any](into, from *T) {
	target, source := reflect.ValueOf(into).Elem(), reflect.ValueOf(from).Elem()
	for i := range target.NumField() {
		if target.Field(i).IsZero() {
			target.Field(i).Set(source.Field(i))
		}
	}
}
