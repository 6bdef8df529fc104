package kueue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/parallel"
	"github.com/stoker-operator/stoker/internal/pods"
)

// ErrConflict means that an admission asks for a value that the pod has another for. Trying again does not help.
var ErrConflict = errors.New("the admission conflicts with the pod")

// placement is what an admission adds to the pods of one pod set.
type placement struct {
	// binding names the Workload and its queues. It replaces what a spec kept from Kueue's own integration.
	binding  kueueapi.PodSetUpdate
	updates  []kueueapi.PodSetUpdate
	topology *kueueapi.TopologyAssignment
}

// boundTo returns the Workload that a pod was released on, or "". A gated pod has none, whatever its creator wrote.
func boundTo(pod *corev1.Pod) string {
	if pods.HasGate(&pod.Spec, stoker.QuotaGate) {
		return ""
	}
	return pod.Annotations[stoker.WorkloadAnnotation]
}

func assignment(workload *kueueapi.Workload, set string) *kueueapi.PodSetAssignment {
	all := ptr.Deref(workload.Status.Admission, kueueapi.Admission{}).PodSetAssignments
	if i := slices.IndexFunc(all, func(a kueueapi.PodSetAssignment) bool { return string(a.Name) == set }); i >= 0 {
		return &all[i]
	}
	return nil
}

func (w *Workloads) placement(ctx context.Context, workload *kueueapi.Workload, set string) (placement, error) {
	assigned := assignment(workload, set)
	if assigned == nil {
		return placement{}, fmt.Errorf("%w: Workload %s has no quota for the %s", ErrConflict, workload.Name, set)
	}
	binding := kueueapi.PodSetUpdate{
		Labels:      map[string]string{stoker.GrantLabel: workload.Labels[stoker.GrantLabel], constants.PodSetLabel: set},
		Annotations: map[string]string{stoker.WorkloadAnnotation: workload.Name, kueueapi.WorkloadAnnotation: workload.Name},
	}
	// The pod's creator chose its labels. With another UID, it would leave the job once it had dropped its owner reference.
	binding.Labels[stoker.OwnerUIDLabel] = string(w.Owner.UID)
	for label, queue := range map[string]string{
		constants.LocalQueueLabel:   string(workload.Spec.QueueName),
		constants.ClusterQueueLabel: string(workload.Status.Admission.ClusterQueue),
	} {
		if len(validation.IsValidLabelValue(queue)) == 0 {
			binding.Labels[label] = queue
		}
	}
	place := placement{binding: binding, topology: assigned.TopologyAssignment}
	for _, name := range flavorNames(assigned) {
		var flavor kueueapi.ResourceFlavor
		if err := w.readers.Own.Get(ctx, client.ObjectKey{Name: name}, &flavor); err != nil {
			return placement{}, fmt.Errorf("reading ResourceFlavor %s: %w", name, err)
		}
		place.updates = append(place.updates,
			kueueapi.PodSetUpdate{NodeSelector: flavor.Spec.NodeLabels, Tolerations: flavor.Spec.Tolerations})
	}
	for _, check := range workload.Status.AdmissionChecks {
		for _, update := range check.PodSetUpdates {
			if string(update.Name) == set {
				place.updates = append(place.updates, update)
			}
		}
	}
	return place, nil
}

func (p placement) apply(meta *metav1.ObjectMeta, spec *corev1.PodSpec) error {
	for key, value := range p.binding.Labels {
		metav1.SetMetaDataLabel(meta, key, value)
	}
	for key, value := range p.binding.Annotations {
		metav1.SetMetaDataAnnotation(meta, key, value)
	}
	for _, update := range p.updates {
		if err := errors.Join(
			merge("label", &meta.Labels, update.Labels),
			merge("annotation", &meta.Annotations, update.Annotations),
			merge("node selector", &spec.NodeSelector, update.NodeSelector),
		); err != nil {
			return err
		}
		for _, toleration := range update.Tolerations {
			if !slices.ContainsFunc(spec.Tolerations, func(has corev1.Toleration) bool { return has.MatchToleration(&toleration) }) {
				spec.Tolerations = append(spec.Tolerations, toleration)
			}
		}
	}
	// Without a topology annotation Kueue ignores the pod's events, and counts it again as foreign usage.
	if p.topology != nil && countKeys(meta.Annotations, topologyLevelAnnotations) == 0 {
		metav1.SetMetaDataAnnotation(meta, kueueapi.PodSetUnconstrainedTopologyAnnotation, "true")
	}
	return nil
}

func merge(what string, into *map[string]string, from map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if has, set := (*into)[key]; set && has != from[key] {
			return fmt.Errorf("%w: the %s %s is %q, and Kueue asks for %q", ErrConflict, what, key, has, from[key])
		}
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[key] = from[key]
	}
	return nil
}

// Place binds a pod that is about to be created to the admitted base Workload. Without one it does nothing.
func (w *Workloads) Place(ctx context.Context, set string, meta *metav1.ObjectMeta, spec *corev1.PodSpec) error {
	if !w.running() {
		return nil
	}
	place, err := w.placement(ctx, w.base, set)
	if err != nil {
		return err
	}
	if place.topology != nil {
		pods.AddGate(spec, kueueapi.TopologySchedulingGate)
	}
	w.Pods.CapGrace(spec)
	return place.apply(meta, spec)
}

// Gate makes the pods of a template wait for Grant. Without an admitted base Workload it does nothing.
// The template gets no flavor data: a gated pod's selectors cannot change, and a burst may land elsewhere.
func (w *Workloads) Gate(set string, template *corev1.PodTemplateSpec) {
	if !w.running() {
		return
	}
	pods.AddGate(&template.Spec, stoker.QuotaGate)
	w.Pods.CapGrace(&template.Spec)
	// No gate can be added to a pod later.
	if assigned := assignment(w.base, set); assigned != nil && assigned.TopologyAssignment != nil {
		pods.AddGate(&template.Spec, kueueapi.TopologySchedulingGate)
	}
}

// binding is a gated pod, and what it becomes with its grant.
type binding struct{ gated, bound *corev1.Pod }

// bindingOf fails only with ErrConflict.
func (p placement) bindingOf(pod *corev1.Pod) (binding, error) {
	bound := pod.DeepCopy()
	if ungated(pod) {
		// Its spec can no longer change, so it is charged wherever it runs.
		p = placement{binding: p.binding}
	}
	if err := p.apply(&bound.ObjectMeta, &bound.Spec); err != nil {
		return binding{}, err
	}
	pods.LiftGate(&bound.Spec, stoker.QuotaGate)
	if p.topology == nil {
		pods.LiftGate(&bound.Spec, kueueapi.TopologySchedulingGate)
	}
	return binding{gated: pod, bound: bound}, nil
}

// bind lifts each pod's gate in the one patch that also places the pod and records its Workload.
func (w *Workloads) bind(ctx context.Context, bindings []binding) error {
	return parallel.Each(w.options.ParallelWrites, bindings, func(_ int, b binding) error {
		err := w.Pods.Patch(ctx, b.gated, func(pod *corev1.Pod) { *pod = *b.bound })
		if err == nil {
			events.Log(events.WithReason(ctx, "Admitted on Workload "+boundTo(b.bound)), "Lifted a pod's gate", b.gated)
		}
		if apierror.Permanent(err) {
			w.Report.Notify(corev1.EventTypeWarning, stoker.EventGrantRefused, fmt.Sprint(*w.Run),
				fmt.Sprintf("Pod %s has quota, but the API server refused to lift its gate: %v", b.gated.Name, err))
		}
		return err
	})
}
