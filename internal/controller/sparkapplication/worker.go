package sparkapplication

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
)

// worker is the adapter of an application that MultiKueue has copied here. Suspension, retries and the time to live are
// the manager's. So the application stays SUCCEEDING or FAILING, and a client of the manager that sees this status before
// the manager has replaced it does not take it for the end.
type worker struct{ *adapter }

func (w worker) Observe(ctx context.Context, s *lifecycle.Snapshot) error {
	err := w.adapter.Observe(ctx, s)
	s.Suspend = false // Kueue may have copied the spec just before the manager acted on it.
	s.AddIf(s.State == lifecycle.Ended, lifecycle.AwaitsManager)
	return err
}

func (w worker) Conclude(ctx context.Context) error {
	err := w.adapter.Conclude(ctx)
	status, ready := w.status, w.Report.Condition(stoker.ConditionReady)
	report := &v1beta2.WorkerReport{
		Workload: w.Workloads.Side.Prebuilt, UID: w.app.UID, AppState: status.AppState, DriverInfo: status.DriverInfo,
		Ready:              v1beta2.Readiness{Holds: ready.Status == metav1.ConditionTrue, Reason: ready.Reason, Message: ready.Message},
		SparkApplicationID: status.SparkApplicationID, SubmissionID: status.SubmissionID, StartTime: status.LastSubmissionAttemptTime,
		ExecutorFailures: status.ExecutorFailures, Timeline: slices.Clone(status.Timeline),
	}
	state := w.State()
	if status.Kueue != nil {
		report.Grants, report.Stopped = status.Kueue.Grants.DeepCopy(), state == lifecycle.Waiting && status.Kueue.Evictions > 0
	}
	if state == lifecycle.Ended || state == lifecycle.Finished {
		report.Ended = new(w.lastAttempt())
	}
	status.Worker = report
	return err
}
