// Package policy says which SparkPolicies apply to a namespace, and what they ask for together. It is pure.
// Package spark puts that into a plan.
package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	policyv1alpha1 "github.com/stoker-operator/stoker/api/policy/v1alpha1"
	"github.com/stoker-operator/stoker/api/stoker"
)

// Set is the policies of one namespace, in the order of their names. A later one's value wins, and every limit holds.
type Set []stoker.AppliedPolicy

// Problem is why a namespace's policies cannot be applied. No attempt starts there meanwhile.
type Problem struct{ Reason, Message string }

// Select returns the policies for a namespace with these labels, or the problem with one that validate refuses.
// A policy whose selector is invalid may be meant for any namespace, so it counts for all.
func Select(
	all []policyv1alpha1.SparkPolicy, namespaceLabels labels.Set, validate func(*policyv1alpha1.SparkPolicy) field.ErrorList,
) (Set, *Problem) {
	var set Set
	byName := func(a, b policyv1alpha1.SparkPolicy) int { return cmp.Compare(a.Name, b.Name) }
	for _, policy := range slices.SortedFunc(slices.Values(all), byName) {
		selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.NamespaceSelector)
		if err == nil && !selector.Matches(namespaceLabels) {
			continue
		}
		if errs := validate(&policy); len(errs) > 0 {
			return nil, &Problem{stoker.ReasonPolicyInvalid, fmt.Sprintf(
				"SparkPolicy %s is invalid, so nothing starts here until an administrator corrects it: %v", policy.Name, errs[0])}
		}
		set = append(set, stoker.AppliedPolicy{Name: policy.Name, Generation: policy.Generation, PolicyRules: policy.Spec.PolicyRules})
	}
	return set, nil
}

// Names lists the policies.
func (s Set) Names() []string {
	var names []string
	for i := range s {
		names = append(names, s[i].Name)
	}
	return names
}

const root = "SparkPolicy"

// SpecPath is how a message names the spec of a policy.
func SpecPath(name string) *field.Path { return field.NewPath(root).Key(name).Child("spec") }

// Owns reports whether a path leads into a policy, and not into the user's resource.
func Owns(path *field.Path) bool { return path != nil && path.Root().String() == root }

// OwnsText is Owns for a path that has been written out.
func OwnsText(path string) bool { return strings.HasPrefix(path, root+"[") }

// Setting is a value, and the field of the policy that gives it. Both are zero if no policy does.
type Setting[T any] struct {
	Value T
	From  *field.Path
}

func lastDefault[T comparable](s Set, name string, get func(stoker.PolicyDefaults) T) (found Setting[T]) {
	for i := range slices.Backward(s) {
		if value := get(s[i].Defaults); value != found.Value {
			return Setting[T]{value, SpecPath(s[i].Name).Child("defaults", name)}
		}
	}
	return found
}

// Queue is the default LocalQueue.
func (s Set) Queue() Setting[string] {
	return lastDefault(s, "queue", func(d stoker.PolicyDefaults) string { return d.Queue })
}

// PriorityClass is the default WorkloadPriorityClass.
func (s Set) PriorityClass() Setting[string] {
	return lastDefault(s, "priorityClass", func(d stoker.PolicyDefaults) string { return d.PriorityClass })
}

// Image is the default Spark image.
func (s Set) Image() Setting[string] {
	return lastDefault(s, "image", func(d stoker.PolicyDefaults) string { return d.Image })
}

// ServiceAccount is the default account of pods.
func (s Set) ServiceAccount() Setting[string] {
	return lastDefault(s, "serviceAccount", func(d stoker.PolicyDefaults) string { return d.ServiceAccount })
}

// TimeToLiveSeconds is the default time to live.
func (s Set) TimeToLiveSeconds() Setting[int64] {
	return lastDefault(s, "timeToLiveSeconds", func(d stoker.PolicyDefaults) int64 { return d.TimeToLiveSeconds })
}

// SuspendPolicy is the default of spec.suspendPolicy.
func (s Set) SuspendPolicy() Setting[stoker.SuspendPolicy] {
	return lastDefault(s, "suspendPolicy", func(d stoker.PolicyDefaults) stoker.SuspendPolicy { return d.SuspendPolicy })
}

// KeepsDriver reports whether spec.suspend pauses a resource that has this spec.suspendPolicy.
func (s Set) KeepsDriver(own stoker.SuspendPolicy) bool {
	return cmp.Or(own, s.SuspendPolicy().Value) == stoker.SuspendKeepDriver
}

// Templates returns the default templates of executors and workers, or else of the other roles. The one that wins comes first.
func (s Set) Templates(ofExecutors bool) []Setting[*stoker.PodTemplate] {
	var found []Setting[*stoker.PodTemplate]
	for i := range slices.Backward(s) {
		name, template := "driverTemplate", s[i].Defaults.DriverTemplate
		if ofExecutors {
			name, template = "executorTemplate", s[i].Defaults.ExecutorTemplate
		}
		if template != nil {
			found = append(found, Setting[*stoker.PodTemplate]{template, SpecPath(s[i].Name).Child("defaults", name)})
		}
	}
	return found
}

// Property is a Spark property that a policy sets.
type Property struct {
	Key string
	Setting[string]
}

// DefaultConf lists the default properties. Of two with one key, the later wins.
func (s Set) DefaultConf() []Property {
	return s.properties("defaults", func(p *stoker.AppliedPolicy) map[string]string { return p.Defaults.SparkConf })
}

// EnforcedConf lists the enforced properties in the same way.
func (s Set) EnforcedConf() []Property {
	return s.properties("enforced", func(p *stoker.AppliedPolicy) map[string]string { return p.Enforced.SparkConf })
}

func (s Set) properties(section string, get func(*stoker.AppliedPolicy) map[string]string) []Property {
	var found []Property
	for i := range s {
		conf, path := get(&s[i]), SpecPath(s[i].Name).Child(section, "sparkConf")
		for _, key := range slices.Sorted(maps.Keys(conf)) {
			found = append(found, Property{key, Setting[string]{conf[key], path.Key(key)}})
		}
	}
	return found
}
