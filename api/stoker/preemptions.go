package stoker

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// BurstPreemptions counts the burst Workloads that Kueue has preempted, over all runs of a resource.
type BurstPreemptions struct {
	// Count is the number of preempted burst Workloads.
	Count int32 `json:"count"`
	// Preemptors are the last five jobs that the quota went to, latest first.
	// +optional
	// +listType=atomic
	Preemptors []Preemptor `json:"preemptors,omitempty"`
	// Counted has the start of the UID of each preempted Workload that still exists, so that none is counted twice.
	// +optional
	// +listType=atomic
	Counted []string `json:"counted,omitempty"`
}

// Preemptor is a job that burst quota went to. Jobs in other namespaces are told apart only by their ClusterQueue.
type Preemptor struct {
	// Kind is the job's kind, if it is in the same namespace.
	// +optional
	Kind string `json:"kind,omitempty"`
	// Name is the job's name, if it is in the same namespace.
	// +optional
	Name string `json:"name,omitempty"`
	// ClusterQueue is the queue that the job waited in.
	// +optional
	ClusterQueue string `json:"clusterQueue,omitempty"`
	// Count is the number of burst Workloads that were preempted for it.
	Count int32 `json:"count"`
	// LastTime is when the latest of them was.
	LastTime metav1.Time `json:"lastTime"`
}

// Description names the job as far as it is known.
func (p Preemptor) Description() string {
	switch {
	case p.Name != "":
		return p.Kind + " " + p.Name
	case p.ClusterQueue != "":
		return "a job in ClusterQueue " + p.ClusterQueue
	default:
		return "another job"
	}
}
