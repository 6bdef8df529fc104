package integration

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

// kueueRetry outlasts the second for which Kueue collects changes before it tries waiting Workloads again.
const kueueRetry = 2 * time.Second

// startHungry runs a job whose driver creates this many executors, of which those with quota run.
func startHungry(env *harness.Env, b *harness.AppBuilder, executors int) *harness.Application {
	GinkgoHelper()
	app := env.Create(b.Dynamic(1, 100))
	app.WaitState(v1beta2.StateRunning)
	app.Spark().AddExecutors(executors)
	return app
}

// withQuota counts each job's executors that have quota.
func withQuota(apps ...*harness.Application) func() []int32 {
	return func() []int32 {
		counts := make([]int32, len(apps))
		for i, app := range apps {
			if status := app.Status().Kueue; status != nil && status.Grants != nil {
				counts[i] = status.Grants.Floor + status.Grants.Burst
			}
		}
		return counts
	}
}

// preemptedBursts counts those that Kueue has ever preempted.
func preemptedBursts(env *harness.Env) int {
	seen := sets.New[types.UID]()
	for _, change := range env.Journal.Changes() {
		w, ok := change.Object.(*kueue.Workload)
		if ok && w.Labels[stoker.GrantLabel] == stoker.GrantBurst &&
			meta.IsStatusConditionTrue(w.Status.Conditions, kueue.WorkloadPreempted) {
			seen.Insert(w.UID)
		}
	}
	return len(seen)
}

// expectEven waits for these numbers of executors, and checks that they last, and that every job still wants more.
func expectEven(env *harness.Env, apps []*harness.Application, counts ...int32) {
	GinkgoHelper()
	Eventually(withQuota(apps...)).Should(Equal(counts))
	before := preemptedBursts(env)
	Consistently(withQuota(apps...), kueueRetry).Should(Equal(counts))
	Expect(preemptedBursts(env)).To(Equal(before))
	for _, app := range apps {
		Expect(app.Status().Kueue.Grants.Waiting).To(BeNumerically(">", 0), app.Name)
		expectUndisturbed(app)
	}
}

