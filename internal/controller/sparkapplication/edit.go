package sparkapplication

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/digest"
)

const editedMessage = "The spec was edited or a rerun was asked for, so the application runs again from the start."

// hashSpec identifies the values of the fields that restart a job. The others say when and how often to
// run it, and take effect in place.
func hashSpec(spec v1beta2.SparkApplicationSpec, rerun string) (string, error) {
	spec.Suspend, spec.TimeToLiveSeconds, spec.DriverPodDisruptionBudget = nil, nil, nil
	spec.RestartPolicy, spec.FailureRetries, spec.RetryInterval = v1beta2.RestartPolicy{}, nil, nil
	spec.StartDeadlineSeconds, spec.ActiveDeadlineSeconds = nil, nil
	hash, err := digest.OfJSON(spec)
	return digest.Of(hash, rerun), err
}

// rerun is the latest value of the rerun annotation. Removing it, as a GitOps sync may, is no request.
func (t *turn) rerun() string {
	return cmp.Or(t.app.Annotations[stoker.RerunAnnotation], t.status.ObservedRerun)
}

func (t *turn) specHash() (string, error) { return hashSpec(t.app.Spec, t.rerun()) }

// acceptSpec acts on whatever the user has changed since the last reconcile.
func (t *turn) acceptSpec(hash string) {
	status := t.status
	changed := status.ObservedGeneration != t.app.Generation
	// A new release of the operator or of the CRD may hash the same spec differently. That only renews the stored hash.
	edited := hash != status.SpecHash && (changed || status.ObservedRerun != t.rerun())
	status.SpecHash, status.ObservedRerun = hash, t.rerun()
	t.Report.Observed(t.app.Generation)
	if changed && !edited {
		// The fix to an invalid spec may lie in a field that restarts nothing.
		edited = t.state() == v1beta2.StateFailed && t.lastAttempt().Outcome == v1beta2.OutcomeInvalidSpec && len(t.resolve().problems) == 0
		status.ExposurePending = status.ExposurePending || (t.attemptLive() && t.wantsDisruptionBudget())
	}
	if !edited {
		return
	}
	t.warnOfIgnoredFields()
	t.interrupt(v1beta2.OutcomeSuperseded, editedMessage)
	if t.mayStillSucceed() {
		status.Attempts[len(status.Attempts)-1].Outcome = v1beta2.OutcomeSuperseded
	}
	status.SubmissionAttempts, status.ExecutionAttempts, status.ConsecutiveFailures = 0, 0, 0
	// With nothing to stop, the application keeps its state, and a waiting one its place in the queue.
	if !slices.Contains([]v1beta2.ApplicationStateType{v1beta2.StateNew, v1beta2.StateSuspending, v1beta2.StateSuspended}, t.state()) {
		status.AppState = v1beta2.ApplicationState{State: v1beta2.StateInvalidating}
		t.Report.Drop(stoker.ConditionComplete, stoker.ConditionFailed)
		t.Report.NotReady(stoker.ReasonRestarting, editedMessage)
	}
}

// invalidate stops what ran under the old spec.
func (t *turn) invalidate(ctx context.Context) error {
	if err := t.Pods.Delete(ctx, t.Pods.All()...); err != nil {
		return err
	}
	if released, err := t.Workloads.Release(ctx); err != nil || !released {
		return err
	}
	t.nextRun(v1beta2.StatePendingRerun)
	t.status.SubmissionAttempts, t.status.ExecutionAttempts, t.status.LastSubmissionAttemptTime = 0, 0, metav1.Time{}
	t.Report.Normal(v1beta2.EventPendingRerun, editedMessage)
	return nil
}
