package sparkapplication

import (
	"fmt"
	"math"
	"time"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// seconds converts a tenant's number, which may be large enough to overflow a Duration.
func seconds(count int64) time.Duration {
	return time.Duration(min(max(count, 0), math.MaxInt32)) * time.Second
}

// exceededLimit returns the limit that an active attempt has passed, or "". The clocks start with the driver, so
// time in the queue never counts.
func (a *adapter) exceededLimit() (outcome v1beta2.Outcome, message string) {
	spec, status := &a.app.Spec, a.status
	passed := func(limit *int64) bool {
		return limit != nil && a.Report.DueOrRequeue(status.LastSubmissionAttemptTime.Add(seconds(*limit)))
	}
	why, longest := a.Report.Condition(stoker.ConditionReady).Message, a.Pinned().MaxActiveDeadlineSeconds()
	switch timeout, limit := a.options.StuckDriverTimeout, a.executorFailureLimit(); {
	case a.appState() == v1beta2.StateSubmitted && passed(spec.StartDeadlineSeconds):
		return v1beta2.OutcomeStartDeadlineExceeded,
			fmt.Sprintf("the driver did not start within spec.startDeadlineSeconds (%d): %s", *spec.StartDeadlineSeconds, why)
	case timeout > 0 && status.DriverStuckSince != nil && a.Report.DueOrRequeue(status.DriverStuckSince.Add(timeout)):
		return v1beta2.OutcomeDriverStuck, fmt.Sprintf("the driver could not start for %s: %s", timeout, why)
	case passed(spec.ActiveDeadlineSeconds):
		return v1beta2.OutcomeDeadlineExceeded,
			fmt.Sprintf("the attempt ran longer than spec.activeDeadlineSeconds (%d)", *spec.ActiveDeadlineSeconds)
	case longest.From != nil && passed(&longest.Value):
		return v1beta2.OutcomeDeadlineExceeded, fmt.Sprintf("the attempt ran longer than %s (%d)", longest.From, longest.Value)
	case limit > 0 && status.ExecutorFailures > limit:
		return v1beta2.OutcomeExecutorFailures, fmt.Sprintf(
			"%d executors failed, more than Spark's default limit of %d; set spark.executor.maxNumFailures for another",
			status.ExecutorFailures, limit)
	}
	return "", ""
}
