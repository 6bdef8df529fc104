package reconciler

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/kueue"
)

// ErrUnusable marks a launch that cannot work as the spec and the cluster are.
var ErrUnusable = errors.New("cannot launch")

// Refused reports whether the same request will fail again unless somebody changes something.
func Refused(err error) bool {
	return apierror.Permanent(err) || errors.Is(err, ErrUnusable) || errors.Is(err, children.ErrNameTaken) ||
		errors.Is(err, kueue.ErrConflict) || errors.Is(err, kueue.ErrNotCovered)
}

// Delay says which passing fault holds a launch up, and returns the error if only a retry can tell that it has passed.
// The first message is kept: it can differ on each retry, and every status write triggers another reconcile.
func (c *Context) Delay(err error) error {
	switch {
	case err == nil:
	case apierror.QuotaFull(err):
		if reason := stoker.ReasonResourceQuotaFull; c.Report.Reason != reason {
			message := fmt.Sprintf("Waiting for room in the namespace's ResourceQuota: %v", err)
			c.Report.NotReady(reason, message)
			c.Report.Warning(cmp.Or(c.delayEvent, reason), message)
		}
		return nil // A change of the ResourceQuota triggers the next reconcile.
	case c.Report.Reason != stoker.ReasonAPIUnavailable:
		c.Report.NotReady(stoker.ReasonAPIUnavailable, fmt.Sprintf("The launch is tried again shortly: %v", err))
	}
	if apierror.Denied(err) {
		c.Report.Notify(corev1.EventTypeWarning, cmp.Or(c.delayEvent, stoker.ReasonAPIUnavailable), fmt.Sprint(*c.Workloads.Run),
			fmt.Sprintf("The launch waits until the operator has the right: %v", err))
	}
	return err
}

// WaitForOldPod says that a pod holds the launch up.
func (c *Context) WaitForOldPod(name string) {
	if c.Report.Reason != stoker.ReasonWaitingForOldPods {
		c.Report.NotReady(stoker.ReasonWaitingForOldPods, fmt.Sprintf("Waiting for the pods of the last attempt to go, such as %s.", name))
	}
}

// ObserveName reports NameTaken if a deleted resource has left a pod whose name the next attempt needs.
func (c *Context) ObserveName(snapshot *lifecycle.Snapshot, needed func(*corev1.Pod) bool) {
	if old := c.Pods.LeftoverWithName(needed); old != nil {
		snapshot.Add(lifecycle.Cause{
			Fact: lifecycle.NameTaken, Message: fmt.Sprintf("Waiting for pod %s of a deleted resource with the same name to go.", old.Name),
		})
	}
}
