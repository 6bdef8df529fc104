package policy

import (
	"maps"
	"slices"
	"strings"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	policyv1alpha1 "github.com/stoker-operator/stoker/api/policy/v1alpha1"
	"github.com/stoker-operator/stoker/api/stoker"
)

// ValidateFields checks what can be told without a plan. spark.ValidatePolicy calls it, and checks the conf and the templates.
func ValidateFields(policy *policyv1alpha1.SparkPolicy) field.ErrorList {
	spec := field.NewPath("spec")
	errs := metavalidation.ValidateLabelSelector(&policy.Spec.NamespaceSelector, metavalidation.LabelSelectorValidationOptions{},
		spec.Child("namespaceSelector"))
	applied := &stoker.AppliedPolicy{Name: policy.Name, PolicyRules: policy.Spec.PolicyRules}
	checkName := func(path *field.Path, name string) {
		if problems := validation.IsDNS1123Subdomain(name); name != "" && len(problems) > 0 {
			errs = append(errs, field.Invalid(path, name, strings.Join(problems, "; ")))
		}
	}
	withinLimit := func(path *field.Path, why string) {
		if why != "" {
			errs = append(errs, field.Forbidden(path, why))
		}
	}
	defaults, path := &applied.Defaults, spec.Child("defaults")
	checkName(path.Child("queue"), defaults.Queue)
	checkName(path.Child("priorityClass"), defaults.PriorityClass)
	withinLimit(path.Child("image"), whyNotImage(applied, defaults.Image))
	withinLimit(path.Child("serviceAccount"), whyNotAccount(applied, defaults.ServiceAccount))
	withinLimit(path.Child("priorityClass"), whyNotClass(applied, defaults.PriorityClass))

	limits, path := &applied.Limits, spec.Child("limits")
	for i, name := range limits.ServiceAccounts {
		checkName(path.Child("serviceAccounts").Index(i), name)
	}
	for i, name := range limits.PriorityClasses {
		checkName(path.Child("priorityClasses").Index(i), name)
	}
	for i, pattern := range limits.ForbiddenConf {
		if !strings.HasPrefix(pattern, "spark.") && !strings.HasPrefix(pattern, "*") {
			errs = append(errs, field.Invalid(path.Child("forbiddenConf").Index(i), pattern, `must start with "spark." or "*"`))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(limits.MaxPodResources)) {
		// A misspelt name would limit nothing.
		known := slices.Contains([]string{"cpu", "memory", "ephemeral-storage"}, string(name)) ||
			strings.HasPrefix(string(name), "hugepages-") || strings.Contains(string(name), "/")
		if amount, at := limits.MaxPodResources[name], path.Child("maxPodResources").Key(string(name)); !known {
			errs = append(errs, field.Invalid(at, name, "must be cpu, memory, ephemeral-storage, hugepages-<size> or a name with a domain"))
		} else if amount.Sign() < 0 {
			errs = append(errs, field.Invalid(at, amount.String(), "must not be negative"))
		}
	}
	return errs
}
