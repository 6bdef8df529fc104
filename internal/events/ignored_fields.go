package events

import (
	"fmt"
	"slices"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/spark"
)

const maxIgnoredFieldEvents = 4

// WarnOfIgnoredFields adds a spec's warnings to the timeline, in as few steps as hold them. It repeats none that is still there.
func (r *Report) WarnOfIgnoredFields(warnings []spark.Warning) {
	var messages []string
	for i, warning := range warnings {
		text, last := warning.String(), len(messages)-1
		if last >= 0 && len(messages[last])+len(text) <= MaxMessage-100 {
			messages[last] += "; " + text
		} else if len(messages) < maxIgnoredFieldEvents {
			messages = append(messages, text)
		} else {
			messages[last] += fmt.Sprintf("; and %d more, which `kubectl stoker render` lists", len(warnings)-i)
			break
		}
	}
	for _, message := range messages {
		message = r.Clean(message)
		if !slices.ContainsFunc(r.Timeline, func(step stoker.Step) bool { return step.Message == message }) {
			r.Warning(stoker.EventFieldIgnored, message)
		}
	}
}
