package sparkapplication

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/pods"
)

// takeOn fills in Stoker's part of status for a new application, or for one that the Kubeflow Spark Operator left.
func (t *turn) takeOn(hash string) {
	status := t.status
	status.SpecHash, status.ObservedRerun = hash, t.rerun()
	t.Report.Observed(t.app.Generation)
	t.Report.NotReady(stoker.ReasonStarting, "Stoker has taken the application on.")
	t.identifyDriver()
	end := ending{outcome: v1beta2.OutcomeError, message: status.AppState.ErrorMessage, at: status.TerminationTime}
	switch t.state() {
	case v1beta2.StateNew:
		t.Report.Normal(v1beta2.EventAdded, "Stoker has taken the application on.")
		t.warnOfIgnoredFields()
		return
	case v1beta2.StateSucceeding, v1beta2.StateCompleted:
		end.outcome, end.message = v1beta2.OutcomeSucceeded, "The application succeeded."
	case v1beta2.StateSubmissionFailed:
		end.outcome = v1beta2.OutcomeSubmissionFailed
	case v1beta2.StateFailing, v1beta2.StateFailed:
	default:
		return
	}
	state := t.state()
	t.end(end)
	t.enter(state)
	if state.Terminal() {
		t.setFinalConditions()
	}
}

// identifyDriver finds the driver of an attempt that another operator began, which recorded no UID.
func (t *turn) identifyDriver() {
	if t.status.DriverUID != "" {
		return
	}
	for _, pod := range t.drivers() {
		if pod.Name == t.status.DriverInfo.PodName && (t.attemptLive() || pod.Labels[stoker.SubmissionIDLabel] == t.status.SubmissionID) {
			t.status.DriverUID = pod.UID
		}
	}
}

// adoptDriver records a driver that was created although the status write after it was lost.
func (t *turn) adoptDriver() bool {
	switch t.state() {
	case v1beta2.StateNew, v1beta2.StatePendingRerun, v1beta2.StateResuming, v1beta2.StateSubmissionFailed:
	default:
		t.identifyDriver()
		return false
	}
	for _, pod := range t.drivers() {
		id := pod.Labels[stoker.SubmissionIDLabel]
		known := slices.ContainsFunc(t.status.Attempts, func(attempt v1beta2.Attempt) bool { return attempt.SubmissionID == id })
		if known || id == t.status.SubmissionID || pod.UID == t.status.DriverUID {
			continue
		}
		if t.attemptEnded() {
			t.nextRun(t.state())
		}
		t.beginAttempt(pod)
		// The spec may have been edited since, and the next reconcile must compare it again.
		if hash := cmp.Or(pod.Annotations[stoker.SpecHashAnnotation], t.status.SpecHash); hash != t.status.SpecHash {
			t.status.SpecHash, t.status.ObservedGeneration = hash, 0
		}
		return true
	}
	return false
}

// markDriver gives a driver the finalizer and the labels that Stoker relies on, if another operator made
// it or somebody removed them.
func (t *turn) markDriver(ctx context.Context, driver *corev1.Pod) error {
	wanted := t.Owner.Labels()
	wanted[stoker.LaunchedLabel], wanted[stoker.AppNameLabel] = "true", t.app.Name
	marked := pods.Deleted(driver) || controllerutil.ContainsFinalizer(driver, stoker.OutcomeFinalizer)
	for key, value := range wanted {
		marked = marked && driver.Labels[key] == value
	}
	if marked {
		return nil
	}
	return t.Pods.Patch(ctx, driver, func(driver *corev1.Pod) {
		if !pods.Deleted(driver) {
			controllerutil.AddFinalizer(driver, stoker.OutcomeFinalizer)
		}
		driver.Labels = labels.Merge(driver.Labels, wanted)
	})
}
