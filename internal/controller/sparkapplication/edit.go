package sparkapplication

import (
	"fmt"

	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/digest"
)

const editedMessage = "The spec was edited or a rerun was asked for, so the application runs again from the start."

// hashSpec identifies the values of the fields that restart a job. The others say when, how often and how
// wide to run it, and take effect in place.
func hashSpec(spec v1beta2.SparkApplicationSpec, rerun string) (string, error) {
	spec.Suspend, spec.TimeToLiveSeconds, spec.DriverPodDisruptionBudget = nil, nil, nil
	spec.RestartPolicy, spec.FailureRetries, spec.RetryInterval = v1beta2.RestartPolicy{}, nil, nil
	spec.StartDeadlineSeconds, spec.ActiveDeadlineSeconds = nil, nil
	spec.SuspendPolicy, spec.Executor.MaxRunning, spec.ManagedBy = "", nil, nil
	hash, err := digest.OfJSON(spec)
	return digest.Of(hash, rerun), err
}

func (a *adapter) accepted() lifecycle.Revision {
	return lifecycle.Revision{Generation: a.status.ObservedGeneration, Rerun: a.status.ObservedRerun}
}

func (a *adapter) revision() lifecycle.Revision { return lifecycle.RevisionOf(a.app, a.accepted()) }

func (a *adapter) observeEdit(s *lifecycle.Snapshot) {
	if a.revision() != a.accepted() {
		// With nothing to stop, the application keeps its state, and a waiting one its place in the queue.
		s.AddIf(a.editRestarts() && a.appState() != v1beta2.StateNew, lifecycle.Outdated)
		s.Add(lifecycle.Cause{Fact: lifecycle.Edited})
	}
}

func (a *adapter) editRestarts() bool {
	// The fix to an invalid spec may lie in a field that restarts nothing.
	wasInvalid := a.appState() == v1beta2.StateFailed && a.lastAttempt().Outcome == v1beta2.OutcomeInvalidSpec
	return !a.hash.Matches(a.status.SpecHash) || wasInvalid && len(a.resolve().problems) == 0
}

func (a *adapter) AcceptEdit() {
	status := a.status
	if a.editRestarts() {
		a.warnOfIgnoredFields()
		if a.mayStillSucceed() {
			status.Attempts[len(status.Attempts)-1].Outcome = v1beta2.OutcomeSuperseded
		}
		status.SubmissionAttempts, status.ExecutionAttempts, status.ConsecutiveFailures = 0, 0, 0
	} else if a.attemptLive() && a.wantsDisruptionBudget() {
		status.ExposurePending = true
	}
	if a.app.Spec.Executor.MaxRunning != nil && a.attemptLive() && !a.Workloads.Queued() {
		a.warnOfIgnoredFields() // Setting it restarts nothing, so nothing else would say that it has no effect here.
	}
	a.recordSpec()
}

func (a *adapter) recordSpec() {
	a.status.SpecHash, a.status.ObservedRerun = a.hash.Latest(), a.revision().Rerun
	a.Report.Observed(a.app.Generation)
}

// hashLimits identifies the fields that change a running attempt in place.
func hashLimits(spec *v1beta2.SparkApplicationSpec) string {
	return digest.Of(fmt.Sprint(ptr.Deref(spec.Executor.MaxRunning, -1), ptr.Deref(spec.DriverPodDisruptionBudget, false),
		ptr.Deref(spec.StartDeadlineSeconds, -1), ptr.Deref(spec.ActiveDeadlineSeconds, -1)))
}
