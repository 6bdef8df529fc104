package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/policy"
	"github.com/stoker-operator/stoker/internal/schedules"
	"github.com/stoker-operator/stoker/internal/spark"
)

// planned is what the operator would make of a resource.
type planned struct {
	policies policy.Set
	sources  []spark.Source
	errs     field.ErrorList
	warnings []spark.Warning
	summary  []string
	objects  []client.Object
}

// planResource plans a resource with the same functions as the controllers.
func planResource(object client.Object, options spark.Options, policies policy.Set) (*planned, error) {
	p, run := &planned{policies: policies}, spark.Run{Queued: kueue.QueueFor(object, policies) != "", Policies: policies}
	switch o := object.(type) {
	case *v1beta2.ScheduledSparkApplication:
		return planSchedule(o, schedules.Check{Options: options, Policies: policies}, time.Now())
	case *v1beta2.SparkApplication:
		plan, errs := spark.Resolve(o, options, run)
		if p.errs = errs; len(errs) == 0 {
			return p, p.addDriverAndExecutors(o, v1beta2.SparkApplicationKind, plan, plan.PodSets())
		}
	case *v1alpha1.SparkConnect:
		plan, errs := spark.ResolveConnect(o, run)
		if p.errs = errs; len(errs) == 0 {
			p.objects = append(p.objects, plan.Service)
			if route, err := plan.Route(o.Name, options); err != nil {
				return p, err
			} else if route != nil {
				p.objects = append(p.objects, route)
			}
			return p, p.addDriverAndExecutors(o, v1alpha1.SparkConnectKind, plan.Plan, plan.PodSets())
		}
	case *apachev1.SparkCluster:
		plan, errs := spark.ResolveCluster(o, run)
		if p.errs = errs; len(errs) == 0 {
			p.warnings = plan.Warnings
			if run.Queued {
				gate(&plan.Master.Spec.Template)
				gate(&plan.Worker.Spec.Template)
			}
			p.objects = slices.Concat(plan.Persistent, []client.Object{plan.Master, plan.Worker}, plan.PerRun)
			p.describePods(apachev1.RoleMaster, "", &plan.Master.Spec.Template.Spec)
			p.describePods(apachev1.RoleWorker, span(plan.Workers.Min, plan.Workers.Max), &plan.Worker.Spec.Template.Spec)
			p.addSources(o, plan.PodSets(), plan.Sources())
			p.addWorkload(o, apachev1.SparkClusterKind, plan.PodSets())
		}
	}
	return p, nil
}

// planSchedule plans the schedule's next run.
func planSchedule(schedule *v1beta2.ScheduledSparkApplication, check schedules.Check, now time.Time) (*planned, error) {
	table, warnings, errs := schedules.Validate(schedule, check)
	if len(errs) > 0 {
		return &planned{errs: errs}, nil
	}
	next := table.Next(now)
	run := schedules.NewRun(schedule, next)
	run.UID = placeholderUID
	p, err := planResource(run, check.Options, check.Policies)
	p.warnings, p.objects = warnings, slices.Insert(p.objects, 0, client.Object(run))
	p.summary = slices.Insert(p.summary, 0, summaryLine("next run", table.Format(next)+", then "+table.Format(table.Next(next))))
	return p, err
}

// addDriverAndExecutors adds the objects of a resource whose executors a driver creates.
func (p *planned) addDriverAndExecutors(owner client.Object, kind schema.GroupVersionKind, plan *spark.Plan, sets []kueue.PodSet) error {
	objects, err := plan.Render(func(template *corev1.PodTemplateSpec) {
		if kueue.QueueFor(owner, p.policies) != "" {
			gate(template)
		}
	})
	if err != nil {
		return err
	}
	conf := objects.Before[0].(*corev1.ConfigMap)
	var readable bytes.Buffer
	if err := json.Indent(&readable, []byte(conf.Data[spark.ExecutorTemplateKey]), "", "  "); err != nil {
		return fmt.Errorf("indenting the executor template: %w", err)
	}
	conf.Data[spark.ExecutorTemplateKey] = readable.String() + "\n"
	p.warnings, p.objects = plan.Warnings, slices.Concat(p.objects, objects.Before, []client.Object{objects.Driver}, objects.After)

	p.describePods(sets[0].Name, "", &plan.Driver.Spec)
	switch {
	case plan.Floor == 0:
	case plan.Dynamic:
		p.describePods(stoker.RoleExecutor, span(plan.Floor, plan.MaxExecutors), &plan.Executor.Spec)
	default:
		p.describePods(stoker.RoleExecutor, span(plan.InitialExecutors, plan.InitialExecutors), &plan.Executor.Spec)
	}
	p.addSources(owner, sets, plan.Sources())
	p.addWorkload(owner, kind, sets)
	return nil
}

func (p *planned) addWorkload(owner client.Object, kind schema.GroupVersionKind, sets []kueue.PodSet) {
	if kueue.QueueFor(owner, p.policies) == "" {
		p.summary = append(p.summary, summaryLine("quota", "none, as it has no kueue.x-k8s.io/queue-name label"))
		return
	}
	workload, err := kueue.Build(kueue.WithDefaults(owner, p.policies, sets), kind, 0, sets)
	if err != nil {
		p.errs = field.ErrorList{field.Invalid(field.NewPath("metadata"), field.OmitValueType{}, err.Error())}
		p.objects, p.summary = nil, nil
		return
	}
	p.objects = append(p.objects, workload)
	p.summary = append(p.summary,
		summaryLine("quota", fmt.Sprintf("%s from the queue %s, to start", amounts(kueue.Requests(workload)), workload.Spec.QueueName)))
}

func gate(template *corev1.PodTemplateSpec) { pods.AddGate(&template.Spec, stoker.QuotaGate) }

func (p *planned) describePods(role, howMany string, spec *corev1.PodSpec) {
	each := amounts(resourcehelper.PodRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{}))
	if howMany != "" {
		each += " each, for " + howMany
	}
	p.summary = append(p.summary, summaryLine(role, each))
}

// unbounded is Spark's value for no maximum.
const unbounded = 1<<31 - 1

func span(from, to int32) string {
	switch {
	case from == to:
		return count(int(from), "pod")
	case to == unbounded || to < from:
		return fmt.Sprintf("%d or more pods", from)
	default:
		return fmt.Sprintf("%d to %d pods", from, to)
	}
}

func summaryLine(name, value string) string { return fmt.Sprintf("%-9s %s", name+":", value) }
