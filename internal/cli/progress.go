package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// progress prints one line for each change in a resource's status.
type progress struct {
	to io.Writer
	// lastStep is the sequence number of the last timeline entry that was printed or skipped.
	lastStep       int64
	phase, message string
}

// newProgress skips the timeline entries that the given version already has.
func newProgress(to io.Writer, before resource) *progress {
	p := &progress{to: to}
	for _, step := range before.Timeline {
		p.lastStep = step.Sequence
	}
	return p
}

func (p *progress) say(word, message string) {
	note(p.to, "%s  %-13s %s", time.Now().Format(time.TimeOnly), word, message)
}

func (p *progress) warn(message string) { p.say("warning", message) }

func (p *progress) show(r resource) {
	message := r.ready().Message
	for _, step := range r.Timeline {
		switch {
		case step.Sequence <= p.lastStep:
			continue
		case step.Reason == stoker.EventAdmitted:
			p.say("ADMITTED", step.Message)
		case step.Reason == stoker.EventEvicted:
			p.say("EVICTED", step.Message)
			p.message = step.Message
		case step.Reason == stoker.EventFieldIgnored:
			p.warn(step.Message)
		case step.Type == corev1.EventTypeWarning && step.Message != message && !slices.Contains(reasonsShownAsPhase(), step.Reason):
			p.warn(step.Message)
		}
		p.lastStep = step.Sequence
	}
	// Skip transient states: the next state repeats their message.
	passing := r.Phase == string(v1beta2.StateSucceeding) ||
		r.Phase == string(v1beta2.StateFailing) && r.Reason != stoker.ReasonRetryBackoff
	if !passing && message != "" && (message != p.message || r.finished() && r.Phase != p.phase) {
		news := message
		if r.Phase == p.phase && strings.HasPrefix(message, p.message+" ") {
			news = message[len(p.message)+1:]
		}
		p.say(r.Phase, news)
		p.phase, p.message = r.Phase, message
	}
}

func reasonsShownAsPhase() []string {
	return []string{v1beta2.EventDriverFailed, v1beta2.EventFailed, v1beta2.EventPendingRerun}
}

func (p *progress) detach(r resource) {
	p.say("detached", fmt.Sprintf("%s goes on. To follow it again: kubectl stoker logs -f -n %s %[1]s", r.target, r.GetNamespace()))
}
