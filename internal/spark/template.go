package spark

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
)

// loadTemplates starts each role from its template.
func (r *resolver) loadTemplates() {
	for _, role := range r.roles() {
		path := role.path.Child("template")
		template, report := role.spec.Template.Parse()
		r.refuseBadValues(path, report.BadValues)
		for _, unknown := range report.UnknownFields {
			if unknown != "apiVersion" && unknown != "kind" {
				r.warn(path.Child(unknown), "is ignored: a pod template has no such field")
			}
		}
		role.pod = template
		r.checkVolumeNames(path.Child("spec", "volumes"), template.Spec.Volumes)
		r.dropManagedTemplateFields(role, path)
		r.takeSparkContainer(role, path.Child("spec"))
		// Check the template's amounts now. Later steps merge them with other fields, and could not name their origin.
		r.checkAmounts(role, new(role.assemble().Spec), 1, role.path)
		r.applyDefaultTemplates(role, role == r.executor, r.spec.Volumes)
	}
}

// dropManagedTemplateFields removes the fields that Spark or Stoker sets itself, with a warning.
func (b *builder) dropManagedTemplateFields(role *role, path *field.Path) {
	meta, spec := role.pod.ObjectMeta, &role.pod.Spec
	role.pod.ObjectMeta = metav1.ObjectMeta{Labels: meta.Labels, Annotations: meta.Annotations}
	for _, ignored := range []struct {
		given bool
		path  *field.Path
	}{
		{meta.Name != "", path.Child("metadata", "name")},
		{meta.GenerateName != "", path.Child("metadata", "generateName")},
		{meta.Namespace != "" && meta.Namespace != b.meta.Namespace, path.Child("metadata", "namespace")},
		{len(meta.OwnerReferences) > 0, path.Child("metadata", "ownerReferences")},
		{len(meta.Finalizers) > 0, path.Child("metadata", "finalizers")},
		{spec.RestartPolicy != "" && spec.RestartPolicy != corev1.RestartPolicyNever, path.Child("spec", "restartPolicy")},
		{role.name == stoker.RoleExecutor && spec.Hostname != "", path.Child("spec", "hostname")},
		{len(spec.EphemeralContainers) > 0, path.Child("spec", "ephemeralContainers")},
	} {
		if ignored.given {
			b.warn(ignored.path, "is ignored: a template cannot set this on a Spark pod")
		}
	}
	spec.RestartPolicy, spec.EphemeralContainers = corev1.RestartPolicyNever, nil
	if role.name == stoker.RoleExecutor {
		spec.Hostname = ""
	}

	spec.SchedulingGates = slices.DeleteFunc(spec.SchedulingGates, func(gate corev1.PodSchedulingGate) bool {
		if isQuotaKey(gate.Name) {
			b.warn(path.Child("spec", "schedulingGates"), "%s is ignored: that prefix is reserved", gate.Name)
		}
		return isQuotaKey(gate.Name)
	})
	if b.queued && spec.NodeName != "" {
		b.refuse(path.Child("spec", "nodeName"),
			"a pod that bypasses the scheduler cannot wait for quota; use a node selector on kubernetes.io/hostname")
	}
}

// takeSparkContainer picks the template's container for Spark, and gives it the name that clients expect.
func (r *resolver) takeSparkContainer(role *role, path *field.Path) {
	spec := &role.pod.Spec
	chosen := containerIndex(spec.Containers, role.containerName())
	if name := r.spec.SparkConf[role.key("podTemplateContainerName")]; chosen < 0 && name != "" {
		chosen = containerIndex(spec.Containers, name)
	}
	chosen = max(chosen, 0)
	role.containerPath = path.Child("containers").Index(chosen)

	names := sets.New(role.containerName())
	for i, container := range spec.Containers {
		if i == chosen {
			r.recordMounts(role, role.containerPath, container.VolumeMounts)
		} else {
			r.checkTemplateContainer(role, path.Child("containers").Index(i), container, names)
		}
	}
	for i, container := range spec.InitContainers {
		r.checkTemplateContainer(role, path.Child("initContainers").Index(i), container, names)
	}

	if len(spec.Containers) > 0 {
		role.container = spec.Containers[chosen]
		spec.Containers = slices.Delete(spec.Containers, chosen, chosen+1)
	}
	role.renameSparkContainer()
	if len(role.container.Args) > 0 && len(role.container.Command) == 0 {
		r.warn(role.containerPath.Child("args"), "come before Spark's own, so a stock Spark image runs them instead of Spark")
	}
}

func (b *builder) checkTemplateContainer(role *role, path *field.Path, container corev1.Container, names sets.Set[string]) {
	role.templateContainers[container.Name] = path
	b.checkContainer(role, path, container, names)
}

func (r *role) renameSparkContainer() {
	old := r.container.Name
	r.container.Name = r.containerName()
	follow := func(ref *corev1.ResourceFieldSelector) {
		if ref != nil && old != "" && ref.ContainerName == old {
			ref.ContainerName = r.container.Name
		}
	}
	for _, container := range r.containers() {
		for _, env := range container.Env {
			if env.ValueFrom != nil {
				follow(env.ValueFrom.ResourceFieldRef)
			}
		}
	}
	for _, volume := range r.pod.Spec.Volumes {
		if volume.DownwardAPI != nil {
			for _, item := range volume.DownwardAPI.Items {
				follow(item.ResourceFieldRef)
			}
		}
	}
}
