package spark

import (
	"cmp"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	podresource "k8s.io/component-helpers/resource"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/spark/podgroup"
)

const (
	volcano  = "volcano"
	yuniKorn = "yunikorn"

	volcanoGroupAnnotation = "scheduling.k8s.io/group-name"
)

var batchOptionsPath = specPath.Child("batchSchedulerOptions")

// resolveBatchScheduler tells a gang scheduler what the job needs, from the same pods that will run.
func (r *resolver) resolveBatchScheduler() {
	name, path := text(r.spec.BatchScheduler), specPath.Child("batchScheduler")
	options := cmp.Or(r.spec.BatchSchedulerOptions, &v1beta2.BatchSchedulerConfiguration{})
	if !r.opts.EnableBatchScheduler {
		if name != "" {
			r.warn(path, "only sets the pods' schedulerName: the operator runs without --enable-batch-scheduler")
		}
		r.ignoreBatchOptions(options, "the operator runs without --enable-batch-scheduler")
		return
	}
	if name == "" && r.driver.pod.Spec.SchedulerName == r.opts.DefaultBatchScheduler {
		name = r.opts.DefaultBatchScheduler
	}
	switch {
	case name == "":
		r.ignoreBatchOptions(options, "spec.batchScheduler is not set")
	case name == volcano:
		r.joinVolcanoGroup(options)
	case name == yuniKorn:
		r.declareTaskGroups(options)
	case slices.Contains(r.opts.KubeSchedulerNames, name):
		r.joinPluginsGroup()
		r.ignoreBatchOptions(options, "this scheduler takes no options")
	default:
		r.errs = append(r.errs, field.NotSupported(path, name, append([]string{volcano, yuniKorn}, r.opts.KubeSchedulerNames...)))
	}
}

func (r *resolver) ignoreBatchOptions(options *v1beta2.BatchSchedulerConfiguration, why string) {
	if text(options.Queue) != "" {
		r.warn(batchOptionsPath.Child("queue"), "is ignored: %s", why)
	}
	if text(options.PriorityClassName) != "" {
		r.warn(batchOptionsPath.Child("priorityClassName"), "is ignored: %s", why)
	}
	if len(options.Resources) > 0 {
		r.warn(batchOptionsPath.Child("resources"), "is ignored: %s", why)
	}
}

func (r *resolver) joinVolcanoGroup(options *v1beta2.BatchSchedulerConfiguration) {
	if r.driver.pod.Annotations[volcanoGroupAnnotation] != "" {
		r.ignoreBatchOptions(options, "the driver already names a PodGroup")
		return
	}
	group := &podgroup.Volcano{
		ObjectMeta: r.childMeta("spark-"+r.meta.Name+"-pg", nil, nil),
		// Only the driver can be a member at first: it creates the others.
		Spec: podgroup.Spec{MinMember: 1, MinResources: options.Resources, Queue: text(options.Queue),
			PriorityClassName: text(options.PriorityClassName)},
	}
	if len(options.Resources) == 0 {
		group.Spec.MinResources = r.initialRequests()
	}
	r.plan.before = append(r.plan.before, group)
	for _, role := range r.roles() {
		r.setPodAnnotation(role, volcanoGroupAnnotation, group.Name)
	}
}

func (r *resolver) joinPluginsGroup() {
	// The name is also a label value.
	name := r.meta.Name + "-pg"
	if len(name) > validation.LabelValueMaxLength {
		name = serviceName(r.meta.Name, "pg")
	}
	r.plan.before = append(r.plan.before, &podgroup.SchedulerPlugins{
		ObjectMeta: r.childMeta(name, nil, nil),
		Spec:       podgroup.Spec{MinMember: 1, MinResources: r.initialRequests()},
	})
	for _, role := range r.roles() {
		r.setPodLabel(role, "scheduling.x-k8s.io/pod-group", name)
	}
}

// taskGroup is an entry of YuniKorn's task-groups annotation.
type taskGroup struct {
	Name                      string                            `json:"name"`
	MinMember                 int32                             `json:"minMember"`
	MinResource               corev1.ResourceList               `json:"minResource"`
	NodeSelector              map[string]string                 `json:"nodeSelector,omitempty"`
	Tolerations               []corev1.Toleration               `json:"tolerations,omitempty"`
	Affinity                  *corev1.Affinity                  `json:"affinity,omitempty"`
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
	Labels                    map[string]string                 `json:"labels,omitempty"`
}

func (r *resolver) declareTaskGroups(options *v1beta2.BatchSchedulerConfiguration) {
	var groups []taskGroup
	for _, role := range r.roles() {
		if queue := text(options.Queue); queue != "" &&
			r.check(batchOptionsPath.Child("queue"), queue, validation.IsValidLabelValue(queue)) {
			r.setPodLabel(role, "queue", queue)
		}
		group := taskGroup{
			Name: "spark-" + role.name, MinMember: 1, MinResource: role.requests(),
			NodeSelector: role.pod.Spec.NodeSelector, Tolerations: role.pod.Spec.Tolerations, Affinity: role.pod.Spec.Affinity,
			TopologySpreadConstraints: role.pod.Spec.TopologySpreadConstraints,
			// Placeholder pods get these labels, and must not be mistaken for Spark's pods.
			Labels: inheritedLabels(role.pod.Labels),
		}
		if role == r.executor {
			group.MinMember = r.plan.InitialExecutors
		}
		if group.MinMember > 0 {
			groups = append(groups, group)
			r.setPodAnnotation(role, "yunikorn.apache.org/task-group-name", group.Name)
		}
	}
	encoded, err := json.Marshal(groups)
	if err != nil {
		r.refuse(specPath.Child("batchScheduler"), "encoding YuniKorn's task groups: %v", err)
	}
	r.setPodAnnotation(r.driver, "yunikorn.apache.org/task-groups", string(encoded))
	r.ignoreBatchOptions(&v1beta2.BatchSchedulerConfiguration{PriorityClassName: options.PriorityClassName, Resources: options.Resources},
		"only Volcano takes this option")
}

func (r *role) requests() corev1.ResourceList {
	return podresource.PodRequests(&corev1.Pod{Spec: r.assemble().Spec}, podresource.PodResourcesOptions{})
}

// initialRequests is the sum of what the driver and its first executors request.
func (r *resolver) initialRequests() corev1.ResourceList {
	total := r.driver.requests()
	if r.plan.InitialExecutors == 0 {
		return total
	}
	for name, request := range r.executor.requests() {
		request.Mul(int64(r.plan.InitialExecutors))
		request.Add(total[name])
		total[name] = request
	}
	return total
}
