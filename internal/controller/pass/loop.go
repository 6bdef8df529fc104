package pass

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
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/owner"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/report"
	"github.com/stoker-operator/stoker/internal/suspend"
)

// A pass looks at every pod, and every pod's change wakes one. So a resource with many pods rests between
// passes, and each then serves many changes.
const (
	manyPods   = 500
	restPerPod = 100 * time.Microsecond
)

// Loop reconciles one kind.
type Loop[T client.Object] struct {
	env      Env
	kind     Kind[T]
	memories memories
}

// NewLoop returns a loop that no controller drives yet. See Setup.
func NewLoop[T client.Object](env Env, kind Kind[T]) *Loop[T] {
	return &Loop[T]{env: env, kind: kind}
}

// family is all that is cached under one name. It may belong to several resources that had that name.
type family struct {
	pods      []corev1.Pod
	workloads []kueueapi.Workload
}

// Reconcile runs one pass.
func (l *Loop[T]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if until, rests := l.memories.resting(request.NamespacedName, l.env.Clock.Now()); rests {
		return l.env.Result(ctx, until, nil)
	}
	wake, err := l.reconcile(ctx, owner.Ref{Kind: l.kind.GVK, NamespacedName: request.NamespacedName})
	return l.env.Result(ctx, wake, err)
}

func (l *Loop[T]) reconcile(ctx context.Context, ref owner.Ref) (time.Time, error) {
	saved := l.kind.New()
	if err := l.env.Client.Get(ctx, ref.NamespacedName, saved, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return time.Time{}, fmt.Errorf("reading the %s: %w", ref.Kind.Kind, err)
	}
	if saved.GetDeletionTimestamp() == nil {
		ref.UID = saved.GetUID()
	}
	var cached corev1.PodList
	if err := l.env.Client.List(ctx, &cached, ref.Children()...); err != nil {
		return time.Time{}, fmt.Errorf("listing pods: %w", err)
	}
	workloads, err := l.env.Kueue.Workloads(ctx, ref)
	if err != nil {
		return time.Time{}, err
	}
	all := family{pods: cached.Items, workloads: workloads}

	wake, leftoverErr := l.clearLeftovers(ctx, ref, all)
	if ref.UID == "" {
		l.memories.forget(ref.NamespacedName)
		return wake, leftoverErr
	}
	// A resource is seen through even if its namespace no longer matches, until another operator takes it on.
	if l.kind.Progress(saved).NamespaceSelector != l.env.Scope.Selector() {
		if served, err := l.env.Scope.Includes(ctx, l.env.Client, ref.Namespace); err != nil || !served {
			return wake, errors.Join(leftoverErr, err)
		}
	}
	next, err := l.serve(ctx, ref, saved, all)
	if wake.IsZero() || (!next.IsZero() && next.Before(wake)) {
		wake = next
	}
	return wake, errors.Join(err, leftoverErr)
}

func (l *Loop[T]) serve(ctx context.Context, ref owner.Ref, saved T, all family) (time.Time, error) {
	memory := l.memories.of(ref, l.kind.Progress(saved))
	if memory.newerThan(saved) {
		return time.Time{}, nil // The watch is about to deliver our own write.
	}
	resource := saved.DeepCopyObject().(T)
	out := report.New(l.kind.Progress(resource), l.env.Clock.Now())
	out.NamespaceSelector = l.env.Scope.Selector()
	if l.kind.Redact != nil {
		// Finding the secrets means scanning the whole spec, so that is done once, and only if there is a message.
		redactor := sync.OnceValue(func() func(string) string { return l.kind.Redact(saved) })
		out.Redact = func(text string) string { return redactor()(text) }
	}
	var checking sync.Mutex // Pods are deleted in parallel.
	writer := &guardedClient{Client: l.env.Client, check: func(ctx context.Context) error {
		checking.Lock()
		defer checking.Unlock()
		return l.confirmCurrent(ctx, saved, memory)
	}}

	p, err := l.open(ctx, writer, ref, out, l.kind.Run(resource), all)
	if err == nil {
		p.LastSave, p.ExecutorDryRun = memory.savedAt, &memory.executorDryRun
		err = errors.Join(l.kind.Step(ctx, p, resource), p.Pods.ShortenGrace(ctx), p.Claim.Tidy(ctx))
		err = errors.Join(err, p.Pods.ReportRefusal(err == nil))
		warnIfStalled(out)
	}
	if errors.Is(err, errOutdated) {
		return time.Time{}, err
	}
	if !l.kind.SameStatus(saved, resource) {
		saveErr := l.save(ctx, resource, out, memory)
		if saveErr == nil {
			saved = resource
		}
		err = errors.Join(err, client.IgnoreNotFound(saveErr))
	}
	err = errors.Join(err, l.publish(ctx, ref, l.kind.Progress(saved), out, memory))
	// A failed pass backs off instead. Resting answers without an error, which would reset that.
	if err == nil && len(all.pods) >= manyPods {
		memory.restsUntil = l.env.Clock.Now().Add(time.Duration(len(all.pods)) * restPerPod)
	}
	if err != nil && out.Redact != nil {
		err = redactedError{error: err, text: out.Redact(err.Error())}
	}
	return out.Wake(), err
}

// redactedError keeps secrets out of the log: the API server's refusals quote what they refuse.
type redactedError struct {
	error
	text string
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.error }

func (l *Loop[T]) open(ctx context.Context, writer client.Client, ref owner.Ref, out *report.Report, run *int32, all family) (*Pass, error) {
	selector := client.MatchingLabels{stoker.OwnerUIDLabel: string(ref.UID)}
	// A name that is too long for a label cannot be on any pod.
	if l.kind.PodLabel != "" && len(validation.IsValidLabelValue(ref.Name)) == 0 {
		selector = client.MatchingLabels{l.kind.PodLabel: ref.Name}
	}
	set := pods.NewSet(pods.Source{Options: l.env.Pods, Client: writer, Live: l.env.Live, Selector: selector}, ref, out, all.pods)
	claim, err := l.env.Kueue.Open(ctx, kueue.Holder{Client: writer, Live: l.env.Live, Owner: ref, Run: run, Report: out, Pods: set}, all.workloads)
	if err != nil {
		return nil, err
	}
	return &Pass{
		Owner: ref, Client: writer, Live: l.env.Live, Report: out, Pods: set, Claim: claim,
		Hold:     suspend.Hold{Owner: ref, Report: out, Pods: set, Claim: claim},
		Children: children.Family{Client: writer, Live: l.env.Live, Owner: ref},
	}, nil
}

func (l *Loop[T]) save(ctx context.Context, resource T, out *report.Report, memory *memory) error {
	conditions := len(out.Conditions)
	out.Timeline = memory.events.Trim(out.Timeline)
	memory.version = "" // Until the answer is in, it is unknown whether the write happened.
	err := l.env.SaveStatus(ctx, resource, out, func() bool { return conditions > 0 && len(l.kind.Progress(resource).Conditions) == 0 })
	if err == nil {
		memory.version, memory.savedAt = resource.GetResourceVersion(), out.Now
	}
	return err
}

func (l *Loop[T]) publish(ctx context.Context, ref owner.Ref, saved *stoker.Progress, out *report.Report, memory *memory) error {
	refresh, err := l.env.Events.Publish(ctx, ref, saved, &memory.events, out.Now)
	out.WakeAt(refresh)
	return errors.Join(err, l.env.Events.Notify(ctx, ref, out.Notices(), &memory.events, out.Now))
}
