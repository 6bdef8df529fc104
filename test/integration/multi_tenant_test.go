package integration

import (
	"os"
	"os/exec"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/yaml"

	policyv1alpha1 "github.com/stoker-operator/stoker/api/policy/v1alpha1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

// applyAsTeams applies manifests with the teams renamed to the Env's namespaces.
func applyAsTeams(env *harness.Env, manifests []byte) {
	GinkgoHelper()
	for document := range strings.SplitSeq(strings.ReplaceAll(string(manifests), "team-", env.Unique("team-")), "\n---\n") {
		object := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(document), object)).To(Succeed())
		Expect(env.Client.Apply(env.Ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("example"))).To(Succeed())
	}
}

func applyTenantExample(env *harness.Env, file string) {
	GinkgoHelper()
	content, err := os.ReadFile(controlplane.RepoPath("examples", "multi-tenant", file))
	Expect(err).NotTo(HaveOccurred())
	applyAsTeams(env, content)
}

// small leaves the image and the sizes to the team's policy.
func small(name string) *harness.AppBuilder {
	return bare(name).With(func(spec *v1beta2.SparkApplicationSpec) {
		spec.Driver.SparkPodSpec, spec.Executor.SparkPodSpec = v1beta2.SparkPodSpec{}, v1beta2.SparkPodSpec{}
	})
}

var _ = Describe("The multi-tenant guide", Label("quota"), func() {
	It("works as written: defaults, borrowing, reclaiming and priorities", func() {
		env := harness.PrivateCluster(controlplane.Options{}).New()
		teamA, teamB := env.AddNamespace("team-a"), env.AddNamespace("team-b")
		env.Operator.Start("--require-queue")
		helm, err := controlplane.Tool("helm")
		Expect(err).NotTo(HaveOccurred())
		tenants, err := exec.CommandContext(env.Ctx, helm, "template", "tenants", controlplane.RepoPath("charts", "stoker-tenants"),
			"--values", controlplane.RepoPath("examples", "multi-tenant", "tenants.yaml")).Output()
		Expect(err).NotTo(HaveOccurred())
		applyAsTeams(env, tenants)
		for _, team := range []*harness.Env{teamA, teamB} {
			waitJudged(env, &policyv1alpha1.SparkPolicy{ObjectMeta: metav1.ObjectMeta{Name: "tenant-" + team.Namespace}})
			team.Kubelet.AutoFinish()
		}
		waitObstacle(env.Create(harness.App("stray")), stoker.ReasonQueueRequired)

		By("backfill grows to its team's quota and borrowing limit")
		applyTenantExample(env, "backfill.yaml")
		backfill := teamA.Application("backfill")
		backfill.Run(6)
		backfill.Spark().AddExecutors(4)
		waitGrants(backfill, 1, 5, 4)
		Expect(backfill.WaitReason(stoker.ConditionBurstReclaimable, stoker.ReasonBurstReclaimable).Message).To(ContainSubstring("team-a"))

		By("report takes back what was borrowed")
		applyTenantExample(env, "report.yaml")
		report := teamB.Application("report")
		report.Run(3)
		waitGrants(backfill, 1, 2, 4)
		expectUndisturbed(backfill)

		By("billing preempts backfill, and leaves the other team alone")
		applyTenantExample(env, "billing.yaml")
		billing := teamA.Application("billing")
		billing.Run(3)
		Expect(billing.Workload().Spec.Priority).To(HaveValue(BeEquivalentTo(1000)))
		Expect(backfill.Status()).
			To(And(HaveField("Phase", stoker.PhaseQueued), HaveField("Kueue.LastEvictionReason", kueue.WorkloadEvictedByPreemption)))
		expectUndisturbed(report)

		By("backfill starts again once there is room")
		billing.Exit(0)
		billing.WaitState(v1beta2.StateCompleted)
		backfill.Run(1)

		By("a team gets its whole nominal quota for bursts too, however many jobs borrow it")
		report.Exit(0)
		report.WaitState(v1beta2.StateCompleted)
		teamA.Create(small("second")).Run(1)
		third := teamA.Create(small("third").Dynamic(1, 10))
		third.Run(2)
		growing := teamB.Create(small("growing").Dynamic(1, 10))
		growing.Run(3)
		waitGrants(growing, 1, 2, 0)
		Expect(teamA.Workloads()).To(WithTransform(func(all []kueue.Workload) []kueue.Workload {
			return slices.DeleteFunc(all, func(w kueue.Workload) bool { return !harness.HoldsQuota(&w) })
		}, HaveLen(2)), "two bases fill team-a's own quota")
	})
})
