package integration

import (
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueconfig "sigs.k8s.io/kueue/apis/config/v1beta2"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/constants"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

const sparkApplicationFramework = "SparkApplication.v1beta2.sparkoperator.k8s.io"

// expectChargedOnce runs an application, and checks that Kueue's pod integration leaves its pods alone.
func expectChargedOnce(env *harness.Env, app *harness.Application) {
	GinkgoHelper()
	app.WaitReason(stoker.ConditionAdmitted, stoker.ReasonAdmitted)
	app.Run(2)
	Expect(app.Pods()).To(HaveEach(HaveField("Labels", Not(HaveKey(constants.ManagedByKueueLabelKey)))))
	Eventually(env.Workloads).Should(And(HaveLen(2), HaveEach(HaveField("Labels", HaveKey(stoker.GrantLabel)))))
}

var _ = Describe("A set-up that needs fixing", Label("quota"), func() {
	It("holds each application with a condition and a Warning that name the fix, and starts it once that is made", func() {
		env := harness.Start("--require-queue")
		small := env.CreateQueue(harness.NewQueue("small").Quota("1", "1Ti"))
		setLabel := func(key, value string) func(*harness.Application) {
			return func(app *harness.Application) {
				app.Update(func(a *v1beta2.SparkApplication) { metav1.SetMetaDataLabel(&a.ObjectMeta, key, value) })
			}
		}
		cases := []struct {
			app           *harness.AppBuilder
			reason, names string
			fix           func(*harness.Application)
		}{
			{harness.App("unlabelled"), stoker.ReasonQueueRequired, "Add the label " + kueueconstants.QueueLabel,
				setLabel(kueueconstants.QueueLabel, harness.MainQueue)},
			{harness.App("queue-to-come").Queue("later"), stoker.ReasonLocalQueueNotFound, "Create it",
				func(*harness.Application) { env.CreateQueue(harness.NewQueue("later").Quota("2", "1Ti")) }},
			{harness.App("queue-mistyped").Queue("mian"), stoker.ReasonLocalQueueNotFound, "correct the label " + kueueconstants.QueueLabel,
				setLabel(kueueconstants.QueueLabel, harness.MainQueue)},
			{harness.App("queue-impossible").Queue("Main_Queue"), stoker.ReasonInvalidKueueLabel, kueueconstants.QueueLabel,
				setLabel(kueueconstants.QueueLabel, harness.MainQueue)},
			{harness.App("time-limit").Queued().Label(kueueconstants.MaxExecTimeSecondsLabel, "1h"), stoker.ReasonInvalidKueueLabel,
				kueueconstants.MaxExecTimeSecondsLabel, setLabel(kueueconstants.MaxExecTimeSecondsLabel, "3600")},
			{harness.App("workload-class").Queued().Priority(env.Unique("later")), stoker.ReasonPriorityClassNotFound, env.Unique("later"),
				func(*harness.Application) { env.CreatePriority("later", 1) }},
			{harness.App("pod-class").Queued().With(func(s *v1beta2.SparkApplicationSpec) {
				s.Driver.PriorityClassName = new(env.Unique("pods"))
			}),
				stoker.ReasonPriorityClassNotFound, "priorityClassName", func(*harness.Application) {
					env.Add(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: env.Unique("pods")}, Value: 1})
				}},
			{harness.App("too-large").Queue("small"), stoker.ReasonRequestNeverFits, "maximum capacity",
				func(*harness.Application) { small.SetCPU("2") }},
			{harness.App("no-such-resource").Queued().With(func(s *v1beta2.SparkApplicationSpec) {
				s.Executor.GPU = &v1beta2.GPUSpec{Name: "nvidia.com/gpu", Quantity: 1}
			}), stoker.ReasonRequestNeverFits, "nvidia.com/gpu unavailable", func(app *harness.Application) {
				app.Update(func(a *v1beta2.SparkApplication) { a.Spec.Executor.GPU = nil })
			}},
		}
		for _, c := range cases {
			env.Create(c.app)
		}
		for _, c := range cases {
			app := env.Application(c.app.Obj().Name)
			By(app.Name)
			waitObstacle(app, c.reason, c.names)
			Expect(app.Status()).
				To(And(HaveField("Phase", stoker.PhaseQueued), HaveField("Reason", c.reason), HaveField("AppState", BeZero())))
			Expect(app.Pods()).To(BeEmpty())
			c.fix(app)
			app.WaitState(v1beta2.StateSubmitted)
			Expect(app.Condition(stoker.ConditionAdmitted)).To(harness.BeCondition(metav1.ConditionTrue, stoker.ReasonAdmitted))
			Expect(app.Events(c.reason)).To(HaveLen(1))
		}
	})

	It("warns of a queue that cannot take burst quota back, once a job bursts there", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").Queued().Dynamic(1, 10))
		app.Run(1)
		Expect(app.Condition(stoker.ConditionBurstReclaimable)).To(BeZero())

		app.Spark().AddExecutors(2)
		fix := HaveField("Message", ContainSubstring("withinClusterQueue to LowerPriority"))
		Expect(app.WaitReason(stoker.ConditionBurstReclaimable, stoker.ReasonBurstNotReclaimable)).
			To(And(fix, HaveField("Status", metav1.ConditionFalse)))
		waitGrants(app, 1, 2, 0)
		Expect(app.WaitEvent(stoker.ReasonBurstNotReclaimable)).To(And(fix, HaveField("Type", corev1.EventTypeWarning)))
		env.Proxy.WaitIdle()

		env.Queue.Update(func(spec *kueue.ClusterQueueSpec) {
			spec.Preemption.WithinClusterQueue = kueue.PreemptionPolicyLowerPriority
		})
		Expect(app.WaitReason(stoker.ConditionBurstReclaimable, stoker.ReasonBurstReclaimable).Status).To(Equal(metav1.ConditionTrue))
	})

	It("makes no pod beside a LocalQueue named default, whose pods Kueue would gate too, until that is gone", func() {
		env := harness.Start()
		queue := env.CreateQueue(harness.NewQueue("default").Quota("10", "1Ti"))
		queue.WaitActive()
		app := env.Create(harness.App("pi").Queued())
		waitObstacle(app, stoker.ReasonPodsGatedTwice, sparkApplicationFramework, "integrations.externalFrameworks")
		Expect(app.Drivers()).To(BeEmpty())
		Expect(app.HoldsQuota()).To(BeFalse())

		env.Delete(queue.Local)
		expectChargedOnce(env, app)
	})

	It("holds an unlabelled job beside a LocalQueue named default, where Kueue would charge only its driver", func() {
		env := harness.Start()
		queue := env.CreateQueue(harness.NewQueue("default").Quota("10", "1Ti"))
		queue.WaitActive()
		app, connect := env.Create(harness.App("pi")), newConnect(env, "sql")
		waitObstacle(app, stoker.ReasonQueueRequired, "LocalQueue named default", kueueconstants.QueueLabel)
		connect.await(stoker.PhaseQueued, stoker.ReasonQueueRequired)
		Expect(env.Pods()).To(BeEmpty())

		env.Delete(queue.Local)
		app.Run(1)
	})

	Describe("in Kueue's installation", Ordered, ContinueOnFailure, func() {
		var cluster *harness.Cluster
		BeforeAll(func() { cluster = harness.PrivateCluster(controlplane.Options{WithoutKueue: true}) })

		It("runs only unlabelled applications until Kueue is installed, and then queues the others with the default priority", func() {
			env := cluster.Start()
			env.Add(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "usual"}, Value: 42, GlobalDefault: true})
			app := env.Create(harness.App("queued").Queued())
			waitObstacle(app, stoker.ReasonKueueNotInstalled, "Install Kueue")
			env.Create(harness.App("plain")).Run(1)
			Expect(app.Pods()).To(BeEmpty())

			Expect(cluster.Plane.StartKueue(env.Ctx)).To(Succeed())
			env.CreateQueue(harness.NewQueue(harness.MainQueue).Quota("2", "1Ti"))
			app.Run(1)
			Expect(app.Workload().Spec).To(And(
				HaveField("PriorityClassRef", kueue.NewPodPriorityClassRef("usual")), HaveField("Priority", HaveValue(BeEquivalentTo(42)))))
		})

		It("waits while Kueue's own Spark integration is on, and takes over once it is off", func(ctx SpecContext) {
			Expect(cluster.Plane.StartKueue(ctx, controlplane.FeatureGate("SparkApplicationIntegration", true),
				controlplane.Integrations("sparkoperator.k8s.io/sparkapplication"))).To(Succeed())
			env := cluster.Start()
			app := env.Create(harness.App("pi").Queued())
			waitObstacle(app, stoker.ReasonKueueIntegrationEnabled, "sparkoperator.k8s.io/sparkapplication", "integrations.frameworks")
			Eventually(app.Get).Should(HaveField("Spec.Suspend", HaveValue(BeFalse())), "Kueue admits its own Workload")
			Eventually(app.Status).
				Should(And(HaveField("Phase", stoker.PhaseQueued), HaveField("Reason", stoker.ReasonKueueIntegrationEnabled)))
			Expect(app.Drivers()).To(BeEmpty())
			Expect(app.Workloads()).To(BeEmpty())
			held := env.Create(harness.App("held").Queued().Instances(2000)) // More memory than the queue has.
			waitObstacle(held, stoker.ReasonKueueIntegrationEnabled, "integrations.frameworks")
			held.WaitState(v1beta2.StateSuspended)

			Expect(cluster.Plane.StartKueue(ctx)).To(Succeed())
			Eventually(env.Workloads).ShouldNot(ContainElement(HaveField("Name", ContainSubstring("held"))),
				"Kueue left it suspended, with a Workload that it could still admit")
			expectChargedOnce(env, app)
		})

		It("withdraws a driver that Kueue's pod integration gated too, and starts it once Kueue knows the kind", func(ctx SpecContext) {
			manageAll := controlplane.KueueOption(func(c *kueueconfig.Configuration) { c.ManageJobsWithoutQueueName = true })
			Expect(cluster.Plane.StartKueue(ctx, manageAll)).To(Succeed())
			env := cluster.Start()
			// The dry runs of the queueing and of the launch tell nothing, so a driver is made.
			var made atomic.Bool
			untilDriver := func(r harness.Request) bool {
				made.CompareAndSwap(false, podCreates(r))
				return dryRuns(r) && !made.Load()
			}
			env.Proxy.Inject(harness.Fault{When: untilDriver, Status: http.StatusForbidden, Message: "exceeded quota"})
			app := env.Create(harness.App("pi").Queued())
			waitObstacle(app, stoker.ReasonPodsGatedTwice, sparkApplicationFramework)
			Eventually(app.Pods).Should(BeEmpty())
			Eventually(app.Workloads).Should(BeEmpty())
			Consistently(app.Pods).Should(BeEmpty())

			Expect(cluster.Plane.StartKueue(ctx, manageAll, controlplane.ExternalFrameworks(sparkApplicationFramework))).To(Succeed())
			app.WaitReason(stoker.ConditionAdmitted, stoker.ReasonAdmitted)
			app.Run(2)
			Expect(app.Pods()).To(HaveEach(HaveField("Labels", Not(HaveKey(constants.ManagedByKueueLabelKey)))))
			Expect(app.Drivers()).To(HaveLen(2))
			Expect(app.Status().ExecutionAttempts).To(BeEquivalentTo(1))

			By("holding an unlabelled job, whose pods Kueue now leaves alone")
			unlabelled := env.Create(harness.App("unlabelled"))
			waitObstacle(unlabelled, stoker.ReasonQueueRequired, "manageJobsWithoutQueueName", kueueconstants.QueueLabel)
			Expect(unlabelled.Drivers()).To(BeEmpty())
		})
	})
})
