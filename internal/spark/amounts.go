package spark

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/limits"
)

// checkPlannedAmounts refuses resources that are out of range in the driver, or in the floor of executors.
func (r *resolver) checkPlannedAmounts() {
	countPath := r.conf.origin(instancesKey)
	switch {
	case r.plan.Dynamic && r.conf.has(dynamicPrefix+"minExecutors"):
		countPath = r.conf.origin(dynamicPrefix + "minExecutors")
	case r.plan.Dynamic:
		countPath = r.conf.origin(streamingPrefix + "minExecutors")
	case r.spec.Executor.MinInstances != nil:
		countPath = r.executor.path.Child("minInstances")
	}
	r.checkAmounts(r.driver, &r.plan.Driver.Spec, 1, r.driver.path)
	r.checkAmounts(r.executor, &r.plan.Executor.Spec, r.plan.Floor, countPath)
}

// checkAmounts reports what is out of range in count of a role's pods, each at the field that the user wrote.
func (b *builder) checkAmounts(role *role, pod *corev1.PodSpec, count int32, countPath *field.Path) {
	for _, violation := range limits.CheckResources(pod, count) {
		switch {
		case violation.Total:
			b.refuse(countPath, "%s", violation.Problem)
		case violation.Field == nil:
			b.refuse(role.path, "%s", violation.Problem)
		case violation.Container != role.container.Name:
			b.refuse(role.pathOfContainer(violation.Container).Child(violation.Field.String()), "%s", violation.Problem)
		default:
			if from := b.originOfAmount(role, violation); from != nil {
				b.refuse(from, "the Spark container's %s %s", violation.Resource, violation.Problem)
			} else {
				b.refuse(role.containerPath.Child(violation.Field.String()), "%s", violation.Problem)
			}
		}
	}
}

// pathOfContainer finds a container other than Spark's. For no name it gives the path of the pod's spec.
func (r *role) pathOfContainer(name string) *field.Path {
	if path := r.templateContainers[name]; path != nil && name != "" {
		return path
	}
	if at := containerIndex(r.spec.Sidecars, name); at >= 0 {
		return r.path.Child("sidecars").Index(at)
	}
	if at := containerIndex(r.spec.InitContainers, name); at >= 0 {
		return r.path.Child("initContainers").Index(at)
	}
	return r.path.Child("template", "spec")
}

// originOfAmount is the field or key that an amount of the Spark container follows from, or nil if that is the template.
func (b *builder) originOfAmount(role *role, violation limits.Violation) *field.Path {
	origins := b.conf.origins
	switch violation.Resource {
	case corev1.ResourceCPU:
		if violation.Limit {
			return origins[role.key("limit.cores")]
		}
		return cmp.Or(origins[role.key("request.cores")], origins[role.sparkKey("cores")])
	case corev1.ResourceMemory:
		return b.largestMemoryOrigin(role)
	}
	if gpu := role.spec.GPU; gpu != nil && gpu.Name == string(violation.Resource) {
		return role.path.Child("gpu", "quantity")
	}
	return nil
}

// largestMemoryOrigin returns the field of the largest part of a container's memory, which is most likely the mistake.
func (b *builder) largestMemoryOrigin(role *role) *field.Path {
	var from *field.Path
	var largest int64
	keys := []string{role.sparkKey("memory"), role.sparkKey("memoryOverhead"), role.sparkKey("minMemoryOverhead")}
	if role.name == stoker.RoleExecutor {
		keys = append(keys, offHeapKey, role.sparkKey("pyspark.memory"))
	}
	for _, key := range keys {
		if size, err := parseSize(b.conf.get(key), mebibyte); err == nil && size > largest && b.conf.origins[key] != nil {
			from, largest = b.conf.origins[key], size
		}
	}
	if b.conf.has(role.sparkKey("memory")) && b.memoryLimit(role, 0) > largest {
		return role.path.Child("memoryLimit")
	}
	return from
}
