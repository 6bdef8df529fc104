package spark

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	nodeSelectorPrefix = k8s + "node.selector."
	schedulerKey       = k8s + "scheduler.name"
)

func (r *resolver) resolveScheduling(role *role) {
	fields, pod := role.spec, &role.pod.Spec
	r.conf.setAll(nodeSelectorPrefix, r.spec.NodeSelector, specPath.Child("nodeSelector"))
	ownPrefix, own := role.key("node.selector."), entriesOf(fields.NodeSelector, role.path.Child("nodeSelector"))
	for _, e := range own {
		// Spark puts its keys over an executor's template, so the field must win among those too.
		if r.conf.has(ownPrefix+e.key) || r.conf.has(nodeSelectorPrefix+e.key) {
			r.conf.set(ownPrefix+e.key, e.value, e.from)
		}
	}
	pod.NodeSelector = r.labels(nil,
		entriesOf(pod.NodeSelector, role.path.Child("template", "spec", "nodeSelector")), r.conf.entries(nodeSelectorPrefix), r.conf.entries(ownPrefix), own)

	pod.Affinity = cmp.Or(fields.Affinity, pod.Affinity)
	r.checkTolerations(role.path.Child("template", "spec", "tolerations"), pod.Tolerations)
	r.checkTolerations(role.path.Child("tolerations"), fields.Tolerations)
	pod.Tolerations = append(pod.Tolerations, fields.Tolerations...)
	if class := text(fields.PriorityClassName); class != "" && r.checkName(role.path.Child("priorityClassName"), class) {
		pod.PriorityClassName, pod.Priority, pod.PreemptionPolicy = class, nil, nil
	}

	pod.SchedulerName = cmp.Or(r.conf.get(role.key("scheduler.name"), schedulerKey), pod.SchedulerName)
	scheduler, batch := text(fields.SchedulerName), text(r.spec.BatchScheduler)
	switch {
	case batch != "":
		if scheduler != "" && scheduler != batch {
			r.warn(role.path.Child("schedulerName"), "is overridden by spec.batchScheduler")
		}
		r.setScheduler(role, batch, specPath.Child("batchScheduler"))
	case scheduler != "":
		r.setScheduler(role, scheduler, role.path.Child("schedulerName"))
	case pod.SchedulerName == "" && r.opts.EnableBatchScheduler:
		pod.SchedulerName = r.opts.DefaultBatchScheduler
	}
}

func (f *findings) checkTolerations(path *field.Path, tolerations []corev1.Toleration) {
	for i, toleration := range tolerations {
		if toleration.Key != "" {
			f.check(path.Index(i).Child("key"), toleration.Key, validation.IsQualifiedName(toleration.Key))
		}
	}
}

func (r *resolver) setScheduler(role *role, name string, from *field.Path) {
	r.checkName(from, name)
	role.pod.Spec.SchedulerName = name
	if key := role.key("scheduler.name"); r.conf.has(key) || r.conf.has(schedulerKey) {
		r.conf.set(key, name, from)
	}
}
