package simulation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/controller/scheduledsparkapplication"
	"github.com/stoker-operator/stoker/internal/controller/serving"
	"github.com/stoker-operator/stoker/internal/controller/sparkapplication"
	"github.com/stoker-operator/stoker/internal/controller/sparkcluster"
	"github.com/stoker-operator/stoker/internal/controller/sparkconnect"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/spark"
)

const lostPodTimeout = 5 * time.Minute

// process is one life of the operator: its loops, its caches and its work queue.
type process struct {
	loops map[string]reconcile.Reconciler
	cache objects
	// lag holds each watch's undelivered changes.
	lag    map[string][]change
	queue  sets.Set[string]
	timers map[string]time.Time
	// view is the resource as the running reconcile read it, and kind is its kind.
	view client.Object
	kind string
}

type crash struct{}

// restart starts a process that knows only what a fresh list shows.
func (w *world) restart() {
	p := &process{cache: objects{}, lag: map[string][]change{}, queue: sets.New[string](), timers: map[string]time.Time{}}
	for kind, byName := range w.objects {
		for name, object := range byName {
			if kind != eventKind {
				p.receive(change{kind: kind, name: name, after: object})
			}
		}
	}
	direct := func(_ string, do func() error) error { return do() }
	cached := reader{from: func() objects { return p.cache }, request: direct}
	live := reader{from: func() objects { return w.objects }, request: w.request, found: func(object client.Object) {
		if schedule, is := object.(*v1beta2.ScheduledSparkApplication); is && p.kind == scheduleKind {
			w.readSchedule = schedule
		}
	}}
	nothing := reader{from: func() objects { return nil }, request: direct}
	c := writer{cached: cached, world: w}
	env := reconciler.Env{
		Client: c, APIReader: live, Clock: w.store, Pods: pods.Options{LostAfter: lostPodTimeout, SidecarGrace: 10 * time.Second},
		Kueue:  kueue.NewClient(kueue.Options{BurstPriority: -1, MaxPendingBursts: 2}, &kueue.Readers{Own: cached, Foreign: nothing}),
		Events: &events.Publisher{Writer: c, APIReader: live}, Policies: cachedPolicies{w, p, map[string]field.ErrorList{}},
	}
	servers := serving.Options{MaxRetryBackoff: time.Minute, StuckTimeout: 2 * time.Minute}
	p.loops = map[string]reconcile.Reconciler{
		connectKind:  reconciler.New(env, sparkconnect.Kind(servers, spark.Options{})),
		clusterKind:  reconciler.New(env, sparkcluster.Kind(servers)),
		scheduleKind: scheduledsparkapplication.New(env, spark.Options{}),
	}
	p.loops[appKind] = reconciler.New(env, sparkapplication.Kind(sparkapplication.Options{
		Spark:              spark.Options{EnableUIService: true},
		MissingDriverGrace: 10 * time.Second, StuckDriverTimeout: 2 * time.Minute,
		MaxRetryBackoff: time.Minute, MaxTrackedExecutors: 100,
	}))
	w.process = p
}

func (p *process) receive(c change) {
	p.cache.set(c.kind, c.name, c.after)
	if slices.Contains(resourceKinds, c.kind) || c.kind == scheduleKind {
		p.queue.Insert(c.name)
	}
	if c.kind == appKind && strings.HasPrefix(c.name, scheduleName) {
		p.queue.Insert(scheduleName)
	}
	if c.kind == policyKind {
		for _, kind := range append([]string{scheduleKind}, resourceKinds...) {
			p.queue.Insert(slices.Collect(maps.Keys(p.cache[kind]))...)
		}
	}
	for _, version := range []client.Object{c.before, c.after} {
		if version != nil {
			for _, request := range slices.Concat(
				children.OwnerRequests(appKind, version), children.OwnerRequests(connectKind, version),
				children.OwnerRequests(clusterKind, version),
			) {
				p.queue.Insert(request.Name)
			}
		}
	}
}

// deliver moves one watch on by up to count changes.
func (p *process) deliver(kind string, count int) {
	count = min(count, len(p.lag[kind]))
	for _, c := range p.lag[kind][:count] {
		p.receive(c)
	}
	if p.lag[kind] = p.lag[kind][count:]; len(p.lag[kind]) == 0 {
		delete(p.lag, kind)
	}
}

func (w *world) deliverSome() {
	for _, kind := range slices.Sorted(maps.Keys(w.process.lag)) {
		if count := len(w.process.lag[kind]); !w.chance(w.odds.lag[kind]) {
			w.process.deliver(kind, count-w.random.IntN(count)*w.random.IntN(2))
		}
	}
}

// work runs one reconcile if anything has woken the operator.
func (w *world) work() bool {
	p := w.process
	for name, at := range p.timers {
		if !at.After(w.now) {
			p.queue.Insert(name)
			delete(p.timers, name)
		}
	}
	if len(p.queue) == 0 {
		return false
	}
	name := pick(w, sets.List(p.queue))
	p.queue.Delete(name)
	switch name {
	case serverName:
		p.kind = w.serverKind
	case scheduleName:
		p.kind = scheduleKind
	default:
		p.kind = appKind
	}
	p.view, w.readPolicy = p.cache[p.kind][name], stoker.PolicyRules{}
	w.logf("reconcile of %s", name)
	w.beginView()
	defer w.endView()
	defer func() {
		switch cause := recover(); cause.(type) {
		case nil:
		case crash:
			w.logf("the operator crashes")
			w.restart()
		default:
			panic(cause)
		}
	}()
	result, err := p.loops[p.kind].Reconcile(context.Background(),
		reconcile.Request{NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}})
	if err != nil {
		w.logf("  error: %v", err)
		result.RequeueAfter = time.Second
	}
	if at := w.now.Add(result.RequeueAfter); result.RequeueAfter > 0 && (p.timers[name].IsZero() || at.Before(p.timers[name])) {
		p.timers[name] = at
	}
	return true
}

// request makes one request of the operator's, with all that can go wrong around it.
func (w *world) request(what string, do func() error) error {
	if w.chance(w.odds.interleave) {
		w.act()
		w.deliverSome()
	}
	if w.chance(w.odds.crash) {
		panic(crash{})
	}
	if w.chance(w.odds.failure) {
		err := pick(w, []error{
			apierrors.NewServiceUnavailable("try later"), apierrors.NewServiceUnavailable("try later"),
			apierrors.NewForbidden(schema.GroupResource{Resource: "any"}, "", errors.New(`User "stoker" cannot use resource "any"`)),
		})
		w.view.refused = w.view.refused || apierrors.IsForbidden(err)
		w.logf("  %s: %s", what, apierrors.ReasonForError(err))
		return err
	}
	w.logf("  %s", what)
	if !strings.HasPrefix(what, "get") && !strings.HasPrefix(what, "list") {
		w.writes++
	}
	w.byOperator = true
	err := do()
	w.byOperator = false
	if err != nil {
		w.logf("    %v", apierrors.ReasonForError(err))
	} else if w.chance(w.odds.failure) {
		w.logf("    done, but the answer is lost")
		return context.DeadlineExceeded
	}
	return err
}
