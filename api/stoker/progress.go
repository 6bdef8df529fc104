package stoker

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Progress is the part of status that says what a resource is doing and why. Every kind inlines it.
type Progress struct {
	// Phase is the state in one word, and QUEUED while the resource waits to start.
	// +optional
	Phase string `json:"phase,omitempty"`
	// Reason says in one word why the resource is in this phase. It repeats the reason of the Ready condition.
	// +optional
	Reason string `json:"reason,omitempty"`
	// ObservedGeneration is the generation of the spec that this status answers.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Admitted, FloorAdmitted, Suspended, Ready, Complete, Failed, BurstReclaimable and DeletionRefused.
	// Ready always explains the present phase.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Kueue describes the latest request for quota. It is absent if the resource was never queued.
	// +optional
	Kueue *KueueStatus `json:"kueue,omitempty"`
	// Usage is the quota that the resource has held, times time. It is absent until the first admission.
	// +optional
	Usage *Usage `json:"usage,omitempty"`
	// Policies are the SparkPolicies that the latest attempt began under, in the order in which they apply.
	// +optional
	// +listType=atomic
	Policies []AppliedPolicy `json:"policies,omitempty"`
	// NamespaceSelector is that of the operator that serves the resource, if it has one. It tells operators that share a cluster apart.
	// +optional
	NamespaceSelector string `json:"namespaceSelector,omitempty"`
	// Timeline lists the latest steps, oldest first. Each is also published as an Event.
	// +optional
	// +listType=atomic
	Timeline []Step `json:"timeline,omitempty"`
}

// Phases that every kind shares.
const (
	PhaseQueued     = "QUEUED"
	PhaseSuspending = "SUSPENDING"
	PhaseSuspended  = "SUSPENDED"
)

// Step is something that happened to a resource.
type Step struct {
	// Sequence numbers the steps of one resource from 1.
	Sequence int64 `json:"sequence"`
	// Time is when Stoker saw it happen.
	Time metav1.Time `json:"time"`
	// Type is Normal or Warning.
	Type string `json:"type"`
	// Reason is the reason of the Event.
	Reason string `json:"reason"`
	// Message is the message of the Event.
	Message string `json:"message"`
}

// WorkloadState is how far the base Workload has come.
type WorkloadState string

const (
	// WorkloadPending waits for quota or for admission checks.
	WorkloadPending WorkloadState = "Pending"
	// WorkloadAdmitted holds quota, and its pods may run.
	WorkloadAdmitted WorkloadState = "Admitted"
	// WorkloadEvicted was told to give its quota back, and is not in the queue again yet.
	WorkloadEvicted WorkloadState = "Evicted"
	// WorkloadFinished gave its quota back at the end of an attempt.
	WorkloadFinished WorkloadState = "Finished"
	// WorkloadReleased no longer exists.
	WorkloadReleased WorkloadState = "Released"
)

// KueueStatus describes the base Workload, which reserves the quota that a resource needs to start.
type KueueStatus struct {
	// Workload is the Workload's name.
	// +optional
	Workload string `json:"workload,omitempty"`
	// WorkloadUID tells the Workload from an earlier one of the same name.
	// +optional
	WorkloadUID types.UID `json:"workloadUID,omitempty"`
	// State is Pending, Admitted, Evicted, Finished or Released.
	// +optional
	State WorkloadState `json:"state,omitempty"`
	// LocalQueue is the queue that the Workload was put in.
	// +optional
	LocalQueue string `json:"localQueue,omitempty"`
	// ClusterQueue is the queue that admitted the Workload.
	// +optional
	ClusterQueue string `json:"clusterQueue,omitempty"`
	// Cluster is the worker that MultiKueue gave the Workload to.
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// Requests is the sum of what the Workload's pods request. It leaves out the floor while that is given back.
	// +optional
	Requests corev1.ResourceList `json:"requests,omitempty"`
	// Flavors are the resource flavors that Kueue assigned.
	// +optional
	// +listType=atomic
	Flavors []string `json:"flavors,omitempty"`
	// QueuedTime is when the Workload last entered the queue.
	// +optional
	QueuedTime *metav1.Time `json:"queuedTime,omitempty"`
	// Rewordings counts the changes to Kueue's explanation that were shown since then. After a few they are shown ever more rarely.
	// +optional
	Rewordings int32 `json:"rewordings,omitempty"`
	// AdmittedTime is when the Workload was admitted. It is absent while the Workload waits.
	// +optional
	AdmittedTime *metav1.Time `json:"admittedTime,omitempty"`
	// Evictions counts how often Kueue has evicted a base Workload of this resource.
	// +optional
	Evictions int32 `json:"evictions,omitempty"`
	// LastEvictionReason is Kueue's reason for the latest eviction.
	// +optional
	LastEvictionReason string `json:"lastEvictionReason,omitempty"`
	// PodsGatedTwice is true while the Workload is being given up, because Kueue's pod integration gates its pods too.
	// +optional
	PodsGatedTwice bool `json:"podsGatedTwice,omitempty"`

	// Floor is present from the first pause of an attempt until its end.
	// +optional
	Floor *FloorStatus `json:"floor,omitempty"`
	// Grants counts the executors or workers by the quota that they run on.
	// +optional
	Grants *Grants `json:"grants,omitempty"`
	// BurstBackoff is present while new burst Workloads are held back after a loss.
	// +optional
	BurstBackoff *BurstBackoff `json:"burstBackoff,omitempty"`
	// BurstPreemptions says how often this resource has given burst quota back, and to whom.
	// +optional
	BurstPreemptions *BurstPreemptions `json:"burstPreemptions,omitempty"`
}

// HasWorkload reports whether status names a base Workload that Stoker has neither finished nor released.
func (k *KueueStatus) HasWorkload() bool {
	return k != nil && (k.State == WorkloadPending || k.State == WorkloadAdmitted || k.State == WorkloadEvicted)
}

// Grants counts live executors or workers by the quota that they run on.
type Grants struct {
	// Floor run on the base Workload, or after a pause on the floor Workload.
	Floor int32 `json:"floor"`
	// Burst run on a Workload of their own.
	Burst int32 `json:"burst"`
	// Waiting are gated until there is quota for them, and room under maxRunning.
	Waiting int32 `json:"waiting"`
}

// BurstBackoff delays new burst Workloads after one was lost for a reason other than preemption.
type BurstBackoff struct {
	// Losses counts the recent losses. Each doubles the delay.
	Losses int32 `json:"losses"`
	// Until is when the next burst Workload may be made.
	Until metav1.Time `json:"until"`
}
