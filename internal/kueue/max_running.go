package kueue

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stoker-operator/stoker/internal/pods"
)

// claim orders pods for the places under maxRunning, strongest first.
type claim int

const (
	runsOnFloor claim = iota
	runsOnBurst
	hasQuota
	askedForQuota
	noClaim
)

func (w *Workloads) claimOf(pod *corev1.Pod) claim {
	switch {
	case w.onFloor(pod):
		return runsOnFloor
	case !pods.AwaitsQuota(pod):
		return runsOnBurst
	case w.hasBurstQuota(pod):
		return hasQuota
	case w.bursts[pod.UID] != nil:
		return askedForQuota
	default:
		return noClaim
	}
}

// excess returns the live pods for which maxRunning leaves no place. Of equal claims, the oldest pods keep theirs.
// A gated pod takes a place too, so that one whose release the cache does not show yet is not replaced by another.
func (w *Workloads) excess(members []*corev1.Pod, maxRunning *int32) sets.Set[types.UID] {
	found := sets.New[types.UID]()
	if maxRunning == nil {
		return found
	}
	// One whose burst was evicted stops anyway, and should not cost another its place.
	staying := slices.DeleteFunc(slices.Clone(members), func(pod *corev1.Pod) bool {
		return !pods.Live(pod) || !pods.AwaitsQuota(pod) && w.quotaRevoked(pod)
	})
	slices.SortStableFunc(staying, func(a, b *corev1.Pod) int { return cmp.Compare(w.claimOf(a), w.claimOf(b)) })
	for _, pod := range staying[min(len(staying), max(1, int(*maxRunning))):] {
		found.Insert(pod.UID)
	}
	return found
}
