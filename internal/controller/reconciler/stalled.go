package reconciler

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/events"
)

// stalledAfter is longer than a node takes to come up and pull an image.
const stalledAfter = 10 * time.Minute

// ordinaryWaits are the reasons of a false Ready condition that may last, and that a Warning would not help with.
var ordinaryWaits = []string{
	stoker.ReasonWaitingForQuota, stoker.ReasonWaitingForChecks, stoker.ReasonRequeueBackoff, stoker.ReasonRetryBackoff, stoker.ReasonSuspended,
}

// warnIfStalled gives a Warning for whatever has held a resource up for long, unless its last step was one for that reason.
func warnIfStalled(report *events.Report) {
	ready := report.Condition(stoker.ConditionReady)
	if ready.Status != metav1.ConditionFalse || slices.Contains(ordinaryWaits, ready.Reason) ||
		report.Is(stoker.ConditionComplete) || report.Is(stoker.ConditionFailed) {
		return
	}
	var last stoker.Step
	if len(report.Timeline) > 0 {
		last = report.Timeline[len(report.Timeline)-1]
	}
	warned := last.Type == corev1.EventTypeWarning && (last.Reason == ready.Reason || last.Message == ready.Message)
	if !warned && report.DueOrRequeue(last.Time.Add(stalledAfter)) && report.DueOrRequeue(ready.LastTransitionTime.Add(stalledAfter)) {
		report.Notify(corev1.EventTypeWarning, stoker.EventStalled, fmt.Sprint(last.Sequence, ready.Reason),
			fmt.Sprintf("No progress for over %s (%s): %s", stalledAfter, ready.Reason, ready.Message))
	}
}
