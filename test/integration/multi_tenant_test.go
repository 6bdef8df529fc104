package integration

import (
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

// applyTenantExample applies a file of examples/multi-tenant, with the teams renamed to the Env's namespaces.
func applyTenantExample(env *harness.Env, file string) {
	GinkgoHelper()
	content, err := os.ReadFile(controlplane.RepoPath("examples", "multi-tenant", file))
	Expect(err).NotTo(HaveOccurred())
	for document := range strings.SplitSeq(strings.ReplaceAll(string(content), "team-", env.Unique("team-")), "\n---\n") {
		object := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(document), object)).To(Succeed())
		Expect(env.Client.Apply(env.Ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("example"))).To(Succeed())
	}
}

var _ = Describe("The multi-tenant guide", Label("quota"), func() {
	It("works as written: a defaulted queue, borrowing, reclaiming and priorities", func() {
		env := harness.PrivateCluster(controlplane.Options{
			APIServerFlags: map[string]string{
				"feature-gates": "MutatingAdmissionPolicy=true", "runtime-config": "admissionregistration.k8s.io/v1beta1=true",
			},
			Kueue: []controlplane.KueueOption{controlplane.ExternalFrameworks(sparkApplicationFramework)},
		}).New()
		teamA, teamB := env.AddNamespace("team-a"), env.AddNamespace("team-b")
		for _, file := range []string{"namespaces.yaml", "default-queue-policy.yaml", "queues.yaml"} {
			applyTenantExample(env, file)
		}
		env.Operator.Start("--require-queue")
		teamA.Kubelet.AutoFinish()
		teamB.Kubelet.AutoFinish()

		By("the policy defaults the label in the teams' namespaces, and only a missing one")
		queueOf := func(b *harness.AppBuilder) (string, error) {
			app := b.Obj()
			app.Namespace = teamB.Namespace
			err := env.Client.Create(env.Ctx, app, client.DryRunAll)
			return app.Labels[kueueconstants.QueueLabel], err
		}
		Eventually(queueOf).WithArguments(harness.App("probe")).Should(Equal("spark"))
		Expect(queueOf(harness.App("probe").Queue(""))).To(Equal("spark"))
		Expect(queueOf(harness.App("probe").Queue("other"))).To(Equal("other"))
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
		teamA.Create(harness.App("second")).Run(1)
		third := teamA.Create(harness.App("third").Dynamic(1, 10))
		third.Run(2)
		growing := teamB.Create(harness.App("growing").Dynamic(1, 10))
		growing.Run(3)
		waitGrants(growing, 1, 2, 0)
		Expect(teamA.Workloads()).To(WithTransform(func(all []kueue.Workload) []kueue.Workload {
			return slices.DeleteFunc(all, func(w kueue.Workload) bool { return !harness.HoldsQuota(&w) })
		}, HaveLen(2)), "two bases fill team-a's own quota")
	})
})
