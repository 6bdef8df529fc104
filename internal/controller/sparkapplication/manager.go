package sparkapplication

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
)

// manager is the adapter of an application with spec.managedBy. It creates no pod. An attempt begins when a worker admits the
// Workload, and the worker's reports stand in for the driver: see manager_reports.go.
type manager struct{ *adapter }

func (m manager) Sync(ctx context.Context) (bool, error) {
	if m.status.Dispatch == nil {
		m.status.Dispatch = &v1beta2.DispatchStatus{}
	}
	if err := m.readLastReport(ctx); err != nil {
		return false, err
	}
	m.followReport()
	return m.adapter.Sync(ctx)
}

func (m manager) Observe(ctx context.Context, s *lifecycle.Snapshot) error {
	if end, ended := m.workerEnding(); ended {
		s.Add(end.as(lifecycle.DriverExited))
	}
	switch s.State {
	case lifecycle.Active:
		s.Suspend = ptr.Deref(m.app.Spec.Suspend, false)
		m.observeEdit(s)
		return nil
	case lifecycle.Waiting:
		s.AddIf(m.Workloads.OnWorker(), lifecycle.DriverFound)
		if m.revision() != m.accepted() && m.editRestarts() {
			// Kueue sends the spec once, and may have done so before the edit.
			sent, err := m.Workloads.MayBeOnWorker(ctx)
			if err != nil {
				return err
			}
			s.AddIf(sent, lifecycle.Outdated)
		}
	case lifecycle.Interrupted:
		if report := m.currentReport(); m.Workloads.WorkerIsStopping() && (report == nil || !report.Stopped) {
			s.AddIf(!m.waitedForWorker(m.lastAttempt().EndTime), lifecycle.WorkerStopping)
			s.Add(lifecycle.Cause{Fact: lifecycle.WorkerSilent})
		}
	default:
	}
	return m.adapter.Observe(ctx, s)
}

func (m manager) waitedForWorker(since metav1.Time) bool {
	return m.Report.DueOrRequeue(since.Add(m.options.WorkerTimeout))
}

// Launch is reached only if the Workload was admitted here, and no worker has it.
func (m manager) Launch(context.Context) (bool, error) {
	return false, fmt.Errorf("%w: spec.managedBy asks for MultiKueue, but ClusterQueue %s has no MultiKueue admission check; "+
		"use a queue that has one, or submit the job without spec.managedBy", reconciler.ErrUnusable, m.status.Kueue.ClusterQueue)
}

func (m manager) Enter(to lifecycle.State, cause lifecycle.Cause) {
	end, report := endingOf(cause), m.currentReport()
	switch {
	case to == lifecycle.Active:
		m.beginDispatch()
	case cause.Fact == lifecycle.DriverExited && end.outcome == v1beta2.OutcomeSubmissionFailed:
		m.status.ExecutionAttempts-- // No driver was started.
		m.end(end)
		m.status.AppState.State = v1beta2.StateSubmissionFailed
		m.Report.Warning(v1beta2.EventSubmissionFailed, end.message)
	case cause.Fact == lifecycle.DriverExited && end.outcome == v1beta2.OutcomeInvalidSpec:
		m.end(end)
	default:
		m.adapter.Enter(to, cause)
	}
	if cause.Fact == lifecycle.DriverExited && report != nil && report.Ended != nil {
		attempt := &m.status.Attempts[len(m.status.Attempts)-1]
		if attempt.Policies = report.Ended.Policies; report.Ended.HistoryURL != "" {
			attempt.HistoryURL = report.Ended.HistoryURL
		}
	}
	if state := m.State(); state == lifecycle.Waiting || state == lifecycle.Suspended {
		m.status.Dispatch.Workload, m.status.Dispatch.Outdated = "", m.status.Dispatch.Copied
	}
}

func (m manager) beginDispatch() {
	status := m.status
	status.AppState, status.DriverInfo = v1beta2.ApplicationState{State: v1beta2.StateSubmitted}, v1beta2.DriverInfo{}
	status.LastSubmissionAttemptTime, status.TerminationTime = m.Report.Stamp(), metav1.Time{}
	status.SubmissionAttempts++
	status.ExecutionAttempts++
	status.Dispatch.Workload, status.Dispatch.LimitsHash = status.Kueue.Workload, hashLimits(&m.app.Spec)
	m.Report.NotReady(stoker.ReasonWaitingForWorker, fmt.Sprintf(
		"Cluster %s has not reported yet. If this lasts, check that Stoker serves the namespace there, "+
			"and that Kueue may patch sparkapplications/status here.", status.Kueue.Cluster))
}

func (m manager) AcceptEdit() {
	m.warnOfIgnoredFields()
	if hash := hashLimits(&m.app.Spec); !m.editRestarts() && m.attemptLive() && hash != m.status.Dispatch.LimitsHash {
		m.status.Dispatch.LimitsHash = hash
		m.Report.Warning(stoker.EventFieldIgnored, fmt.Sprintf(
			"Kueue sends no edit to cluster %s. A change to spec.executor.maxRunning or "+
				"spec.driverPodDisruptionBudget, and a later spec.startDeadlineSeconds or spec.activeDeadlineSeconds, "+
				"take effect with the next attempt.", m.status.Kueue.Cluster))
	}
	m.adapter.AcceptEdit()
	m.status.ExposurePending = false
}

// Supervise also applies the deadlines here, so that they hold if the worker is lost or an edit has shortened them.
func (m manager) Supervise(ctx context.Context) (lifecycle.Cause, error) {
	report := m.currentReport()
	ended := report != nil && report.Ended != nil
	if outcome, message := m.exceededLimit(); outcome != "" && !ended {
		return ending{outcome: outcome, message: message}.as(lifecycle.Failed), nil
	}
	return lifecycle.Cause{}, m.Workloads.ReportReady(ctx, ended || m.appState() == v1beta2.StateRunning)
}

func (m manager) Conclude(ctx context.Context) error {
	if m.status.Dispatch.Workload == "" && !m.Workloads.Queued() || m.State() == lifecycle.Finished {
		m.status.Worker = nil // No worker has the job.
	}
	return m.adapter.Conclude(ctx)
}
