package cli

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/policy"
)

// Phases that the plugin shows for a resource whose status has none.
const (
	phaseNew       = "NEW"
	phaseScheduled = "SCHEDULED"
	phaseInvalid   = "INVALID"
)

// resource is the common view of an object of any kind.
type resource struct {
	client.Object
	target
	stoker.Progress
	suspend       bool
	suspendPolicy stoker.SuspendPolicy
	observedRerun string
}

func resourceOf(k kind, object client.Object) resource {
	r := resource{Object: object, target: target{k, object.GetName()}}
	var suspend *bool
	switch o := object.(type) {
	case *v1beta2.SparkApplication:
		r.Progress, suspend, r.observedRerun = o.Status.Progress, o.Spec.Suspend, o.Status.ObservedRerun
		r.Phase, r.suspendPolicy = cmp.Or(r.Phase, string(o.Status.AppState.State)), o.Spec.SuspendPolicy
	case *v1alpha1.SparkConnect:
		r.Progress, suspend, r.observedRerun = o.Status.Progress, o.Spec.Suspend, o.Status.ObservedRerun
		r.suspendPolicy = o.Spec.SuspendPolicy
	case *apachev1.SparkCluster:
		r.Progress, suspend, r.observedRerun = o.Status.Progress, o.Spec.Suspend, o.Status.ObservedRerun
	case *v1beta2.ScheduledSparkApplication:
		r.Progress = stoker.Progress{ObservedGeneration: o.Status.ObservedGeneration, Conditions: o.Status.Conditions,
			Timeline: o.Status.Timeline}
		suspend, r.observedRerun = o.Spec.Suspend, o.Annotations[stoker.RerunAnnotation]
		switch {
		case o.Status.ScheduleState == v1beta2.ScheduleStateFailedValidation:
			r.Phase = phaseInvalid
		case r.held():
			r.Phase = stoker.PhaseSuspended
		case o.Status.ScheduleState == v1beta2.ScheduleStateScheduled:
			r.Phase = phaseScheduled
		}
	}
	r.suspendPolicy = cmp.Or(r.suspendPolicy, policy.Set(r.Policies).SuspendPolicy().Value)
	r.Phase, r.suspend = cmp.Or(r.Phase, phaseNew), ptr.Deref(suspend, false)
	return r
}

// ready is the condition that explains the present phase.
func (r resource) ready() metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(r.Conditions, stoker.ConditionReady), metav1.Condition{})
}

func (r resource) held() bool {
	return meta.IsStatusConditionTrue(r.Conditions, stoker.ConditionSuspended)
}

// queued reports whether the resource asks for quota, or has done so.
func (r resource) queued() bool { return kueue.QueueName(r) != "" || r.Kueue != nil }

// dispatched reports whether MultiKueue runs the job on a worker cluster, to which it sends no edit.
func (r resource) dispatched() bool {
	app, isApp := r.Object.(*v1beta2.SparkApplication)
	return isApp && app.Spec.Dispatched()
}

func (r resource) succeeded() bool { return r.Phase == string(v1beta2.StateCompleted) }
func (r resource) finished() bool  { return r.succeeded() || r.Phase == stoker.PhaseFailed }

// current reports whether the status reflects the latest edit and the latest rerun request.
func (r resource) current() bool {
	rerun := r.GetAnnotations()[stoker.RerunAnnotation]
	return r.ObservedGeneration >= r.GetGeneration() && (rerun == "" || rerun == r.observedRerun)
}

// podLabels select the resource's pods. An application's name also finds those that another operator made.
func (r resource) podLabels() labels.Set {
	if r.kind.isApplication() {
		return labels.Set{stoker.AppNameLabel: r.name}
	}
	return labels.Set{stoker.OwnerUIDLabel: string(r.GetUID())}
}

// owns reports whether a pod belongs to this resource, and not to an earlier one with the same name.
func (r resource) owns(pod *corev1.Pod) bool {
	uid := pod.Labels[stoker.OwnerUIDLabel]
	return uid == "" || uid == string(r.GetUID())
}

// leadRole is the role of the pod whose log is the resource's.
func (r resource) leadRole() string {
	switch r.Object.(type) {
	case *v1alpha1.SparkConnect:
		return v1alpha1.RoleServer
	case *apachev1.SparkCluster:
		return apachev1.RoleMaster
	default:
		return stoker.RoleDriver
	}
}
