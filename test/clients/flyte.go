package clients

import corev1 "k8s.io/api/core/v1"

// The phases of a Flyte task.
const (
	FlyteQueued       Verdict = "Queued"
	FlyteInitializing Verdict = "Initializing"
	FlyteRunning      Verdict = "Running"
	FlyteSuccess      Verdict = "Success"
	// FlyteFailure ends this try of the task. Flyte does not wait for the operator's own retries.
	FlyteFailure Verdict = "RetryableFailure"
)

// FlyteVariable is in the environment of every driver that Flyte asks for.
const FlyteVariable = "FLYTE_MAX_ATTEMPTS"

// Flyte is one poll of Flyte's Spark plugin. The pod that status names comes first, if it exists, and then the state.
func Flyte(app Application, pods Pods) Verdict {
	if app.Status != nil {
		if driver := pods[app.Status.DriverInfo.PodName]; driver != nil && driver.Status.Phase == corev1.PodFailed {
			return FlyteFailure
		}
	}
	switch state, _ := app.state(); state {
	case "":
		return FlyteQueued
	case "SUBMITTED", "PENDING_SUBMISSION":
		return FlyteInitializing
	case "COMPLETED":
		return FlyteSuccess
	case "FAILED", "SUBMISSION_FAILED":
		return FlyteFailure
	}
	return FlyteRunning
}
