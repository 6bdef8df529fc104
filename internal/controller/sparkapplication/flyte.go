package sparkapplication

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

// flyteVariable is one that Flyte's Spark plugin gives every driver.
const flyteVariable = "FLYTE_MAX_ATTEMPTS"

// hideDriverFromFlyte stops naming a pod that would mislead Flyte. Other applications keep the name, by which clients find the logs.
func (t *turn) hideDriverFromFlyte() {
	if t.driverMisleadsFlyte() {
		t.status.DriverInfo.PodName = ""
	}
}

// driverMisleadsFlyte reports whether status names a pod that has failed, or is about to, although its attempt has not.
// Flyte reads that pod before the application's state, and fails the task if the pod's phase is Failed.
func (t *turn) driverMisleadsFlyte() bool {
	isFlytes := func(variable corev1.EnvVar) bool { return variable.Name == flyteVariable }
	if t.status.DriverInfo.PodName == "" || !t.attemptEnded() || !slices.ContainsFunc(t.app.Spec.Driver.Env, isFlytes) {
		return false
	}
	outcome := t.lastAttempt().Outcome
	if outcome != v1beta2.OutcomeSucceeded {
		return outcome.Interrupted()
	}
	driver := t.driver()
	return driver != nil && (driver.Status.Phase == corev1.PodFailed || t.sidecarsOverdue(driver))
}
