package reconciler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/policy"
)

// A reconcile looks at every pod, and every pod's change triggers one. So a resource with many pods rests between
// reconciles, and each then serves many changes.
const (
	manyPods   = 500
	restPerPod = 100 * time.Microsecond
)

// Reconciler reconciles one kind.
type Reconciler[T client.Object] struct {
	env      Env
	kind     Kind[T]
	statuses Statuses
}

// New returns a reconciler that no controller drives yet. See Setup.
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
	if until := r.statuses.restsUntil(request.NamespacedName); until.After(r.env.Clock.Now()) {
		return r.env.Result(ctx, until, nil)
	}
	requeueAt, err := r.reconcile(ctx, children.Owner{Kind: r.kind.GVK, NamespacedName: request.NamespacedName})
	return r.env.Result(ctx, requeueAt, err)
}

// conflictRetry is a backstop: the change that caused a conflict normally triggers the next reconcile first.
const conflictRetry = time.Second

// Result turns the end of a reconcile into the controller's answer. The zero time asks for no further reconcile.
func (e Env) Result(ctx context.Context, requeueAt time.Time, err error) (reconcile.Result, error) {
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return reconcile.Result{}, nil // Shutting down: the next leader starts from the saved status.
	case errors.Is(err, errStaleStatus), apierrors.IsConflict(err):
		log.FromContext(ctx).V(1).Info("Something changed during the reconcile", "cause", err.Error())
		return reconcile.Result{RequeueAfter: conflictRetry}, nil
	case err != nil || requeueAt.IsZero():
		return reconcile.Result{}, err
	default:
		return reconcile.Result{RequeueAfter: max(time.Millisecond, requeueAt.Sub(e.Clock.Now()))}, nil
	}
}

func (r *Reconciler[T]) reconcile(ctx context.Context, owner children.Owner) (time.Time, error) {
	saved := r.kind.New()
	if err := r.env.Client.Get(ctx, owner.NamespacedName, saved, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return time.Time{}, fmt.Errorf("reading the %s: %w", owner.Kind.Kind, err)
	}
	if saved.GetDeletionTimestamp() == nil {
		owner.UID = saved.GetUID()
	}
	var cached corev1.PodList
	if err := r.env.Client.List(ctx, &cached, owner.Children()...); err != nil {
		return time.Time{}, fmt.Errorf("listing pods: %w", err)
	}
	workloads, err := r.env.Kueue.List(ctx, owner)
	if err != nil {
		return time.Time{}, err
	}
	all := family{pods: cached.Items, workloads: workloads}

	requeueAt, leftoverErr := r.clearLeftovers(ctx, owner, all)
	if owner.UID == "" {
		r.statuses.Forget(owner.NamespacedName)
		return requeueAt, leftoverErr
	}
	// A resource is seen through even if its namespace no longer matches, until another operator takes it on.
	if r.kind.Progress(saved).NamespaceSelector != r.env.Scope.Selector() {
		if served, err := r.env.Scope.Includes(ctx, r.env.Client, owner.Namespace); err != nil || !served {
			return requeueAt, errors.Join(leftoverErr, err)
		}
	}
	next, err := r.serve(ctx, owner, saved, all)
	if requeueAt.IsZero() || (!next.IsZero() && next.Before(requeueAt)) {
		requeueAt = next
	}
	return requeueAt, errors.Join(err, leftoverErr)
}

