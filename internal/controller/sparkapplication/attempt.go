package sparkapplication

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

const maxAttemptHistory = 5

// ending is how an attempt ended.
type ending struct {
	outcome  v1beta2.Outcome
	message  string
	exitCode *int32
	// at is zero for now.
	at metav1.Time
}

// lastAttempt returns the attempt that ended last, or a zero one.
func (t *turn) lastAttempt() v1beta2.Attempt {
	if len(t.status.Attempts) == 0 {
		return v1beta2.Attempt{}
	}
	return t.status.Attempts[len(t.status.Attempts)-1]
}

// attemptEnded reports whether the current run has an outcome. The next run begins once its pods are dealt with.
func (t *turn) attemptEnded() bool {
	return len(t.status.Attempts) > 0 && t.lastAttempt().Run == t.status.Run
}

// beginAttempt records that a driver exists.
func (t *turn) beginAttempt(driver *corev1.Pod) {
	status := t.status
	status.AppState = v1beta2.ApplicationState{State: v1beta2.StateSubmitted}
	status.DriverInfo = v1beta2.DriverInfo{PodName: driver.Name}
	status.DriverUID = driver.UID
	status.SubmissionID = driver.Labels[stoker.SubmissionIDLabel]
	status.SparkApplicationID = driver.Labels[stoker.ApplicationIDLabel]
	status.LastSubmissionAttemptTime, status.TerminationTime = driver.CreationTimestamp, metav1.Time{}
	status.SubmissionAttempts++
	status.ExecutionAttempts++
	status.ExposurePending = true
	t.Report.NotReady(stoker.ReasonStarting, startingMessage(driver))
	t.Report.Normal(v1beta2.EventSubmitted, fmt.Sprintf("Created driver pod %s.", driver.Name))
}

func startingMessage(driver *corev1.Pod) string {
	return fmt.Sprintf("Driver pod %s is starting.", driver.Name)
}

// record adds the current run's outcome to the history, in place of any that it had.
func (t *turn) record(end ending) {
	status := t.status
	attempt := v1beta2.Attempt{Run: status.Run, EndTime: end.at, Outcome: end.outcome, ExitCode: end.exitCode, Message: t.Report.Clean(end.message)}
	if attempt.EndTime.IsZero() {
		attempt.EndTime = t.Report.Stamp()
	}
	if t.attemptEnded() || status.DriverInfo.PodName != "" {
		attempt.SubmissionID, attempt.StartTime = status.SubmissionID, status.LastSubmissionAttemptTime
	}
	if t.attemptEnded() {
		status.Attempts = status.Attempts[:len(status.Attempts)-1]
	}
	status.Attempts = append(status.Attempts, attempt)
	status.Attempts = status.Attempts[max(0, len(status.Attempts)-maxAttemptHistory):]
	status.DriverStuckSince, status.ExposurePending = nil, false
	// The Services and Ingresses go with the attempt.
	status.DriverInfo = v1beta2.DriverInfo{PodName: status.DriverInfo.PodName}
	t.closeExecutors(end.outcome)
}

// end records an outcome that the restart policy has a say about.
func (t *turn) end(end ending) {
	t.record(end)
	attempt := t.lastAttempt()
	t.status.TerminationTime = attempt.EndTime
	if end.outcome == v1beta2.OutcomeSucceeded {
		t.status.ConsecutiveFailures = 0
		t.status.AppState = v1beta2.ApplicationState{State: v1beta2.StateSucceeding}
		t.Report.NotReady(stoker.ReasonSucceeded, attempt.Message)
		return
	}
	t.status.ConsecutiveFailures = failuresInARow(t.status.ConsecutiveFailures, attempt, t.options.MaxRetryBackoff)
	t.status.AppState = v1beta2.ApplicationState{State: v1beta2.StateFailing, ErrorMessage: attempt.Message}
	t.Report.NotReady(string(end.outcome), attempt.Message)
}

// interrupt records that a live attempt is being stopped through no fault of its own.
func (t *turn) interrupt(outcome v1beta2.Outcome, message string) {
	if t.attemptLive() {
		t.record(ending{outcome: outcome, message: message})
		t.status.AppState.ErrorMessage = ""
	}
}

// nextRun clears what belonged to the run that is over. Its new number gives new IDs and names.
func (t *turn) nextRun(state v1beta2.ApplicationStateType) {
	status, last := t.status, t.lastAttempt()
	if t.attemptEnded() && last.Outcome.Interrupted() {
		status.ExecutionAttempts = max(0, status.ExecutionAttempts-1)
	}
	if last.Outcome != v1beta2.OutcomeSubmissionFailed {
		status.SubmissionAttempts = 0
	}
	status.Run++
	if state != v1beta2.StateSubmissionFailed {
		status.AppState = v1beta2.ApplicationState{State: state}
	}
	status.SparkApplicationID, status.DriverInfo, status.TerminationTime = "", v1beta2.DriverInfo{}, metav1.Time{}
	status.ExecutorState, status.ExecutorFailures, status.ExecutorFailuresSince, status.LastExecutorID = nil, 0, nil, 0
	status.CountedExecutors = nil
}
