package apache

import (
	"cmp"
	"math"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

// The defaults of Apache's restartConfig.
const (
	defaultMaxRestarts   = 3
	defaultBackoffMillis = 30_000
)

var tolerationsPath = specPath.Child("applicationTolerations")

func (c *converter) convertTolerations() {
	c.convertRestarts(c.spec.Tolerations.Restart, tolerationsPath.Child("restartConfig"))
	c.convertTimeouts(tolerationsPath.Child("applicationTimeoutConfig"))
	c.convertRetention()
	if instances := c.spec.Tolerations.Instances; instances.Init != 0 || instances.Min != 0 || instances.Max != 0 {
		c.warn(tolerationsPath.Child("instanceConfig"),
			"has no equivalent: Stoker does not rate a job by its number of executors; a queue reserves them before the driver starts")
	}
}

func (c *converter) convertRestarts(config restartConfig, path *field.Path) {
	most := ptr.Deref(config.Max, defaultMaxRestarts)
	retries := func(limits ...*int64) *int32 {
		return new(int32(max(0, min(most, ptr.Deref(cmp.Or(limits...), most), math.MaxInt32))))
	}
	interval := func(backoffs ...*int64) *int64 {
		return new(max(1, seconds(ptr.Deref(cmp.Or(backoffs...), defaultBackoffMillis))))
	}
	policy := v1beta2.RestartPolicy{
		Type:                             v1beta2.RestartPolicyOnFailure,
		OnFailureRetries:                 retries(config.MaxOnFailure),
		OnFailureRetryInterval:           interval(config.BackoffOnFailure, config.Backoff),
		OnSubmissionFailureRetries:       retries(config.MaxOnSchedulingFailure, config.MaxOnFailure),
		OnSubmissionFailureRetryInterval: interval(config.BackoffOnSchedulingFailure, config.BackoffOnFailure, config.Backoff),
	}
	switch policyPath := path.Child("restartPolicy"); config.Policy {
	case "", "Never":
		return
	case "OnFailure":
	case "OnInfrastructureFailure":
		policy.OnFailureRetries, policy.OnFailureRetryInterval = nil, nil
		c.warn(policyPath, "retries only a driver that the API server refused, and not one that timed out while starting")
	case "Always":
		// Stoker's Always has no limit, and a job that was meant to stop must not hold quota for ever.
		if min(*policy.OnFailureRetries, *policy.OnSubmissionFailureRetries) < math.MaxInt32 {
			c.warn(policyPath, "becomes OnFailure, so a run that succeeds is the last: Always has no limit on restarts in Stoker")
		} else {
			policy.Type, policy.OnFailureRetries, policy.OnSubmissionFailureRetries = v1beta2.RestartPolicyAlways, nil, nil
		}
	default:
		supported := []string{"Never", "OnFailure", "OnInfrastructureFailure", "Always"}
		c.errs = append(c.errs, field.NotSupported(policyPath, config.Policy, supported))
	}
	if ptr.Deref(config.CounterReset, -1) >= 0 {
		c.warn(path.Child("restartCounterResetMillis"), "has no equivalent: the count of retries is never reset")
	}
	c.Application.Spec.RestartPolicy = policy
}

func (c *converter) convertTimeouts(path *field.Path) {
	timeouts := c.spec.Tolerations.Timeouts
	if timeouts.DriverStart > 0 {
		c.Application.Spec.StartDeadlineSeconds = new(seconds(timeouts.DriverStart))
	}
	for _, timeout := range []struct {
		name, instead string
		millis        int64
	}{
		{"driverReadyTimeoutMillis", "driverStartTimeoutMillis limits the time until the driver runs", timeouts.DriverReady},
		{"executorStartTimeoutMillis", "a job without executors says why in its conditions, and goes on waiting", timeouts.ExecutorStart},
		{"forceTerminationGracePeriodMillis", "set terminationGracePeriodSeconds in the pod templates", timeouts.ForceTermination},
		{"terminationRequeuePeriodMillis", "Stoker watches pods, and does not poll", timeouts.Requeue},
	} {
		if timeout.millis > 0 {
			c.warn(path.Child(timeout.name), "has no equivalent: %s", timeout.instead)
		}
	}
}

func (c *converter) convertRetention() {
	const kept = "has no equivalent: the last driver pod stays until the application is deleted; set ttlAfterStopMillis"
	tolerations := c.spec.Tolerations
	switch path := tolerationsPath.Child("resourceRetainPolicy"); tolerations.RetainPolicy {
	case "", "Always":
	case "Never", "OnFailure":
		c.warn(path, kept)
	default:
		c.errs = append(c.errs, field.NotSupported(path, tolerations.RetainPolicy, []string{"Never", "OnFailure", "Always"}))
	}
	if ptr.Deref(tolerations.RetainDuration, -1) >= 0 {
		c.warn(tolerationsPath.Child("resourceRetainDurationMillis"), kept)
	}
	if millis := ptr.Deref(tolerations.TimeToLive, -1); millis >= 0 {
		c.Application.Spec.TimeToLiveSeconds = new(max(1, seconds(millis)))
	}
}

// seconds rounds up, so that nothing happens sooner than was asked. It stops at 68 years, which a Duration still holds.
func seconds(millis int64) int64 { return (min(millis, math.MaxInt32*1000) + 999) / 1000 }
