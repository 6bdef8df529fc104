// Package limits bounds the resources that pods may ask for.
//
// Kueue counts in int64: thousandths of a CPU, and whole units of anything else. It multiplies by the number of pods and sums
// over a queue without checking for overflow, and a sum that wraps around turns off the queue's quota for every tenant.
package limits

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourcehelper "k8s.io/component-helpers/resource"
)

// bound is the most of a resource that one pod, and all pods of a pod set together, may ask for.
type bound struct{ pod, total resource.Quantity }

var (
	cpuBound = bound{pod: resource.MustParse("100k"), total: resource.MustParse("10M")}
	// An int64 holds 131,072 such pods, or 8,192 such pod sets.
	otherBound = bound{pod: resource.MustParse("64Ti"), total: resource.MustParse("1Pi")}
)

// maxResourceNames bounds the sums that a resource's status and events repeat.
const maxResourceNames = 100

func boundOf(name corev1.ResourceName) bound {
	if name == corev1.ResourceCPU {
		return cpuBound
	}
	return otherBound
}

// Violation is an amount that is out of range.
type Violation struct {
	// Container is the name of the container or init container that has the amount. It is empty for the pod's own amounts and for sums.
	Container string
	// Field leads to the amount from the container, or else from the pod's spec. It is nil for a sum.
	Field *field.Path
	// Limit says that the amount is a limit.
	Limit bool
	// Resource is what the amount counts.
	Resource corev1.ResourceName
	// Total says that one pod is in range, and only all of them together are not.
	Total bool
	// Problem says what is allowed, in words that follow the field's name.
	Problem string
}

func (v Violation) String() string {
	switch {
	case v.Container != "":
		return fmt.Sprintf("%s of container %s %s", v.Field, v.Container, v.Problem)
	case v.Field != nil:
		return fmt.Sprintf("%s %s", v.Field, v.Problem)
	default:
		return v.Problem
	}
}

// CheckResources returns what is out of range in count pods of the given spec: single requests, limits and overheads, or else what
// one pod requests, or else what all of them do. If it returns nothing, arithmetic on the amounts is quick and cannot overflow.
func CheckResources(spec *corev1.PodSpec, count int32) []Violation {
	if found := checkAmounts(spec); len(found) > 0 {
		return found
	}
	var found []Violation
	requests := podRequests(spec)
	if len(requests) > maxResourceNames {
		return []Violation{
			{Problem: fmt.Sprintf("one pod requests %d resources, and may request at most %d", len(requests), maxResourceNames)},
		}
	}
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		each, most := requests[name], boundOf(name)
		total := each.DeepCopy()
		total.Mul(int64(count))
		switch {
		case !within(each, most.pod):
			problem := fmt.Sprintf("one pod requests %s of %s, and may request at most %s", &each, name, &most.pod)
			found = append(found, Violation{Resource: name, Problem: problem})
		case !within(total, most.total):
			problem := fmt.Sprintf("%d pods request %s of %s each, and together may request at most %s", count, &each, name, &most.total)
			found = append(found, Violation{Resource: name, Total: true, Problem: problem})
		}
	}
	return found
}

func checkAmounts(spec *corev1.PodSpec) []Violation {
	var found []Violation
	check := func(container string, path *field.Path, limit bool, amounts corev1.ResourceList) {
		for _, name := range slices.Sorted(maps.Keys(amounts)) {
			if most := boundOf(name).pod; !within(amounts[name], most) {
				found = append(found, Violation{
					Container: container, Field: path.Key(string(name)), Limit: limit, Resource: name,
					Problem: "must be between 0 and " + most.String(),
				})
			}
		}
	}
	checkBoth := func(container string, resources *corev1.ResourceRequirements) {
		check(container, field.NewPath("resources", "requests"), false, resources.Requests)
		check(container, field.NewPath("resources", "limits"), true, resources.Limits)
	}
	for _, container := range slices.Concat(spec.Containers, spec.InitContainers) {
		checkBoth(container.Name, &container.Resources)
	}
	if spec.Resources != nil {
		checkBoth("", spec.Resources)
	}
	check("", field.NewPath("overhead"), false, spec.Overhead)
	return found
}

// within compares floats, because Quantity.Cmp takes hours over an exponent such as 1e999999999.
func within(amount, most resource.Quantity) bool {
	value := amount.AsApproximateFloat64()
	return value >= 0 && value <= most.AsApproximateFloat64()
}

// podRequests is what one pod requests, once every limit without a request has become one too.
func podRequests(spec *corev1.PodSpec) corev1.ResourceList {
	pod := &corev1.Pod{Spec: *spec.DeepCopy()}
	DefaultRequests(&pod.Spec)
	if pod.Spec.Resources != nil {
		RequestWhatIsLimited(pod.Spec.Resources)
	}
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

// DefaultRequests applies RequestWhatIsLimited to every container of a pod.
func DefaultRequests(spec *corev1.PodSpec) {
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range containers {
			RequestWhatIsLimited(&containers[i].Resources)
		}
	}
}

// RequestWhatIsLimited applies the API server's default: a limit without a request is also the request.
func RequestWhatIsLimited(resources *corev1.ResourceRequirements) {
	if len(resources.Limits) > 0 {
		requests := resources.Limits.DeepCopy()
		maps.Copy(requests, resources.Requests)
		resources.Requests = requests
	}
}
