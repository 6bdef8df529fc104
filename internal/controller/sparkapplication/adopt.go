package sparkapplication

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// initStatus fills in Stoker's part of status for a new application, or for one that the Kubeflow Spark Operator left.
func (a *adapter) initStatus() {
	status := a.status
	a.recordSpec()
	a.Report.NotReady(stoker.ReasonStarting, "Stoker has taken the application on.")
	a.identifyDriver()
	end := ending{outcome: v1beta2.OutcomeError, message: status.AppState.ErrorMessage, at: status.TerminationTime}
	switch a.appState() {
	case v1beta2.StateNew:
		a.Report.Normal(v1beta2.EventAdded, "Stoker has taken the application on.")
		a.warnOfIgnoredFields()
		return
	case v1beta2.StateSucceeding, v1beta2.StateCompleted:
		end.outcome, end.message = v1beta2.OutcomeSucceeded, "The application succeeded."
	case v1beta2.StateSubmissionFailed:
		end.outcome = v1beta2.OutcomeSubmissionFailed
	case v1beta2.StateFailing, v1beta2.StateFailed:
	default:
		return
	}
	state := a.appState()
	a.end(end)
	status.AppState.State = state
	if state.Terminal() {
		a.setFinalConditions()
	}
}

// identifyDriver finds the driver of an attempt that another operator began, which recorded no UID.
func (a *adapter) identifyDriver() {
	if a.status.DriverUID != "" || a.mayLaunch() {
		return
	}
	for _, pod := range a.drivers() {
		if pod.Name == a.status.DriverInfo.PodName && (a.attemptLive() || pod.Labels[stoker.SubmissionIDLabel] == a.status.SubmissionID) {
			a.status.DriverUID = pod.UID
		}
	}
}

// mayLaunch reports whether the state is one in which a driver is created.
func (a *adapter) mayLaunch() bool {
	state := a.appState()
	return state == v1beta2.StateNew || state == v1beta2.StatePendingRerun || state == v1beta2.StateResuming ||
		state == v1beta2.StateSubmissionFailed
}

// unrecordedDriver returns a driver that was created although the status write after it was lost, or nil.
func (a *adapter) unrecordedDriver() *corev1.Pod {
	if !a.mayLaunch() {
		return nil
	}
	for _, pod := range a.drivers() {
		id := pod.Labels[stoker.SubmissionIDLabel]
		known := slices.ContainsFunc(a.status.Attempts, func(attempt v1beta2.Attempt) bool { return attempt.SubmissionID == id })
		if !known && id != a.status.SubmissionID && pod.UID != a.status.DriverUID {
			return pod
		}
	}
	return nil
}

func (a *adapter) adoptDriver(pod *corev1.Pod) {
	if a.attemptEnded() {
		a.nextRun(a.appState())
	}
	a.beginAttempt(pod)
	// The spec may have been edited since the driver was made, so it counts as not accepted yet.
	if hash := cmp.Or(pod.Annotations[stoker.SpecHashAnnotation], a.status.SpecHash); hash != a.status.SpecHash {
		a.status.SpecHash, a.status.ObservedGeneration = hash, 0
	}
}
