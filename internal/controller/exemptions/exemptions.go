// Package exemptions lists the drivers that run without a queue, for the chart's admission policy. Their executors
// have no scheduling gate, and the policy has no other way to tell them from executors that dodge quota.
//
// The list is an annotation on a ServiceAccount. An API server stops following a ConfigMap parameter for good once no
// policy uses that kind, whereas it always follows ServiceAccounts.
package exemptions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/crds"
)

// publisher keeps the list of one kind.
type publisher struct {
	client     client.Client
	annotation string
	newList    func() client.ObjectList
	// written is the list as this process last wrote it, or nil.
	written *string
}

// Setup keeps one annotation on the account for each kind that has drivers.
func Setup(mgr manager.Manager, account types.NamespacedName) error {
	return errors.Join(
		setup(mgr, account, v1beta2.SparkApplicationKind, &v1beta2.SparkApplication{},
			func() client.ObjectList { return &v1beta2.SparkApplicationList{} }),
		setup(mgr, account, v1alpha1.SparkConnectKind, &v1alpha1.SparkConnect{},
			func() client.ObjectList { return &v1alpha1.SparkConnectList{} }),
	)
}

func setup(
	mgr manager.Manager, account types.NamespacedName, kind schema.GroupVersionKind, object client.Object, newList func() client.ObjectList,
) error {
	name, request := "unqueued-"+strings.ToLower(kind.Kind)+"s", reconcile.Request{NamespacedName: account}
	changed := predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return unqueuedDriver(e.Object) != "" },
		UpdateFunc: func(e event.UpdateEvent) bool { return unqueuedDriver(e.ObjectOld) != unqueuedDriver(e.ObjectNew) },
		DeleteFunc: func(e event.DeleteEvent) bool { return unqueuedDriver(e.Object) != "" },
	}
	// The list may still name drivers that ended while no operator ran.
	atStart := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queue.Add(request)
		return nil
	})
	return crds.WhenServed(mgr, func() error {
		return builder.ControllerManagedBy(mgr).Named(name).WatchesRawSource(atStart).
			Watches(object, handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
				return []reconcile.Request{request}
			}), builder.WithPredicates(changed)).
			Complete(&publisher{client: mgr.GetClient(), annotation: stoker.Prefix + name, newList: newList})
	}, kind)
}

func (p *publisher) Reconcile(ctx context.Context, account reconcile.Request) (reconcile.Result, error) {
	resources := p.newList()
	var drivers []string
	collect := func(item runtime.Object) error {
		if driver := unqueuedDriver(item); driver != "" {
			drivers = append(drivers, driver)
		}
		return nil
	}
	if err := errors.Join(p.client.List(ctx, resources, client.UnsafeDisableDeepCopy), meta.EachListItem(resources, collect)); err != nil {
		return reconcile.Result{}, fmt.Errorf("listing the unqueued drivers: %w", err)
	}
	list := strings.Join(slices.Sorted(slices.Values(drivers)), " ")
	if p.written != nil && *p.written == list {
		return reconcile.Result{}, nil
	}
	p.written = nil
	before := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: account.Namespace, Name: account.Name}}
	after := before.DeepCopy()
	metav1.SetMetaDataAnnotation(&after.ObjectMeta, p.annotation, list)
	if err := p.client.Patch(ctx, after, client.MergeFrom(before)); err != nil {
		return reconcile.Result{}, fmt.Errorf("listing the unqueued drivers on ServiceAccount %s: %w", account, err)
	}
	p.written = &list
	return reconcile.Result{}, nil
}

// unqueuedDriver returns "namespace/name" of a driver that runs without a Workload, or "". It goes by status, which no tenant can write,
// except on a manager: there it is kept in a ConfigMap, and no driver runs.
func unqueuedDriver(resource runtime.Object) string {
	switch r := resource.(type) {
	case *v1beta2.SparkApplication:
		live := []v1beta2.ApplicationStateType{v1beta2.StateSubmitted, v1beta2.StateRunning, v1beta2.StateUnknown}
		if slices.Contains(live, r.Status.AppState.State) && !r.Spec.Dispatched() && !r.Status.Kueue.HasWorkload() {
			return r.Namespace + "/" + r.Status.DriverInfo.PodName
		}
	case *v1alpha1.SparkConnect:
		live := []string{stoker.PhaseStarting, stoker.PhaseRunning, stoker.PhaseDegraded}
		if slices.Contains(live, r.Status.Phase) && r.Status.Server.PodName != "" && !r.Status.Kueue.HasWorkload() {
			return r.Namespace + "/" + r.Status.Server.PodName
		}
	}
	return ""
}
