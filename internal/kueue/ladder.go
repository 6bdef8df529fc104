package kueue

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// maxLadderCPUs bounds the scale of the ladder, so that a queue with a practically unlimited CPU quota cannot overflow a priority.
const maxLadderCPUs = 10_000

// ladder gives one job's bursts their priorities. Each is the lower, the larger the job's dominant share of the queue is with that
// burst. Kueue's preemption of lower priorities then moves quota from larger jobs to smaller ones, and stops when they are even.
//
// A share counts in millicores of the queue's CPU quota. So a job that is bound by CPU keeps its priorities when the quota changes.
type ladder struct {
	top   int32
	quota corev1.ResourceList
	// held is the sum of the base and the bursts that have a place so far, and last the priority of the latest of them.
	held corev1.ResourceList
	last int64
}

// rung is a burst as the ladder sees it.
type rung struct {
	pod      types.UID
	size     corev1.ResourceList
	priority int32
}

// move is a change of a burst's priority.
type move struct {
	pod      types.UID
	from, to int32
}

func (m move) lowers() bool { return m.to < m.from }

func newLadder(burstPriority int32, base *kueueapi.Workload, quota corev1.ResourceList) *ladder {
	// A burst that outranked its base would preempt its own driver.
	top := min(burstPriority, priorityOf(base))
	return &ladder{top: top, quota: quota, held: charge(base), last: int64(top)}
}

// charge is what a Workload takes of a queue, which can also have quota for the number of pods.
func charge(workload *kueueapi.Workload) corev1.ResourceList {
	var count int64
	for i := range workload.Spec.PodSets {
		count += int64(workload.Spec.PodSets[i].Count)
	}
	total := Requests(workload)
	total[corev1.ResourcePods] = *resource.NewQuantity(count, resource.DecimalSI)
	return total
}

// next is the priority that a burst of this size would get. It is below the last one even if the dominant share does not grow.
func (l *ladder) next(size corev1.ResourceList) int32 {
	cpus := cmp.Or(l.quota.Cpu().AsApproximateFloat64(), maxLadderCPUs)
	share := l.with(size, corev1.ResourceCPU) / cpus
	for name, quota := range l.quota {
		if quota.Sign() > 0 {
			share = max(share, l.with(size, name)/quota.AsApproximateFloat64())
		}
	}
	steps := math.Round(min(share*min(cpus, maxLadderCPUs)*1000, math.MaxUint32))
	return int32(max(min(int64(l.top)-int64(steps), l.last-1), math.MinInt32))
}

func (l *ladder) with(size corev1.ResourceList, name corev1.ResourceName) float64 {
	sum := l.held[name].DeepCopy()
	sum.Add(size[name])
	return sum.AsApproximateFloat64()
}

// add gives a burst of this size the next place, and returns its priority.
func (l *ladder) add(size corev1.ResourceList) int32 {
	priority := l.next(size)
	l.last = int64(priority)
	addTo(l.held, size)
	return priority
}

func addTo(total, amounts corev1.ResourceList) {
	for name, amount := range amounts {
		sum := total[name].DeepCopy()
		sum.Add(amount)
		total[name] = sum
	}
}

// arrange gives the bursts the next places, and returns those whose priority must change. To spare writes, a burst that is in
// place stays there, and a gap is filled from the bottom. Bursts of equal priority keep the order that they are given in.
func (l *ladder) arrange(bursts []rung) []move {
	rest := slices.SortedStableFunc(slices.Values(bursts), func(a, b rung) int { return cmp.Compare(b.priority, a.priority) })
	var tooHigh []rung
	var moves []move
	for range bursts {
		for len(rest) > 0 && rest[0].priority > l.next(rest[0].size) {
			tooHigh, rest = append(tooHigh, rest[0]), rest[1:]
		}
		var burst rung
		switch {
		case len(rest) > 0 && rest[0].priority == l.next(rest[0].size):
			burst, rest = rest[0], rest[1:]
		case len(tooHigh) > 0:
			burst, tooHigh = tooHigh[0], tooHigh[1:]
		default:
			burst, rest = rest[len(rest)-1], rest[:len(rest)-1]
		}
		if priority := l.add(burst.size); priority != burst.priority {
			moves = append(moves, move{pod: burst.pod, from: burst.priority, to: priority})
		}
	}
	return moves
}

// standing sorts a job's bursts by their claim to quota.
type standing struct {
	// holding have quota and keep it. leaving have quota until their pod has stopped. pending wait for quota.
	holding, leaving, pending []rung
}

// rank places all of a job's bursts, and returns the changes in stages. Each stage must be written before the next, and the last
// before any burst is added. Otherwise a pending burst could outrank one of the same job that holds quota, and preempt it.
//
// Leaving bursts count until they are gone, or the job would preempt another for quota that it is about to get back from itself.
func (l *ladder) rank(bursts standing) [][]move {
	holding := l.arrange(bursts.holding)
	for _, burst := range bursts.leaving {
		l.add(burst.size)
	}
	var lowered, raised []move
	for _, m := range l.arrange(bursts.pending) {
		if m.lowers() {
			lowered = append(lowered, m)
		} else {
			raised = append(raised, m)
		}
	}
	return slices.DeleteFunc([][]move{lowered, holding, raised}, func(stage []move) bool { return len(stage) == 0 })
}
