package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

const patience = 30 * time.Minute

// milestone is a point that an application or a pod reaches.
type milestone string

const (
	submitted = milestone(v1beta2.StateSubmitted)
	completed = milestone(v1beta2.StateCompleted)
	suspended = milestone(v1beta2.StateSuspended)
	// explained is an application whose status quotes Kueue's reason for its wait.
	explained milestone = "explained"
	// admitted is reached under the name of the pod that the Workload is for.
	admitted milestone = "admitted"
	// released is a pod without a scheduling gate.
	released milestone = "released"
	// deleted is a pod that is gone.
	deleted milestone = "deleted"
)

// observer notes when a watch first shows each milestone, so that the operator and the bare client are timed alike.
type observer struct {
	cache.Cache
	mu    sync.Mutex
	times map[milestone]map[string]time.Time
	// versions counts the versions of each application.
	versions map[string]int
	// reasons counts how often Kueue has worded why a Workload waits.
	reasons atomic.Int64
}

func observe(ctx context.Context, config *rest.Config, scheme *runtime.Scheme) (*observer, error) {
	watched, err := cache.New(config, cache.Options{
		Scheme: scheme, DefaultTransform: cache.TransformStripManagedFields(),
		DefaultNamespaces: map[string]cache.Config{busy: {}, quiet: {}, bare: {}},
	})
	if err != nil {
		return nil, err
	}
	o := &observer{Cache: watched, times: map[milestone]map[string]time.Time{}, versions: map[string]int{}}
	for _, kind := range []client.Object{&v1beta2.SparkApplication{}, &corev1.Pod{}, &kueueapi.Workload{}} {
		informer, err := watched.GetInformer(ctx, kind)
		if meta.IsNoMatchError(err) {
			continue // The scenarios without a queue need no Kueue.
		}
		if err == nil {
			_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
				AddFunc: o.note, UpdateFunc: o.noteChange, DeleteFunc: o.noteDeletion,
			})
		}
		if err != nil {
			return nil, err
		}
	}
	go func() { _ = watched.Start(ctx) }() // It fails only if started twice.
	watched.WaitForCacheSync(ctx)
	return o, ctx.Err()
}

func (o *observer) noteChange(before, now any) {
	if reason := whyPending(now); reason != "" && reason != whyPending(before) {
		o.reasons.Add(1)
	}
	o.note(now)
}

func (o *observer) noteDeletion(object any) {
	if pod, is := object.(*corev1.Pod); is {
		o.mark(deleted, pod.Namespace, pod.Name)
	}
}

func whyPending(object any) string {
	if workload, is := object.(*kueueapi.Workload); is &&
		meta.IsStatusConditionFalse(workload.Status.Conditions, kueueapi.WorkloadQuotaReserved) {
		return meta.FindStatusCondition(workload.Status.Conditions, kueueapi.WorkloadQuotaReserved).Message
	}
	return ""
}

func (o *observer) note(object any) {
	switch object := object.(type) {
	case *v1beta2.SparkApplication:
		o.mu.Lock()
		o.versions[object.Namespace+"/"+object.Name]++
		o.mu.Unlock()
		o.mark(milestone(object.Status.AppState.State), object.Namespace, object.Name)
		if why := meta.FindStatusCondition(object.Status.Conditions, stoker.ConditionAdmitted); why != nil &&
			strings.Contains(why.Message, "Kueue says") {
			o.mark(explained, object.Namespace, object.Name)
		}
	case *corev1.Pod:
		if len(object.Spec.SchedulingGates) == 0 {
			o.mark(released, object.Namespace, object.Name)
		}
	case *kueueapi.Workload:
		if meta.IsStatusConditionTrue(object.Status.Conditions, kueueapi.WorkloadAdmitted) && len(object.OwnerReferences) > 0 {
			o.mark(admitted, object.Namespace, cmp.Or(object.Annotations[stoker.Prefix+"pod"], object.OwnerReferences[0].Name+"-driver"))
		}
	}
}

func (o *observer) mark(reached milestone, namespace, name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.times[reached] == nil {
		o.times[reached] = map[string]time.Time{}
	}
	if key := namespace + "/" + name; o.times[reached][key].IsZero() {
		o.times[reached][key] = time.Now()
	}
}

// reached returns when the milestone was reached, by "namespace/name", for the keys with that prefix.
func (o *observer) reached(what milestone, prefix string) map[string]time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	found := map[string]time.Time{}
	for key, at := range o.times[what] {
		if strings.HasPrefix(key, prefix) {
			found[key] = at
		}
	}
	return found
}

func (o *observer) writesTo(key string) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.versions[key]
}

func (o *observer) await(ctx context.Context, what milestone, prefix string, count int) error {
	if err := until(ctx, func() (bool, error) { return len(o.reached(what, prefix)) >= count, nil }); err != nil {
		return fmt.Errorf("%d of %d %s* are %s: %w", len(o.reached(what, prefix)), count, prefix, what, err)
	}
	return nil
}

// awaitLast is await, and returns when the last one got there.
func (o *observer) awaitLast(ctx context.Context, what milestone, prefix string, count int) (time.Time, error) {
	if err := o.await(ctx, what, prefix, count); err != nil {
		return time.Time{}, err
	}
	return slices.MaxFunc(slices.Collect(maps.Values(o.reached(what, prefix))), time.Time.Compare), nil
}

func until(ctx context.Context, done func() (bool, error)) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(context.Context) (bool, error) { return done() })
}
