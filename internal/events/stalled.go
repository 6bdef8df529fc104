package events

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

// stalledAfter is longer than a node takes to come up and pull an image.
const stalledAfter = 10 * time.Minute

// ordinaryWaits are the reasons of a false Ready condition that may last, and that a Warning would not help with.
var ordinaryWaits = []string{
	stoker.ReasonWaitingForQuota, stoker.ReasonWaitingForChecks, stoker.ReasonRequeueBackoff, stoker.ReasonRetryBackoff,
	stoker.ReasonSuspended, stoker.ReasonPaused,
}

// WarnIfStalled gives a Warning for whatever has held a resource up for long, unless its last step was one for that reason.
func (r *Report) WarnIfStalled() {
	ready := r.Condition(stoker.ConditionReady)
	if ready.Status != metav1.ConditionFalse || slices.Contains(ordinaryWaits, ready.Reason) ||
		r.Is(stoker.ConditionComplete) || r.Is(stoker.ConditionFailed) {
		return
	}
	var last stoker.Step
	if len(r.Timeline) > 0 {
		last = r.Timeline[len(r.Timeline)-1]
	}
	warned := last.Type == corev1.EventTypeWarning && (last.Reason == ready.Reason || last.Message == ready.Message)
	if !warned && r.DueOrRequeue(last.Time.Add(stalledAfter)) && r.DueOrRequeue(ready.LastTransitionTime.Add(stalledAfter)) {
		r.Notify(corev1.EventTypeWarning, stoker.EventStalled, fmt.Sprint(last.Sequence, ready.Reason),
			fmt.Sprintf("No progress for over %s (%s): %s", stalledAfter, ready.Reason, ready.Message))
	}
}
