package cli

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/policy"
	"github.com/stoker-operator/stoker/internal/spark"
)

// addSources lists where the values came from: first those that are no part of a plan, and then the plan's.
func (p *planned) addSources(owner client.Object, sets []kueue.PodSet, ofPlan []spark.Source) {
	spec, own := field.NewPath("spec"), owner.GetLabels()
	label := func(key string) *field.Path { return field.NewPath("metadata", "labels").Key(key) }
	addSource(p, "queue", own[jobconstants.QueueLabel], label(jobconstants.QueueLabel), p.policies.Queue())
	if class := jobconstants.WorkloadPriorityClassLabel; kueue.WithDefaults(owner, p.policies, sets).GetLabels()[class] != "" {
		addSource(p, "priority class", own[class], label(class), p.policies.PriorityClass())
	}
	switch o := owner.(type) {
	case *v1beta2.SparkApplication:
		addSource(p, "suspend policy", o.Spec.SuspendPolicy, spec.Child("suspendPolicy"), p.policies.SuspendPolicy())
		addSource(p, "time to live", ptr.Deref(o.Spec.TimeToLiveSeconds, 0), spec.Child("timeToLiveSeconds"),
			p.policies.TimeToLiveSeconds())
		addSource(p, "deadline", ptr.Deref(o.Spec.ActiveDeadlineSeconds, 0), spec.Child("activeDeadlineSeconds"),
			p.policies.MaxActiveDeadlineSeconds())
	case *v1alpha1.SparkConnect:
		addSource(p, "suspend policy", o.Spec.SuspendPolicy, spec.Child("suspendPolicy"), p.policies.SuspendPolicy())
	}
	p.sources = append(p.sources, ofPlan...)
}

func addSource[T comparable](p *planned, name string, own T, path *field.Path, fallback policy.Setting[T]) {
	var unset T
	if own != unset {
		fallback = policy.Setting[T]{Value: own, From: path}
	}
	if fallback.From != nil {
		p.sources = append(p.sources, spark.Source{Name: name, Value: fmt.Sprint(fallback.Value), From: fallback.From.String()})
	}
}
