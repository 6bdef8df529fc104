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
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/limits"
	"github.com/stoker-operator/stoker/internal/pods"
)

func podUID(burst *kueueapi.Workload) types.UID { return types.UID(burst.Labels[podUIDLabel]) }

func (w *Workloads) hasBurstQuota(pod *corev1.Pod) bool {
	burst := w.bursts[pod.UID]
	return burst != nil && runnable(burst)
}

// AwaitsAnswer reports whether there is a new burst Workload that Kueue has not looked at yet. An older one
// may never get an answer, since Kueue sets aside those that are like one which it has turned down.
func (w *Workloads) AwaitsAnswer() bool {
	const patience = 3 * time.Second
	for _, burst := range w.bursts {
		if condition(burst, kueueapi.WorkloadQuotaReserved).Type == "" && w.Report.Now.Before(burst.CreationTimestamp.Add(patience)) {
			return true
		}
	}
	return w.askedForBurst
}

// BurstsStarved reports whether bursts back off, or one has been turned down or kept waiting with no answer,
// as behind the head of a StrictFIFO queue. Until then, a gated pod may be about to get quota.
func (w *Workloads) BurstsStarved() bool {
	const patience = 30 * time.Second
	for _, burst := range w.bursts {
		turnedDown := condition(burst, kueueapi.WorkloadQuotaReserved).Status == metav1.ConditionFalse
		if !admitted(burst) && !over(burst) && (turnedDown || w.Report.DueOrRequeue(burst.CreationTimestamp.Add(patience))) {
			return true
		}
	}
	return w.running() && !w.mayBurst()
}

func (w *Workloads) grantBursts(ctx context.Context, set string, onFloor sets.Set[types.UID], mayGrow bool, stop PodsToStop) error {
	var errs []error
	var unserved []*corev1.Pod
	pending := map[string]int{}
	for _, pod := range w.Pods.WithRole(set) {
		burst := w.bursts[pod.UID]
		switch {
		case !pods.Live(pod) || onFloor.Has(pod.UID):
		case burst == nil && pods.AwaitsQuota(pod):
			unserved = append(unserved, pod)
		case burst == nil:
			errs = append(errs, w.stopIfUncovered(ctx, pod, stop))
		case revoked(burst) || over(burst) || (!pods.AwaitsQuota(pod) && !admitted(burst)):
			errs = append(errs, w.loseBurst(ctx, pod, burst, stop))
		case !admitted(burst):
			pending[sizeOf(pod)]++
			w.warnIfHopeless(pod, burst)
		case pods.AwaitsQuota(pod):
			errs = append(errs, w.bindBurst(ctx, set, pod, burst, stop))
		default:
			errs = append(errs, w.setPodsReady(ctx, burst, pods.Ready(pod)))
		}
	}
	if mayGrow && len(unserved) > 0 {
		if next := w.nextToBurst(unserved, pending); len(next) > 0 && w.mayBurst() {
			errs = append(errs, w.requestBursts(ctx, set, next))
		}
	}
	return errors.Join(append(errs, w.checkReclaim(ctx))...)
}

// maxPendingSizes bounds the sizes for which one resource waits for burst quota at a time.
const maxPendingSizes = 16

func sizeOf(pod *corev1.Pod) string { return describeAmounts(podRequests(&pod.Spec)) }

// nextToBurst picks the pods that get a burst Workload now, given how many of each size wait already.
// Each size has its own allowance, so that pods which do not fit hold up none that would.
func (w *Workloads) nextToBurst(unserved []*corev1.Pod, pending map[string]int) []*corev1.Pod {
	var next []*corev1.Pod
	for _, pod := range unserved {
		if found := limits.CheckResources(&pod.Spec, 1); len(found) > 0 {
			w.Report.Notify(corev1.EventTypeWarning, stoker.ReasonRequestNeverFits, string(w.base.UID)+"out of range",
				fmt.Sprintf("Pod %s gets no quota: %s.", pod.Name, found[0]))
			continue
		}
		if size := sizeOf(pod); pending[size] < w.options.MaxPendingBursts && (pending[size] > 0 || len(pending) < maxPendingSizes) {
			pending[size]++
			next = append(next, pod)
		}
	}
	return next
}

// warnIfHopeless tells of a pod that will wait for ever. The base is admitted, so no condition would show it.
func (w *Workloads) warnIfHopeless(pod *corev1.Pod, burst *kueueapi.Workload) {
	if reason, detail := explainPending(burst, true); reason == stoker.ReasonRequestNeverFits {
		w.Report.Notify(corev1.EventTypeWarning, reason, string(w.base.UID)+describeRequest(burst),
			fmt.Sprintf("Pod %s needs burst quota: %s. %s", pod.Name, describeRequest(burst), detail))
	}
}

