package sparkapplication

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/spark"
)

type resolution struct {
	plan     *spark.Plan
	problems field.ErrorList
}

// resolve turns the spec into the current run's plan, at most once per reconcile.
func (a *adapter) resolve() *resolution {
	if a.resolved == nil {
		plan, problems := spark.Resolve(a.app, a.options.Spark, a.Run(a.attemptLive()))
		a.resolved = &resolution{plan: plan, problems: problems}
	}
	return a.resolved
}

func (a *adapter) warnOfIgnoredFields() {
	if resolved := a.resolve(); len(resolved.problems) == 0 {
		reconciler.WarnOfIgnoredFields(a.Report, resolved.plan.Warnings)
	}
}
