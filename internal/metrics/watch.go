package metrics

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/scope"
)

// A family is the metrics of one type of object. The objects are the cache's own, and must not be changed.
type family[T client.Object] interface {
	// Count records what happened between two versions of an object. Given the same version twice,
	// it records nothing but starts the object's series at zero, since rate() misses a series' first value.
	Count(before, after T)
	// Cumulative lists the counters, histograms and summaries that Count feeds.
	Cumulative() []prometheus.Collector
	DescribeGauges(chan<- *prometheus.Desc)
	CollectGauges(objects []T, out chan<- prometheus.Metric)
}

// watcher feeds a family from an informer, and is its Prometheus collector.
type watcher[T client.Object] struct {
	family  family[T]
	blank   T
	elected <-chan struct{}
	since   time.Time
	// serves tells this operator's namespaces from others that the cache holds under a namespace selector.
	serves func(namespace string) bool

	// counting keeps the first count of all objects from overtaking a later change.
	counting sync.Mutex
	mu       sync.Mutex
	objects  map[types.NamespacedName]T
}

func newWatcher[T client.Object](blank T, f family[T], elected <-chan struct{}, serves func(string) bool) *watcher[T] {
	return &watcher[T]{
		family: f, blank: blank, elected: elected, serves: serves,
		since:   time.Now().Truncate(time.Second),
		objects: map[types.NamespacedName]T{},
	}
}

func watch[T client.Object](mgr manager.Manager, from cache.Cache, served scope.Scope, blank T, f family[T]) error {
	return mgr.Add(everyReplica(func(ctx context.Context) error {
		serves := func(namespace string) bool {
			included, err := served.Includes(ctx, mgr.GetCache(), namespace)
			return included && err == nil // A read from the cache fails only during a shutdown.
		}
		err := newWatcher(blank, f, mgr.Elected(), serves).run(ctx, from)
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("metrics of %T: %w", blank, err)
		}
		return nil
	}))
}

// everyReplica runs before the election, so that a new leader's first writes are not missed.
type everyReplica func(context.Context) error

func (r everyReplica) Start(ctx context.Context) error { return r(ctx) }
func (everyReplica) NeedLeaderElection() bool          { return false }

func (w *watcher[T]) run(ctx context.Context, from cache.Cache) error {
	informer, err := from.GetInformer(ctx, w.blank)
	if err != nil {
		return err
	}
	registration, err := informer.AddEventHandler(w)
	if err != nil {
		return err
	}
	// Gauges of a half-filled cache would be wrong, and those of a standby would double every sum.
	if !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		return nil
	}
	select {
	case <-ctx.Done():
		return nil
	case <-w.elected:
	}
	w.counting.Lock()
	for _, object := range w.snapshot() {
		w.family.Count(object, object)
	}
	w.counting.Unlock()
	if err := ctrlmetrics.Registry.Register(w); err != nil {
		return err
	}
	defer ctrlmetrics.Registry.Unregister(w)
	<-ctx.Done()
	return nil
}

// OnAdd counts an object's whole history only if all of it happened during this watch.
func (w *watcher[T]) OnAdd(added any, isInInitialList bool) {
	object, ok := added.(T)
	if !ok {
		return
	}
	if isInInitialList || object.GetCreationTimestamp().Time.Before(w.since) {
		w.record(object, object)
	} else {
		w.record(w.blank, object)
	}
}

// OnUpdate counts the difference. After a broken watch, the two may be different objects of one name.
func (w *watcher[T]) OnUpdate(old, updated any) {
	before, okBefore := old.(T)
	after, okAfter := updated.(T)
	if okBefore && okAfter && before.GetUID() == after.GetUID() {
		w.record(before, after)
	} else {
		w.OnDelete(old)
		w.OnAdd(updated, false)
	}
}

// OnDelete takes the object out of the gauges.
func (w *watcher[T]) OnDelete(deleted any) {
	if tombstone, ok := deleted.(toolscache.DeletedFinalStateUnknown); ok {
		deleted = tombstone.Obj
	}
	if object, ok := deleted.(T); ok {
		w.counting.Lock()
		defer w.counting.Unlock()
		w.mu.Lock()
		delete(w.objects, client.ObjectKeyFromObject(object))
		w.mu.Unlock()
		w.gone(object)
	}
}

// gone is for a family that follows an object until its end.
func (w *watcher[T]) gone(object T) {
	if follower, follows := w.family.(interface{ Gone(T) }); follows {
		follower.Gone(object)
	}
}

func (w *watcher[T]) record(before, after T) {
	if showsWorkersStatus(after) {
		return
	}
	w.counting.Lock()
	defer w.counting.Unlock()
	w.mu.Lock()
	key := client.ObjectKeyFromObject(after)
	last, known := w.objects[key]
	w.objects[key] = after
	w.mu.Unlock()
	if showsWorkersStatus(before) {
		if before = after; known {
			before = last
		}
	}
	select {
	case <-w.elected:
		if w.serves(after.GetNamespace()) {
			w.family.Count(before, after)
		} else {
			w.gone(after)
		}
	default:
	}
}

func (w *watcher[T]) snapshot() []T {
	w.mu.Lock()
	objects := slices.Collect(maps.Values(w.objects))
	w.mu.Unlock()
	served := map[string]bool{}
	return slices.DeleteFunc(objects, func(object T) bool {
		namespace := object.GetNamespace()
		if _, known := served[namespace]; !known {
			served[namespace] = w.serves(namespace)
		}
		return !served[namespace]
	})
}

// Describe implements prometheus.Collector.
func (w *watcher[T]) Describe(out chan<- *prometheus.Desc) {
	w.family.DescribeGauges(out)
	for _, collector := range w.family.Cumulative() {
		collector.Describe(out)
	}
}

// Collect implements prometheus.Collector.
func (w *watcher[T]) Collect(out chan<- prometheus.Metric) {
	w.family.CollectGauges(w.snapshot(), out)
	for _, collector := range w.family.Cumulative() {
		collector.Collect(out)
	}
}

func showsWorkersStatus(object client.Object) bool {
	app, is := object.(*v1beta2.SparkApplication)
	return is && app.ShowsWorkersStatus()
}
