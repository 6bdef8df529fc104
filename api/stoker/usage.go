package stoker

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Usage is the quota that a resource has held, times the time that it held it, over all its attempts.
// It is brought up to date whenever status is saved, and causes no write while nothing is given back.
type Usage struct {
	ResourceSeconds `json:",inline"`

	// Floor is the part that the base and floor Workloads held, for the driver and the guaranteed executors.
	// +optional
	Floor ResourceSeconds `json:"floor,omitzero"`
	// Burst is the part that burst Workloads held.
	// +optional
	Burst ResourceSeconds `json:"burst,omitzero"`
	// Preempted is the part of both that ended with a preemption.
	// +optional
	Preempted ResourceSeconds `json:"preempted,omitzero"`
	// Time is when these sums were made.
	// +optional
	Time metav1.Time `json:"time,omitzero"`
	// HeldByFloor is the quota that the base and floor Workloads held at that time.
	// +optional
	HeldByFloor corev1.ResourceList `json:"heldByFloor,omitempty"`
	// HeldByBursts is the quota that burst Workloads held at that time.
	// +optional
	HeldByBursts corev1.ResourceList `json:"heldByBursts,omitempty"`
	// Ended is the operator's exact record of the quota that has been given back.
	// +optional
	Ended EndedUsage `json:"ended,omitzero"`
}

// ResourceSeconds are amounts times seconds, rounded to whole numbers.
type ResourceSeconds struct {
	// CPUSeconds is in CPUs times seconds.
	// +optional
	CPUSeconds int64 `json:"cpuSeconds"`
	// MemoryGiBSeconds is in GiB times seconds.
	// +optional
	MemoryGiBSeconds int64 `json:"memoryGiBSeconds"`
	// GPUSeconds is in GPUs times seconds. It counts every resource with gpu in its name.
	// +optional
	GPUSeconds int64 `json:"gpuSeconds,omitempty"`
}

// EndedUsage sums the admissions that are over.
type EndedUsage struct {
	// Floor is what the base and floor Workloads held.
	// +optional
	Floor ExactSums `json:"floor,omitzero"`
	// Burst is what burst Workloads held.
	// +optional
	Burst ExactSums `json:"burst,omitzero"`
	// Preempted is the part of both that ended with a preemption.
	// +optional
	Preempted ExactSums `json:"preempted,omitzero"`
	// Counted has the seconds in these sums of each admission that its Workload may still show, so that none is added twice.
	// +optional
	Counted map[string]int64 `json:"counted,omitempty"`
}

// ExactSums are amounts times seconds, in units that are fine enough to add up without rounding.
type ExactSums struct {
	// CPU is in thousandths of a CPU times seconds.
	// +optional
	CPU int64 `json:"cpu,omitempty"`
	// Memory is in MiB times seconds.
	// +optional
	Memory int64 `json:"memory,omitempty"`
	// GPU is in thousandths of a GPU times seconds.
	// +optional
	GPU int64 `json:"gpu,omitempty"`
}
