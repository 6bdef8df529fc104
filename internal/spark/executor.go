package spark

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// maxPodNamePrefix leaves room in a pod's name for -exec- and any executor ID.
const maxPodNamePrefix = 237

var podNamePrefixPattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)

// prepareExecutor sets the keys that stop some versions of Spark from overriding parts of the template.
func (r *resolver) prepareExecutor() {
	executor := r.executor
	r.conf.put(executor.key("podTemplateFile"), templateDir+"/"+ExecutorTemplateKey, nil)
	r.conf.put(executor.key("podTemplateContainerName"), ExecutorContainer, nil)

	key := executor.key("podNamePrefix")
	r.conf.setDefault(key, r.meta.Name+"-"+strings.TrimPrefix(r.plan.ApplicationID, "spark-")[:16])
	// Spark turns a dot into an underscore in the pod's hostname, which Kubernetes then refuses.
	prefix := strings.ToLower(strings.ReplaceAll(r.conf.get(key), ".", "-"))
	if len(prefix) > maxPodNamePrefix || !podNamePrefixPattern.MatchString(prefix) {
		r.invalid(r.conf.origin(key), r.conf.get(key), "must be at most %d letters, digits and inner dashes", maxPodNamePrefix)
	}
	r.conf.values[key] = prefix

	r.resolveExecutorGrace()
	r.resolveDraining()
}

// resolveExecutorGrace makes the template and the key agree: Spark 4.1 reads only the key, and earlier versions only the template.
func (r *resolver) resolveExecutorGrace() {
	executor := r.executor
	key, grace := executor.key("terminationGracePeriodSeconds"), &executor.pod.Spec.TerminationGracePeriodSeconds
	switch {
	case executor.spec.TerminationGracePeriodSeconds != nil:
		r.conf.set(key, strconv.FormatInt(**grace, 10)+"s", executor.path.Child("terminationGracePeriodSeconds"))
	case r.conf.given(key):
		value := strings.Replace(strings.ToLower(r.conf.get(key)), "min", "m", 1)
		if _, err := strconv.Atoi(value); err == nil {
			value += "s"
		}
		duration, err := time.ParseDuration(value)
		if err != nil || duration < 0 {
			r.invalid(r.conf.origin(key), r.conf.get(key), "must be a time such as 30s or 2m")
		}
		*grace = new(int64(duration / time.Second))
		r.conf.values[key] = strconv.FormatInt(**grace, 10) + "s"
	case *grace != nil:
		r.conf.setDefault(key, strconv.FormatInt(**grace, 10)+"s")
	}
}

func (r *resolver) finishExecutor() {
	executor := r.executor
	if mount := executor.mountAt(confDir); mount != nil && !r.conf.boolean(executor.key("disableConfigMap")) {
		r.invalid(cmp.Or(executor.mountOrigins[mount.Name], executor.path), mount.Name,
			"is mounted at %s, where Spark mounts its own files; use spec.sparkConfigMap, or set %s to true", confDir,
			executor.key("disableConfigMap"))
	}
	r.plan.Executor = executor.assemble()

	// Spark appends these unconditionally, and a duplicate would make the pod invalid.
	template := executor.assemble()
	spec, container := &template.Spec, &template.Spec.Containers[0]
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return executor.volumesFromConf[v.Name] != "" })
	container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, r.mountedBySpark)
	container.Env = slices.DeleteFunc(container.Env, func(e corev1.EnvVar) bool { return executor.envFromConf.Has(e.Name) })
	container.Ports = slices.DeleteFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.Name == "blockmanager" })
	secrets := r.conf.list(pullSecretsKey)
	spec.ImagePullSecrets = slices.DeleteFunc(spec.ImagePullSecrets,
		func(s corev1.LocalObjectReference) bool { return slices.Contains(secrets, s.Name) })
	r.plan.executorTemplate = template
}

// mountedBySpark reports whether this is the mount that the configuration describes, and not another of the same volume.
func (r *resolver) mountedBySpark(mount corev1.VolumeMount) bool {
	dir, ok := r.executor.volumesFromConf[mount.Name]
	return ok && dir == mount.MountPath
}
