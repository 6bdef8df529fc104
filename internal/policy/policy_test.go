package policy

import (
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	policyv1alpha1 "github.com/stoker-operator/stoker/api/policy/v1alpha1"
	"github.com/stoker-operator/stoker/api/stoker"
)

func policyFor(name, team string, rules stoker.PolicyRules) policyv1alpha1.SparkPolicy {
	policy := policyv1alpha1.SparkPolicy{ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: policyv1alpha1.SparkPolicySpec{PolicyRules: rules}}
	if team != "" {
		policy.Spec.NamespaceSelector.MatchLabels = map[string]string{"team": team}
	}
	return policy
}

func TestALaterNameWinsAndEveryLimitHolds(t *testing.T) {
	g := NewWithT(t)
	rules := func(queue, image string, executors int32) stoker.PolicyRules {
		return stoker.PolicyRules{Defaults: stoker.PolicyDefaults{Queue: queue, Image: image},
			Limits: stoker.PolicyLimits{MaxExecutors: executors}}
	}
	set, problem := Select([]policyv1alpha1.SparkPolicy{
		policyFor("c", "ml", rules("ml", "ml", 1)), policyFor("b", "ads", rules("ads", "", 20)),
		policyFor("a", "", rules("all", "all", 10)),
	}, labels.Set{"team": "ads"}, ValidateFields)
	g.Expect(problem).To(BeNil())
	g.Expect(set.Names()).To(HaveExactElements("a", "b"))
	g.Expect(set.Queue().Value).To(Equal("ads"))
	g.Expect(set.Image().From.String()).To(Equal("SparkPolicy[a].spec.defaults.image"))
	g.Expect(set.MaxExecutors().Value).To(BeEquivalentTo(10))
}

func TestAnInvalidPolicyHoldsUpTheNamespacesThatItMayBeMeantFor(t *testing.T) {
	g := NewWithT(t)
	badQueue := policyFor("queue", "ads", stoker.PolicyRules{Defaults: stoker.PolicyDefaults{Queue: "Not a name"}})
	problemIn := func(team string, policy policyv1alpha1.SparkPolicy) *Problem {
		_, problem := Select([]policyv1alpha1.SparkPolicy{policy}, labels.Set{"team": team}, ValidateFields)
		return problem
	}
	g.Expect(problemIn("ads", badQueue)).To(HaveField("Message", ContainSubstring("spec.defaults.queue")))
	g.Expect(problemIn("ml", badQueue)).To(BeNil())
	g.Expect(problemIn("ml", policyFor("selector", "not a value", stoker.PolicyRules{}))).To(HaveField("Reason",
		stoker.ReasonPolicyInvalid))
}

func TestImagePrefixesEndWhereAPartOfTheNameDoes(t *testing.T) {
	set := Set{{PolicyRules: stoker.PolicyRules{Limits: stoker.PolicyLimits{ImagePrefixes: []string{"example.com", "hub.io/spark",
		"quay.io/a/"}}}}}
	for image, allowed := range map[string]bool{
		"example.com/spark:4": true, "hub.io/spark": true, "hub.io/spark:4": true, "hub.io/spark@sha256:0": true, "quay.io/a/b": true,
		"example.com.evil.net/spark": false, "hub.io/spark-miner": false, "quay.io/ab": false, "spark": false,
	} {
		if found := set.CheckPod(&corev1.PodSpec{InitContainers: []corev1.Container{{Image: image}}}); (len(found) == 0) != allowed {
			t.Errorf("%s: found %v", image, found)
		}
	}
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, key string
		want         bool
	}{
		{"spark.master", "spark.master", true}, {"spark.master", "spark.master.ui.port", false},
		{"spark.a.*", "spark.a.label.example.com/b", true}, {"spark.a.*", "spark.ab", false},
		{"spark.*image", "spark.image", true}, {"spark.*image", "spark.image.pullPolicy", false},
		{"*a*a", "a", false}, {"*a*a", "aa", true}, {"ab*b", "ab", false},
	} {
		if got := matches(c.pattern, c.key); got != c.want {
			t.Errorf("%s on %s: %t", c.pattern, c.key, got)
		}
	}
}

func FuzzPatterns(f *testing.F) {
	f.Add("spark.*image", "spark.a.image")
	f.Add("*a*ab*b", "aabb")
	f.Add("[a]**", "[a]\n")
	f.Fuzz(func(t *testing.T, pattern, key string) {
		same, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		if err == nil && strings.ToValidUTF8(key, "") == key && matches(pattern, key) != same.MatchString(key) {
			t.Errorf("%q on %q: %t", pattern, key, matches(pattern, key))
		}
	})
}
