package kueue

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

const (
	// maxPendingSizes bounds the sizes for which one resource waits for burst quota at a time.
	maxPendingSizes = 16
	// growthMemory is how long an admission counts as a sign that the queue has room.
	growthMemory = 5 * time.Second
)

func sizeOf(pod *corev1.Pod) string { return describeAmounts(podRequests(&pod.Spec)) }

func isTurnedDown(burst *kueueapi.Workload) bool {
	return condition(burst, kueueapi.WorkloadQuotaReserved).Status == metav1.ConditionFalse
}

// pendingBursts decides how many of a resource's bursts may wait for admission. Each size has its own allowance, so that pods which
// do not fit hold up none that would. The allowance grows with recent admissions, and is back at its least once Kueue turns one down.
type pendingBursts struct {
	least    int
	admitted int
	bySize   map[string][]*kueueapi.Workload
	// added counts those of each size that are about to be created.
	added map[string]int
}

func newPendingBursts(least int) *pendingBursts {
	return &pendingBursts{least: least, bySize: map[string][]*kueueapi.Workload{}, added: map[string]int{}}
}

// observe takes note of a burst that its pod keeps.
func (p *pendingBursts) observe(pod *corev1.Pod, burst *kueueapi.Workload, now time.Time) {
	switch {
	case !admitted(burst):
		p.bySize[sizeOf(pod)] = append(p.bySize[sizeOf(pod)], burst)
	case now.Sub(condition(burst, kueueapi.WorkloadAdmitted).LastTransitionTime.Time) < growthMemory:
		p.admitted++
	}
}

func (p *pendingBursts) allowance(size string) int {
	if slices.ContainsFunc(p.bySize[size], isTurnedDown) {
		return p.least
	}
	return max(p.least, min(p.admitted/2, maxBindingsPerReconcile))
}

// add reports whether one more of this size may wait, and counts it if so.
func (p *pendingBursts) add(size string) bool {
	waiting, known := p.bySize[size]
	if len(waiting)+p.added[size] >= p.allowance(size) || !known && len(p.bySize) >= maxPendingSizes {
		return false
	}
	p.bySize[size] = waiting
	p.added[size]++
	return true
}

// surplus returns the lowest of the bursts that wait in vain beyond the least allowance. Kueue would try each again and again.
func (p *pendingBursts) surplus() []*kueueapi.Workload {
	var found []*kueueapi.Workload
	for _, size := range slices.Sorted(maps.Keys(p.bySize)) {
		inLine := slices.DeleteFunc(slices.Clone(p.bySize[size]), reserved)
		if len(inLine) > p.least && slices.ContainsFunc(inLine, isTurnedDown) {
			slices.SortStableFunc(inLine, func(a, b *kueueapi.Workload) int { return cmp.Compare(priorityOf(b), priorityOf(a)) })
			found = append(found, inLine[p.least:]...)
		}
	}
	return found
}
