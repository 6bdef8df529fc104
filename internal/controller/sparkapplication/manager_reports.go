package sparkapplication

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/kueue"
)

// Kueue copies a status as the difference from one that it read a moment before. So only a field that the manager leaves as it
// finds it is sure to arrive whole. Those are status.worker and, while an attempt is live, status.executorState.

func encodeStatus(app *v1beta2.SparkApplication) (string, error) {
	status := app.Status
	if status.Worker = nil; isLive(status.AppState.State) {
		status.ExecutorState = nil
	}
	encoded, err := json.Marshal(status)
	return string(encoded), err
}

func restoreStatus(app *v1beta2.SparkApplication, kept string) error {
	if kept == "" && !app.ShowsWorkersStatus() {
		return nil // It is new, or it was restored from a backup without its ConfigMap.
	}
	stored := app.Status
	app.Status = v1beta2.SparkApplicationStatus{}
	if kept != "" {
		if err := json.Unmarshal([]byte(kept), &app.Status); err != nil {
			return err
		}
	}
	if app.Status.Worker = stored.Worker; isLive(app.Status.AppState.State) {
		app.Status.ExecutorState = stored.ExecutorState
	}
	return nil
}

// currentReport returns the worker's report on the current attempt, or nil.
func (m manager) currentReport() *v1beta2.WorkerReport {
	report, dispatch := m.status.Worker, m.status.Dispatch
	if report == nil || len(report.Timeline) == 0 || report.Workload != dispatch.Workload ||
		report.UID == dispatch.WorkerUID && report.Timeline[len(report.Timeline)-1].Sequence <= dispatch.Outdated {
		return nil
	}
	return report
}

// readLastReport reads the application live if the Workload's end has reached the cache before the report that preceded it.
func (m manager) readLastReport(ctx context.Context) error {
	if report := m.currentReport(); !m.attemptLive() || m.Workloads.WorkerOutcome() == nil || report != nil && report.Ended != nil {
		return nil
	}
	var live v1beta2.SparkApplication
	if err := m.APIReader.Get(ctx, client.ObjectKeyFromObject(m.app), &live); err != nil {
		return fmt.Errorf("reading the worker's last report: %w", err)
	}
	m.status.Worker = live.Status.Worker
	return nil
}

// managersSteps are those that the manager adds to its timeline itself.
var managersSteps = []string{
	v1beta2.EventAdded, stoker.EventFieldIgnored, stoker.EventAdmissionPending, stoker.EventAdmitted, stoker.EventWorkloadLost,
	v1beta2.EventDriverCompleted, v1beta2.EventDriverFailed, v1beta2.EventDriverNotFound, v1beta2.EventSubmissionFailed,
	v1beta2.EventFailed,
}

// followReport copies the worker's new steps, and shows a live attempt as the worker sees it.
func (m manager) followReport() {
	report, status, dispatch := m.currentReport(), m.status, m.status.Dispatch
	if report == nil || status.Kueue == nil || !m.attemptLive() && m.State() != lifecycle.Interrupted {
		return
	}
	if report.UID != dispatch.WorkerUID {
		dispatch.WorkerUID, dispatch.Copied, dispatch.Outdated = report.UID, 0, 0
	}
	there := fmt.Sprintf("On cluster %s: ", status.Kueue.Cluster)
	for _, step := range report.Timeline {
		if step.Sequence <= dispatch.Copied {
			continue
		}
		switch dispatch.Copied = step.Sequence; {
		case slices.Contains(managersSteps, step.Reason), strings.Contains(step.Message, kueue.EvictedOnManager):
		case step.Reason == stoker.EventEvicted:
			m.Report.Warning(v1beta2.EventEvictedOnWorker, there+step.Message)
		case step.Type == corev1.EventTypeWarning:
			m.Report.Warning(step.Reason, there+step.Message)
		default:
			m.Report.Normal(step.Reason, there+step.Message)
		}
	}
	if !m.attemptLive() {
		return
	}
	if report.SubmissionID != "" {
		status.SubmissionID, status.LastSubmissionAttemptTime = report.SubmissionID, report.StartTime
	}
	status.DriverInfo, status.SparkApplicationID = report.DriverInfo, report.SparkApplicationID
	status.ExecutorFailures, status.Kueue.Grants = report.ExecutorFailures, report.Grants.DeepCopy()
	if report.Ended != nil {
		return
	}
	if isLive(report.AppState.State) {
		status.AppState = report.AppState
	}
	m.Report.Set(stoker.ConditionReady, report.Ready.Holds, report.Ready.Reason, there+report.Ready.Message)
}

// workerEnding returns how the attempt ended on the worker, if that is news. It waits for Kueue to finish the Workload: the worker's
// pods have stopped by then, and Kueue copies no more status, which could show a finished application as unfinished again.
func (m manager) workerEnding() (ending, bool) {
	if !m.attemptLive() && !m.mayStillSucceed() {
		return ending{}, false
	}
	var end ending
	switch report, outcome := m.currentReport(), m.Workloads.WorkerOutcome(); {
	case report != nil && report.Ended != nil:
		attempt := report.Ended
		// A suspension or an edit would take the attempt for unfinished.
		undisturbed := !ptr.Deref(m.app.Spec.Suspend, false) && m.revision() == m.accepted()
		if outcome == nil && undisturbed && m.Workloads.OnWorker() && !m.waitedForWorker(attempt.EndTime) {
			return ending{}, false
		}
		end = ending{outcome: attempt.Outcome, message: attempt.Message, exitCode: attempt.ExitCode, at: attempt.EndTime}
	case outcome == nil:
		return ending{}, false
	case outcome.Reason == kueueapi.WorkloadFinishedReasonSucceeded:
		end = ending{outcome: v1beta2.OutcomeSucceeded, message: outcome.Message, at: outcome.LastTransitionTime}
	default:
		end = ending{outcome: v1beta2.OutcomeError, message: outcome.Message, at: outcome.LastTransitionTime}
	}
	// Only a success overrules a suspension. Kueue's giving up on the worker looks like an eviction here at first.
	return end, m.State() != lifecycle.Suspending || end.outcome == v1beta2.OutcomeSucceeded
}
