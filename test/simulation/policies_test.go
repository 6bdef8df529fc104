package simulation

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	policyv1alpha1 "github.com/stoker-operator/stoker/api/policy/v1alpha1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/policy"
	"github.com/stoker-operator/stoker/internal/spark"
	"github.com/stoker-operator/stoker/test/model"
)

const (
	policyName   = "team"
	invalidQueue = "Not a name"
)

// maxPodCPU is above what any spec declares, and below what an application's code asks for now and then.
var maxPodCPU = resource.MustParse("3")

func policyIn(in objects) *policyv1alpha1.SparkPolicy {
	found, _ := in[policyKind][policyName].(*policyv1alpha1.SparkPolicy)
	return found
}

// cachedPolicies serves the policy from a process's cache, which lags like the others.
type cachedPolicies struct {
	world   *world
	process *process
	// verdicts are by resource version. Each takes a plan.
	verdicts map[string]field.ErrorList
}

func (c cachedPolicies) Subscribe(func(string)) {}

func (c cachedPolicies) For(context.Context, string) (policy.Set, *policy.Problem) {
	cached := policyIn(c.process.cache)
	if cached == nil {
		return nil, nil
	}
	c.world.readPolicy = cached.Spec.PolicyRules
	return policy.Select([]policyv1alpha1.SparkPolicy{*cached}, nil, func(checked *policyv1alpha1.SparkPolicy) field.ErrorList {
		if _, known := c.verdicts[checked.ResourceVersion]; !known {
			c.verdicts[checked.ResourceVersion] = spark.ValidatePolicy(checked)
		}
		return c.verdicts[checked.ResourceVersion]
	})
}

// policyMoves are an administrator's, in the seeds that have one.
func (w *world) policyMoves() []move {
	if !w.hasPolicy {
		return nil
	}
	current := policyIn(w.objects)
	switch {
	case current == nil:
		return []move{{weight: 20, what: "admin creates the policy", do: func() { w.setPolicy("a") }}}
	case current.Spec.Defaults.Queue == invalidQueue:
		return []move{{weight: 20, benign: w.obstacle != policyInvalid, what: "admin corrects the policy", do: func() { w.setPolicy("a") }}}
	default:
		return []move{
			{weight: 4, what: "admin edits the policy", do: func() { w.setPolicy(pick(w, []string{"a", "b", "", invalidQueue})) }},
			{weight: 1, what: "admin deletes the policy", do: func() { w.delete(current, false) }},
		}
	}
}

func (w *world) setPolicy(queue string) {
	rules := stoker.PolicyRules{Defaults: stoker.PolicyDefaults{Queue: queue}}
	if w.chance(0.5) {
		rules.Limits.MaxPodResources = corev1.ResourceList{corev1.ResourceCPU: maxPodCPU}
	}
	w.logf("  default queue %q, limits %t", queue, rules.Limits.MaxPodResources != nil)
	if current := policyIn(w.objects); current != nil {
		edit(w.store, current, func(edited *policyv1alpha1.SparkPolicy) {
			edited.Spec.PolicyRules, edited.Generation = rules, edited.Generation+1
		})
		return
	}
	w.create(&policyv1alpha1.SparkPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: policyName}, Spec: policyv1alpha1.SparkPolicySpec{PolicyRules: rules},
	})
}

func exceedsLimit(pod *corev1.Pod) bool {
	return model.SparkContainer(pod).Resources.Requests.Cpu().Cmp(maxPodCPU) > 0
}

// checkPolicies checks a pod that the operator has just released for scheduling.
func (w *world) checkPolicies(pod *corev1.Pod) {
	if isDriver(pod) && w.readPolicy.Defaults.Queue == invalidQueue {
		w.fail(1, "%s was created under an invalid policy", pod.Name)
	}
	limits := func(pinned stoker.AppliedPolicy) bool { return pinned.Limits.MaxPodResources != nil }
	if exceedsLimit(pod) && slices.ContainsFunc(progressOf(w.process.view).Policies, limits) {
		w.fail(1, "%s was released, and is beyond the limit that its attempt began under", pod.Name)
	}
}
