package kueue

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/limits"
	"github.com/stoker-operator/stoker/internal/pods"
)

func podUID(burst *kueueapi.Workload) types.UID { return types.UID(burst.Labels[podUIDLabel]) }

func (c *Claim) hasBurstQuota(pod *corev1.Pod) bool {
	burst := c.bursts[pod.UID]
	return burst != nil && runnable(burst)
}

// AwaitsAnswer reports whether there is a new burst Workload that Kueue has not looked at yet. An older one
// may never get an answer, since Kueue sets aside those that are like one which it has turned down.
func (c *Claim) AwaitsAnswer() bool {
	const patience = 3 * time.Second
	for _, burst := range c.bursts {
		if condition(burst, kueueapi.WorkloadQuotaReserved).Type == "" && c.Report.Now.Before(burst.CreationTimestamp.Add(patience)) {
			return true
		}
	}
	return c.askedForBurst
}

// BurstsStarved reports whether bursts back off, or one has been turned down or kept waiting with no answer,
// as behind the head of a StrictFIFO queue. Until then, a gated pod may be about to get quota.
func (c *Claim) BurstsStarved() bool {
	const patience = 30 * time.Second
	for _, burst := range c.bursts {
		turnedDown := condition(burst, kueueapi.WorkloadQuotaReserved).Status == metav1.ConditionFalse
		if !admitted(burst) && !over(burst) && (turnedDown || c.Report.Due(burst.CreationTimestamp.Add(patience))) {
			return true
		}
	}
	return c.running() && !c.mayBurst()
}

func (c *Claim) grantBursts(ctx context.Context, set string, onFloor sets.Set[types.UID], mayGrow bool) error {
	var errs []error
	var unserved []*corev1.Pod
	pending := map[string]int{}
	for _, pod := range c.Pods.WithRole(set) {
		burst := c.bursts[pod.UID]
		switch {
		case !pods.Live(pod) || onFloor.Has(pod.UID):
		case burst == nil && pods.AwaitsQuota(pod):
			unserved = append(unserved, pod)
		case burst == nil:
			errs = append(errs, c.stopIfUncovered(ctx, pod))
		case revoked(burst) || over(burst) || (!pods.AwaitsQuota(pod) && !admitted(burst)):
			errs = append(errs, c.loseBurst(ctx, pod, burst))
		case !admitted(burst):
			pending[sizeOf(pod)]++
			c.warnIfHopeless(pod, burst)
		case pods.AwaitsQuota(pod):
			errs = append(errs, c.bindBurst(ctx, set, pod, burst))
		default:
			errs = append(errs, c.setPodsReady(ctx, burst, pods.Ready(pod)))
		}
	}
	if mayGrow && len(unserved) > 0 {
		if next := c.nextToBurst(unserved, pending); len(next) > 0 && c.mayBurst() {
			errs = append(errs, c.requestBursts(ctx, set, next))
		}
	}
	return errors.Join(append(errs, c.checkReclaim(ctx))...)
}

// maxPendingSizes bounds the sizes for which one resource waits for burst quota at a time.
const maxPendingSizes = 16

func sizeOf(pod *corev1.Pod) string { return describeAmounts(podRequests(&pod.Spec)) }

// nextToBurst picks the pods that get a burst Workload now, given how many of each size wait already.
// Each size has its own allowance, so that pods which do not fit hold up none that would.
func (c *Claim) nextToBurst(unserved []*corev1.Pod, pending map[string]int) []*corev1.Pod {
	var next []*corev1.Pod
	for _, pod := range unserved {
		if found := limits.CheckResources(&pod.Spec, 1); len(found) > 0 {
			c.Report.Notify(corev1.EventTypeWarning, stoker.ReasonRequestNeverFits, string(c.base.UID)+"out of range",
				fmt.Sprintf("Pod %s gets no quota: %s.", pod.Name, found[0]))
			continue
		}
		if size := sizeOf(pod); pending[size] < c.options.MaxPendingBursts && (pending[size] > 0 || len(pending) < maxPendingSizes) {
			pending[size]++
			next = append(next, pod)
		}
	}
	return next
}

// warnIfHopeless tells of a pod that will wait for ever. The base is admitted, so no condition would show it.
func (c *Claim) warnIfHopeless(pod *corev1.Pod, burst *kueueapi.Workload) {
	if reason, detail := explainPending(burst, true); reason == stoker.ReasonRequestNeverFits {
		c.Report.Notify(corev1.EventTypeWarning, reason, string(c.base.UID)+describeRequest(burst),
			fmt.Sprintf("Pod %s needs burst quota: %s. %s", pod.Name, describeRequest(burst), detail))
	}
}

func (c *Claim) requestBursts(ctx context.Context, set string, unserved []*corev1.Pod) error {
	for _, pod := range unserved {
		burst := buildBurst(c.Owner, c.base, set, pod, c.options.BurstPriority)
		err := c.Client.Create(ctx, burst)
		if apierror.Refused(err) {
			c.backOff()
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return c.failed("creating", burst.Name, err)
		}
		c.askedForBurst = true
	}
	return nil
}

