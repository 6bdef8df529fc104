package sparkapplication

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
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

func (e ending) as(fact lifecycle.Fact) lifecycle.Cause {
	return lifecycle.Cause{Fact: fact, Reason: string(e.outcome), Message: e.message, ExitCode: e.exitCode, Time: e.at}
}

func endingOf(cause lifecycle.Cause) ending {
	return ending{outcome: v1beta2.Outcome(cause.Reason), message: cause.Message, exitCode: cause.ExitCode, at: cause.Time}
}

func (a *adapter) Outcome() (succeeded bool, message string) {
	last := a.lastAttempt()
	return last.Outcome == v1beta2.OutcomeSucceeded, last.Message
}

// lastAttempt returns the attempt that ended last, or a zero one.
func (a *adapter) lastAttempt() v1beta2.Attempt {
	if len(a.status.Attempts) == 0 {
		return v1beta2.Attempt{}
	}
	return a.status.Attempts[len(a.status.Attempts)-1]
}

// attemptEnded reports whether the current run has an outcome. The next run begins once its pods are dealt with.
func (a *adapter) attemptEnded() bool {
	return len(a.status.Attempts) > 0 && a.lastAttempt().Run == a.status.Run
}

// beginAttempt records that a driver exists.
func (a *adapter) beginAttempt(driver *corev1.Pod) {
	status := a.status
	status.AppState = v1beta2.ApplicationState{State: v1beta2.StateSubmitted}
	status.DriverInfo = v1beta2.DriverInfo{PodName: driver.Name}
	status.DriverUID = driver.UID
	status.SubmissionID = driver.Labels[stoker.SubmissionIDLabel]
	status.SparkApplicationID = driver.Labels[stoker.ApplicationIDLabel]
	status.LastSubmissionAttemptTime, status.TerminationTime = driver.CreationTimestamp, metav1.Time{}
	status.SubmissionAttempts++
	status.ExecutionAttempts++
	status.ExposurePending = true
	if len(a.Pinned()) > 0 {
		a.warnOfIgnoredFields() // A policy may have come, or changed, since the spec was accepted.
	}
	a.Report.NotReady(stoker.ReasonStarting, startingMessage(driver))
	a.Report.Normal(v1beta2.EventSubmitted, fmt.Sprintf("Created driver pod %s.", driver.Name))
}

func startingMessage(driver *corev1.Pod) string {
	return fmt.Sprintf("Driver pod %s is starting.", driver.Name)
}

// record adds the current run's outcome to the history, in place of any that it had.
func (a *adapter) record(end ending) {
	status := a.status
	attempt := v1beta2.Attempt{Run: status.Run, EndTime: end.at, Outcome: end.outcome, ExitCode: end.exitCode,
		Message: a.Report.Clean(end.message), Policies: a.Pinned().Names()}
	if attempt.EndTime.IsZero() {
		attempt.EndTime = a.Report.Stamp()
	}
	if a.attemptEnded() || status.DriverInfo.PodName != "" {
		attempt.SubmissionID, attempt.StartTime = status.SubmissionID, status.LastSubmissionAttemptTime
	}
	attempt.SparkApplicationID = status.SparkApplicationID
	attempt.HistoryURL = a.options.Spark.HistoryURL(a.app.Name, a.app.Namespace, status.SparkApplicationID)
	if status.Kueue != nil && a.app.Spec.Dispatched() {
		attempt.Cluster = status.Kueue.Cluster
	}
	if a.attemptEnded() {
		status.Attempts = status.Attempts[:len(status.Attempts)-1]
	}
	status.Attempts = append(status.Attempts, attempt)
	status.Attempts = status.Attempts[max(0, len(status.Attempts)-maxAttemptHistory):]
	status.DriverStuckSince, status.ExposurePending = nil, false
	// The Services and Ingresses go with the attempt.
	status.DriverInfo = v1beta2.DriverInfo{PodName: status.DriverInfo.PodName}
	a.closeExecutors(end.outcome)
}

// end records an outcome that the restart policy has a say about.
func (a *adapter) end(end ending) {
	a.record(end)
	attempt := a.lastAttempt()
	a.status.TerminationTime = attempt.EndTime
	if end.outcome == v1beta2.OutcomeSucceeded {
		a.status.ConsecutiveFailures = 0
		a.status.AppState = v1beta2.ApplicationState{State: v1beta2.StateSucceeding}
		a.Report.NotReady(stoker.ReasonSucceeded, attempt.Message)
		return
	}
	a.status.ConsecutiveFailures = failuresInARow(a.status.ConsecutiveFailures, attempt, a.options.MaxRetryBackoff)
	a.status.AppState = v1beta2.ApplicationState{State: v1beta2.StateFailing, ErrorMessage: attempt.Message}
	a.Report.NotReady(string(end.outcome), attempt.Message)
}

// interrupt records that a live attempt is being stopped through no fault of its own.
func (a *adapter) interrupt(outcome v1beta2.Outcome, message string) {
	if a.attemptLive() {
		a.record(ending{outcome: outcome, message: message})
		a.status.AppState.ErrorMessage = ""
	}
}

// nextRun clears what belonged to the run that is over. Its new number gives new IDs and names.
func (a *adapter) nextRun(state v1beta2.ApplicationStateType) {
	status, last := a.status, a.lastAttempt()
	if a.attemptEnded() && last.Outcome.Interrupted() {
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
	status.CountedExecutors, status.LastExecutorFailure = nil, ""
}
