package kueue

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/constants"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/pods"
)

// podIntegrationGate is the scheduling gate of Kueue's pod integration.
const podIntegrationGate = "kueue.x-k8s.io/admission"

// Kueue's configuration cannot be watched, so a fix to it is found by probing again, ever more slowly.
const (
	minProbeInterval = 5 * time.Second
	maxProbeInterval = 2 * time.Minute
)

// obstacle is a set-up that keeps a resource out of the queue. Its message names the fix.
type obstacle struct{ reason, message string }

// block reports an obstacle, and withdraws a Workload that no longer matches what the resource asks for.
func (w *Workloads) block(ctx context.Context, blocked *obstacle) error {
	w.warn(blocked)
	defer w.found(NotInQueue, blocked.reason, blocked.message) // Last, so that it overrules Closed.
	switch {
	case !w.Queued() || w.Unreadable():
		return nil
	case blocked.reason == stoker.ReasonKueueNotInstalled:
		// The Workload is not at fault, and keeps its place.
		_, err := w.requeue(ctx)
		return err
	}
	_, err := w.deleteBase(ctx)
	return err
}

func (w *Workloads) warn(blocked *obstacle) { w.found(Misconfigured, blocked.reason, blocked.message) }

func notInstalled(kind string) *obstacle {
	return &obstacle{stoker.ReasonKueueNotInstalled, fmt.Sprintf(
		"The label %s asks for quota, but the cluster does not serve the kind %s of %s. Install Kueue 0.17 or later, or remove the label.",
		jobconstants.QueueLabel, kind, kueueapi.SchemeGroupVersion)}
}

func (w *Workloads) setupObstacle() *obstacle {
	if w.readers == nil {
		return notInstalled(workloadKind.Kind)
	}
	if len(w.readers.unserved) > 0 {
		return notInstalled(w.readers.unserved[0])
	}
	for _, workload := range w.foreign {
		if workload.DeletionTimestamp == nil {
			return &obstacle{stoker.ReasonKueueIntegrationEnabled, fmt.Sprintf(
				"Kueue's own Spark integration made Workload %s, and would fight Stoker over spec.suspend. "+
					"Remove sparkoperator.k8s.io/sparkapplication from integrations.frameworks in Kueue's configuration, "+
					"and clear spec.suspend if Kueue set it.", workload.Name)}
		}
	}
	return nil
}

// CheckSetup looks for Kueue's own Spark integration, which may be what suspended a resource, and reports whether all is well.
// Once that is off, the Workload that it left is deleted, since Kueue would still admit it.
func (w *Workloads) CheckSetup(ctx context.Context, resource client.Object) (bool, error) {
	if err := w.dropStaleForeign(ctx, resource); err != nil {
		return false, err
	}
	if blocked := w.setupObstacle(); blocked != nil && blocked.reason != stoker.ReasonKueueNotInstalled {
		w.warn(blocked)
		return false, nil
	}
	return true, nil
}

// noticeSecondGate reports pods that Kueue's pod integration has taken on although our Workload covers
// them. If nothing runs yet, that revokes the Workload, and Admit then waits for the fix.
func (w *Workloads) noticeSecondGate() {
	managed := w.Pods.Where(func(pod *corev1.Pod) bool {
		return pods.Live(pod) && pod.Labels[constants.ManagedByKueueLabelKey] != ""
	})
	switch {
	case len(managed) == 0 || !w.running():
	case slices.ContainsFunc(w.Pods.All(), func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodPending }):
		w.Report.Notify(corev1.EventTypeWarning, stoker.ReasonPodsGatedTwice, string(w.base.UID), w.secondGate().message)
	default:
		w.Report.Kueue.PodsGatedTwice = true
		w.warn(w.secondGate())
	}
}

func (w *Workloads) secondGate() *obstacle {
	blocked := &obstacle{stoker.ReasonPodsGatedTwice, fmt.Sprintf(
		"Kueue's pod integration gates these pods too, and would charge them a second time. "+
			"Add %s.%s.%s to integrations.externalFrameworks in Kueue's configuration; Kueue must be allowed to read that kind.",
		w.Owner.Kind.Kind, w.Owner.Kind.Version, w.Owner.Kind.Group)}
	if w.queuedByPolicy {
		blocked.message += " Beside a LocalQueue named default, Kueue also needs the queue label, which a SparkPolicy does not set: " +
			"give that LocalQueue another name, or add the label."
	}
	return blocked
}

// probeAgain asks for another reconcile, the later the longer the obstacle with this reason has stood.
func (w *Workloads) probeAgain(reason string) {
	interval := minProbeInterval
	if known := w.Report.Condition(stoker.ConditionAdmitted); known.Reason == reason {
		interval = min(max(interval, w.Report.Now.Sub(known.LastTransitionTime.Time)/4), maxProbeInterval)
	}
	w.Report.RequeueAt(w.Report.Now.Add(interval))
}
