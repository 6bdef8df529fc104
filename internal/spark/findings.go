package spark

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/policy"
	"github.com/stoker-operator/stoker/internal/redact"
)

// Bounds on what is reported, so that it fits in a status and an event.
const (
	maxFindings      = 50
	maxPathLength    = 256
	maxValueLength   = 128
	maxMessageLength = 512
)

// Bounds on what is collected before repeats are dropped and secrets hidden.
// One long value may be quoted by a finding for every entry of a list.
const (
	maxCollected       = 20 * maxFindings
	maxCollectedLength = 8 * maxMessageLength
)

var (
	specPath = field.NewPath("spec")
	namePath = field.NewPath("metadata", "name")
)

// Warning names a field that is ignored, wholly or in part.
type Warning struct{ Path, Message string }

func (w Warning) String() string { return w.Path + ": " + w.Message }

// findings collects what is wrong with a spec, so that its author learns it all at once.
type findings struct {
	errs     field.ErrorList
	warnings []Warning
	// warnsOfPolicies keeps the warnings about a policy's fields. A resource's author could not act on them.
	warnsOfPolicies bool
}

func (f *findings) add(err *field.Error) {
	if len(f.errs) < maxCollected {
		err.Field, err.Detail = truncate(err.Field, maxCollectedLength), truncate(err.Detail, maxCollectedLength)
		f.errs = append(f.errs, err)
	}
}

func (f *findings) warn(path *field.Path, format string, args ...any) {
	if len(f.warnings) < maxCollected && (f.warnsOfPolicies || !policy.Owns(path)) {
		f.warnings = append(f.warnings,
			Warning{truncate(path.String(), maxCollectedLength), truncate(fmt.Sprintf(format, args...), maxCollectedLength)})
	}
}

// refuse reports a field without quoting its value.
func (f *findings) refuse(path *field.Path, format string, args ...any) {
	f.add(field.Forbidden(path, fmt.Sprintf(format, args...)))
}

func (f *findings) require(path *field.Path, format string, args ...any) {
	f.add(field.Required(path, fmt.Sprintf(format, args...)))
}

func (f *findings) invalid(path *field.Path, value, format string, args ...any) {
	f.add(field.Invalid(path, truncate(value, maxCollectedLength), fmt.Sprintf(format, args...)))
}

// check reports the result of one of Kubernetes' validation functions, and says whether it passed.
func (f *findings) check(path *field.Path, value string, problems []string) bool {
	if len(problems) > 0 {
		f.invalid(path, value, "%s", strings.Join(problems, "; "))
	}
	return len(problems) == 0
}

func (f *findings) refuseBadValues(root *field.Path, values []stoker.BadValue) {
	for _, value := range values {
		path := root
		if value.Field != "" {
			path = root.Child(value.Field)
		}
		f.add(field.TypeInvalid(path, field.OmitValueType{}, value.Problem))
	}
}

// report returns the findings without duplicates or the secrets of spec, and bounded in number and length.
func (f *findings) report(spec any) (field.ErrorList, []Warning) {
	if len(f.errs) == 0 && len(f.warnings) == 0 {
		return nil, nil
	}
	redactor := redact.New(spec)
	var errs field.ErrorList
	var warnings []Warning
	seen := map[string]bool{}
	for _, err := range f.errs {
		if seen[err.Error()] || len(errs) == maxFindings {
			continue
		}
		seen[err.Error()] = true
		if value, ok := err.BadValue.(string); ok {
			if err.BadValue = truncate(redactor.Text(value), maxValueLength); redact.IsSecretKey(confKeyOf(err.Field)) {
				err.BadValue = field.OmitValueType{}
			}
		}
		err.Field, err.Detail = truncate(err.Field, maxPathLength), truncate(redactor.Text(err.Detail), maxMessageLength)
		errs = append(errs, err)
	}
	for _, warning := range f.warnings {
		if seen[warning.String()] {
			continue
		}
		seen[warning.String()] = true
		if len(warnings) == maxFindings {
			warnings = append(warnings, Warning{Path: specPath.String(), Message: "further warnings are left out"})
			break
		}
		warnings = append(warnings,
			Warning{truncate(warning.Path, maxPathLength), truncate(redactor.Text(warning.Message), maxMessageLength)})
	}
	return errs, warnings
}

// confKeyOf returns the key in a path such as spec.sparkConf[key].
func confKeyOf(path string) string {
	_, key, _ := strings.Cut(path, "Conf[")
	return key
}

func truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("...")], "") + "..."
}

// decode fills target from a schemaless field, and reports what does not fit.
func (f *findings) decode(path *field.Path, object *stoker.Object, target any) {
	report := object.Decode(target)
	f.refuseBadValues(path, report.BadValues)
	for _, unknown := range report.UnknownFields {
		f.warn(path.Child(unknown), "is ignored: there is no such field")
	}
}
