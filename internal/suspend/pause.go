package suspend

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/events"
)

// ReportPauseBegun records that the pause was asked for.
func ReportPauseBegun(report *events.Report) {
	report.Drop(stoker.ConditionFloorAdmitted)
	set(report, false, stoker.ReasonPausing, "Draining the executors. Their quota is released once they have stopped. The driver runs on.")
}

// Pause is what a complete pause gave back and kept.
type Pause struct {
	// Released and Kept describe the quota of the floor and of the driver.
	Released, Kept string
	// KeepsShuffle says that shuffle output outlives the last executor.
	KeepsShuffle bool
}

// AnnouncePause gives the event SuspendHeld.
func AnnouncePause(report *events.Report, owner children.Owner, pause Pause) {
	recomputed := "Shuffle output and cached data went with the executors, so Spark recomputes the stages that it still needs; " +
		"set spark.storage.decommission.fallbackStorage.path to keep shuffle output."
	if pause.KeepsShuffle {
		recomputed = "Shuffle output that is stored outside the executors is kept. Spark recomputes cached data."
	}
	announce(report, owner, stoker.ReasonPaused, fmt.Sprintf(
		"Paused: no executor is running. Released: %s, and any burst quota. Kept: %s, which runs on. %s",
		pause.Released, pause.Kept, recomputed))
}

// ReportCannotPause says why a running driver is stopped although the policy is KeepDriver.
func ReportCannotPause(report *events.Report, queued bool) {
	why := "it does not run under a queue, so nothing would keep new executors from starting"
	if queued {
		why = "it has no executors to stop"
	}
	report.Warning(stoker.EventCannotPause, fmt.Sprintf("spec.suspendPolicy is KeepDriver, but the driver is stopped too: %s.", why))
}

// ForgetPause removes what status says of a pause, for an attempt that is no longer active.
func ForgetPause(report *events.Report) {
	report.Drop(stoker.ConditionFloorAdmitted)
	if reason := report.Condition(stoker.ConditionSuspended).Reason; reason == stoker.ReasonPausing || reason == stoker.ReasonPaused {
		report.Drop(stoker.ConditionSuspended)
	}
}

// PausePhase is the phase of an active attempt whose driver is without its floor, and otherwise "".
func PausePhase(report *events.Report) string {
	switch report.Kueue.FloorState() {
	case stoker.FloorReleasing:
		return stoker.PhasePausing
	case stoker.FloorReleased:
		return stoker.PhasePaused
	case stoker.FloorPending, stoker.FloorEvicted:
		return stoker.PhaseResuming
	default:
		return ""
	}
}

// WhyNoFloor returns the condition that explains PausePhase, if there is such a phase. Ready repeats it, since the
// lack of executors is then no trouble.
func WhyNoFloor(report *events.Report) (metav1.Condition, bool) {
	why := report.Condition(stoker.ConditionFloorAdmitted)
	if why.Type == "" {
		why = report.Condition(stoker.ConditionSuspended)
	}
	return why, PausePhase(report) != ""
}
