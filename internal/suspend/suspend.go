// Package suspend is the rule for spec.suspend, for every kind: when a hold begins, when it is complete, when it ends,
// and what status says at each step. A pause is a hold that keeps the driver. The package is pure: the table in
// package lifecycle names the actions for each Stage.
package suspend

import "github.com/stoker-operator/stoker/api/stoker"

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

// The stages of a pause, in order.
const (
	// PauseAsked is saved before any executor is stopped, so that no gate is lifted afterwards.
	PauseAsked Stage = "PauseAsked"
	// PauseIncomplete lasts until the executors have stopped, their quota is given back and that has been announced.
	PauseIncomplete Stage = "PauseIncomplete"
	PauseComplete   Stage = "PauseComplete"
	PauseEnded      Stage = "PauseEnded"
	// AfterPause lasts for the rest of the attempt, whose floor now needs a Workload of its own.
	AfterPause Stage = "AfterPause"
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
	// MayPause says that the policy is KeepDriver, and that a driver runs on an admitted Workload and has no other reason to stop.
	MayPause bool
	// Floor is what status records of an active attempt's pause.
	Floor stoker.FloorState
}

// Stage applies the rule. A hold that has begun is completed even if spec.suspend has been cleared meanwhile.
// A pause that may not go on becomes a hold that stops every pod.
func (h Hold) Stage() Stage {
	switch {
	case h.Suspending, h.Suspended && (h.PodsRemain || h.HasWorkload || h.Wanted && !h.Announced):
		return Incomplete
	case h.Suspended && h.Wanted:
		return Complete
	case h.Suspended:
		return Resumed
	case h.Wanted && !h.MayPause:
		return Asked
	case h.Floor == stoker.FloorReleasing:
		return PauseIncomplete
	case h.Floor == stoker.FloorReleased && h.Wanted:
		return PauseComplete
	case h.Floor == stoker.FloorReleased:
		return PauseEnded
	case h.Wanted:
		return PauseAsked
	case h.Floor != "":
		return AfterPause
	default:
		return ""
	}
}
