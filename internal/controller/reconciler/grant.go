package reconciler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
)

// Grant releases a pod set's gated pods against quota, and drains those whose burst quota was taken back or that
// are beyond maxRunning.
func (c *Context) Grant(ctx context.Context, set string, maxRunning *int32) error {
	if c.Pods.Confirmed() && c.exceededLimit(ctx) != "" {
		return nil // A live read has found it since the lifecycle looked. The watch is about to, and then the attempt fails.
	}
	maxRunning = c.capExecutors(set, maxRunning)
	stop, err := c.Workloads.Grant(ctx, set, maxRunning)
	for _, reason := range slices.Sorted(maps.Keys(stop)) {
		if stopErr := c.Pods.Stop(ctx, pods.Drain, reason, stop[reason]...); stopErr != nil {
			err = errors.Join(err, stopErr)
			continue
		}
		switch reason {
		case stoker.EventGateMissing: // Its Warning has said so.
		case stoker.EventScaledDown:
			c.Report.Notify(corev1.EventTypeNormal, reason, fmt.Sprint(*c.Workloads.Run, c.Resource.GetGeneration()),
				fmt.Sprintf("Stopping the executors beyond maxRunning (%d), starting with pod %s.", *maxRunning, stop[reason][0].Name))
		default:
			c.reportHandBack(reason, stop[reason][0])
		}
	}
	return err
}

// reportHandBack makes one event stand for five minutes of hand-backs with one reason and to one job.
func (c *Context) reportHandBack(reason string, first *corev1.Pod) {
	occurrence := fmt.Sprint(reason, *c.Workloads.Run, c.Report.Now.Truncate(5*time.Minute).Unix())
	message := fmt.Sprintf("Handing burst quota back (%s), starting with pod %s. The rest keeps running.", reason, first.Name)
	preempted := (&kueue.Revocation{Reason: reason}).Preempted()
	if tally := c.Report.Kueue.BurstPreemptions; preempted && tally != nil && len(tally.Preemptors) > 0 {
		latest := tally.Preemptors[0].Description()
		occurrence += latest
		message += fmt.Sprintf(" Bursts preempted so far: %d, the latest for %s.", tally.Count, latest)
	}
	c.Report.Notify(corev1.EventTypeNormal, stoker.EventBurstLost, occurrence, message)
}
