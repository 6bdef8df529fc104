package spark

import (
	"slices"
	"strings"
)

const (
	allocatorKey = k8s + "allocation.pods.allocator"
	pluginsKey   = "spark.plugins"
	// backendPackage holds the classes with which a driver runs executors on Kubernetes.
	backendPackage = "org.apache.spark.scheduler.cluster.k8s."
)

// keepExecutorsInView turns off the features of Spark that would hide executors, or their size, from Stoker.
func (r *resolver) keepExecutorsInView() {
	switch from := r.conf.origin(allocatorKey); strings.TrimPrefix(r.conf.get(allocatorKey), backendPackage) {
	case "", "direct", "ExecutorPodsAllocator":
	case "statefulset", "StatefulSetPodsAllocator", "deployment", "DeploymentPodsAllocator":
		r.warn(from, "is replaced by direct: a StatefulSet or a Deployment would bring back the executors that Stoker stops")
		r.conf.put(allocatorKey, "direct", nil)
	default:
		r.warn(from, "names an allocator that Stoker does not know; it follows and stops only executors that the driver pod owns")
	}

	if !r.queued {
		return
	}
	const resizePlugin = backendPackage + "ExecutorResizePlugin"
	if plugins := r.conf.list(pluginsKey); slices.Contains(plugins, resizePlugin) {
		r.warn(r.conf.origin(pluginsKey), "ExecutorResizePlugin is left out: it would raise an executor's memory beyond its quota")
		r.conf.values[pluginsKey] = joinList(slices.DeleteFunc(plugins, func(plugin string) bool { return plugin == resizePlugin }))
	}
}
