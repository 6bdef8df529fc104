package scheduledsparkapplication

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/fairqueue"
	"github.com/stoker-operator/stoker/internal/spark"
)

// +kubebuilder:rbac:groups=sparkoperator.k8s.io,resources=scheduledsparkapplications,verbs=get;list;watch
// +kubebuilder:rbac:groups=sparkoperator.k8s.io,resources=scheduledsparkapplications/status;scheduledsparkapplications/finalizers,verbs=update
// +kubebuilder:rbac:groups=sparkoperator.k8s.io,resources=sparkapplications,verbs=get;list;watch;create;delete

// Setup starts the controller, triggered by a schedule, by its runs' beginnings and ends, and by its next tick.
func Setup(mgr manager.Manager, env reconciler.Env, options spark.Options) error {
	r := New(env, options)
	b := builder.ControllerManagedBy(mgr).Named("scheduledsparkapplication").
		WithOptions(fairqueue.ControllerOptions()).
		For(&v1beta2.ScheduledSparkApplication{}).
		Watches(&v1beta2.SparkApplication{}, handler.EnqueueRequestsFromMapFunc(scheduleOf),
			builder.WithPredicates(
				predicate.Or[client.Object](predicate.LabelChangedPredicate{}, predicate.Funcs{UpdateFunc: resultChanged})))
	newList := func() client.ObjectList { return &v1beta2.ScheduledSparkApplicationList{} }
	if err := env.WatchNamespaces(env.WatchPolicies(b, newList), newList).Complete(r); err != nil {
		return fmt.Errorf("building the ScheduledSparkApplication controller: %w", err)
	}
	return nil
}

func scheduleOf(_ context.Context, run client.Object) []reconcile.Request {
	name := run.GetLabels()[v1beta2.ScheduledAppNameLabel]
	if name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: types.NamespacedName{Namespace: run.GetNamespace(), Name: name}}}
}

func resultChanged(change event.UpdateEvent) bool {
	before, after := change.ObjectOld.(*v1beta2.SparkApplication), change.ObjectNew.(*v1beta2.SparkApplication)
	return resultOf(before) != resultOf(after) || len(before.OwnerReferences) != len(after.OwnerReferences)
}
