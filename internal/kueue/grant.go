package kueue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kueue/pkg/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/pods"
)

// maxBindingsPerReconcile keeps one large job from holding a worker. Each binding triggers the next reconcile.
const maxBindingsPerReconcile = 100

// PodsToStop are pods that have lost their burst quota, never had any, or are beyond maxRunning, by the reason for that.
type PodsToStop map[string][]*corev1.Pod

// grant is the state of one call of Grant.
type grant struct {
	set     string
	members []*corev1.Pod
	// excess are the members that are to have no quota, and onFloor those that have a slot.
	excess, onFloor sets.Set[types.UID]
	stop            PodsToStop
}

// Grant lifts the gates of a pod set's pods against quota: a free slot of the base Workload where the pod
// fits one, and otherwise a burst Workload of its own. It releases at most maxRunning, if that is set. It counts the set's pods in
// status, and returns those that must stop, also with an error. The set's pods are those whose spark-role label is its name.
func (w *Workloads) Grant(ctx context.Context, set string, maxRunning *int32) (PodsToStop, error) {
	if !w.running() {
		return nil, nil
	}
	g := &grant{set: set, members: w.Pods.WithRole(set), stop: PodsToStop{}}
	w.warnOfUngated(g.members)
	g.excess = w.excess(g.members, maxRunning)
	for _, pod := range g.members {
		if g.excess.Has(pod.UID) && !pods.AwaitsQuota(pod) {
			g.stop[stoker.EventScaledDown] = append(g.stop[stoker.EventScaledDown], pod)
		}
	}
	if w.slotsOf(set) == nil {
		// A burst would run in the place of the floor, at a lower priority, or during a pause.
		for _, pod := range w.Pods.Where(pods.AwaitsQuota) {
			g.excess.Insert(pod.UID)
		}
	}
	var err error
	g.onFloor, err = w.grantFloor(ctx, set, g.excess)
	if err == nil {
		w.stopUngated(g)
	}
	// Evicted bursts are handed back whatever went wrong, but no new one may stand in for a free slot.
	err = errors.Join(err, w.grantBursts(ctx, g, err == nil))
	var grants stoker.Grants
	for _, pod := range w.Pods.WithRole(set) {
		switch {
		case !pods.Live(pod):
		case pods.AwaitsQuota(pod):
			grants.Waiting++
		case w.onFloor(pod):
			grants.Floor++
		case boundTo(pod) != "":
			grants.Burst++
		}
	}
	w.Report.Kueue.Grants = &grants
	return g.stop, err
}

// WhyGated says why a pod that waits for quota does not take a slot of the base Workload, or "" if it is about to.
func (w *Workloads) WhyGated(set string, pod *corev1.Pod) string {
	if !w.running() || w.slotsOf(set) == nil || !pods.AwaitsQuota(pod) || w.hasBurstQuota(pod) {
		return ""
	}
	switch slot, _ := w.slot(set); {
	case !slot.holds(&pod.Spec):
		return fmt.Sprintf(
			"pod %s requests %s, and the floor reserves only %s for each, so it waits for burst quota. Declare its true size in the spec.",
			pod.Name, describeAmounts(podRequests(&pod.Spec)), describeAmounts(slot.declared))
	case w.bursts[pod.UID] != nil:
		return fmt.Sprintf("pod %s cannot use the floor, and waits for burst quota.", pod.Name)
	default:
		return ""
	}
}

// GrantFloor is Grant for a pod set that never bursts. A pod that cannot use its slot gives ErrConflict.
func (w *Workloads) GrantFloor(ctx context.Context, set string) error {
	if !w.running() {
		return nil
	}
	taken, err := w.grantFloor(ctx, set, nil)
	slot, _ := w.slot(set)
	if err != nil || len(taken) >= int(slot.count) {
		return err
	}
	for _, pod := range w.Pods.WithRole(set) {
		switch {
		case !pods.AwaitsQuota(pod) || taken.Has(pod.UID):
		case !slot.holds(&pod.Spec):
			return fmt.Errorf("%w: pod %s requests %s, and only %s is reserved for it; declare in its template what a webhook adds to it",
				ErrConflict, pod.Name, describeAmounts(podRequests(&pod.Spec)), describeAmounts(slot.declared))
		default:
			return fmt.Errorf("%w: pod %s has a node selector, label or annotation that its flavor or an admission check sets otherwise",
				ErrConflict, pod.Name)
		}
	}
	return nil
}

// grantFloor returns the pods that have a slot, also those that still look gated: because the cache lags,
// or because their turn comes in the next reconcile. A burst for one of them would leave its slot idle.
func (w *Workloads) grantFloor(ctx context.Context, set string, excess sets.Set[types.UID]) (sets.Set[types.UID], error) {
	taken := sets.New[types.UID]()
	slot, exists := w.slot(set)
	if !exists {
		return taken, nil
	}
	holder := w.slotsOf(set)
	var candidates []*corev1.Pod
	for _, pod := range w.Pods.WithRole(set) {
		switch {
		case boundTo(pod) == holder.Name && !w.Pods.FreedQuota(pod):
			taken.Insert(pod.UID)
		case needsGrant(pod) && !w.hasBurstQuota(pod) && !excess.Has(pod.UID):
			candidates = append(candidates, pod)
		}
	}
	if len(taken) >= int(slot.count) {
		return taken, nil
	}
	candidates = slices.DeleteFunc(candidates, func(pod *corev1.Pod) bool { return !slot.isFor(pod) || !slot.holds(&pod.Spec) })
	if len(candidates) == 0 {
		return taken, nil
	}
	if err := w.addUncachedBindings(ctx, holder.Labels[stoker.GrantLabel], set, taken); err != nil {
		return taken, err
	}
	place, err := w.placement(ctx, holder, set)
	if err != nil {
		return taken, err
	}
	var bindings []binding
	for _, pod := range candidates {
		if len(taken) >= int(slot.count) {
			break
		}
		if taken.Has(pod.UID) {
			continue
		}
		if len(bindings) < maxBindingsPerReconcile {
			bound, err := place.bindingOf(pod)
			if err != nil {
				continue // A pod that conflicts with the base's flavor may suit another, as a burst.
			}
			bindings = append(bindings, bound)
		}
		taken.Insert(pod.UID)
	}
	return taken, w.bind(ctx, bindings)
}

// addUncachedBindings counts the slots that an earlier reconcile gave away, which the cache may not show yet.
func (w *Workloads) addUncachedBindings(ctx context.Context, grant, set string, taken sets.Set[types.UID]) error {
	live := &metav1.PartialObjectMetadataList{}
	live.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
	if err := w.APIReader.List(ctx, live, client.InNamespace(w.Owner.Namespace),
		client.MatchingLabels{stoker.OwnerUIDLabel: string(w.Owner.UID), stoker.GrantLabel: grant, constants.PodSetLabel: set},
		client.MatchingFieldsSelector{Selector: fields.AndSelectors(
			fields.OneTermNotEqualSelector("status.phase", string(corev1.PodSucceeded)),
			fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed)),
		)},
	); err != nil {
		return fmt.Errorf("listing the pods on the %s Workload: %w", grant, err)
	}
	freed := sets.New[types.UID]()
	for _, pod := range w.Pods.Where(w.Pods.FreedQuota) {
		freed.Insert(pod.UID)
	}
	for i := range live.Items {
		if uid := live.Items[i].UID; !freed.Has(uid) && !pods.IsCopy(&live.Items[i].ObjectMeta) {
			taken.Insert(uid)
		}
	}
	return nil
}
