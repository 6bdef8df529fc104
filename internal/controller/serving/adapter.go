// Package serving is the half of an adapter that SparkConnect and SparkCluster share. They serve until they are stopped, never
// succeed, and store the same phases in status. It maps those to the states of package lifecycle.
package serving

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/spark"
	"github.com/stoker-operator/stoker/internal/suspend"
)

// Options are the operator's settings for these kinds.
type Options struct {
	// MaxRetryBackoff caps the delay after a failed attempt.
	MaxRetryBackoff time.Duration
	// StuckTimeout is how long a container that an attempt needs may be unable to start. Zero is for ever.
	StuckTimeout time.Duration
}

// Server is the other half. Its methods work from the plan that Resolve made, and Health and the last two must cope with there being none.
type Server interface {
	Resolve(run spark.Run) (*Plan, field.ErrorList)
	// ApplyPersistent applies the objects that cost no quota and outlast an attempt. ApplyRun applies the pods, or what makes them.
	ApplyPersistent(ctx context.Context) error
	ApplyRun(ctx context.Context) error
	// Health grants quota to the pods, and says how they are.
	Health(ctx context.Context) (Health, error)
	DeleteRunObjects(ctx context.Context) error
	// SetCompatStatus fills in the fields that clients of the kind's original operator read.
	SetCompatStatus()
}

// Plan is what this package needs to know of a valid spec.
type Plan struct {
	Warnings []spark.Warning
	PodSets  []kueue.PodSet
	// NeedsName reports whether an attempt cannot start without the name that the pod has.
	NeedsName func(*corev1.Pod) bool
	// Hash changes with an edit that cannot be rolled out pod by pod.
	Hash lifecycle.SpecHash
	// KeepsShuffle says that shuffle output outlives the last executor.
	KeepsShuffle bool
}

// Adapter implements reconciler.Adapter together with a Server, which embeds it.
type Adapter struct {
	*reconciler.Context
	Runs    *stoker.Runs
	Suspend bool
	Options Options
	Server  Server

	// plan is nil while problems is not.
	plan     *Plan
	problems field.ErrorList
	// edited says that this reconcile has accepted an edit.
	edited bool
}

// Sync implements reconciler.Adapter.
func (a *Adapter) Sync(context.Context) (bool, error) {
	a.plan, a.problems = a.Server.Resolve(a.Run(a.Active()))
	if a.Report.Phase == "" {
		a.Report.Phase = stoker.PhaseQueued
		a.Report.NotReady(stoker.ReasonStarting, "Stoker has taken it on.")
	}
	// Another release may hash or render the same spec differently, which is no reason to restart, now or at the next edit.
	// But an edit that was invalid has not been compared with the attempt yet, and may become valid without a new generation.
	if a.Active() && a.plan != nil && a.revision() == a.accepted() && a.Report.Reason != stoker.ReasonInvalidSpec {
		a.Runs.SpecHash = a.plan.Hash.Latest()
	}
	return true, nil
}

func (a *Adapter) accepted() lifecycle.Revision {
	return lifecycle.Revision{Generation: a.Report.ObservedGeneration, Rerun: a.Runs.ObservedRerun}
}

func (a *Adapter) revision() lifecycle.Revision {
	return lifecycle.RevisionOf(a.Resource, a.accepted())
}

// Observe implements reconciler.Adapter.
func (a *Adapter) Observe(_ context.Context, s *lifecycle.Snapshot) error {
	edited := a.revision() != a.accepted()
	s.Suspend, s.RetryAt = a.Suspend, ptr.Deref(a.Runs.RetryTime, metav1.Time{}).Time
	switch s.State {
	case lifecycle.Waiting:
		if a.plan == nil {
			s.Add(lifecycle.Invalidity(a.problems))
		} else {
			a.ObserveName(s, a.plan.NeedsName)
		}
	case lifecycle.Finished:
		// A label can be what was wrong, and fixing one makes no new generation.
		wasInvalid := a.Report.Condition(stoker.ConditionFailed).Reason == stoker.ReasonInvalidSpec
		s.AddIf(edited || wasInvalid && a.plan != nil, lifecycle.Corrected)
	case lifecycle.Active:
		why := a.whyNewPods()
		switch {
		case a.Workloads.Stray():
			s.Add(lifecycle.Cause{Fact: lifecycle.StrayWorkload})
		case !a.Workloads.MayCreatePods():
		case why != "":
			s.Add(lifecycle.Cause{Fact: lifecycle.NeedsNewPods, Message: why})
		case a.plan == nil && a.starting():
			s.Add(lifecycle.Invalidity(a.problems)) // Later on, a typo must not take down what clients are using.
		}
		// An edit is accepted only together with its answer, or the next reconcile would put the new hash down to an upgrade.
		edited = edited && why == "" && (a.plan != nil || a.Workloads.MayCreatePods())
	default:
	}
	s.AddIf(edited, lifecycle.Edited)
	return nil
}

