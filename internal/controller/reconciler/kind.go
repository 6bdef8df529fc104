// Package pass is the reconcile loop that every queued kind runs in. A reconcile reads a resource and its
// children, lets the kind's Step decide and act, saves status once if it changed, under an optimistic
// lock, and then publishes events. Saving status triggers the next reconcile, so a Step that must not act
// before a decision is durable records the decision and returns.
//
// The loop also cleans up after resources that are gone, so a Step only ever sees a live one.
package reconciler

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/scope"
	"github.com/stoker-operator/stoker/internal/suspend"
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
}

// Kind describes a kind to the loop.
type Kind[T client.Object] struct {
	GVK     schema.GroupVersionKind
	New     func() T
	NewList func() client.ObjectList
	// Progress and Run point into a resource's status.
	Progress func(T) *stoker.Progress
	Run      func(T) *int32
	// SameStatus reports whether saving would change nothing.
	SameStatus func(saved, changed T) bool
	// PodLabel, if set, is a label that holds the resource's name on its pods, also on those that another operator made.
	PodLabel string
	// Redact, if set, returns a function that hides the resource's secrets in a message.
	Redact func(T) func(string) string
	// LacksExecutors, if set, reports whether a resource runs without executors. A ResourceQuota may be why.
	LacksExecutors func(T) bool
	// Step moves the resource on. It changes the status of its own copy, which is saved even if it fails.
	Step func(context.Context, *Context, T) error
}

// Context is what a Step works with.
type Context struct {
	Owner children.Owner
	// Client reads from the cache. Its writes fail if the reconcile turns out to have read an outdated status.
	Client    client.Client
	APIReader client.Reader
	Report    *events.Report
	Pods      *pods.Set
	Workloads *kueue.Workloads
	Hold      suspend.Hold
	Children  children.Set
	// LastSave is when this process last saved the status, or the zero time.
	LastSave time.Time
	// ExecutorDryRun outlasts the reconcile, but not the process.
	ExecutorDryRun *DryRun
}

// DryRun is the latest try at creating an executor in a driver's place.
type DryRun struct {
	Driver  types.UID
	At      time.Time
	Refusal error
}
