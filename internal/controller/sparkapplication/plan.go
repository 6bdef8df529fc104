package sparkapplication

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/spark"
)

type resolution struct {
	plan     *spark.Plan
	problems field.ErrorList
}

// resolve turns the spec into the current run's plan, at most once per reconcile.
func (t *turn) resolve() *resolution {
	if t.resolved == nil {
		queued := kueue.QueueName(t.app) != ""
		if t.attemptLive() {
			queued = t.Workloads.Queued()
		}
		plan, problems := spark.Resolve(t.app, t.options.Spark, spark.Run{Number: t.status.Run, Queued: queued})
		t.resolved = &resolution{plan: plan, problems: problems}
	}
	return t.resolved
}

func (t *turn) warnOfIgnoredFields() {
	resolved := t.resolve()
	if len(resolved.problems) > 0 || len(resolved.plan.Warnings) == 0 {
		return
	}
	// As few events as hold them all.
	var batch []string
	flush := func() {
		t.Report.Warning(stoker.EventFieldIgnored, strings.Join(batch, "; "))
		batch = nil
	}
	made := 1
	for i, warning := range resolved.plan.Warnings {
		text := warning.Path + ": " + warning.Message
		if len(batch) > 0 && len(strings.Join(batch, "; "))+len(text) > events.MaxMessage-100 {
			if made++; made > maxIgnoredFieldEvents {
				batch = append(batch, fmt.Sprintf("and %d more, which `kubectl stoker render` lists", len(resolved.plan.Warnings)-i))
				break
			}
			flush()
		}
		batch = append(batch, text)
	}
	flush()
}

const maxIgnoredFieldEvents = 4
