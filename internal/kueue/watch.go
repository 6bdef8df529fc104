package kueue

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
)

type workQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Waiting finds the resources of one kind that have a false condition with one of the reasons.
// An empty namespace means all.
type Waiting func(ctx context.Context, namespace string, reasons ...string) []reconcile.Request

// Watch wakes a kind's controller for its Workloads, and for the objects whose absence it waits on.
func (k *Client) Watch(c controller.Controller, kind string, waiting Waiting) error {
	wake := func(reasons ...string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []reconcile.Request {
			return waiting(ctx, changed.GetNamespace(), reasons...)
		})
	}
	wakeOn := func(from *caches, object client.Object, reasons ...string) source.Source {
		return source.Kind(from.own, object, wake(reasons...), predicate.GenerationChangedPredicate{})
	}
	watch := func(watched string, sources func(*caches) []source.Source) error {
		return k.subscribe(watched, func(from *caches) error {
			for _, src := range append(sources(from), enqueueOnce(from.own, waiting)) {
				if err := c.Watch(src); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return errors.Join(
		watch("Workload", func(from *caches) []source.Source {
			return []source.Source{
				source.Kind[client.Object](from.own, &kueueapi.Workload{}, children.EnqueueOwner(kind)),
				source.Kind[client.Object](from.foreign, children.Metadata(workloadKind), enqueueController(kind)),
			}
		}),
		watch("LocalQueue", func(from *caches) []source.Source {
			return []source.Source{
				wakeOn(from, &kueueapi.LocalQueue{}, stoker.ReasonLocalQueueNotFound, stoker.ReasonPodsGatedTwice,
					stoker.ReasonQueueRequired),
				source.Kind[client.Object](from.own, &kueueapi.LocalQueue{},
					wake(stoker.ReasonQueueInactive, stoker.ReasonWaitingForQuota, stoker.ReasonRequestNeverFits), activityChanged()),
				k.readers.Load().shareVerdicts(from.own, kind),
			}
		}),
		watch("ClusterQueue", func(from *caches) []source.Source {
			return []source.Source{
				wakeOn(from, &kueueapi.ClusterQueue{}, stoker.ReasonBurstNotReclaimable),
				source.Kind[client.Object](from.own, &kueueapi.ClusterQueue{}, enqueueBursting(from.own, kind), specChanged()),
			}
		}),
		watch("WorkloadPriorityClass", func(from *caches) []source.Source {
			return []source.Source{wakeOn(from, &kueueapi.WorkloadPriorityClass{}, stoker.ReasonPriorityClassNotFound)}
		}),
		watch("ResourceFlavor", func(*caches) []source.Source { return nil }),
	)
}

// enqueueBursting wakes the resources that have a burst. Their ladder and BurstReclaimable follow the ClusterQueues of their cohort.
func enqueueBursting(own cache.Cache, kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request {
		var bursts kueueapi.WorkloadList
		selector := client.MatchingLabels{stoker.GrantLabel: stoker.GrantBurst, stoker.OwnerKindLabel: kind}
		if err := own.List(ctx, &bursts, selector, client.UnsafeDisableDeepCopy); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Could not list the burst Workloads")
		}
		var requests []reconcile.Request
		for i := range bursts.Items {
			requests = append(requests, children.OwnerRequests(kind, &bursts.Items[i])...)
		}
		return requests
	})
}

// specChanged leaves out the first list, after which every resource is reconciled anyway.
func specChanged() predicate.Predicate {
	return predicate.And[client.Object](predicate.GenerationChangedPredicate{},
		predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList }})
}

// activityChanged passes the events in which a LocalQueue starts or stops admitting. Its status changes far more often.
func activityChanged() predicate.Predicate {
	return predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList },
		UpdateFunc: func(e event.UpdateEvent) bool {
			return queueActive(e.ObjectOld.(*kueueapi.LocalQueue)) != queueActive(e.ObjectNew.(*kueueapi.LocalQueue))
		},
	}
}

// shareVerdicts records the verdicts on a kind's Workloads, and wakes the owners of equivalent ones. Those may be of
// another kind, so each kind's controller leaves its work queue with the verdicts.
func (v *Readers) shareVerdicts(own cache.Cache, kind string) source.Source {
	note := func(ctx context.Context, workload *kueueapi.Workload, queue workQueue) {
		v.verdicts.queues.Store(kind, queue)
		if workload.Labels[stoker.OwnerKindLabel] != kind {
			return
		}
		members, err := v.noteVerdict(ctx, workload)
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Could not pass Kueue's explanation on", "workload", client.ObjectKeyFromObject(workload))
		}
		for i := range members {
			ownerKind, name := children.OwnerName(&members[i])
			if queue, started := v.verdicts.queues.Load(ownerKind); started {
				queue.(workQueue).Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: members[i].Namespace, Name: name}})
			}
		}
	}
	return source.Kind(own, &kueueapi.Workload{}, handler.TypedFuncs[*kueueapi.Workload, reconcile.Request]{
		CreateFunc: func(ctx context.Context, e event.TypedCreateEvent[*kueueapi.Workload], queue workQueue) {
			note(ctx, e.Object, queue)
		},
		UpdateFunc: func(ctx context.Context, e event.TypedUpdateEvent[*kueueapi.Workload], queue workQueue) {
			// Any other change would make an old verdict look like the latest.
			if currentMessage(e.ObjectOld) != currentMessage(e.ObjectNew) {
				note(ctx, e.ObjectNew, queue)
			}
		},
	})
}

func enqueueController(kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, workload client.Object) []reconcile.Request {
		ref := metav1.GetControllerOfNoCopy(workload)
		if ref == nil || ref.Kind != kind {
			return nil
		}
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Namespace: workload.GetNamespace(), Name: ref.Name}}}
	})
}

// enqueueOnce wakes those who waited for one of Kueue's CRDs.
func enqueueOnce(own cache.Cache, waiting Waiting) source.Source {
	return source.Func(func(ctx context.Context, queue workQueue) error {
		own.WaitForCacheSync(ctx)
		for _, request := range waiting(ctx, "", stoker.ReasonKueueNotInstalled) {
			queue.Add(request)
		}
		return nil
	})
}
