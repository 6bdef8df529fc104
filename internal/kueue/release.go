package kueue

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/pods"
)

// Finish ends the base Workload with its attempt, once the pods have stopped. It reports whether that is done.
func (c *Claim) Finish(ctx context.Context, succeeded bool, message string) (bool, error) {
	if !c.Queued() && len(c.foreign) == 0 {
		return true, nil
	}
	if quiet, err := c.Pods.AllQuiet(ctx); err != nil || !quiet {
		return false, err
	}
	// A job that was taken over from Kueue's own integration has nobody else left to free its quota.
	for _, workload := range c.foreign {
		if err := c.remove(ctx, workload); err != nil {
			return false, err
		}
	}
	if workload := c.base; workload != nil {
		if !finished(workload) {
			reason := kueueapi.WorkloadFinishedReasonFailed
			if succeeded {
				reason = kueueapi.WorkloadFinishedReasonSucceeded
			}
			if _, err := c.patchStatus(ctx, workload, func(workload *kueueapi.Workload) {
				c.setCondition(workload, kueueapi.WorkloadFinished, metav1.ConditionTrue, reason, message)
			}); err != nil {
				return false, err
			}
		}
		if err := c.unprotect(ctx, workload); err != nil {
			return false, err
		}
	}
	if c.Blind() {
		// A Workload that turns up after all is deleted then, which one that counts as finished would not be.
		c.closed(stoker.WorkloadReleased)
	}
	c.closed(stoker.WorkloadFinished)
	return true, nil
}

// PrepareRelease makes status name a Workload only if there is an unfinished one to release.
// After the next Release, Released then tells whether one really was.
func (c *Claim) PrepareRelease(ctx context.Context) error {
	if c.base != nil && !c.uncached {
		// An earlier pass may have deleted or finished it, and lost its status write.
		switch live, err := c.liveBase(ctx); {
		case err != nil:
			return err
		case live == nil:
			c.closed(stoker.WorkloadReleased)
		case finished(live):
			if err := c.unprotect(ctx, live); err != nil {
				return err
			}
			c.closed(stoker.WorkloadFinished)
		}
	}
	if err := c.confirm(ctx); err != nil {
		return err
	}
	if c.base == nil {
		c.closed(stoker.WorkloadReleased)
		if status := c.Report.Kueue; status != nil && status.State == stoker.WorkloadReleased {
			status.Workload = ""
		}
	}
	return nil
}

// Discard deletes a base Workload that was made for pods that turn out to run without one. No pod is bound to it.
func (c *Claim) Discard(ctx context.Context) error {
	if c.base != nil {
		if err := c.remove(ctx, c.base); err != nil {
			return err
		}
	}
	c.closed(stoker.WorkloadReleased)
	return nil
}

// Released returns the name of the unfinished Workload that was deleted since PrepareRelease, or "".
func (c *Claim) Released() string {
	if status := c.Report.Kueue; status != nil && status.State == stoker.WorkloadReleased {
		return status.Workload
	}
	return ""
}

// Release deletes the base Workload, once the pods have stopped. It reports whether that is done.
func (c *Claim) Release(ctx context.Context) (bool, error) {
	if quiet, err := c.Pods.AllQuiet(ctx); err != nil || !quiet {
		return false, err
	}
	if err := c.confirm(ctx); err != nil {
		return false, err
	}
	state := stoker.WorkloadReleased
	if workload := c.base; workload != nil {
		if workload.UID != c.saved.WorkloadUID {
			return false, nil // Save its name first, or a crash would hide that it existed.
		}
		if err := c.remove(ctx, workload); err != nil {
			return false, err
		}
		if finished(workload) {
			state = stoker.WorkloadFinished
		}
	}
	c.closed(state)
	return true, nil
}

// Withdraw deletes the base Workload, if there is one, of a resource that cannot start for now.
func (c *Claim) Withdraw(ctx context.Context) error {
	if !c.Queued() {
		return nil
	}
	_, err := c.Release(ctx)
	return err
}

// ReleaseIfStranded deletes an admitted base Workload that was being kept for the next run, if a pod on a
// lost node keeps that run from starting.
func (c *Claim) ReleaseIfStranded(ctx context.Context) error {
	lost := func(pod *corev1.Pod) bool { return !pods.Stopped(pod) && c.Pods.Quiet(pod) }
	if !c.running() || !slices.ContainsFunc(c.Pods.Remaining(), lost) {
		return nil
	}
	return c.Withdraw(ctx)
}
