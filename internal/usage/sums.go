package usage

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

const (
	mebibyte   = 1 << 20
	perGiB     = 1024
	thousandth = 1000
)

// IsGPU reports whether a resource counts as GPUs, as nvidia.com/gpu, amd.com/gpu and gpu.intel.com/i915 do.
func IsGPU(name corev1.ResourceName) bool { return strings.Contains(string(name), "gpu") }

func add(sums *stoker.ExactSums, held corev1.ResourceList, seconds int64) {
	for name, amount := range held {
		switch {
		case name == corev1.ResourceCPU:
			sums.CPU += amount.MilliValue() * seconds
		case name == corev1.ResourceMemory:
			sums.Memory += (amount.Value() + mebibyte/2) / mebibyte * seconds
		case IsGPU(name):
			sums.GPU += amount.MilliValue() * seconds
		}
	}
}

func rounded(parts ...stoker.ExactSums) stoker.ResourceSeconds {
	var sum stoker.ExactSums
	for _, part := range parts {
		sum = stoker.ExactSums{CPU: sum.CPU + part.CPU, Memory: sum.Memory + part.Memory, GPU: sum.GPU + part.GPU}
	}
	return stoker.ResourceSeconds{
		CPUSeconds:       (sum.CPU + thousandth/2) / thousandth,
		MemoryGiBSeconds: (sum.Memory + perGiB/2) / perGiB,
		GPUSeconds:       (sum.GPU + thousandth/2) / thousandth,
	}
}

// End adds the admissions that end now. Of one that was added before, and whose release then failed, it adds only the time since.
// It reports whether that changed any sum.
func End(ended *stoker.EndedUsage, admissions []Admission, now time.Time) (changed bool) {
	if ended.Counted == nil {
		ended.Counted = map[string]int64{}
	}
	for _, admission := range admissions {
		sums, seconds := &ended.Floor, max(0, admission.Seconds(now)-ended.Counted[admission.ID])
		if admission.Burst {
			sums = &ended.Burst
		}
		add(sums, admission.ResourceUsage, seconds)
		if admission.Preempted {
			add(&ended.Preempted, admission.ResourceUsage, seconds)
		}
		ended.Counted[admission.ID] += seconds
		changed = changed || seconds > 0
	}
	return changed
}

// lingerSeconds is how long a cache may still show an admission that has ended. One that shows for longer was not released after all.
const lingerSeconds = 60

// Total returns the usage as of now. shown are all the admissions that the resource's Workloads show, ended or not.
func Total(ended stoker.EndedUsage, shown []Admission, now time.Time) *stoker.Usage {
	total := &stoker.Usage{Time: metav1.NewTime(now).Rfc3339Copy(), Ended: ended}
	total.Ended.Counted = map[string]int64{}
	for _, admission := range shown {
		counted, hasEnded := ended.Counted[admission.ID]
		if hasEnded {
			total.Ended.Counted[admission.ID] = counted
		}
		switch seconds := admission.Seconds(now) - counted; {
		case !admission.Until.IsZero(), hasEnded && seconds < lingerSeconds:
		case admission.Burst:
			add(&ended.Burst, admission.ResourceUsage, seconds)
			addResources(&total.HeldByBursts, admission.ResourceUsage)
		default:
			add(&ended.Floor, admission.ResourceUsage, seconds)
			addResources(&total.HeldByFloor, admission.ResourceUsage)
		}
	}
	if len(total.Ended.Counted) == 0 {
		total.Ended.Counted = nil
	}
	total.ResourceSeconds = rounded(ended.Floor, ended.Burst)
	total.Floor, total.Burst, total.Preempted = rounded(ended.Floor), rounded(ended.Burst), rounded(ended.Preempted)
	return total
}

// Extend returns a saved usage as of now, given that the resource has held the same quota since.
func Extend(saved *stoker.Usage, now time.Time) *stoker.Usage {
	extended, seconds := saved.DeepCopy(), max(0, now.Unix()-saved.Time.Unix())
	var floor, burst stoker.ExactSums
	add(&floor, saved.HeldByFloor, seconds)
	add(&burst, saved.HeldByBursts, seconds)
	extended.ResourceSeconds = Sum(saved.ResourceSeconds, rounded(floor, burst))
	extended.Floor, extended.Burst = Sum(saved.Floor, rounded(floor)), Sum(saved.Burst, rounded(burst))
	extended.Time = metav1.NewTime(now).Rfc3339Copy()
	return extended
}

// Sum adds two usages.
func Sum(a, b stoker.ResourceSeconds) stoker.ResourceSeconds {
	return stoker.ResourceSeconds{
		CPUSeconds: a.CPUSeconds + b.CPUSeconds, MemoryGiBSeconds: a.MemoryGiBSeconds + b.MemoryGiBSeconds,
		GPUSeconds: a.GPUSeconds + b.GPUSeconds,
	}
}
