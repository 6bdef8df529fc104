package kueue

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/constants"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/pods"
)

// podIntegrationGate is the scheduling gate of Kueue's pod integration.
const podIntegrationGate = "kueue.x-k8s.io/admission"

// probePrefix starts the name of a resource that is created only in a dry run.
const probePrefix = "stoker-probe-"

// Kueue's configuration cannot be watched, so a fix to it is found by probing again, ever more slowly.
const (
	minProbeInterval = 5 * time.Second
	maxProbeInterval = 2 * time.Minute
)

// obstacle is a set-up that keeps a resource out of the queue. Its message names the fix.
type obstacle struct{ reason, message string }

// block reports an obstacle, and withdraws a Workload that no longer matches what the resource asks for.
func (c *Claim) block(ctx context.Context, blocked *obstacle) error {
	c.warn(blocked)
	c.repeatInReady()
	switch {
	case !c.Queued() || c.Blind():
		return nil
	case blocked.reason == stoker.ReasonKueueNotInstalled:
		// The Workload is not at fault, and keeps its place.
		_, err := c.Yield(ctx)
		return err
	}
	_, err := c.Release(ctx)
	c.wait(blocked.reason, blocked.message)
	return err
}

// warn puts an obstacle in the Admitted condition, with a Warning when it is new.
func (c *Claim) warn(blocked *obstacle) {
	if c.Report.Condition(stoker.ConditionAdmitted).Reason != blocked.reason {
		c.Report.Warning(blocked.reason, blocked.message)
	}
	c.Report.Set(stoker.ConditionAdmitted, false, blocked.reason, blocked.message)
}

func notInstalled(kind string) *obstacle {
	return &obstacle{stoker.ReasonKueueNotInstalled, fmt.Sprintf(
		"The label %s asks for quota, but the cluster does not serve the kind %s of %s. Install Kueue 0.17 or later, or remove the label.",
		jobconstants.QueueLabel, kind, kueueapi.SchemeGroupVersion)}
}

func (c *Claim) setupObstacle() *obstacle {
	if c.view == nil {
		return notInstalled(workloadKind.Kind)
	}
	if len(c.view.unserved) > 0 {
		return notInstalled(c.view.unserved[0])
	}
	for _, workload := range c.foreign {
		if workload.DeletionTimestamp == nil {
			return &obstacle{stoker.ReasonKueueIntegrationEnabled, fmt.Sprintf(
				"Kueue's own Spark integration made Workload %s, and would fight Stoker over spec.suspend. "+
					"Remove sparkoperator.k8s.io/sparkapplication from integrations.frameworks in Kueue's configuration, "+
					"and clear spec.suspend if Kueue set it.", workload.Name)}
		}
	}
	return nil
}

// WarnOfSetup reports Kueue's own Spark integration for a suspended resource: it may be what suspended it.
// Once that is off, the Workload that it left is deleted, since Kueue would still admit it.
func (c *Claim) WarnOfSetup(ctx context.Context, resource client.Object) error {
	if err := c.dropStaleForeign(ctx, resource); err != nil {
		return err
	}
	if blocked := c.setupObstacle(); blocked != nil && blocked.reason != stoker.ReasonKueueNotInstalled {
		c.warn(blocked)
	} else if c.Report.Condition(stoker.ConditionAdmitted).Reason != stoker.ReasonQuotaReleased {
		c.Report.Drop(stoker.ConditionAdmitted)
	}
	return nil
}

// noticeSecondGate reports pods that Kueue's pod integration has taken on although our Workload covers
// them. If nothing runs yet, that revokes the Workload, and Admit then waits for the fix.
func (c *Claim) noticeSecondGate() {
	managed := c.Pods.Where(func(pod *corev1.Pod) bool {
		return pods.Live(pod) && pod.Labels[constants.ManagedByKueueLabelKey] != ""
	})
	switch {
	case len(managed) == 0 || !c.running():
	case slices.ContainsFunc(c.Pods.All(), func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodPending }):
		c.Report.Notify(corev1.EventTypeWarning, stoker.ReasonPodsGatedTwice, string(c.base.UID), c.secondGate().message)
	default:
		c.warn(c.secondGate())
	}
}

func (c *Claim) gatedTwice() bool {
	return c.Report.Condition(stoker.ConditionAdmitted).Reason == stoker.ReasonPodsGatedTwice
}

func (c *Claim) secondGate() *obstacle {
	return &obstacle{stoker.ReasonPodsGatedTwice, fmt.Sprintf(
		"Kueue's pod integration gates these pods too, and would charge them a second time. "+
			"Add %s.%s.%s to integrations.externalFrameworks in Kueue's configuration; Kueue must be allowed to read that kind.",
		c.Owner.Kind.Kind, c.Owner.Kind.Version, c.Owner.Kind.Group)}
}

// probeAgain asks for another pass, the later the longer the obstacle with this reason has stood.
func (c *Claim) probeAgain(reason string) {
	interval := minProbeInterval
	if known := c.Report.Condition(stoker.ConditionAdmitted); known.Reason == reason {
		interval = min(max(interval, c.Report.Now.Sub(known.LastTransitionTime.Time)/4), maxProbeInterval)
	}
	c.Report.WakeAt(c.Report.Now.Add(interval))
}

func (c *Claim) localQueueExists(ctx context.Context, name kueueapi.LocalQueueName) (bool, error) {
	err := c.view.Own.Get(ctx, client.ObjectKey{Namespace: c.Owner.Namespace, Name: string(name)}, &kueueapi.LocalQueue{}, client.UnsafeDisableDeepCopy)
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("reading LocalQueue %s: %w", name, err)
	}
	return err == nil, nil
}