func (w *Workloads) requestBursts(ctx context.Context, set string, unserved []*corev1.Pod) error {
	for _, pod := range unserved {
		burst := buildBurst(w.Owner, w.base, set, pod, w.options.BurstPriority)
		err := w.Client.Create(ctx, burst)
		if apierror.Refused(err) {
			w.backOff()
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return w.failed("creating", burst.Name, err)
		}
		if w.askedForBurst = true; err == nil {
			events.Log(events.WithReason(ctx, "GatedPod"), "Created a Workload", burst)
		}
	}
	return nil
}

func (w *Workloads) bindBurst(ctx context.Context, set string, pod *corev1.Pod, burst *kueueapi.Workload, stop PodsToStop) error {
	place, err := w.placement(ctx, burst, set)
	if err == nil {
		if place.topology != nil {
			// The pod has a topology gate only if the base was given a topology, so Kueue cannot be left to do this.
			domain := kueueapi.PodSetUpdate{NodeSelector: firstDomain(place.topology)}
			if countKeys(pod.Annotations, topologyLevelAnnotations) == 0 {
				domain.Annotations = map[string]string{kueueapi.PodSetUnconstrainedTopologyAnnotation: "true"}
			}
			place.updates, place.topology = append(place.updates, domain), nil
		}
		err = w.bind(ctx, pod, place)
	}
	if errors.Is(err, ErrConflict) {
		w.Report.Notify(corev1.EventTypeWarning, stoker.EventBurstLost, fmt.Sprint("conflict", *w.Run),
			fmt.Sprintf("Pod %s cannot use burst quota: %v.", pod.Name, err))
		return w.loseBurst(ctx, pod, burst, stop)
	}
	return err
}

// loseBurst gives a burst's quota back. That costs the pod if it has started, and never anything else.
func (w *Workloads) loseBurst(ctx context.Context, pod *corev1.Pod, burst *kueueapi.Workload, stop PodsToStop) error {
	cause := &Revocation{Reason: stoker.ReasonWorkloadDeleted}
	if !over(burst) {
		cause = revocation(burst, w.Report.Now)
	}
	if pods.AwaitsQuota(pod) {
		// The cache may lag behind a binding, and then the Workload must outlive the pod.
		live, err := w.Pods.Lookup(ctx, pod.Name)
		if err != nil || live == nil || !pods.AwaitsQuota(live) {
			return err
		}
		if err := w.remove(events.WithReason(ctx, cause.Reason), burst); err != nil {
			return err
		}
	} else {
		stop[cause.Reason] = append(stop[cause.Reason], pod)
	}
	if !cause.Preempted() {
		w.backOff()
	}
	return nil
}

// stopIfUncovered stops a pod whose burst Workload was removed in spite of its finalizer.
func (w *Workloads) stopIfUncovered(ctx context.Context, pod *corev1.Pod, stop PodsToStop) error {
	if pod.Labels[stoker.GrantLabel] != stoker.GrantBurst {
		return nil
	}
	if burst, err := w.get(ctx, boundTo(pod)); err != nil || burst != nil {
		return err
	}
	w.backOff()
	stop[stoker.ReasonWorkloadDeleted] = append(stop[stoker.ReasonWorkloadDeleted], pod)
	return nil
}

// checkReclaim warns of bursting in a queue where a growing job can starve the waiting ones.
func (w *Workloads) checkReclaim(ctx context.Context) error {
	known := w.Report.Condition(stoker.ConditionBurstReclaimable)
	if len(w.bursts) == 0 && known.Type == "" || len(w.readers.unserved) > 0 {
		return nil
	}
	var queue kueueapi.ClusterQueue
	if err := w.readers.Own.Get(ctx, client.ObjectKey{Name: string(w.base.Status.Admission.ClusterQueue)}, &queue,
		client.UnsafeDisableDeepCopy); err != nil {
		return client.IgnoreNotFound(err)
	}
	if preemption := queue.Spec.Preemption; preemption != nil && preemption.WithinClusterQueue != "" &&
		preemption.WithinClusterQueue != kueueapi.PreemptionPolicyNever {
		w.found(Reclaimable, stoker.ReasonBurstReclaimable,
			fmt.Sprintf("ClusterQueue %s can take burst quota back for waiting jobs.", queue.Name))
		return nil
	}
	w.found(NotReclaimable, stoker.ReasonBurstNotReclaimable, fmt.Sprintf(
		"ClusterQueue %s cannot take burst quota back, so this job can starve waiting ones. "+
			"Set its spec.preemption.withinClusterQueue to LowerPriority.", queue.Name))
	return nil
}
