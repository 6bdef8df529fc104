package reconciler

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/fairqueue"
	"github.com/stoker-operator/stoker/internal/scope"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=configmaps;services;persistentvolumeclaims,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups="",resources=events,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=resourcequotas,verbs=list;watch
// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingresses,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=get;list;watch;create;delete

// ResourceQuota is a kind whose metadata is cached for all objects.
var ResourceQuota = corev1.SchemeGroupVersion.WithKind("ResourceQuota")

// reasonIndex finds resources by the reasons of their false conditions.
const reasonIndex = "stoker.reason"

// lacksExecutors is a further value of that index, for Kind.LacksExecutors.
const lacksExecutors = "lacks executors"

// Setup starts a kind's controller, triggered by the resource, its pods, Workloads and children, and by the
// objects that a condition of it says it waits for. The kind may add watches to the result.
func Setup[T client.Object](ctx context.Context, mgr manager.Manager, env Env, kind Kind[T]) (controller.Controller, error) {
	r, name := New(env, kind), kind.GVK.Kind
	if err := mgr.GetFieldIndexer().IndexField(ctx, kind.New(), reasonIndex, r.reasons); err != nil {
		return nil, fmt.Errorf("indexing %ss: %w", name, err)
	}
	b := builder.ControllerManagedBy(mgr).Named(strings.ToLower(name)).
		WithOptions(fairqueue.ControllerOptions()).
		For(kind.New()).
		Watches(&corev1.Pod{}, children.EnqueueOwner(name)).
		Watches(&corev1.Event{}, handler.EnqueueRequestsFromMapFunc(r.ownerOfSubject)).
		Watches(&schedulingv1.PriorityClass{}, r.wakeWaiting(stoker.ReasonPriorityClassNotFound)).
		Watches(children.Metadata(ResourceQuota), r.wakeWaiting(stoker.ReasonResourceQuotaFull, lacksExecutors))
	for _, child := range children.Kinds {
		b = b.Watches(children.Metadata(child), children.EnqueueOwner(name))
	}
	c, err := env.WatchNamespaces(env.WatchPolicies(b, kind.NewList), kind.NewList).Build(r)
	if err != nil {
		return nil, fmt.Errorf("building the %s controller: %w", name, err)
	}
	return c, env.Kueue.Watch(c, name, r.waiting)
}

// WatchNamespaces wakes a namespace's resources when its labels change, if those decide whether it is served.
func (e Env) WatchNamespaces(b *builder.Builder, newList func() client.ObjectList) *builder.Builder {
	if !e.Scope.SelectsByLabel() {
		return b
	}
	within := func(ctx context.Context, namespace client.Object) []reconcile.Request {
		return e.find(ctx, newList(), client.InNamespace(namespace.GetName()))
	}
	return b.Watches(scope.Namespace(), handler.EnqueueRequestsFromMapFunc(within),
		builder.WithPredicates(predicate.LabelChangedPredicate{}))
}

func (r *Reconciler[T]) reasons(resource client.Object) []string {
	var reasons []string
	for _, condition := range r.kind.Progress(resource.(T)).Conditions {
		if condition.Status == metav1.ConditionFalse {
			reasons = append(reasons, condition.Reason)
		}
	}
	if r.kind.LacksExecutors != nil && r.kind.LacksExecutors(resource.(T)) {
		reasons = append(reasons, lacksExecutors)
	}
	return reasons
}

func (r *Reconciler[T]) wakeWaiting(reasons ...string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []reconcile.Request {
		return r.waiting(ctx, changed.GetNamespace(), reasons...)
	})
}

func (r *Reconciler[T]) waiting(ctx context.Context, namespace string, reasons ...string) []reconcile.Request {
	var requests []reconcile.Request
	for _, reason := range reasons {
		requests = append(requests,
			r.env.find(ctx, r.kind.NewList(), client.InNamespace(namespace), client.MatchingFields{reasonIndex: reason})...)
	}
	return requests
}

// find returns a request for each cached resource that the options select.
func (e Env) find(ctx context.Context, list client.ObjectList, options ...client.ListOption) []reconcile.Request {
	var requests []reconcile.Request
	err := e.Client.List(ctx, list, append(options, client.UnsafeDisableDeepCopy)...)
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
			return nil
		})
	}
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Could not find the resources to wake")
	}
	return requests
}

// ownerOfSubject maps the kubelet's event about a pod to the pod's owner.
func (r *Reconciler[T]) ownerOfSubject(ctx context.Context, event client.Object) []reconcile.Request {
	subject, pod := event.(*corev1.Event).InvolvedObject, corev1.Pod{}
	key := client.ObjectKey{Namespace: subject.Namespace, Name: subject.Name}
	if err := r.env.Client.Get(ctx, key, &pod, client.UnsafeDisableDeepCopy); err != nil {
		return nil // Not one of ours, or so new that its own arrival will wake the owner.
	}
	return children.OwnerRequests(r.kind.GVK.Kind, &pod)
}
