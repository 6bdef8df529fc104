package sparkapplication

import (
	"fmt"
	"math"
	"time"

	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
)

const defaultRetryIntervalSeconds = 5

// runsAgain reports whether the ended attempt is followed by another.
func (a *adapter) runsAgain() bool {
	return a.policyRestarts() && a.Workloads.Side.Prebuilt == "" && a.status.AirflowTask != v1beta2.AirflowFollowing
}

func (a *adapter) policyRestarts() bool {
	return runsAgain(a.app.Spec.RestartPolicy, a.status, a.lastAttempt().Outcome)
}

func runsAgain(policy v1beta2.RestartPolicy, status *v1beta2.SparkApplicationStatus, outcome v1beta2.Outcome) bool {
	switch {
	case outcome == v1beta2.OutcomeInvalidSpec || outcome == v1beta2.OutcomeDeactivated || outcome == v1beta2.OutcomeAbandoned:
		return false
	case policy.Type == v1beta2.RestartPolicyAlways:
		return true
	case policy.Type != v1beta2.RestartPolicyOnFailure || outcome == v1beta2.OutcomeSucceeded:
		return false
	case outcome == v1beta2.OutcomeSubmissionFailed:
		return policy.OnSubmissionFailureRetries != nil && status.SubmissionAttempts <= *policy.OnSubmissionFailureRetries
	default:
		return policy.OnFailureRetries != nil && status.ExecutionAttempts <= *policy.OnFailureRetries
	}
}

// failuresInARow does not count the time for which a driver could not start as time that it ran.
func failuresInARow(before int32, failed v1beta2.Attempt, maxBackoff time.Duration) int32 {
	var ranFor time.Duration
	if !failed.StartTime.IsZero() && failed.Outcome != v1beta2.OutcomeDriverStuck &&
		failed.Outcome != v1beta2.OutcomeStartDeadlineExceeded {
		ranFor = failed.EndTime.Sub(failed.StartTime.Time)
	}
	return lifecycle.FailuresInARow(before, ranFor, maxBackoff)
}

// retryDelay grows by the policy's interval with each failure in a row. The cap never cuts the interval itself.
func retryDelay(policy v1beta2.RestartPolicy, outcome v1beta2.Outcome, failures int32, maxBackoff time.Duration) time.Duration {
	configured := policy.OnFailureRetryInterval
	if outcome == v1beta2.OutcomeSubmissionFailed {
		configured = policy.OnSubmissionFailureRetryInterval
	}
	interval := ptr.Deref(configured, defaultRetryIntervalSeconds)
	return min(seconds(min(interval, math.MaxInt32)*int64(failures)), max(maxBackoff, seconds(interval)))
}

func (a *adapter) retryAt() time.Time {
	last := a.lastAttempt()
	return last.EndTime.Add(retryDelay(a.app.Spec.RestartPolicy, last.Outcome, a.status.ConsecutiveFailures, a.options.MaxRetryBackoff))
}

func (a *adapter) reportBackoff() {
	if at := a.retryAt(); at.After(a.Report.Now) && a.runsAgain() {
		a.Report.NotReady(stoker.ReasonRetryBackoff,
			fmt.Sprintf("The next attempt is due at %s. The last one failed: %s", at.UTC().Format(time.RFC3339), a.lastAttempt().Message))
	}
}
