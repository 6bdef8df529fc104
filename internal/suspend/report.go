package suspend

import (
	"fmt"
	"strings"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/events"
)

// ReportBegun records that the hold was asked for.
func ReportBegun(report *events.Report) {
	set(report, false, stoker.ReasonSuspending, "Stopping the pods. Quota is released once they have stopped.")
}

// ReportPodLeft says which pod the hold still waits for.
func ReportPodLeft(report *events.Report, pod string) {
	if !Announced(report) {
		set(report, false, stoker.ReasonSuspending, fmt.Sprintf("Waiting for pod %s to go.", pod))
	}
}

// Announce gives the event SuspendHeld, once. It names the Workload only if the hold really deleted one.
func Announce(report *events.Report, owner children.Owner) {
	announceHold(report, owner, "Suspended: no pod is running.")
}

// AnnounceOnManager is Announce for a job that MultiKueue runs. No worker confirms that its pods have stopped, so it does not say so.
func AnnounceOnManager(report *events.Report, owner children.Owner) {
	message := "Suspended: no attempt is started."
	if deletedWorkload(report) && report.Kueue.Cluster != "" {
		message += fmt.Sprintf(" Kueue removes the job from cluster %s, where its pods may still be stopping.", report.Kueue.Cluster)
	}
	announceHold(report, owner, message)
}

func deletedWorkload(report *events.Report) bool {
	status := report.Kueue
	return status != nil && status.State == stoker.WorkloadReleased && status.Workload != ""
}

func announceHold(report *events.Report, owner children.Owner, message string) {
	if Announced(report) {
		return
	}
	if deletedWorkload(report) {
		message += fmt.Sprintf(
			" Workload %s was deleted, so it holds no quota and no place in the queue; the earlier %s event no longer applies.",
			report.Kueue.Workload, stoker.EventAdmissionPending)
	}
	announce(report, owner, stoker.ReasonSuspended, message)
}

func announce(report *events.Report, owner children.Owner, reason, message string) {
	message += fmt.Sprintf(` To resume, set spec.suspend to false: kubectl patch %s %s -n %s --type merge -p '{"spec":{"suspend":false}}'`,
		strings.ToLower(owner.Kind.Kind), owner.Name, owner.Namespace)
	set(report, true, reason, message)
	report.Normal(stoker.EventSuspendHeld, message)
}

// Announced reports whether status shows the hold as complete.
func Announced(report *events.Report) bool { return report.Is(stoker.ConditionSuspended) }

// ReportResumed records that the hold has ended.
func ReportResumed(report *events.Report) {
	set(report, false, stoker.ReasonResumed, "spec.suspend was cleared.")
}

func set(report *events.Report, held bool, reason, message string) {
	report.Set(stoker.ConditionSuspended, held, reason, message)
	report.NotReady(reason, message)
}
