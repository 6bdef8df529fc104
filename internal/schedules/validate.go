package schedules

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/policy"
	"github.com/stoker-operator/stoker/internal/spark"
	"github.com/stoker-operator/stoker/internal/timetable"
)

// sampleTick names the run that is validated. It is fixed so that messages do not change between reconciles.
var sampleTick = time.Unix(1_000_000_000, 0)

// Check is what a schedule's template is checked against.
type Check struct {
	Options  spark.Options
	Policies policy.Set
	// SkipTemplate is for when the policies are not known.
	SkipTemplate bool
}

// Validate returns a schedule's timetable and warnings, or the errors that keep it from running.
func Validate(
	schedule *v1beta2.ScheduledSparkApplication, check Check,
) (*timetable.Timetable, []spark.Warning, field.ErrorList) {
	var errs field.ErrorList
	spec, path := &schedule.Spec, field.NewPath("spec")
	if len(schedule.Name) > validation.LabelValueMaxLength {
		return nil, nil, field.ErrorList{field.TooLong(field.NewPath("metadata", "name"), "", validation.LabelValueMaxLength)}
	}
	table, err := timetable.Parse(spec.Schedule, spec.TimeZone)
	if err != nil {
		errs = append(errs, err)
	}
	policies := []v1beta2.ConcurrencyPolicy{v1beta2.ConcurrencyAllow, v1beta2.ConcurrencyForbid, v1beta2.ConcurrencyReplace}
	if spec.ConcurrencyPolicy != "" && !slices.Contains(policies, spec.ConcurrencyPolicy) {
		errs = append(errs, field.NotSupported(path.Child("concurrencyPolicy"), spec.ConcurrencyPolicy, policies))
	}
	if limit := spec.SuccessfulRunHistoryLimit; limit != nil && *limit < 0 {
		errs = append(errs, field.Invalid(path.Child("successfulRunHistoryLimit"), *limit, "must not be negative"))
	}
	if limit := spec.FailedRunHistoryLimit; limit != nil && *limit < 0 {
		errs = append(errs, field.Invalid(path.Child("failedRunHistoryLimit"), *limit, "must not be negative"))
	}

	if check.SkipTemplate {
		return table, nil, errs
	}
	run := NewRun(schedule, sampleTick)
	plan, templateErrs := spark.Resolve(run, check.Options,
		spark.Run{Queued: kueue.QueueFor(run, check.Policies) != "", Policies: check.Policies})
	for _, err := range templateErrs {
		err.Field = inTemplate(err.Field)
	}
	if errs = append(errs, templateErrs...); len(errs) > 0 {
		return nil, nil, errs
	}
	warnings := plan.Warnings
	if plan.Driver.Name != run.Name+"-driver" {
		warnings = append(warnings, spark.Warning{
			Path:    "spec.driver.podName",
			Message: "gives every run's driver the same name, so a run cannot start while an earlier driver pod exists",
		})
	}
	for i := range warnings {
		warnings[i].Path = inTemplate(warnings[i].Path)
	}
	return table, warnings, nil
}

func inTemplate(path string) string {
	if rest, inSpec := strings.CutPrefix(path, "spec"); inSpec {
		return "spec.template" + rest
	}
	return path
}
