package events

import (
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

// MaxMessage bounds, in bytes, every message in status and events.
const MaxMessage = 1024

// Report writes into the status of the reconcile's own copy of a resource.
type Report struct {
	*stoker.Progress
	// Now is the reconcile's one reading of the clock.
	Now time.Time
	// Redact, if set, hides the resource's secrets in a message.
	Redact func(string) string

	// notifying lets requests that are made in parallel call Notify.
	notifying sync.Mutex
	notices   []Notice
	wake      time.Time
}

// NewReport starts a report on the given status.
func NewReport(progress *stoker.Progress, now time.Time) *Report {
	return &Report{Progress: progress, Now: now}
}

// RedactWith sets Redact. Finding the secrets means scanning the whole spec, so that is done once, and only if there is a message.
func (r *Report) RedactWith(newRedactor func() func(string) string) {
	redactor := sync.OnceValue(newRedactor)
	r.Redact = func(text string) string { return redactor()(text) }
}

// Stamp is Now as status stores it.
func (r *Report) Stamp() metav1.Time { return metav1.NewTime(r.Now).Rfc3339Copy() }

// Clean makes any text fit to be shown: without secrets, escaped and bounded.
func (r *Report) Clean(message string) string {
	if r.Redact != nil {
		message = r.Redact(message)
	}
	if message = Escape(message); len(message) > MaxMessage {
		message = strings.ToValidUTF8(message[:MaxMessage-len("...")], "") + "..."
	}
	return message
}

// Condition returns the condition of that type, or a zero one.
func (r *Report) Condition(conditionType string) metav1.Condition {
	if found := meta.FindStatusCondition(r.Conditions, conditionType); found != nil {
		return *found
	}
	return metav1.Condition{}
}

// Is reports whether the condition of that type is true.
func (r *Report) Is(conditionType string) bool {
	return meta.IsStatusConditionTrue(r.Conditions, conditionType)
}

// Set sets a condition.
func (r *Report) Set(conditionType string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&r.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: r.Clean(message),
		LastTransitionTime: r.Stamp(), ObservedGeneration: r.ObservedGeneration,
	})
	if conditionType == stoker.ConditionReady {
		r.Reason = reason
	}
}

// NotReady says why Spark is not running.
func (r *Report) NotReady(reason, message string) {
	r.Set(stoker.ConditionReady, false, reason, message)
}

// Drop removes conditions that no longer apply.
func (r *Report) Drop(conditionTypes ...string) {
	for _, conditionType := range conditionTypes {
		meta.RemoveStatusCondition(&r.Conditions, conditionType)
	}
}

// Observed records that status now answers this generation of the spec.
func (r *Report) Observed(generation int64) {
	r.ObservedGeneration = generation
	for i := range r.Conditions {
		r.Conditions[i].ObservedGeneration = generation
	}
}

// Normal adds a step to the timeline. It becomes an Event once status is saved, so a step that is
// added together with the change that it reports is published exactly once.
func (r *Report) Normal(reason, message string) { r.step(corev1.EventTypeNormal, reason, message) }

// Warning is Normal for a step that needs attention.
func (r *Report) Warning(reason, message string) { r.step(corev1.EventTypeWarning, reason, message) }

func (r *Report) step(eventType, reason, message string) {
	sequence := int64(1)
	if len(r.Timeline) > 0 {
		sequence += r.Timeline[len(r.Timeline)-1].Sequence
	}
	r.Timeline = append(r.Timeline, stoker.Step{
		Sequence: sequence, Time: r.Stamp(), Type: eventType, Reason: reason, Message: r.Clean(message),
	})
}

// Amend rewrites the latest step with that reason, and with it the Event.
func (r *Report) Amend(reason, message string) {
	for i, step := range slices.Backward(r.Timeline) {
		if step.Reason == reason {
			r.Timeline[i].Message = r.Clean(message)
			return
		}
	}
}

// Notify asks for an Event that is not a step. Reconciles may repeat it: one occurrence gives one Event.
func (r *Report) Notify(eventType, reason, occurrence, message string) {
	r.notifying.Lock()
	defer r.notifying.Unlock()
	r.notices = append(r.notices, Notice{
		Type: eventType, Reason: reason, Occurrence: occurrence, Message: r.Clean(message),
	})
}

// Notices returns what Notify was given.
func (r *Report) Notices() []Notice { return r.notices }

// DueOrRequeue reports whether a deadline has passed. If it has not, the next reconcile comes no later than that.
func (r *Report) DueOrRequeue(deadline time.Time) bool {
	if !deadline.After(r.Now) {
		return true
	}
	r.RequeueAt(deadline)
	return false
}

// RequeueAt asks for a reconcile at that time at the latest.
func (r *Report) RequeueAt(at time.Time) {
	if !at.IsZero() && (r.wake.IsZero() || at.Before(r.wake)) {
		r.wake = at
	}
}

// RequeueTime returns the earliest time that was asked for, or the zero time.
func (r *Report) RequeueTime() time.Time { return r.wake }
