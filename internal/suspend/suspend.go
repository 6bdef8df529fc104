// Package suspend is the rule for spec.suspend, for every kind: when a hold begins, when it is complete, when it ends,
// and what status says at each step. It is pure. The table in package lifecycle names the actions for each Stage.
package suspend

// Stage is what spec.suspend calls for now. It is empty for a resource that is neither held nor asked to be.
type Stage string

// The stages, in order.
const (
	// Asked is saved before any pod is stopped, so that no crash can make a stopped pod look like a failure.
	Asked Stage = "SuspendAsked"
	// Incomplete lasts until the pods are gone, the Workload is deleted and that has been announced.
	Incomplete Stage = "HoldIncomplete"
	Complete   Stage = "HoldComplete"
	Resumed    Stage = "Resumed"
)

// Hold is what the rule goes by.
type Hold struct {
	// Wanted is spec.suspend.
	Wanted bool
	// Suspending and Suspended say that status records the hold as begun, and as complete.
	Suspending, Suspended bool
	// Announced says that the event SuspendHeld was given. Another operator's suspension lacks it, and may have left pods.
	Announced               bool
	PodsRemain, HasWorkload bool
}

// Stage applies the rule. A hold that has begun is completed even if spec.suspend has been cleared meanwhile.
func (h Hold) Stage() Stage {
	switch {
	case h.Suspending, h.Suspended && (h.PodsRemain || h.HasWorkload || h.Wanted && !h.Announced):
		return Incomplete
	case h.Suspended && h.Wanted:
		return Complete
	case h.Suspended:
		return Resumed
	case h.Wanted:
		return Asked
	default:
		return ""
	}
}
