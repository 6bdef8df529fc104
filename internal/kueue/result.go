package kueue

import "github.com/stoker-operator/stoker/api/stoker"

// Finding is the kind of a Result.
type Finding int

// What a reconcile can find out about a resource's quota.
const (
	Enqueued       Finding = iota // The base Workload has entered the queue.
	Unevicted                     // Kueue took an eviction back before the quota was given up.
	Admitted                      // Kueue has admitted the base Workload.
	StillAdmitted                 // Kueue can be read again, and the admission stands.
	Evicted                       // Kueue has evicted the base Workload.
	Lost                          // Somebody else has deleted or finished the floor Workload.
	Closed                        // The base Workload was finished or deleted.
	Pending                       // The base Workload is in the queue, and Kueue may have said why it waits.
	NotInQueue                    // The resource waits for something other than Kueue's scheduler.
	Misconfigured                 // Somebody has to change the set-up.
	Reclaimable                   // The ClusterQueue can take burst quota back.
	NotReclaimable                // It cannot.
)

// Result is a finding, with its explanation for the user.
type Result struct {
	Finding         Finding
	Reason, Message string
	// Floor says that the finding is about the floor Workload, in place of the base.
	Floor bool
	// Request is how the message of a Pending result begins. The rest is Kueue's explanation, which changes often.
	Request string
}

// Condition is the type of the condition that reports on the Workload that the result is about.
func (r Result) Condition() string {
	if r.Floor {
		return stoker.ConditionFloorAdmitted
	}
	return stoker.ConditionAdmitted
}

// TakeResults returns what has been found since the last call, in order.
func (w *Workloads) TakeResults() []Result {
	results := w.results
	w.results = nil
	return results
}

func (w *Workloads) found(finding Finding, reason, message string) {
	w.results = append(w.results, Result{Finding: finding, Reason: reason, Message: message})
}

func (w *Workloads) foundOfFloor(finding Finding, reason, message string) {
	w.results = append(w.results, Result{Finding: finding, Floor: true, Reason: reason, Message: message})
}
