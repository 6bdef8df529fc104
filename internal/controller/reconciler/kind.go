// Package reconciler does the I/O for every kind. For a queued kind, one reconcile
//
//  1. reads the resource, its pods and its Workloads from the cache (reconciler.go),
//  2. takes a snapshot, has package lifecycle decide, and applies the actions (advance.go, actions.go),
//  3. saves status once if it changed, under an optimistic lock, and then publishes events (status.go).
//
// Saving status triggers the next reconcile. It also cleans up after resources that are gone (orphans.go).
package reconciler

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/dryrun"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/policy"
	"github.com/stoker-operator/stoker/internal/scope"
	"github.com/stoker-operator/stoker/internal/spark"
)

// Env is what all kinds share.
type Env struct {
	// Client reads from the cache, and APIReader from the API server.
	Client    client.Client
	APIReader client.Reader
	Kueue     *kueue.Client
	Events    *events.Publisher
	Clock     clock.PassiveClock
	Scope     scope.Scope
	Pods      pods.Options
	// Policies may be nil for a reconciler that no controller drives.
	Policies Policies
}

// Kind describes a queued kind to the reconciler.
type Kind[T client.Object] struct {
	GVK     schema.GroupVersionKind
	New     func() T
	NewList func() client.ObjectList
	// Progress and Run point to where a resource keeps these.
	Progress func(T) *stoker.Progress
	Run      func(T) *int32
	// SameStatus reports whether saving would change nothing.
	SameStatus func(saved, changed T) bool
	// Redact returns a function that hides the resource's secrets in a message.
	Redact func(T) func(string) string
	// Adapt returns the adapter for one reconcile. It changes the status of its own copy, which is saved even after an error.
	Adapt func(*Context, T) Adapter

	// PodLabel, if set, is a label that holds the resource's name on its pods, also on those that another operator made.
	PodLabel string
	// LacksExecutors, if set, reports whether a resource runs without executors. A ResourceQuota may be why.
	LacksExecutors func(T) bool
	// DelayEvent, if set, is the reason of the Warning about a delayed launch.
	DelayEvent string
	// MultiKueue is set for a kind that MultiKueue can run.
	MultiKueue *MultiKueue[T]
}

// Adapter is what a kind adds to the lifecycle. The lifecycle reads no status itself, so an adapter may keep its facts anywhere.
type Adapter interface {
	// Sync comes first. It reports whether to go on, or to save status before anything is decided.
	Sync(ctx context.Context) (bool, error)
	// State maps what the kind stores to a state, and Enter stores a new one. Only Enter changes the state.
	State() lifecycle.State
	Enter(to lifecycle.State, cause lifecycle.Cause)
	// Observe adds the facts that only the kind knows.
	Observe(ctx context.Context, snapshot *lifecycle.Snapshot) error
	// Conclude comes last, whatever was decided.
	Conclude(ctx context.Context) error

	// These are the kind's parts of the actions in package lifecycle.
	AcceptEdit()
	EnsureObjects(ctx context.Context) error
	PodSets() []kueue.PodSet
	// ShowQueued stores that the resource, which stays Waiting, was not admitted.
	ShowQueued()
	Launch(ctx context.Context) (done bool, err error)
	// Supervise returns a cause if the attempt is over, and otherwise a zero one.
	Supervise(ctx context.Context) (lifecycle.Cause, error)
	// DeleteRunObjects deletes whatever would bring a stopped pod back.
	DeleteRunObjects(ctx context.Context) error
	// Keeps reports whether StopLeftovers leaves a pod.
	Keeps(pod *corev1.Pod) bool
	// KeepsShuffle reports whether shuffle output outlives the last executor.
	KeepsShuffle() bool
	// Outcome is what a finished Workload records.
	Outcome() (succeeded bool, message string)
}

// Context is one reconcile's view of a resource and what it owns.
type Context struct {
	Resource client.Object
	Owner    children.Owner
	// Client reads from the cache. Its writes fail if the reconcile turns out to have read an outdated status.
	Client    client.Client
	APIReader client.Reader
	Report    *events.Report
	Pods      *pods.Set
	Workloads *kueue.Workloads
	Children  children.Set
	// LastSave is when this process last saved the status, or the zero time.
	LastSave time.Time
	// ExecutorDryRun outlasts the reconcile, but not the process.
	ExecutorDryRun *dryrun.ExecutorTry

	// currentPolicies reads them at most once.
	currentPolicies func() (policy.Set, *policy.Problem)
	delayEvent      string
	// moved is logged once it is saved.
	moved transition
}

// Run returns the inputs of a plan that do not come from the spec. They stay fixed while an attempt is active.
func (c *Context) Run(active bool) spark.Run {
	if active {
		return spark.Run{Number: *c.Workloads.Run, Queued: c.Workloads.Queued(), Policies: c.Pinned(), Active: true}
	}
	policies := c.nextPolicies()
	queued := kueue.QueueFor(c.Resource, policies) != "" || c.Workloads.Side.Prebuilt != ""
	return spark.Run{Number: *c.Workloads.Run, Queued: queued, Policies: policies}
}
