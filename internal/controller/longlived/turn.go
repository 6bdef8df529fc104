// Package longlived is the life of a kind that never completes, such as a Spark Connect server or a
// standalone cluster. Its life is a series of runs. Each waits for quota, is started and supervised, and
// ends through a suspension, an eviction, an edit or a failure.
//
// A reconcile saves a change of phase before the next acts on it, so no pod exists that status does not account for.
package longlived

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/spark"
)

// Options are the operator's settings for the long-lived kinds.
type Options struct {
	// MaxRetryBackoff caps the delay after a failed run.
	MaxRetryBackoff time.Duration
	// StuckTimeout is how long a container that a run needs may be unable to start. Zero is for ever.
	StuckTimeout time.Duration
}

// Subject is what a kind adds, for one reconcile over one resource.
type Subject interface {
	// Resolve plans the run. The other methods work from that plan, and must cope with there being none.
	Resolve(run spark.Run) (*Plan, field.ErrorList)
	// Stand brings the objects that cost no quota, and outlast a run, in line with the plan.
	Stand(ctx context.Context) error
	// Converge creates the run's pods or what makes them, or brings them in line with the plan.
	Converge(ctx context.Context) error
	// Observe grants quota to the run's pods, and says how they are.
	Observe(ctx context.Context) (Health, error)
	// Dismantle removes what a run needed, first of all whatever would bring its pods back.
	// With thorough, it does not trust the cache to show all of that.
	Dismantle(ctx context.Context, thorough bool) error
}

// Plan is what the shared steps need to know of a valid spec.
type Plan struct {
	Warnings []spark.Warning
	PodSets  []kueue.PodSet
	// NeedsName reports whether a run cannot start without the name that the pod has.
	NeedsName func(*corev1.Pod) bool
	// Hash changes with an edit that a live run cannot be brought in line with.
	Hash string
}

// Health is how the pods of a live run are.
type Health struct {
	// Ready says that clients are served. LeaderReady says so only of the pod without which nothing runs.
	Ready, LeaderReady bool
	// Stuck says that a container which the run needs cannot start, and NoExecutor that a ready server has none to work with.
	Stuck, NoExecutor bool
	// Updating says that pods of an earlier spec are left.
	Updating bool
	// Gone says that the run is over through no fault of its own, and Failed that it is over through one.
	Gone, Failed    bool
	Reason, Message string
}

// Turn is one reconcile over one resource.
type Turn struct {
	*reconciler.Context
	Resource client.Object
	Runs     *stoker.Runs
	Suspend  bool
	Options  Options
	Subject  Subject

	// plan is nil while problems is not.
	plan     *Plan
	problems field.ErrorList
	// edited says that this reconcile is the first to see the spec as it is.
	edited bool
}

// Step moves the resource on.
func (t *Turn) Step(ctx context.Context) error {
	observed := t.Report.ObservedGeneration
	err := t.advance(ctx)
	if t.editUnanswered() {
		// The next reconcile must see the edit too, or it would put the changed hash down to an upgrade.
		t.Report.Observed(observed)
	}
	return errors.Join(err, t.relabel(ctx))
}

// relabel brings back into the cache a pod that only a live read has found, since nothing it does would trigger a reconcile.
func (t *Turn) relabel(ctx context.Context) error {
	wanted := labels.Merge(t.Owner.Labels(), labels.Set{stoker.LaunchedLabel: "true"})
	for _, pod := range t.Pods.Where(func(pod *corev1.Pod) bool { return pod.Labels[stoker.LaunchedLabel] != "true" }) {
		if err := t.Pods.Patch(ctx, pod, func(pod *corev1.Pod) { pod.Labels = labels.Merge(pod.Labels, wanted) }); err != nil {
			return err
		}
	}
	return nil
}

func (t *Turn) advance(ctx context.Context) error {
	queued := kueue.QueueName(t.Resource) != ""
	if t.Active() {
		queued = t.Workloads.Queued()
	}
	t.plan, t.problems = t.Subject.Resolve(spark.Run{Number: t.Runs.Run, Queued: queued})
	if t.acceptEdits() {
		return nil
	}
	t.renewHash()
	switch phase := t.Report.Phase; {
	case phase == stoker.PhaseSuspending:
		return t.suspend(ctx)
	case phase == stoker.PhaseSuspended:
		return t.staySuspended(ctx)
	case t.Suspend:
		return t.beginSuspension(ctx)
	case t.Active():
		return t.supervise(ctx)
	case phase == stoker.PhaseFailed:
		return t.stayFailed(ctx)
	case t.Runs.RunStartTime != nil || t.Runs.RetryTime != nil:
		return t.windDown(ctx)
	default:
		return t.start(ctx)
	}
}

// Active reports whether a run has begun, and is not being stopped.
func (t *Turn) Active() bool {
	return slices.Contains([]string{stoker.PhaseStarting, stoker.PhaseRunning, stoker.PhaseDegraded, stoker.PhaseUpdating}, t.Report.Phase)
}

// acceptEdits takes note of what the user has changed, and reports whether that has changed the phase.
func (t *Turn) acceptEdits() bool {
	// Removing the annotation, as a GitOps sync may, is no request.
	rerun := cmp.Or(t.Resource.GetAnnotations()[stoker.RerunAnnotation], t.Runs.ObservedRerun)
	rerunAsked := rerun != t.Runs.ObservedRerun
	if !rerunAsked && t.Report.ObservedGeneration == t.Resource.GetGeneration() {
		return false
	}
	t.edited, t.Runs.ObservedRerun = true, rerun
	t.Report.Observed(t.Resource.GetGeneration())
	if t.plan != nil {
		reconciler.WarnOfIgnoredFields(t.Report, t.plan.Warnings)
	}

	// The edit may be the fix, so it is tried at once.
	t.Runs.ConsecutiveFailures = 0
	if t.Runs.RetryTime != nil {
		t.Runs.RetryTime = new(t.Report.Stamp())
	}
	switch {
	case t.Report.Phase == stoker.PhaseFailed:
		t.revive()
	case t.Active() && rerunAsked:
		t.restart("A rerun was asked for.")
	default:
		return false
	}
	return true
}

// renewHash stores this build's hash of a spec that nobody has edited. Another build may have hashed or rendered it
// differently, which is no reason to restart, now or at the next edit.
func (t *Turn) renewHash() {
	// An edit that was invalid has not been compared with the run yet, and may become valid without a new generation.
	if t.Active() && t.plan != nil && !t.edited && t.Report.Reason != stoker.ReasonInvalidSpec {
		t.Runs.SpecHash = t.plan.Hash
	}
}

// editUnanswered reports whether the reconcile ended before it could restart the run for an edit, or say that the edit is invalid.
func (t *Turn) editUnanswered() bool {
	switch {
	case !t.edited || !t.Active():
		return false
	case t.plan == nil:
		return t.Report.Reason != stoker.ReasonInvalidSpec
	default:
		return t.plan.Hash != t.Runs.SpecHash
	}
}

func (t *Turn) invalidMessage() string { return "invalid spec: " + t.problems.ToAggregate().Error() }
