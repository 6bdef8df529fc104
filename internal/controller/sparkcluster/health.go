package sparkcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/controller/serving"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
)

func serves(pod *corev1.Pod) bool { return pods.Live(pod) && pods.Ready(pod) }

// Health implements serving.Server.
func (c *cluster) Health(ctx context.Context) (serving.Health, error) {
	wasRunning := c.Report.Phase == stoker.PhaseRunning
	health, err := c.health(ctx)
	if err == nil && wasRunning && !health.Ready {
		// A pod that has left the cache may only have lost a label.
		if err = c.Pods.Confirm(ctx); err == nil {
			health, err = c.health(ctx)
		}
	}
	if err != nil {
		return serving.Health{}, err
	}
	err = c.Workloads.GrantFloor(ctx, apachev1.RoleMaster)
	if errors.Is(err, kueue.ErrConflict) {
		return serving.Health{Over: lifecycle.Failed, Reason: stoker.ReasonObjectRefused, Message: err.Error()}, nil
	}
	return health, errors.Join(err, c.Grant(ctx, apachev1.RoleWorker, nil))
}

func (c *cluster) health(ctx context.Context) (serving.Health, error) {
	counts := &c.resource.Status.Workers
	health := serving.Health{LeaderReady: slices.ContainsFunc(c.Pods.WithRole(apachev1.RoleMaster), serves)}
	counts.Ready = pods.Count(c.Pods.WithRole(apachev1.RoleWorker), serves)
	for _, role := range roles {
		set, err := c.cachedSet(ctx, role)
		if err != nil {
			return health, err
		}
		if set == nil {
			continue
		}
		members := c.Pods.WithRole(role)
		updated := pods.Count(members, func(pod *corev1.Pod) bool {
			return revision(pod) == c.wantedRevision(role, revision(&set.Spec.Template))
		})
		health.Updating = health.Updating || int(updated) < len(members)
		if role == apachev1.RoleWorker {
			counts.Desired, counts.Updated = ptr.Deref(set.Spec.Replicas, 1), updated
		}
	}

	var needed int32
	if c.plan != nil {
		needed = c.plan.Workers.Floor
	}
	summary := fmt.Sprintf("%d of %d workers are ready", counts.Ready, counts.Desired)
	switch {
	case !health.LeaderReady:
		return c.explain(ctx, health, apachev1.RoleMaster, stoker.ReasonMasterNotReady, "The master is not ready")
	case counts.Ready < needed:
		return c.explain(ctx, health, apachev1.RoleWorker, stoker.ReasonWorkersNotReady,
			fmt.Sprintf("%s, and the minimum is %d", summary, needed))
	}
	health.Ready, health.Reason = true, stoker.ReasonRunning
	health.Message = fmt.Sprintf("The master and %s. Submit to %s.", summary, c.resource.Status.MasterURL)
	return health, nil
}

// wantedRevision goes by the plan, since the cached StatefulSet may not show this reconcile's change yet.
func (c *cluster) wantedRevision(role, ofSet string) string {
	switch {
	case c.plan == nil:
		return ofSet
	case role == apachev1.RoleMaster:
		return revision(&c.plan.Master.Spec.Template)
	default:
		return revision(&c.plan.Worker.Spec.Template)
	}
}

// explain says why a role lacks ready pods, in the kubelet's or the scheduler's own words if they have any.
func (c *cluster) explain(ctx context.Context, health serving.Health, role, reason, summary string) (serving.Health, error) {
	if c.Report.Phase == stoker.PhaseStarting {
		reason = stoker.ReasonStarting
	}
	health.Reason, health.Message = reason, summary+"."
	members := c.Pods.WithRole(role)
	if len(members) == 0 {
		health.Message += fmt.Sprintf(" StatefulSet %s has no pod; if that lasts, its events say why.", c.setKey(role).Name)
	}
	for _, pod := range members {
		if !c.essential(pod) || !pods.Live(pod) || pods.Ready(pod) || pods.HasGate(&pod.Spec, stoker.QuotaGate) {
			continue
		}
		trouble, err := c.Pods.Trouble(ctx, pod)
		if err != nil {
			return health, err
		}
		if trouble == nil {
			continue
		}
		health.Reason, health.Message = trouble.Reason, summary+": "+trouble.Message
		// A cluster that has started serves its clients with the pods that it has.
		if health.Stuck = trouble.Stuck && c.Report.Phase == stoker.PhaseStarting; health.Stuck {
			break
		}
	}
	return health, nil
}

// SetCompatStatus fills in the fields of status that clients of the Apache Spark Kubernetes Operator read.
func (c *cluster) SetCompatStatus() {
	status := &c.resource.Status
	if !c.Active() {
		status.Workers = apachev1.WorkerCounts{}
	}
	summary := apachev1.StateSubmitted
	switch phase := status.Phase; {
	case phase == stoker.PhaseFailed:
		summary = apachev1.StateFailed
	case phase == stoker.PhaseSuspending || phase == stoker.PhaseSuspended:
		summary = apachev1.StateSuspended
	case c.Report.Is(stoker.ConditionReady):
		summary = apachev1.StateRunningHealthy
	case phase == stoker.PhaseDegraded || phase == stoker.PhaseUpdating:
		summary = apachev1.StateRunningUnhealthy
	case status.Reason == stoker.ReasonObjectRefused:
		summary = apachev1.StateSchedulingFailure
	}
	state := &status.CurrentState
	if state.CurrentStateSummary != summary {
		state.CurrentStateSummary, state.LastTransitionTime = summary, c.Report.Now.UTC().Format(time.RFC3339)
	}
	state.Message = c.Report.Condition(stoker.ConditionReady).Message
}
