package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/stoker-operator/stoker/api/stoker"
)

func limitPath(policy *stoker.AppliedPolicy, name string) *field.Path {
	return SpecPath(policy.Name).Child("limits", name)
}

func lowestLimit[T int32 | int64](s Set, name string, get func(stoker.PolicyLimits) T) (lowest Setting[T]) {
	for i := range s {
		if value := get(s[i].Limits); value > 0 && (lowest.From == nil || value < lowest.Value) {
			lowest = Setting[T]{value, limitPath(&s[i], name)}
		}
	}
	return lowest
}

// MaxExecutors is the most executors or workers that one resource may have.
func (s Set) MaxExecutors() Setting[int32] {
	return lowestLimit(s, "maxExecutors", func(l stoker.PolicyLimits) int32 { return l.MaxExecutors })
}

// MaxActiveDeadlineSeconds is the longest that an attempt of an application may run.
func (s Set) MaxActiveDeadlineSeconds() Setting[int64] {
	return lowestLimit(s, "maxActiveDeadlineSeconds", func(l stoker.PolicyLimits) int64 { return l.MaxActiveDeadlineSeconds })
}

// Subject is the part of a pod that exceeds a limit.
type Subject int

// The subjects.
const (
	Image Subject = iota
	Resource
	ServiceAccount
	PriorityClass
)

// Violation is a limit that a pod passes.
type Violation struct {
	Subject Subject
	// Name is that of the container with the image, of the resource, of the account or of the class.
	Name string
	// Message names the value, the policy and the limit.
	Message string
}

// CheckPod returns every limit that a pod passes.
func (s Set) CheckPod(spec *corev1.PodSpec) []Violation {
	var found []Violation
	for i := range s {
		policy := &s[i]
		found = append(found, checkResources(policy, spec)...)
		for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
			for j := range containers {
				if why := whyNotImage(policy, containers[j].Image); why != "" {
					found = append(found, Violation{Image, containers[j].Name, why})
				}
			}
		}
		account := cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")
		if why := whyNotAccount(policy, account); why != "" {
			found = append(found, Violation{ServiceAccount, account, why})
		}
		if why := whyNotClass(policy, spec.PriorityClassName); why != "" {
			found = append(found, Violation{PriorityClass, spec.PriorityClassName, why})
		}
	}
	return found
}

func checkResources(policy *stoker.AppliedPolicy, spec *corev1.PodSpec) []Violation {
	most := policy.Limits.MaxPodResources
	if len(most) == 0 {
		return nil
	}
	pod, options := &corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{}
	requests, limits := resourcehelper.PodRequests(pod, options), resourcehelper.PodLimits(pod, options)
	var found []Violation
	for _, name := range slices.Sorted(maps.Keys(most)) {
		verb, amount, allowed := "requests", requests[name], most[name]
		if amount.Cmp(allowed) <= 0 {
			verb, amount = "has a limit of", limits[name]
		}
		if amount.Cmp(allowed) > 0 {
			found = append(found, Violation{Resource, string(name), fmt.Sprintf("the pod %s %s of %s, and %s is %s",
				verb, &amount, name, limitPath(policy, "maxPodResources").Key(string(name)), &allowed)})
		}
	}
	return found
}

// CheckPriorityClass says why a resource may not name a class, or returns "".
func (s Set) CheckPriorityClass(class string) string {
	for i := range s {
		if why := whyNotClass(&s[i], class); why != "" {
			return why
		}
	}
	return ""
}

// CheckKey says why a resource may not set a Spark property, or returns "".
func (s Set) CheckKey(key string) string {
	for i := range s {
		for _, pattern := range s[i].Limits.ForbiddenConf {
			if matches(pattern, key) {
				return fmt.Sprintf("%s is forbidden by %s", key, limitPath(&s[i], "forbiddenConf"))
			}
		}
	}
	return ""
}

// matches lets * stand for any text. path.Match would stop at the slash in a key such as a label's.
func matches(pattern, key string) bool {
	parts := strings.Split(pattern, "*")
	rest, fits := strings.CutPrefix(key, parts[0])
	if len(parts) == 1 {
		return fits && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if fits {
			_, rest, fits = strings.Cut(rest, part)
		}
	}
	return fits && strings.HasSuffix(rest, parts[len(parts)-1])
}

func whyNotImage(policy *stoker.AppliedPolicy, image string) string {
	// A prefix ends where a part of the name does, so that example.com does not let example.com.evil.net in.
	const separators = "/:@"
	return whyNotListed(policy, "imagePrefixes", policy.Limits.ImagePrefixes, "image", image, func(prefix string) bool {
		rest, has := strings.CutPrefix(image, prefix)
		return has && (rest == "" || strings.ContainsAny(rest[:1], separators) || strings.TrimRight(prefix, separators) != prefix)
	})
}

func whyNotAccount(policy *stoker.AppliedPolicy, account string) string {
	return whyNotListed(policy, "serviceAccounts", policy.Limits.ServiceAccounts, "service account", account,
		func(allowed string) bool { return allowed == account })
}

func whyNotClass(policy *stoker.AppliedPolicy, class string) string {
	return whyNotListed(policy, "priorityClasses", policy.Limits.PriorityClasses, "priority class", class,
		func(allowed string) bool { return allowed == class })
}

func whyNotListed(policy *stoker.AppliedPolicy, limit string, list []string, noun, value string, allows func(string) bool) string {
	if len(list) == 0 || value == "" || slices.ContainsFunc(list, allows) {
		return ""
	}
	return fmt.Sprintf("the %s %s is not allowed, since %s has only %s", noun, value, limitPath(policy, limit), strings.Join(list, ", "))
}
