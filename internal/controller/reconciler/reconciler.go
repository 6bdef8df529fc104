package reconciler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/suspend"
)

// A reconcile looks at every pod, and every pod's change triggers one. So a resource with many pods rests between
// passes, and each then serves many changes.
const (
	manyPods   = 500
	restPerPod = 100 * time.Microsecond
)

// Reconciler reconciles one kind.
type Reconciler[T client.Object] struct {
	env      Env
	kind     Kind[T]
	memories memories
}

// New returns a loop that no controller drives yet. See Setup.
func New[T client.Object](env Env, kind Kind[T]) *Reconciler[T] {
	return &Reconciler[T]{env: env, kind: kind}
}

// family is all that is cached under one name. It may belong to several resources that had that name.
type family struct {
	pods      []corev1.Pod
	workloads []kueueapi.Workload
}

// Reconcile runs one reconcile.
func (r *Reconciler[T]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if until, rests := r.memories.resting(request.NamespacedName, r.env.Clock.Now()); rests {
		return r.env.Result(ctx, until, nil)
	}
	wake, err := r.reconcile(ctx, children.Owner{Kind: r.kind.GVK, NamespacedName: request.NamespacedName})
	return r.env.Result(ctx, wake, err)
}

func (r *Reconciler[T]) reconcile(ctx context.Context, ref children.Owner) (time.Time, error) {
	saved := r.kind.New()
	if err := r.env.Client.Get(ctx, ref.NamespacedName, saved, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return time.Time{}, fmt.Errorf("reading the %s: %w", ref.Kind.Kind, err)
	}
	if saved.GetDeletionTimestamp() == nil {
		ref.UID = saved.GetUID()
	}
	var cached corev1.PodList
	if err := r.env.Client.List(ctx, &cached, ref.Children()...); err != nil {
		return time.Time{}, fmt.Errorf("listing pods: %w", err)
	}
	workloads, err := r.env.Kueue.List(ctx, ref)
	if err != nil {
		return time.Time{}, err
	}
	all := family{pods: cached.Items, workloads: workloads}

	wake, leftoverErr := r.clearLeftovers(ctx, ref, all)
	if ref.UID == "" {
		r.memories.forget(ref.NamespacedName)
		return wake, leftoverErr
	}
	// A resource is seen through even if its namespace no longer matches, until another operator takes it on.
	if r.kind.Progress(saved).NamespaceSelector != r.env.Scope.Selector() {
		if served, err := r.env.Scope.Includes(ctx, r.env.Client, ref.Namespace); err != nil || !served {
			return wake, errors.Join(leftoverErr, err)
		}
	}
	next, err := r.serve(ctx, ref, saved, all)
	if wake.IsZero() || (!next.IsZero() && next.Before(wake)) {
		wake = next
	}
	return wake, errors.Join(err, leftoverErr)
}

func (r *Reconciler[T]) serve(ctx context.Context, ref children.Owner, saved T, all family) (time.Time, error) {
	memory := r.memories.of(ref, r.kind.Progress(saved))
	if memory.newerThan(saved) {
		return time.Time{}, nil // The watch is about to deliver our own write.
	}
	resource := saved.DeepCopyObject().(T)
	out := events.NewReport(r.kind.Progress(resource), r.env.Clock.Now())
	out.NamespaceSelector = r.env.Scope.Selector()
	if r.kind.Redact != nil {
		// Finding the secrets means scanning the whole spec, so that is done once, and only if there is a message.
		redactor := sync.OnceValue(func() func(string) string { return r.kind.Redact(saved) })
		out.Redact = func(text string) string { return redactor()(text) }
	}
	var checking sync.Mutex // Pods are deleted in parallel.
	writer := &guardedClient{Client: r.env.Client, check: func(ctx context.Context) error {
		checking.Lock()
		defer checking.Unlock()
		return r.confirmCurrent(ctx, saved, memory)
	}}

	p, err := r.open(ctx, writer, ref, out, r.kind.Run(resource), all)
	if err == nil {
		p.LastSave, p.ExecutorDryRun = memory.savedAt, &memory.executorDryRun
		err = errors.Join(r.kind.Step(ctx, p, resource), p.Pods.ShortenGrace(ctx), p.Workloads.Tidy(ctx))
		err = errors.Join(err, p.Pods.ReportRefusal(err == nil))
		warnIfStalled(out)
	}
	if errors.Is(err, errOutdated) {
		return time.Time{}, err
	}
	if !r.kind.SameStatus(saved, resource) {
		saveErr := r.save(ctx, resource, out, memory)
		if saveErr == nil {
			saved = resource
		}
		err = errors.Join(err, client.IgnoreNotFound(saveErr))
	}
	err = errors.Join(err, r.publish(ctx, ref, r.kind.Progress(saved), out, memory))
	// A failed reconcile backs off instead. Resting answers without an error, which would reset that.
	if err == nil && len(all.pods) >= manyPods {
		memory.restsUntil = r.env.Clock.Now().Add(time.Duration(len(all.pods)) * restPerPod)
	}
	if err != nil && out.Redact != nil {
		err = redactedError{error: err, text: out.Redact(err.Error())}
	}
	return out.RequeueTime(), err
}

// redactedError keeps secrets out of the log: the API server's refusals quote what they refuse.
type redactedError struct {
	error
	text string
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.error }

func (r *Reconciler[T]) open(ctx context.Context, writer client.Client, ref children.Owner, out *events.Report, run *int32, all family) (*Context, error) {
	selector := client.MatchingLabels{stoker.OwnerUIDLabel: string(ref.UID)}
	// A name that is too long for a label cannot be on any pod.
	if r.kind.PodLabel != "" && len(validation.IsValidLabelValue(ref.Name)) == 0 {
		selector = client.MatchingLabels{r.kind.PodLabel: ref.Name}
	}
	set := pods.NewSet(pods.Source{Options: r.env.Pods, Client: writer, APIReader: r.env.APIReader, Selector: selector}, ref, out, all.pods)
	claim, err := r.env.Kueue.Open(ctx, kueue.Resource{Client: writer, APIReader: r.env.APIReader, Owner: ref, Run: run, Report: out, Pods: set}, all.workloads)
	if err != nil {
		return nil, err
	}
	return &Context{
		Owner: ref, Client: writer, APIReader: r.env.APIReader, Report: out, Pods: set, Workloads: claim,
		Hold:     suspend.Hold{Owner: ref, Report: out, Pods: set, Workloads: claim},
		Children: children.Set{Client: writer, APIReader: r.env.APIReader, Owner: ref},
	}, nil
}

func (r *Reconciler[T]) save(ctx context.Context, resource T, out *events.Report, memory *memory) error {
	conditions := len(out.Conditions)
	out.Timeline = memory.events.Trim(out.Timeline)
	memory.version = "" // Until the answer is in, it is unknown whether the write happened.
	err := r.env.SaveStatus(ctx, resource, out, func() bool { return conditions > 0 && len(r.kind.Progress(resource).Conditions) == 0 })
	if err == nil {
		memory.version, memory.savedAt = resource.GetResourceVersion(), out.Now
	}
	return err
}

func (r *Reconciler[T]) publish(ctx context.Context, ref children.Owner, saved *stoker.Progress, out *events.Report, memory *memory) error {
	refresh, err := r.env.Events.Publish(ctx, ref, saved, &memory.events, out.Now)
	out.RequeueAt(refresh)
	return errors.Join(err, r.env.Events.Notify(ctx, ref, out.Notices(), &memory.events, out.Now))
}
