package simulation

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
)

// This file checks promise 9: a job that cannot make progress says why.

// obstacle is a fault that lasts, unlike those that come and go at random.
type obstacle string

const (
	executorsRefused obstacle = "executors are refused"
	queueFull        obstacle = "executors are larger than declared, and there is no burst quota"
	deletionsRefused obstacle = "deletions of pods are refused"
	noNodes          obstacle = "no pod finds a node"
	policyInvalid    obstacle = "the policy is invalid, if there is one"

	// patience is how long a job may stand still before it must have given a Warning.
	patience = 11 * time.Minute
)

var obstacles = []obstacle{executorsRefused, queueFull, deletionsRefused, noNodes, policyInvalid}

// outlast lets an obstacle stand for longer than anybody should have to wait for an explanation.
func (w *world) outlast(o obstacle) {
	w.logf("== for a while, %s", o)
	w.obstacle = o
	struck := stoker.RoleExecutor
	if o == policyInvalid && w.hasPolicy {
		w.setPolicy(invalidQueue)
		struck = stoker.RoleDriver // It holds up only a new attempt.
	}
	for _, pod := range w.pods() {
		if o != deletionsRefused && pod.Labels[stoker.RoleLabel] == struck {
			w.delete(pod, false)
		}
	}
	for _, pause := range []time.Duration{time.Minute, patience, 0} {
		w.comeToRest()
		w.now = w.now.Add(pause)
	}
	for _, resource := range w.resources() {
		w.checkExplained(resource)
	}
	w.obstacle = ""
}

// ordinaryWaits need no Warning.
var ordinaryWaits = []string{stoker.ReasonWaitingForQuota, stoker.ReasonRetryBackoff, stoker.ReasonSuspended, stoker.ReasonPaused}

func (w *world) checkExplained(resource client.Object) {
	ledger, status := w.ledger(resource.GetUID()), progressOf(resource)
	is := func(conditionType string) bool { return meta.IsStatusConditionTrue(status.Conditions, conditionType) }
	if is(stoker.ConditionReady) {
		if driver := w.idleDriver(resource); driver != nil {
			w.fail(9, "%s is Ready, and %s has no executor while %s", resource.GetName(), driver.Name, w.obstacle)
		}
		return
	}
	ended := is(stoker.ConditionComplete) || is(stoker.ConditionFailed)
	if ended || slices.Contains(ordinaryWaits, status.Reason) || w.now.Sub(ledger.lastStep) < patience {
		return
	}
	if !ledger.warned {
		w.fail(9, "%s stands still as %s (%s) with no Warning", resource.GetName(), status.Phase, status.Reason)
	}
	w.reached.Insert("explained " + status.Reason)
}

// idleDriver returns the resource's driver if that has long been running, and the obstacle leaves it no executor.
func (w *world) idleDriver(resource client.Object) *corev1.Pod {
	for _, pod := range w.podsOf(resource.GetUID()) {
		runs := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }
		if isDriver(pod) && runs(pod) && w.now.Sub(pod.CreationTimestamp.Time) > patience &&
			!slices.ContainsFunc(w.executorsOf(pod), runs) {
			return pod
		}
	}
	return nil
}

// noteProgress starts the wait for a Warning afresh whenever a resource moves on.
func (w *world) noteProgress(before, after client.Object) {
	was, is := progressOf(before), progressOf(after)
	wasReady := meta.IsStatusConditionTrue(was.Conditions, stoker.ConditionReady)
	stepped := len(is.Timeline) > 0 &&
		(len(was.Timeline) == 0 || is.Timeline[len(is.Timeline)-1].Sequence != was.Timeline[len(was.Timeline)-1].Sequence)
	if ledger := w.ledger(after.GetUID()); stepped || wasReady {
		ledger.lastStep, ledger.warned = w.now, false
	}
}
