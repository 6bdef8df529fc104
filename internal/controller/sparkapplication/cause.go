package sparkapplication

import (
	"context"
	"fmt"

	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/cause"
	"github.com/stoker-operator/stoker/internal/redact"
	"github.com/stoker-operator/stoker/internal/spark"
)

// readException looks for the exception in the log of a driver that has failed by itself, before a retry deletes it.
// The attempt ends whether or not the log can be read.
func (a *adapter) readException(ctx context.Context, end ending) {
	if a.exception != nil || a.options.ReadLog == nil || end.outcome != v1beta2.OutcomeError || end.exitCode == nil {
		return
	}
	tail, err := a.options.ReadLog(ctx, a.driver(), spark.SparkContainer(a.driver()))
	if err != nil {
		logf.FromContext(ctx).Info("The attempt's cause stays unknown", "error", a.Report.Clean(err.Error()))
	}
	a.exception = new(cause.Find(tail, func(line string) string { return redact.Embedded(a.Report.Redact(line)) }))
}

// withCause adds to a failure what is known of its cause. Clients match the beginning of the message, so that stays.
func (a *adapter) withCause(end ending) ending {
	var exception cause.Exception
	if a.exception != nil {
		exception = *a.exception
	}
	if exception.Shortage != "" {
		end.message += "; " + string(exception.Shortage)
	}
	if exception.Text != "" {
		end.message += "; " + exception.Text
	}
	// Executors that failed earlier say nothing about an exception in the driver's own code.
	byExecutors := end.outcome == v1beta2.OutcomeError && (exception.Text == "" || exception.InTask) && exception.Shortage == ""
	if last := a.status.LastExecutorFailure; last != "" && (byExecutors || end.outcome == v1beta2.OutcomeExecutorFailures) {
		end.message += fmt.Sprintf("; the last executor to fail, of %d: %s", a.status.ExecutorFailures, last)
	}
	return end
}
