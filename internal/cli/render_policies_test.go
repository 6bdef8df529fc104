package cli

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const teamNamespace = `---
{apiVersion: v1, kind: Namespace, metadata: {name: team-a, labels: {stoker-operator.github.io/tenant: "true"}}}
---
`

func TestRenderAppliesPolicies(t *testing.T) {
	strict, job := example(t, "policies/strict.yaml"), example(t, "multi-tenant/backfill.yaml")
	for name, c := range map[string]struct {
		input, flag string
		code        int
		says        []string
	}{
		"a policy alone": {strict, "-q", ExitOK, []string{"SparkPolicy strict is valid"}},
		"a bare manifest": {strict + teamNamespace + job, "-q", ExitOK, []string{
			"policies: strict", "from the queue spark", "1 to 200 pods", "queue = spark, from SparkPolicy[strict].spec.defaults.queue",
			"spark.authenticate = true, from SparkPolicy[strict].spec.enforced.sparkConf[spark.authenticate]",
		}},
		"every source": {strict + teamNamespace + job, "--sources", ExitOK, []string{
			"spark.dynamicAllocation.enabled = true, from spec.dynamicAllocation.enabled", "spark.app.name = backfill, from Stoker",
		}},
		"a schedule": {strict + teamNamespace + example(t, "nightly.yaml"), "-nteam-a", ExitFailed, []string{
			"spec.template.image", "SparkPolicy[strict].spec.limits.imagePrefixes",
		}},
		"unknown labels": {strict + "---\n" + job, "-q", ExitFailed, []string{"spec.image: Required", "add its Namespace to the files"}},
		"a misspelt limit": {strings.Replace(strict, "maxExecutors", "maxExecuters", 1) + teamNamespace + job, "-q", ExitFailed,
			[]string{"spec.limits.maxExecuters", "SparkPolicy strict is invalid, so nothing starts"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			code, _, notes := execute(t, c.input, "render", "-f", "-", c.flag)
			g.Expect(code).To(Equal(c.code), notes)
			for _, text := range c.says {
				g.Expect(notes).To(ContainSubstring(text))
			}
		})
	}
}
