// Package events publishes core/v1 Events whose names derive from the owner's UID, the reason and the
// occurrence, so that the API server itself refuses a repeat.
//
// The steps in a resource's status.timeline are an outbox: a step is saved together with the change
// that it reports and published afterwards, so a crash neither loses nor repeats it.
package events

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/digest"
)

// DefaultRefreshInterval is half of the hour after which the API server drops an Event.
const DefaultRefreshInterval = 30 * time.Minute

const component = "stoker"

// Notice is an Event that is not a step of the timeline.
type Notice struct {
	Type, Reason, Message string
	// Occurrence tells this Event from others with the same reason.
	Occurrence string
}

func forStep(ref children.Owner, step stoker.Step) *corev1.Event {
	// The sequence leads the name, so that events of the same second are listed in order.
	suffix := fmt.Sprintf("%06d-%s", step.Sequence, digest.Of(string(ref.UID), step.Reason))
	return build(ref, suffix, Notice{Type: step.Type, Reason: step.Reason, Message: step.Message}, step.Time.Time)
}

func forNotice(ref children.Owner, notice Notice, now time.Time) *corev1.Event {
	return build(ref, "n-"+digest.Of(string(ref.UID), notice.Reason, notice.Occurrence), notice, now)
}

func build(ref children.Owner, suffix string, notice Notice, at time.Time) *corev1.Event {
	const maxPrefix = 200
	prefix := strings.TrimRight(ref.Name[:min(len(ref.Name), maxPrefix)], ".-")
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: prefix + "." + suffix},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: ref.Kind.GroupVersion().String(), Kind: ref.Kind.Kind,
			Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID,
		},
		Type: notice.Type, Reason: notice.Reason, Message: notice.Message,
		Source: corev1.EventSource{Component: component}, ReportingController: component,
		FirstTimestamp: metav1.NewTime(at), LastTimestamp: metav1.NewTime(at), Count: 1,
	}
}
