package kueue

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stoker-operator/stoker/api/stoker"
)

// Tidy removes the Workloads that nothing needs: bursts whose pod has stopped, bases of earlier runs, and
// those of Kueue's own integration that somebody has deleted. It gives those in use a second owner.
func (c *Claim) Tidy(ctx context.Context) error {
	return errors.Join(c.removeUnneeded(ctx), c.addSecondOwner(ctx))
}

func (c *Claim) removeUnneeded(ctx context.Context) error {
	for _, workload := range c.spent {
		// The last finished Workload stays, as a record.
		if workload.UID == c.saved.WorkloadUID && c.saved.State == stoker.WorkloadFinished && workload.DeletionTimestamp == nil {
			continue
		}
		if slices.ContainsFunc(c.Pods.All(), func(pod *corev1.Pod) bool { return boundTo(pod) == workload.Name && !c.Pods.Quiet(pod) }) {
			continue
		}
		if err := c.remove(ctx, workload); err != nil {
			return err
		}
	}
	for _, workload := range c.foreign {
		if workload.DeletionTimestamp == nil {
			continue
		}
		if quiet, err := c.Pods.AllQuiet(ctx); err != nil || !quiet {
			return cmp.Or(err, c.tidyBursts(ctx))
		}
		if err := c.unprotect(ctx, workload); err != nil {
			return err
		}
	}
	return c.tidyBursts(ctx)
}

// Abandon deletes every Workload of a resource that is gone, once its pods have stopped.
func (c *Claim) Abandon(ctx context.Context) error {
	workloads := c.workloads()
	if len(workloads)+len(c.foreign) == 0 {
		return nil
	}
	if quiet, err := c.Pods.AllQuiet(ctx); err != nil || !quiet {
		return cmp.Or(err, c.tidyBursts(ctx))
	}
	for _, workload := range workloads {
		if err := c.remove(ctx, workload); err != nil {
			return err
		}
	}
	for _, workload := range c.foreign {
		if err := c.remove(ctx, workload); err != nil {
			return err
		}
	}
	return nil
}

// tidyBursts deletes the burst Workloads whose pod has stopped, or has found a slot in the base.
func (c *Claim) tidyBursts(ctx context.Context) error {
	if len(c.bursts) == 0 {
		return nil
	}
	cached := make(map[types.UID]*corev1.Pod, len(c.Pods.All()))
	for _, pod := range c.Pods.All() {
		cached[pod.UID] = pod
	}
	for _, uid := range slices.Sorted(maps.Keys(c.bursts)) {
		burst, pod := c.bursts[uid], cached[uid]
		if pod == nil {
			var err error
			if pod, err = c.Pods.Lookup(ctx, burst.Annotations[podAnnotation]); err != nil {
				return err
			}
		}
		if pod != nil && pod.UID == uid && !c.Pods.Quiet(pod) && (boundTo(pod) == "" || boundTo(pod) == burst.Name) {
			continue
		}
		if err := c.remove(ctx, burst); err != nil {
			return err
		}
	}
	return nil
}