func (c *Claim) bindBurst(ctx context.Context, set string, pod *corev1.Pod, burst *kueueapi.Workload) error {
	place, err := c.placement(ctx, burst, set)
	if err == nil {
		if place.topology != nil {
			// The pod has a topology gate only if the base was given a topology, so Kueue cannot be left to do this.
			domain := kueueapi.PodSetUpdate{NodeSelector: firstDomain(place.topology)}
			if countKeys(pod.Annotations, topologyLevelAnnotations) == 0 {
				domain.Annotations = map[string]string{kueueapi.PodSetUnconstrainedTopologyAnnotation: "true"}
			}
			place.updates, place.topology = append(place.updates, domain), nil
		}
		err = c.bind(ctx, pod, place)
	}
	if errors.Is(err, ErrConflict) {
		c.Report.Notify(corev1.EventTypeWarning, stoker.EventBurstLost, fmt.Sprint("conflict", *c.Run), fmt.Sprintf("Pod %s cannot use burst quota: %v.", pod.Name, err))
		return c.loseBurst(ctx, pod, burst)
	}
	return err
}

// loseBurst gives a burst's quota back. That costs the pod if it has started, and never anything else.
func (c *Claim) loseBurst(ctx context.Context, pod *corev1.Pod, burst *kueueapi.Workload) error {
	cause := &Revocation{Reason: stoker.ReasonWorkloadDeleted}
	if !over(burst) {
		cause = revocation(burst, c.Report.Now)
	}
	if pods.AwaitsQuota(pod) {
		// The cache may lag behind a binding, and then the Workload must outlive the pod.
		live, err := c.Pods.Lookup(ctx, pod.Name)
		if err != nil || live == nil || !pods.AwaitsQuota(live) {
			return err
		}
		if err := c.remove(ctx, burst); err != nil {
			return err
		}
	} else if err := c.stopBurstPod(ctx, pod, cause.Reason); err != nil {
		return err
	}
	if !cause.Preempted() {
		c.backOff()
	}
	return nil
}

// stopIfUncovered stops a pod whose burst Workload was removed in spite of its finalizer.
func (c *Claim) stopIfUncovered(ctx context.Context, pod *corev1.Pod) error {
	if pod.Labels[stoker.GrantLabel] != stoker.GrantBurst {
		return nil
	}
	if burst, err := c.get(ctx, boundTo(pod)); err != nil || burst != nil {
		return err
	}
	c.backOff()
	return c.stopBurstPod(ctx, pod, stoker.ReasonWorkloadDeleted)
}

func (c *Claim) stopBurstPod(ctx context.Context, pod *corev1.Pod, reason string) error {
	pod, err := c.Pods.MarkStopped(ctx, pod, reason)
	if err == nil {
		err = c.Pods.Delete(ctx, pod)
	}
	if err != nil {
		return err
	}
	c.Report.Notify(corev1.EventTypeNormal, stoker.EventBurstLost, fmt.Sprint(reason, *c.Run, c.Report.Now.Truncate(maxBurstDelay).Unix()),
		fmt.Sprintf("Handing burst quota back (%s), starting with pod %s. The rest keeps running.", reason, pod.Name))
	return nil
}

// checkReclaim warns of bursting in a queue where a growing job can starve the waiting ones.
func (c *Claim) checkReclaim(ctx context.Context) error {
	known := c.Report.Condition(stoker.ConditionBurstReclaimable)
	if len(c.bursts) == 0 && known.Type == "" || len(c.view.unserved) > 0 {
		return nil
	}
	var queue kueueapi.ClusterQueue
	if err := c.view.Own.Get(ctx, client.ObjectKey{Name: string(c.base.Status.Admission.ClusterQueue)}, &queue, client.UnsafeDisableDeepCopy); err != nil {
		return client.IgnoreNotFound(err)
	}
	if preemption := queue.Spec.Preemption; preemption != nil && preemption.WithinClusterQueue != "" && preemption.WithinClusterQueue != kueueapi.PreemptionPolicyNever {
		c.Report.Set(stoker.ConditionBurstReclaimable, true, stoker.ReasonBurstReclaimable, fmt.Sprintf("ClusterQueue %s can take burst quota back for waiting jobs.", queue.Name))
		return nil
	}
	message := fmt.Sprintf("ClusterQueue %s cannot take burst quota back, so this job can starve waiting ones. Set its spec.preemption.withinClusterQueue to LowerPriority.", queue.Name)
	if known.Reason != stoker.ReasonBurstNotReclaimable {
		c.Report.Warning(stoker.ReasonBurstNotReclaimable, message)
	}
	c.Report.Set(stoker.ConditionBurstReclaimable, false, stoker.ReasonBurstNotReclaimable, message)
	return nil
}