func (a *Adapter) whyNewPods() string {
	switch {
	case a.revision().Rerun != a.Runs.ObservedRerun:
		return "A rerun was asked for."
	case a.plan == nil:
		return ""
	case a.starting() && a.Pods.LeftoverWithName(a.plan.NeedsName) != nil:
		return "A deleted resource with the same name has left a pod, which has to go first."
	case !a.Workloads.Queued() && kueue.QueueName(a.Resource) != "":
		return "The queue label was added, so the pods are stopped until there is quota for them."
	case !a.plan.Hash.Matches(a.Runs.SpecHash):
		return "The spec was edited in a way that needs all pods to be replaced."
	default:
		return ""
	}
}

// AcceptEdit implements reconciler.Adapter.
func (a *Adapter) AcceptEdit() {
	revision := a.revision()
	if revision == a.accepted() {
		return
	}
	keepsRunning := a.Active() && !a.starting() && !a.Suspend && a.whyNewPods() == ""
	a.edited, a.Runs.ObservedRerun = true, revision.Rerun
	a.Report.Observed(revision.Generation)
	if a.plan != nil {
		a.Report.WarnOfIgnoredFields(a.plan.Warnings)
	} else if keepsRunning {
		a.showInvalidEdit()
	}
	// The edit may be the fix, so it is tried at once.
	a.Runs.ConsecutiveFailures = 0
	if a.Runs.RetryTime != nil {
		a.Runs.RetryTime = new(a.Report.Stamp())
	}
}

// EnsureObjects implements reconciler.Adapter.
func (a *Adapter) EnsureObjects(ctx context.Context) error {
	if a.plan == nil {
		return nil
	}
	return a.Server.ApplyPersistent(ctx)
}

// PodSets implements reconciler.Adapter.
func (a *Adapter) PodSets() []kueue.PodSet { return a.plan.PodSets }

// Launch implements reconciler.Adapter. Supervise creates the pods, so none exists that saved status does not account for.
func (a *Adapter) Launch(ctx context.Context) (bool, error) { return a.Pods.AllGone(ctx) }

// Keeps implements reconciler.Adapter. A pod that failed stays for its logs until the next attempt needs its name.
func (a *Adapter) Keeps(pod *corev1.Pod) bool {
	return pods.Stopped(pod) && a.State() == lifecycle.Ended
}

// KeepsShuffle implements reconciler.Adapter.
func (a *Adapter) KeepsShuffle() bool { return a.plan != nil && a.plan.KeepsShuffle }

// Outcome implements reconciler.Adapter.
func (a *Adapter) Outcome() (bool, string) {
	return false, a.Report.Condition(stoker.ConditionReady).Message
}

// Conclude implements reconciler.Adapter. It also brings back into the cache a pod that only a live read has found,
// since nothing that pod does would trigger a reconcile.
func (a *Adapter) Conclude(ctx context.Context) (err error) {
	if a.Active() {
		a.Report.Phase = cmp.Or(suspend.PausePhase(a.Report), a.Report.Phase)
	}
	a.Server.SetCompatStatus()
	for _, pod := range a.Pods.Where(func(pod *corev1.Pod) bool { return pod.Labels[stoker.LaunchedLabel] != "true" }) {
		err = errors.Join(err, a.Pods.Relabel(ctx, pod, nil, false))
	}
	return err
}
