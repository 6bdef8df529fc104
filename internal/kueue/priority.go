package kueue

import (
	"context"
	"fmt"

	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
)

// priorityClass picks the class as Kueue does: the label's, else that of the first pod set that has one.
func priorityClass(resource metav1.Object, sets []kueueapi.PodSet) *kueueapi.PriorityClassRef {
	if name := resource.GetLabels()[jobconstants.WorkloadPriorityClassLabel]; name != "" {
		return kueueapi.NewWorkloadPriorityClassRef(name)
	}
	for i := range sets {
		if name := sets[i].Template.Spec.PriorityClassName; name != "" {
			return kueueapi.NewPodPriorityClassRef(name)
		}
	}
	return nil
}

// resolvePriority fills in the priority's value, which Kueue leaves to a Workload's creator.
func (w *Workloads) resolvePriority(ctx context.Context, spec *kueueapi.WorkloadSpec) (*obstacle, error) {
	if err := w.applyDefaultClass(ctx, spec); err != nil {
		return nil, err
	}
	var value int32
	var err error
	fix := "the pods' priorityClassName"
	switch class := spec.PriorityClassRef; {
	case class == nil:
		spec.PriorityClassRef, value, err = w.defaultPriority(ctx)
	case class.Kind == kueueapi.WorkloadPriorityClassKind:
		var found kueueapi.WorkloadPriorityClass
		err = w.readers.Own.Get(ctx, client.ObjectKey{Name: class.Name}, &found)
		value, fix = found.Value, "the label "+jobconstants.WorkloadPriorityClassLabel
	default:
		var found schedulingv1.PriorityClass
		err = w.Client.Get(ctx, client.ObjectKey{Name: class.Name}, &found)
		value = found.Value
	}
	if class := spec.PriorityClassRef; class != nil && apierrors.IsNotFound(err) {
		return &obstacle{stoker.ReasonPriorityClassNotFound,
			fmt.Sprintf("%s %q does not exist. Create it, or correct %s.", class.Kind, class.Name, fix)}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("resolving the priority: %w", err)
	}
	spec.Priority = &value
	return nil, nil
}

// applyDefaultClass makes the WorkloadPriorityClass named default stand in for a missing label, as Kueue's webhooks do
// under the feature gate WorkloadPriorityClassDefaulting. The gate cannot be seen, so the class's existence decides.
// This runs after the spec was hashed, so creating or deleting the class leaves existing Workloads alone.
func (w *Workloads) applyDefaultClass(ctx context.Context, spec *kueueapi.WorkloadSpec) error {
	const name = "default"
	if class := spec.PriorityClassRef; class != nil && class.Kind == kueueapi.WorkloadPriorityClassKind {
		return nil
	}
	if err := w.readers.Own.Get(ctx, client.ObjectKey{Name: name}, &kueueapi.WorkloadPriorityClass{}); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("reading the default WorkloadPriorityClass: %w", err))
	}
	spec.PriorityClassRef = kueueapi.NewWorkloadPriorityClassRef(name)
	return nil
}

// defaultPriority is the cluster's default class. Of several, Kubernetes takes the lowest.
func (w *Workloads) defaultPriority(ctx context.Context) (class *kueueapi.PriorityClassRef, value int32, err error) {
	var classes schedulingv1.PriorityClassList
	err = w.Client.List(ctx, &classes, client.UnsafeDisableDeepCopy)
	for i := range classes.Items {
		if candidate := &classes.Items[i]; candidate.GlobalDefault && (class == nil || candidate.Value < value) {
			class, value = kueueapi.NewPodPriorityClassRef(candidate.Name), candidate.Value
		}
	}
	return class, value, err
}
