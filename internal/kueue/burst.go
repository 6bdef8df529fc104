package kueue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/limits"
	"github.com/stoker-operator/stoker/internal/parallel"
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
	for _, burst := range w.bursts {
		if w.awaitsAnswer(burst) {
			return true
		}
	}
	return w.askedForBurst
}

func (w *Workloads) awaitsAnswer(burst *kueueapi.Workload) bool {
	return condition(burst, kueueapi.WorkloadQuotaReserved).Type == "" && w.Report.Now.Before(burst.CreationTimestamp.Add(AnswerTime))
}

// BurstsStarved reports whether bursts back off, or one has been turned down or kept waiting with no answer,
// as behind the head of a StrictFIFO queue. Until then, a gated pod may be about to get quota.
func (w *Workloads) BurstsStarved() bool {
	const patience = 30 * time.Second
	for _, burst := range w.bursts {
		if !admitted(burst) && !over(burst) && (isTurnedDown(burst) || w.Report.DueOrRequeue(burst.CreationTimestamp.Add(patience))) {
			return true
		}
	}
	return w.running() && !w.mayBurst()
}

// burstTasks sorts the live pods that have no slot by what is to be done for them.
type burstTasks struct {
	// kept have a burst that they keep. Of those, granted are still gated though it is admitted, and released run on it.
	kept, granted, released []*corev1.Pod
	// unserved are gated and have no burst, and unwanted are the bursts of gated pods that should not wait.
	unserved []*corev1.Pod
	unwanted []*kueueapi.Workload
	pending  *pendingBursts
}

func (w *Workloads) sortForBursts(ctx context.Context, g *grant) (burstTasks, error) {
	tasks := burstTasks{pending: newPendingBursts(w.options.MaxPendingBursts)}
	var errs []error
	for _, pod := range g.members {
		burst := w.bursts[pod.UID]
		switch gated := needsGrant(pod); {
		case !pods.Live(pod) || g.onFloor.Has(pod.UID):
		case g.excess.Has(pod.UID):
			if gated && burst != nil {
				tasks.unwanted = append(tasks.unwanted, burst)
			}
		case burst == nil && gated:
			tasks.unserved = append(tasks.unserved, pod)
		case burst == nil:
			errs = append(errs, w.stopIfUncovered(ctx, pod, g.stop))
		case revoked(burst) || over(burst) || (!gated && !admitted(burst)):
			errs = append(errs, w.loseBurst(ctx, pod, burst, g.stop))
		default:
			tasks.kept = append(tasks.kept, pod)
			tasks.pending.observe(pod, burst, w.Report.Now)
			switch {
			case !admitted(burst):
				w.warnIfHopeless(pod, burst)
			case gated:
				tasks.granted = append(tasks.granted, pod)
			default:
				tasks.released = append(tasks.released, pod)
			}
		}
	}
	for _, burst := range tasks.pending.surplus() {
		tasks.unwanted = append(tasks.unwanted, burst)
		tasks.kept = slices.DeleteFunc(tasks.kept, func(pod *corev1.Pod) bool { return pod.UID == podUID(burst) })
	}
	return tasks, errors.Join(errs...)
}

func (w *Workloads) grantBursts(ctx context.Context, g *grant, mayGrow bool) error {
	tasks, err := w.sortForBursts(ctx, g)
	if len(w.bursts) == 0 && len(tasks.unserved) == 0 && w.Report.Condition(stoker.ConditionBurstReclaimable).Type == "" {
		return err
	}
	queues, readErr := w.readers.readCohort(ctx, w.base.Status.Admission.ClusterQueue)
	if readErr == nil {
		w.checkReclaim(queues)
		// New bursts go first, so that Kueue works on them while the gates of the others are lifted.
		err = errors.Join(err, w.grow(ctx, g.set, newLadder(w.options.BurstPriority, w.base, queues.quota()), tasks, mayGrow))
	}
	err = errors.Join(err, readErr, w.bindBursts(ctx, g, w.notOutranked(tasks.granted)), w.reportBurstsReady(ctx, tasks.released))
	_, withdrawErr := w.withdrawBursts(events.WithReason(ctx, "Surplus"), tasks.unwanted...)
	return errors.Join(err, withdrawErr)
}

// grow puts the bursts in their places on the ladder, and adds new ones below them.
func (w *Workloads) grow(ctx context.Context, set string, l *ladder, tasks burstTasks, mayGrow bool) error {
	if ranked, err := w.rankBursts(ctx, l, tasks.kept); !ranked || !mayGrow {
		return err
	}
	var wanted []*kueueapi.Workload
	for _, pod := range tasks.unserved {
		if found := limits.CheckResources(&pod.Spec, 1); len(found) > 0 {
			w.Report.Notify(corev1.EventTypeWarning, stoker.ReasonRequestNeverFits, string(w.base.UID)+"out of range",
				fmt.Sprintf("Pod %s gets no quota: %s.", pod.Name, found[0]))
		} else if tasks.pending.add(sizeOf(pod)) {
			burst := buildBurst(w.Owner, w.base, set, pod)
			burst.Spec.Priority = new(l.add(charge(burst)))
			wanted = append(wanted, burst)
		}
	}
	if len(wanted) == 0 || !w.mayBurst() {
		return nil
	}
	return w.createBursts(ctx, wanted)
}

