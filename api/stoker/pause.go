package stoker

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// SuspendPolicy says what spec.suspend stops.
//
// +kubebuilder:validation:Enum=StopAll;KeepDriver
type SuspendPolicy string

const (
	// SuspendStopAll stops every pod. It is the default.
	SuspendStopAll SuspendPolicy = "StopAll"
	// SuspendKeepDriver pauses: it stops only the executors of a driver that runs under a queue.
	SuspendKeepDriver SuspendPolicy = "KeepDriver"
)

// Phases of an attempt whose driver runs on without its floor.
const (
	PhasePausing = "PAUSING"
	PhasePaused  = "PAUSED"
	// PhaseResuming waits for Kueue to admit the floor Workload.
	PhaseResuming = "RESUMING"
)

// FloorState is how far a pause, or the return from one, has come.
type FloorState string

const (
	// FloorReleasing has its executors drained, and its quota given back once they have stopped.
	FloorReleasing FloorState = "Releasing"
	// FloorReleased holds no quota, and asks for none.
	FloorReleased FloorState = "Released"
	// FloorPending waits for the floor Workload to be made or admitted.
	FloorPending FloorState = "Pending"
	// FloorAdmitted has its slots in the floor Workload.
	FloorAdmitted FloorState = "Admitted"
	// FloorEvicted has lost the floor Workload. Another takes its place once the executors have stopped.
	FloorEvicted FloorState = "Evicted"
)

// FloorStatus describes the executors' guaranteed quota in an attempt that has been paused. Kueue lets no Workload
// take back what it has given up, so from then on the base Workload covers only the driver.
type FloorStatus struct {
	// State is Releasing, Released, Pending, Admitted or Evicted.
	State FloorState `json:"state"`
	// Number counts the floor Workloads of this attempt. Their names derive from it.
	// +optional
	Number int32 `json:"number,omitempty"`
	// Workload is the floor Workload's name. It is saved before that is created.
	// +optional
	Workload string `json:"workload,omitempty"`
	// WorkloadUID is present once the floor Workload has been created.
	// +optional
	WorkloadUID types.UID `json:"workloadUID,omitempty"`
	// Requests is the sum of what the floor Workload's pods request.
	// +optional
	Requests corev1.ResourceList `json:"requests,omitempty"`
	// QueuedTime is when the floor Workload entered the queue.
	// +optional
	QueuedTime *metav1.Time `json:"queuedTime,omitempty"`
	// AdmittedTime is when the floor Workload was admitted.
	// +optional
	AdmittedTime *metav1.Time `json:"admittedTime,omitempty"`
}

// FloorState is empty while the base Workload has the executors' slots, and for a resource that was never queued.
func (k *KueueStatus) FloorState() FloorState {
	if k == nil || k.Floor == nil {
		return ""
	}
	return k.Floor.State
}

// Waiting returns the Workload, base or floor, that waits in the queue, and since when. The time is nil if none does.
func (k *KueueStatus) Waiting() (workload string, since *metav1.Time) {
	switch {
	case k != nil && k.State == WorkloadPending:
		return k.Workload, k.QueuedTime
	case k.FloorState() == FloorPending:
		return k.Floor.Workload, k.Floor.QueuedTime
	default:
		return "", nil
	}
}
