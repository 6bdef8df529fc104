package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("Equivalent jobs, of which Kueue explains only the first,", Label("quota"), func() {
	var env, other *harness.Env
	BeforeEach(func() {
		env = harness.New()
		other = env.AddNamespace("other")
		env.Operator.Start()
	})

	It("all say that they can never fit, in any namespace, after the first is deleted and after a restart", func() {
		small := env.CreateQueue(harness.NewQueue("small").Quota("1", "1Ti"))
		other.Add(&kueue.LocalQueue{ObjectMeta: metav1.ObjectMeta{Name: "theirs"}, Spec: small.Local.Spec})
		first := env.Create(harness.App("first").Queue("small"))
		waitObstacle(first, stoker.ReasonRequestNeverFits, "maximum capacity")
		second, stranger := env.Create(harness.App("second").Queue("small")), other.Create(harness.App("stranger").Queue("theirs"))
		waitObstacle(second, stoker.ReasonRequestNeverFits, "maximum capacity")
		waitObstacle(stranger, stoker.ReasonRequestNeverFits, "maximum capacity")
		Expect(second.Workload().Status.Conditions).To(BeEmpty(), "Kueue has set it aside")
		Expect(stranger.Condition(stoker.ConditionAdmitted).Message).NotTo(Or(ContainSubstring("first"), ContainSubstring("small")))

		first.Delete()
		Eventually(first.Workloads).Should(BeEmpty())
		third := env.Create(harness.App("third").Queue("small"))
		waitObstacle(third, stoker.ReasonRequestNeverFits, "maximum capacity")
		env.Operator.Kill()
		env.Operator.Restart()
		env.Proxy.WaitIdle()
		for _, app := range []*harness.Application{second, stranger, third} {
			Expect(app.Condition(stoker.ConditionAdmitted).Reason).To(Equal(stoker.ReasonRequestNeverFits))
			Expect(app.EventCounts()).To(And(
				HaveKeyWithValue(stoker.EventAdmissionPending, 1), HaveKeyWithValue(stoker.ReasonRequestNeverFits, 1)))
		}

		By("all learning that the queue has grown")
		small.SetCPU("2")
		Eventually(func() (reasons []string) {
			for _, app := range []*harness.Application{second, stranger, third} {
				reasons = append(reasons, app.Condition(stoker.ConditionAdmitted).Reason)
			}
			return reasons
		}).Should(ConsistOf(stoker.ReasonAdmitted, stoker.ReasonWaitingForQuota, stoker.ReasonWaitingForQuota))
	})

	It("all say what they wait for once their stopped queue has resumed", func() {
		env.Queue.Occupy("100")
		env.Queue.Update(func(spec *kueue.ClusterQueueSpec) { spec.StopPolicy = new(kueue.Hold) })
		apps := []*harness.Application{env.Create(harness.App("first").Queued()), env.Create(harness.App("second").Queued())}
		for _, app := range apps {
			app.WaitReason(stoker.ConditionAdmitted, stoker.ReasonQueueInactive)
		}
		env.Queue.Update(func(spec *kueue.ClusterQueueSpec) { spec.StopPolicy = new(kueue.None) })
		for _, app := range apps {
			waitExplained(app)
			Expect(app.EventCounts()).To(HaveKeyWithValue(stoker.EventAdmissionPending, 1))
		}
		expectOperatorIdle(env)
	})

	It("say that they wait their turn under StrictFIFO", func() {
		env.Queue.Update(func(spec *kueue.ClusterQueueSpec) { spec.QueueingStrategy = kueue.StrictFIFO })
		first, _ := createPending(env, harness.App("first"))
		second := env.Create(harness.App("second").Queued())
		Eventually(func() []string {
			return []string{first.Condition(stoker.ConditionAdmitted).Message, second.Condition(stoker.ConditionAdmitted).Message}
		}).Should(ContainElement(ContainSubstring("StrictFIFO")))
	})
})
