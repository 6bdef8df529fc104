package spark

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	nodeSelectorPrefix = k8s + "node.selector."
	schedulerKey       = k8s + "scheduler.name"
)

// resolvePlacement merges the node selectors, affinity, tolerations, priority and scheduler of the template, the conf and the role.
func (b *builder) resolvePlacement(role *role) {
	fields, pod := role.spec, &role.pod.Spec
	ownPrefix, own := role.key("node.selector."), entriesOf(fields.NodeSelector, role.path.Child("nodeSelector"))
	for _, e := range own {
		// Spark puts its keys over an executor's template, so the field must win among those too.
		if b.conf.has(ownPrefix+e.key) || b.conf.has(nodeSelectorPrefix+e.key) {
			b.conf.set(ownPrefix+e.key, e.value, e.from)
		}
	}
	pod.NodeSelector = b.labels(nil,
		entriesOf(pod.NodeSelector, role.path.Child("template", "spec", "nodeSelector")), own,
		b.conf.entries(nodeSelectorPrefix), b.conf.entries(ownPrefix))

	if fields.Affinity != nil {
		pod.Affinity = fields.Affinity
		b.checkAffinity(role.path.Child("affinity"), pod.Affinity)
	} else if pod.Affinity != nil {
		b.checkAffinity(role.path.Child("template", "spec", "affinity"), pod.Affinity)
	}
	b.checkTolerations(role.path.Child("template", "spec", "tolerations"), pod.Tolerations)
	b.checkTolerations(role.path.Child("tolerations"), fields.Tolerations)
	pod.Tolerations = append(pod.Tolerations, fields.Tolerations...)
	if class := text(fields.PriorityClassName); class != "" && b.checkName(role.path.Child("priorityClassName"), class) {
		pod.PriorityClassName, pod.Priority, pod.PreemptionPolicy = class, nil, nil
	}

	pod.SchedulerName = cmp.Or(b.conf.get(role.key("scheduler.name"), schedulerKey), pod.SchedulerName)
}

// resolveScheduling is resolvePlacement with the job's own node selector and batch scheduler.
func (r *resolver) resolveScheduling(role *role) {
	fields, pod := role.spec, &role.pod.Spec
	r.conf.setAll(nodeSelectorPrefix, r.spec.NodeSelector, specPath.Child("nodeSelector"))
	r.resolvePlacement(role)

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

func (r *resolver) setScheduler(role *role, name string, from *field.Path) {
	r.checkName(from, name)
	role.pod.Spec.SchedulerName = name
	if key := role.key("scheduler.name"); r.conf.has(key) || r.conf.has(schedulerKey) {
		r.conf.set(key, name, from)
	}
}
