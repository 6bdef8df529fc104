package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/dryrun"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/spark"
)

const (
	// dryRunInterval is how long a driver gets to create its first executor before Stoker tries one, and the least time between tries.
	dryRunInterval = 10 * time.Second
	// policyRecheck is how often a refusal is tried again if no watch would show that it has passed.
	policyRecheck = 2 * time.Minute
	// gatePatience is how long an executor may be gated, for any reason, before a driver with no other counts as blocked.
	gatePatience = 30 * time.Second
	// firstExecutorPatience leaves a program time for what it does before it starts Spark.
	firstExecutorPatience = 5 * time.Minute
)

// Executors are those of one running driver.
type Executors struct {
	*reconciler.Context
	Driver *corev1.Pod
	All    []*corev1.Pod
	// Plan returns nil if the spec is invalid. It is called only for a driver without executors.
	Plan func() *spark.Plan
	// Expected reports whether the driver should have asked for an executor by now.
	Expected func(*spark.Plan) bool
}

// Trouble returns why the driver has no executor to work with, or why one is stuck, or nil.
func (e Executors) Trouble(ctx context.Context) (*pods.Trouble, error) {
	var pending, gated []*corev1.Pod
	anyRuns := e.AnyRuns()
	for _, pod := range e.All {
		switch {
		case !pods.Live(pod) || spark.Exit(pod) != nil:
		case len(pod.Spec.SchedulingGates) > 0:
			gated = append(gated, pod)
		case pod.Status.Phase == corev1.PodPending:
			pending = append(pending, pod)
		}
	}
	for _, pod := range pending {
		trouble, err := e.Pods.Trouble(ctx, pod)
		if err != nil {
			return nil, err
		}
		// An executor that only lacks a node matters while none runs.
		if trouble != nil && (trouble.Stuck || !anyRuns) {
			return trouble, nil
		}
	}
	switch {
	case anyRuns || len(pending) > 0:
		return nil, nil
	case len(gated) > 0:
		return e.allGated(gated[0]), nil
	default:
		return e.noneExists(ctx)
	}
}

// AnyRuns reports whether the driver has an executor to work with.
func (e Executors) AnyRuns() bool {
	return slices.ContainsFunc(e.All, func(pod *corev1.Pod) bool {
		return pods.Live(pod) && pod.Status.Phase != corev1.PodPending && spark.Exit(pod) == nil
	})
}

func (e Executors) allGated(oldest *corev1.Pod) *pods.Trouble {
	why := e.Workloads.WhyGated(stoker.RoleExecutor, oldest)
	starved := why != "" && e.Workloads.BurstsStarved()
	switch {
	case !starved && !e.Report.DueOrRequeue(e.Workloads.CouldStartSince(oldest).Add(gatePatience)):
		return nil
	case why != "":
		return &pods.Trouble{Reason: stoker.ReasonExecutorsWaitingForQuota, Message: "No executor runs: " + why}
	default:
		return &pods.Trouble{Reason: corev1.PodReasonSchedulingGated, Message: fmt.Sprintf(
			"No executor runs: pod %s still has the scheduling gate %s.", oldest.Name, oldest.Spec.SchedulingGates[0].Name)}
	}
}

// noneExists tells a driver that wants no executor from one that cannot create any, which only its own log would say.
func (e Executors) noneExists(ctx context.Context) (*pods.Trouble, error) {
	started := e.Driver.CreationTimestamp.Time
	if running := pods.ContainerState(e.Driver, spark.SparkContainer(e.Driver)).Running; running != nil && !running.StartedAt.IsZero() {
		started = running.StartedAt.Time
	}
	if !e.Report.DueOrRequeue(started.Add(dryRunInterval)) {
		return nil, nil
	}
	plan := e.Plan()
	if plan == nil || plan.Floor == 0 {
		return nil, nil
	}
	if err := e.tryExecutor(ctx, plan); err != nil {
		return nil, err
	}
	if refusal := e.ExecutorDryRun.Refusal; refusal != nil {
		if !apierror.QuotaFull(refusal) {
			e.Report.RequeueAt(e.ExecutorDryRun.At.Add(policyRecheck))
		}
		message := fmt.Sprintf("No executor runs, and the API server refuses new ones: %v", refusal)
		return &pods.Trouble{Reason: stoker.ReasonObjectRefused, Message: message}, nil
	}
	if e.Expected(plan) && e.Report.DueOrRequeue(started.Add(firstExecutorPatience)) {
		return &pods.Trouble{Reason: stoker.ReasonNoExecutors, Message: fmt.Sprintf(
			"Pod %s has run for over %s, and has no executor. If it should have one, its log says why not.", e.Driver.Name,
			firstExecutorPatience)}, nil
	}
	return nil, nil
}

// tryExecutor brings ExecutorDryRun up to date, or asks for a reconcile in which it may.
func (e Executors) tryExecutor(ctx context.Context, plan *spark.Plan) error {
	last := e.ExecutorDryRun
	if !e.Workloads.DryRunsExecutors() || last.Driver == e.Driver.UID && !e.Report.DueOrRequeue(last.At.Add(dryRunInterval)) {
		return nil
	}
	template := plan.Executor.DeepCopy()
	e.Workloads.Gate(stoker.RoleExecutor, template)
	_, err := dryrun.NewPod(e.Owner, stoker.RoleExecutor, template).Create(ctx, e.Client)
	// A webhook that is down refuses the driver's pods too. A denial of the operator's own rights says nothing about them.
	if err != nil && (!apierror.Refused(err) || apierror.Denied(err)) {
		return err
	}
	*last = dryrun.ExecutorTry{Driver: e.Driver.UID, At: e.Report.Now, Refusal: errors.Unwrap(err)}
	return nil
}

// StopSidecars stops what is left of executors whose Spark has exited. Spark only labels such a pod if it is
// told not to delete it, and a sidecar would keep it, with its quota, until the driver ends.
func (e Executors) StopSidecars(ctx context.Context) error {
	for _, pod := range e.All {
		if exit := spark.Exit(pod); exit != nil && pods.Live(pod) && e.Pods.SidecarsOverdue(pod, exit.FinishedAt.Time) {
			if err := e.Pods.Stop(ctx, pods.KeepLogs, "SparkExited", pod); err != nil {
				return err
			}
		}
	}
	return nil
}

// ReadyReason is the reason of the Ready condition for some trouble with executors.
func ReadyReason(trouble *pods.Trouble) string {
	if slices.Contains([]string{stoker.ReasonExecutorsWaitingForQuota, stoker.ReasonNoExecutors}, trouble.Reason) {
		return trouble.Reason
	}
	return stoker.ReasonExecutorCannotStart
}