// warnIfHopeless tells of a pod that will wait for ever. The base is admitted, so no condition would show it.
func (w *Workloads) warnIfHopeless(pod *corev1.Pod, burst *kueueapi.Workload) {
	if reason, detail := explainPending(burst, true); reason == stoker.ReasonRequestNeverFits {
		w.Report.Notify(corev1.EventTypeWarning, reason, string(w.base.UID)+describeRequest(burst),
			fmt.Sprintf("Pod %s needs burst quota: %s. %s", pod.Name, describeRequest(burst), detail))
	}
}

func (w *Workloads) createBursts(ctx context.Context, bursts []*kueueapi.Workload) error {
	err := parallel.Each(w.options.ParallelWrites, bursts, func(_ int, burst *kueueapi.Workload) error {
		err := w.Client.Create(ctx, burst)
		if err == nil {
			events.Log(events.WithReason(ctx, "GatedPod"), "Created a Workload", burst)
		}
		return w.failed("creating", burst.Name, client.IgnoreAlreadyExists(err))
	})
	if apierror.Refused(err) {
		w.backOff()
	}
	w.askedForBurst = err == nil
	return err
}

func (w *Workloads) bindBursts(ctx context.Context, g *grant, granted []*corev1.Pod) error {
	var bindings []binding
	var errs []error
	for _, pod := range granted {
		switch bound, err := w.placeOnBurst(ctx, g.set, pod); {
		case errors.Is(err, ErrConflict):
			w.Report.Notify(corev1.EventTypeWarning, stoker.EventBurstLost, fmt.Sprint("conflict", *w.Run),
				fmt.Sprintf("Pod %s cannot use burst quota: %v.", pod.Name, err))
			errs = append(errs, w.loseBurst(ctx, pod, w.bursts[pod.UID], g.stop))
		case err != nil:
			errs = append(errs, err)
		default:
			bindings = append(bindings, bound)
		}
	}
	return errors.Join(append(errs, w.bind(ctx, bindings))...)
}

func (w *Workloads) placeOnBurst(ctx context.Context, set string, pod *corev1.Pod) (binding, error) {
	place, err := w.placement(ctx, w.bursts[pod.UID], set)
	if err != nil {
		return binding{}, err
	}
	if place.topology != nil {
		// The pod has a topology gate only if the base was given a topology, so Kueue cannot be left to do this.
		domain := kueueapi.PodSetUpdate{NodeSelector: firstDomain(place.topology)}
		if countKeys(pod.Annotations, topologyLevelAnnotations) == 0 {
			domain.Annotations = map[string]string{kueueapi.PodSetUnconstrainedTopologyAnnotation: "true"}
		}
		place.updates, place.topology = append(place.updates, domain), nil
	}
	return place.bindingOf(pod)
}

func (w *Workloads) burstsOfGatedPods() []*kueueapi.Workload {
	var bursts []*kueueapi.Workload
	for _, pod := range w.Pods.Where(pods.AwaitsQuota) {
		if burst := w.bursts[pod.UID]; burst != nil && pods.Live(pod) {
			bursts = append(bursts, burst)
		}
	}
	return bursts
}

// withdrawBursts deletes the bursts of gated pods, and returns how many.
func (w *Workloads) withdrawBursts(ctx context.Context, bursts ...*kueueapi.Workload) (int, error) {
	// The cache may lag behind a binding, and then the Workload must outlive the pod.
	stillGated := make([]*kueueapi.Workload, len(bursts))
	readErr := parallel.Each(w.options.ParallelWrites, bursts, func(i int, burst *kueueapi.Workload) error {
		live, err := w.Pods.Lookup(ctx, burst.Annotations[podAnnotation])
		if live != nil && pods.AwaitsQuota(live) {
			stillGated[i] = burst
		}
		return err
	})
	stillGated = slices.DeleteFunc(stillGated, func(burst *kueueapi.Workload) bool { return burst == nil })
	if err := w.removeUnchanged(ctx, stillGated); err != nil {
		return 0, err
	}
	return len(stillGated), readErr
}

// loseBurst gives a burst's quota back. That costs the pod if it has started, and never anything else.
func (w *Workloads) loseBurst(ctx context.Context, pod *corev1.Pod, burst *kueueapi.Workload, stop PodsToStop) error {
	cause := &Revocation{Reason: stoker.ReasonWorkloadDeleted}
	if !over(burst) {
		cause = revocation(burst, w.Report.Now)
	}
	if !pods.AwaitsQuota(pod) {
		stop[cause.Reason] = append(stop[cause.Reason], pod)
	} else if withdrawn, err := w.withdrawBursts(events.WithReason(ctx, cause.Reason), burst); withdrawn == 0 {
		return err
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

// checkReclaim says whether Kueue can take burst quota back, once the resource has asked for some.
func (w *Workloads) checkReclaim(queues *cohort) {
	known := w.Report.Condition(stoker.ConditionBurstReclaimable)
	if queues == nil || len(w.bursts) == 0 && known.Type == "" {
		return
	}
	if reclaimable, message := queues.reclaimable(); reclaimable {
		w.found(Reclaimable, stoker.ReasonBurstReclaimable, message)
	} else {
		w.found(NotReclaimable, stoker.ReasonBurstNotReclaimable, message)
	}
}
