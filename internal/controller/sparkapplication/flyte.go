package sparkapplication

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

// flyteVariable is one that Flyte's Spark plugin gives every driver.
const flyteVariable = "FLYTE_MAX_ATTEMPTS"

// driverMisleadsFlyte reports whether status names a pod that has failed, or is about to, although its attempt has not.
// Flyte reads that pod before the application's state, and fails the task if the pod's phase is Failed.
func (a *adapter) driverMisleadsFlyte() bool {
	isFlytes := func(variable corev1.EnvVar) bool { return variable.Name == flyteVariable }
	if a.status.DriverInfo.PodName == "" || !a.attemptEnded() || !slices.ContainsFunc(a.app.Spec.Driver.Env, isFlytes) {
		return false
	}
	outcome := a.lastAttempt().Outcome
	if outcome != v1beta2.OutcomeSucceeded {
		return outcome.Interrupted()
	}
	driver := a.driver()
	return driver != nil && (driver.Status.Phase == corev1.PodFailed || a.sidecarsOverdue(driver))
}
