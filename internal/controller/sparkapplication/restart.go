package sparkapplication

import (
	"context"
	"fmt"
	"math"
	"time"

	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

const defaultRetryIntervalSeconds = 5

// runsAgain reports whether the ended attempt is followed by another.
func (t *turn) runsAgain() bool {
	return t.policyRestarts() && t.status.AirflowTask != v1beta2.AirflowFollowing
}

func (t *turn) policyRestarts() bool {
	return runsAgain(t.app.Spec.RestartPolicy, t.status, t.lastAttempt().Outcome)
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

// failuresInARow starts afresh after a stable attempt: one that lasted twice the longest delay, as the kubelet reckons it.
func failuresInARow(before int32, failed v1beta2.Attempt, maxBackoff time.Duration) int32 {
	neverRan := failed.Outcome == v1beta2.OutcomeDriverStuck || failed.Outcome == v1beta2.OutcomeStartDeadlineExceeded
	if !neverRan && !failed.StartTime.IsZero() && failed.EndTime.Sub(failed.StartTime.Time) >= 2*maxBackoff {
		return 1
	}
	return before + 1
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

// conclude follows an ended attempt with the final state, or with the next run once the backoff is over.
func (t *turn) conclude(ctx context.Context) error {
	if !t.runsAgain() {
		if t.policyRestarts() {
			t.Report.Warning(v1beta2.EventNotRestarted, "spec.restartPolicy is not followed. "+leftToAirflow)
		}
		t.finish()
		return nil
	}
	last := t.lastAttempt()
	at := last.EndTime.Add(retryDelay(t.app.Spec.RestartPolicy, last.Outcome, t.status.ConsecutiveFailures, t.options.MaxRetryBackoff))
	due := t.Report.DueOrRequeue(at)
	if !due {
		t.Report.NotReady(stoker.ReasonRetryBackoff, fmt.Sprintf("The next attempt is due at %s. The last one failed: %s", at.UTC().Format(time.RFC3339), last.Message))
	}
	if done, err := t.windDown(ctx); err != nil || !done || !due {
		return err
	}
	if t.state() == v1beta2.StateSubmissionFailed {
		t.nextRun(v1beta2.StateSubmissionFailed)
		return nil
	}
	message := fmt.Sprintf("The restart policy is %s, so the application runs again.", t.app.Spec.RestartPolicy.Type)
	t.nextRun(v1beta2.StatePendingRerun)
	t.Report.NotReady(stoker.ReasonRestarting, message)
	if last.Outcome == v1beta2.OutcomeSucceeded {
		t.Report.Normal(v1beta2.EventPendingRerun, message)
	} else {
		t.Report.Warning(v1beta2.EventPendingRerun, message)
	}
	return nil
}