var _ = Describe("Fair shares", Label("quota"), func() {
	It("even out equal jobs, and preempt nothing when an executor ends or the quota grows", func() {
		env := harness.Start()
		autoKubelet(env)
		queue := env.CreateQueue(harness.NewQueue("shared").Quota("12", "1Ti").Preempting())
		first := startHungry(env, harness.App("first").Queue("shared"), 14)
		waitGrants(first, 1, 10, 3)
		apps := []*harness.Application{
			first, startHungry(env, harness.App("second").Queue("shared"), 8), startHungry(env, harness.App("third").Queue("shared"), 8),
		}
		expectEven(env, apps, 3, 3, 3)
		expectOperatorIdle(env)
		preempted := preemptedBursts(env)

		By("each job's highest burst ends")
		for _, app := range apps {
			highest := slices.MaxFunc(app.Bursts(), func(a, b kueue.Workload) int { return int(*a.Spec.Priority - *b.Spec.Priority) })
			env.Kubelet.Exit(highest.Annotations[stoker.Prefix+"pod"], 0)
			Eventually(app.Bursts).ShouldNot(ContainElement(HaveField("UID", highest.UID)))
			first.Spark().AddExecutors(1)
			// This also lets Kueue's retry pass. If that came before the next job's bursts had moved up, another job could get the quota.
			expectEven(env, apps, 3, 3, 3)
		}
		queue.SetCPU("15")
		expectEven(env, apps, 4, 4, 4)
		Expect(preemptedBursts(env)).To(Equal(preempted))
	})

	const gpu = "example.com/gpu"
	executorsOf := func(edit func(*v1beta2.ExecutorSpec)) func(*v1beta2.SparkApplicationSpec) {
		return func(spec *v1beta2.SparkApplicationSpec) { edit(&spec.Executor) }
	}
	DescribeTable("even out by size",
		func(queue *harness.QueueBuilder, size func(*v1beta2.ExecutorSpec, int32)) {
			env := harness.Start()
			autoKubelet(env)
			env.CreateQueue(queue.Preempting())
			sized := func(name string, units int32) *harness.AppBuilder {
				return harness.App(name).Queue("shared").With(executorsOf(func(e *v1beta2.ExecutorSpec) { size(e, units) }))
			}
			large := startHungry(env, sized("large", 3), 6)
			Eventually(withQuota(large)).Should(HaveExactElements(int32(4)))
			expectEven(env, []*harness.Application{large, startHungry(env, sized("small", 1), 8)}, 2, 6)
		},
		// Each queue has room for two drivers and 12 units.
		Entry("when CPU is scarce", harness.NewQueue("shared").Quota("14", "1Ti"),
			func(e *v1beta2.ExecutorSpec, units int32) { e.Cores = &units }),
		Entry("when memory is scarce", harness.NewQueue("shared").Quota("100", "125Gi"),
			func(e *v1beta2.ExecutorSpec, units int32) {
				e.Memory, e.MemoryOverhead = new(resource.NewQuantity(int64(10*units-1)<<30, resource.BinarySI).String()), new("1g")
			}),
		Entry("when GPUs are scarce", harness.NewQueue("shared").Quota("100", "1Ti").Resource(gpu, "12"),
			func(e *v1beta2.ExecutorSpec, units int32) {
				e.GPU = &v1beta2.GPUSpec{Name: gpu, Quantity: int64(units)}
			}),
	)

	It("take in the bursts of a release that gave them all one priority", func() {
		env := harness.Start()
		autoKubelet(env)
		env.CreateQueue(harness.NewQueue("shared").Quota("8", "1Ti").Preempting())
		late := startHungry(env, harness.App("late").Queue("shared"), 1)
		// This job has nothing pending, so only its admitted bursts change. By itself, that wakes no waiting Workload in Kueue.
		early := startHungry(env, harness.App("early").Queue("shared"), 5)
		waitGrants(early, 1, 4, 0)
		env.Proxy.WaitIdle()
		env.Operator.Stop()
		for _, burst := range early.Bursts() {
			env.Patch(&burst, `{"spec":{"priority":-1000000}}`)
		}
		late.Spark().AddExecutors(4)

		By("the late job asks before the early one's bursts are ranked")
		ranking := env.Proxy.Inject(harness.Fault{When: harness.On("patch", "workloads"), Hold: true})
		env.Operator.Restart()
		Eventually(late.Bursts).Should(And(HaveLen(4), HaveEach(HaveField("Status.Conditions", Not(BeEmpty())))))
		Consistently(withQuota(early, late), kueueRetry).Should(HaveExactElements(int32(5), int32(1)))
		ranking.Remove()
		Eventually(withQuota(early, late)).Should(HaveExactElements(int32(3), int32(3)))
		Expect(preemptedBursts(env)).To(Equal(2))
	})

	It("keep BurstReclaimable true to the policies of the queue and of those that lend to it", func() {
		env := harness.Start()
		own := env.CreateQueue(harness.NewQueue("own").Quota("3", "1Ti").Preempting().Cohort("all"))
		lender := env.CreateQueue(harness.NewQueue("lender").Quota("3", "1Ti").Cohort("all"))
		app := env.Create(harness.App("pi").Queue("own").Dynamic(1, 10))
		app.Run(2)
		expect := func(status metav1.ConditionStatus, words string) {
			GinkgoHelper()
			Eventually(app.Condition).WithArguments(stoker.ConditionBurstReclaimable).
				Should(And(HaveField("Status", status), HaveField("Message", ContainSubstring(words))))
		}
		expect(metav1.ConditionFalse, lender.Cluster.Name+" cannot take back")
		Expect(app.WaitEvent(stoker.ReasonBurstNotReclaimable).Type).To(Equal(corev1.EventTypeWarning))

		lender.Update(func(spec *kueue.ClusterQueueSpec) { spec.Preemption.ReclaimWithinCohort = kueue.PreemptionPolicyAny })
		expect(metav1.ConditionTrue, "can take burst quota back")

		own.Update(func(spec *kueue.ClusterQueueSpec) {
			spec.AdmissionScope = &kueue.AdmissionScope{AdmissionMode: kueue.UsageBasedAdmissionFairSharing}
		})
		expect(metav1.ConditionFalse, "admission fair sharing")
	})
})