func (r *Reconciler[T]) serve(ctx context.Context, owner children.Owner, saved T, all family) (time.Time, error) {
	status := r.statuses.Of(owner, r.kind.Progress(saved))
	if status.newerThan(saved) {
		return time.Time{}, nil // The watch is about to deliver our own write.
	}
	if status.first.waits(saved, all, r.env.Clock.Now()) {
		return status.first.until, nil
	}
	stored, side := saved, r.kind.sideOf(saved)
	if side.Manager {
		var err error
		if saved, err = r.restoreStatus(ctx, status, stored); err != nil {
			return time.Time{}, err
		}
	}
	resource := saved.DeepCopyObject().(T)
	report := events.NewReport(r.kind.Progress(resource), r.env.Clock.Now())
	report.NamespaceSelector = r.env.Scope.Selector()
	report.RedactWith(func() func(string) string { return r.kind.Redact(saved) })
	isNew := len(report.Conditions) == 0
	var checking sync.Mutex // Pods are deleted in parallel.
	writer := &guardedClient{Client: r.env.Client, check: func(ctx context.Context) error {
		checking.Lock()
		defer checking.Unlock()
		return r.confirmCurrent(ctx, saved, status)
	}}

	c, err := r.open(ctx, kueue.Resource{Client: writer, Owner: owner, Run: r.kind.Run(resource), Report: report, Side: side}, all)
	if err == nil {
		c.Resource, c.delayEvent = resource, r.kind.DelayEvent
		c.LastSave, c.ExecutorDryRun = status.savedAt, &status.executorDryRun
		c.currentPolicies = sync.OnceValues(func() (policy.Set, *policy.Problem) { return r.env.PoliciesFor(ctx, owner.Namespace) })
		c.Workloads.SaveUsage = func(ctx context.Context) error {
			ahead, err := r.saveUsage(ctx, status, saved, report)
			if err == nil {
				saved, stored = ahead, ahead
				resource.SetResourceVersion(ahead.GetResourceVersion())
			}
			return err
		}
		if !isNew { // A new resource's first step is its adapter's.
			c.reportResults()
		}
		err = errors.Join(advance(ctx, c, r.kind.Adapt(c, resource)), c.Pods.ShortenGrace(ctx), c.Workloads.DeleteUnused(ctx))
		err = errors.Join(err, c.Pods.ReportRefusal(err == nil))
		report.WarnIfStalled()
	}
	if err == nil {
		if until := status.first.putOff(c, isNew); !until.IsZero() {
			return until, nil
		}
	}
	if errors.Is(err, errStaleStatus) {
		return time.Time{}, err
	}
	if changed := !r.kind.SameStatus(saved, resource); changed || side.Manager && !r.kind.SameStatus(stored, resource) {
		if changed && c != nil {
			c.Workloads.UpdateUsage()
		}
		hadConditions := len(report.Conditions) > 0
		pruned := func() bool { return hadConditions && len(report.Conditions) == 0 }
		saveErr := status.Save(ctx, r.env, resource, &report.Timeline, report, pruned)
		if saveErr == nil {
			saved = resource
		}
		if saveErr == nil && c != nil && c.moved.from != c.moved.to {
			log.FromContext(ctx).V(events.PerAttempt).Info("Transition", "from", c.moved.from, "to", c.moved.to, "reason", c.moved.reason)
		}
		err = errors.Join(err, client.IgnoreNotFound(saveErr))
	}
	refresh, publishErr := status.Publish(ctx, r.env, r.kind.Progress(saved), report)
	report.RequeueAt(refresh)
	err = errors.Join(err, publishErr)
	// A failed reconcile backs off instead. Resting answers without an error, which would reset that.
	if err == nil && len(all.pods) >= manyPods {
		status.restsUntil = r.env.Clock.Now().Add(time.Duration(len(all.pods)) * restPerPod)
	}
	if err != nil {
		err = redactedError{error: err, text: report.Redact(err.Error())}
	}
	return report.RequeueTime(), err
}

// redactedError keeps secrets out of the log: the API server's refusals quote what they refuse.
type redactedError struct {
	error
	text string
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.error }

// open adds the pods and the live reader to the resource, and finds its Workloads.
func (r *Reconciler[T]) open(ctx context.Context, resource kueue.Resource, all family) (*Context, error) {
	writer, owner, report := resource.Client, resource.Owner, resource.Report
	selector := client.MatchingLabels{stoker.OwnerUIDLabel: string(owner.UID)}
	// A name that is too long for a label cannot be on any pod.
	if r.kind.PodLabel != "" && len(validation.IsValidLabelValue(owner.Name)) == 0 {
		selector = client.MatchingLabels{r.kind.PodLabel: owner.Name}
	}
	source := pods.Source{Options: r.env.Pods, Client: writer, APIReader: r.env.APIReader, Selector: selector}
	set := pods.NewSet(source, owner, report, all.pods)
	resource.APIReader, resource.Pods = r.env.APIReader, set
	workloads, err := r.env.Kueue.Open(ctx, resource, all.workloads)
	if err != nil {
		return nil, err
	}
	return &Context{
		Owner: owner, Client: writer, APIReader: r.env.APIReader, Report: report, Pods: set, Workloads: workloads,
		Children: children.Set{Client: writer, APIReader: r.env.APIReader, Owner: owner},
	}, nil
}
