package spark

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/internal/policy"
)

// capDynamicAllocation makes a policy's limit the maximum of a job that names none.
func (r *resolver) capDynamicAllocation() {
	limit := r.policies.MaxExecutors()
	for _, prefix := range []string{dynamicPrefix, streamingPrefix} {
		if on, _ := parseBool(r.conf.get(prefix + "enabled")); on && limit.From != nil {
			key := prefix + "maxExecutors"
			given, err := strconv.Atoi(r.conf.get(key))
			if r.conf.get(key) == "" || r.conf.isDefault(key) && err == nil && given > int(limit.Value) {
				r.conf.put(key, strconv.Itoa(int(limit.Value)), limit.From)
			}
		}
	}
}

// checkPolicyLimits goes by the finished plan, so it does not matter how a value was spelt.
func (r *resolver) checkPolicyLimits() {
	if len(r.policies) == 0 {
		return
	}
	r.checkForbiddenKeys(r.spec.SparkConf)
	r.checkPriorityLabel()
	r.checkPodLimits(r.driver, &r.plan.Driver.Spec)
	if r.plan.Floor == 0 {
		return
	}
	executor := r.plan.Executor.Spec.DeepCopy()
	if limit := r.plan.ExecutorMemoryLimit; limit != nil {
		executor.Containers[0].Resources.Limits[corev1.ResourceMemory] = *limit
	}
	r.checkPodLimits(r.executor, executor)
	key := instancesKey
	if r.plan.Dynamic && r.plan.MaxExecutors >= r.plan.InitialExecutors {
		if key = dynamicPrefix + "maxExecutors"; r.conf.get(streamingPrefix+"enabled") == "true" {
			key = streamingPrefix + "maxExecutors"
		}
	}
	r.checkCount(r.conf.origin(key), max(r.plan.MaxExecutors, r.plan.InitialExecutors))
}

func (c *clusterResolver) checkPolicyLimits() {
	c.checkForbiddenKeys(c.cluster.Spec.SparkConf)
	c.checkPriorityLabel()
	c.checkPodLimits(c.master.role, &c.result.Master.Spec.Template.Spec)
	c.checkPodLimits(c.worker.role, &c.result.Worker.Spec.Template.Spec)
	c.checkCount(instanceConfigPath, c.result.Workers.Max)
}

func (b *builder) checkCount(from *field.Path, count int32) {
	if limit := b.policies.MaxExecutors(); limit.From != nil && count > limit.Value {
		b.refuse(from, "asks for %d, and %s is %d", count, limit.From, limit.Value)
	}
}

func (b *builder) checkDeadline(seconds *int64) {
	if limit := b.policies.MaxActiveDeadlineSeconds(); !b.active && limit.From != nil && seconds != nil && *seconds > limit.Value {
		b.refuse(specPath.Child("activeDeadlineSeconds"), "asks for %d, and %s is %d", *seconds, limit.From, limit.Value)
	}
}

func (b *builder) checkPriorityLabel() {
	const label = jobconstants.WorkloadPriorityClassLabel
	class := b.policies.PriorityClass()
	if own := b.meta.Labels[label]; own != "" {
		class = policy.Setting[string]{Value: own, From: field.NewPath("metadata", "labels").Key(label)}
	}
	if why := b.policies.CheckPriorityClass(class.Value); why != "" && !b.active {
		b.refuse(class.From, "%s", why)
	}
}

var (
	// systemProperty finds a property that the driver's JVM would hand to Spark.
	systemProperty = regexp.MustCompile(`-D["']?(spark\.[^\s="']+)`)
	// limitedKeys have fields and limits of their own, so forbidding one closes only its spelling in sparkConf.
	limitedKeys = kubernetesKeys(`((driver|executor)\.)?container\.image|authenticate\.(driver|executor)\.serviceAccountName`)
)

func (b *builder) checkForbiddenKeys(sparkConf map[string]string) {
	check := func(key string, from *field.Path) {
		if why := b.policies.CheckKey(key); why != "" {
			b.refuse(from, "%s", why)
		}
	}
	for _, key := range sortedKeys(sparkConf) {
		if strings.TrimSpace(sparkConf[key]) != "" {
			check(key, specPath.Child("sparkConf").Key(key))
		}
	}
	for _, key := range sortedKeys(b.conf.origins) {
		if b.conf.setByUser(key) && !limitedKeys.MatchString(key) {
			check(key, b.conf.origin(key))
		}
	}
	for _, key := range []string{"spark.driver.defaultJavaOptions", "spark.driver.extraJavaOptions"} {
		for _, match := range systemProperty.FindAllStringSubmatch(b.conf.get(key), -1) {
			if b.conf.setByUser(key) {
				check(match[1], b.conf.origin(key))
			}
		}
	}
}

func (b *builder) checkPodLimits(role *role, spec *corev1.PodSpec) {
	for _, violation := range b.policies.CheckPod(spec) {
		b.refuse(b.fieldBehind(role, violation), "for the %s, %s", role.name, violation.Message)
	}
}

// fieldBehind returns the field that the user would change to keep to a limit.
func (b *builder) fieldBehind(role *role, violation policy.Violation) *field.Path {
	origins, template := b.conf.origins, role.path.Child("template", "spec")
	switch violation.Subject {
	case policy.Image:
		if violation.Name != role.container.Name {
			if containerIndex(role.spec.Sidecars, violation.Name) >= 0 {
				return role.path.Child("sidecars")
			}
			if containerIndex(role.spec.InitContainers, violation.Name) >= 0 {
				return role.path.Child("initContainers")
			}
			if path := role.templateContainers[violation.Name]; path != nil {
				return path.Child("image")
			}
		}
		return cmp.Or(origins[role.key("container.image")], origins[imageKey], role.containerPath.Child("image"))
	case policy.ServiceAccount:
		return cmp.Or(origins[accountKey(role)], template.Child("serviceAccountName"))
	case policy.PriorityClass:
		if text(role.spec.PriorityClassName) != "" {
			return role.path.Child("priorityClassName")
		}
		return template.Child("priorityClassName")
	default:
		switch corev1.ResourceName(violation.Name) {
		case corev1.ResourceCPU:
			return cmp.Or(origins[role.key("limit.cores")], origins[role.key("request.cores")], origins[role.sparkKey("cores")], role.path)
		case corev1.ResourceMemory:
			if text(role.spec.MemoryLimit) != "" {
				return role.path.Child("memoryLimit")
			}
			return cmp.Or(origins[role.sparkKey("memory")], origins[role.sparkKey("memoryOverhead")], role.path)
		default:
			return role.path
		}
	}
}
