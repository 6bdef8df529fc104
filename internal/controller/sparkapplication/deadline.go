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

// exceededLimit returns the limit that a live attempt has passed, if any. The clocks start with the driver, so
// time in the queue never counts.
func (a *adapter) exceededLimit() (ending, bool) {
	spec, status := &a.app.Spec, a.status
	passed := func(limit *int64) bool {
		return limit != nil && a.Report.DueOrRequeue(status.LastSubmissionAttemptTime.Add(seconds(*limit)))
	}
	why := a.Report.Condition(stoker.ConditionReady).Message
	switch timeout := a.options.StuckDriverTimeout; {
	case a.appState() == v1beta2.StateSubmitted && passed(spec.StartDeadlineSeconds):
		return ending{outcome: v1beta2.OutcomeStartDeadlineExceeded, message: fmt.Sprintf(
			"the driver did not start within spec.startDeadlineSeconds (%d): %s", *spec.StartDeadlineSeconds, why)}, true
	case timeout > 0 && status.DriverStuckSince != nil && a.Report.DueOrRequeue(status.DriverStuckSince.Add(timeout)):
		return ending{outcome: v1beta2.OutcomeDriverStuck, message: fmt.Sprintf("the driver could not start for %s: %s", timeout, why)}, true
	case passed(spec.ActiveDeadlineSeconds):
		return ending{outcome: v1beta2.OutcomeDeadlineExceeded, message: fmt.Sprintf(
			"the attempt ran longer than spec.activeDeadlineSeconds (%d)", *spec.ActiveDeadlineSeconds)}, true
	}
	if limit := a.executorFailureLimit(); limit > 0 && status.ExecutorFailures > limit {
		return ending{outcome: v1beta2.OutcomeExecutorFailures, message: fmt.Sprintf(
			"%d executors failed, more than the limit of %d; see their events, or set spark.executor.maxNumFailures", status.ExecutorFailures, limit)}, true
	}
	return ending{}, false
}
