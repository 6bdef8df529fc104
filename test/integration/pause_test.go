package integration

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

func keepDriver(spec *v1beta2.SparkApplicationSpec) { spec.SuspendPolicy = stoker.SuspendKeepDriver }

func waitPhase(app *harness.Application, phase string) v1beta2.SparkApplicationStatus {
	GinkgoHelper()
	Eventually(app.Status).Should(And(HaveField("ObservedGeneration", app.Get().Generation), HaveField("Phase", phase)))
	return app.Status()
}

func floorsOf(env *harness.Env) func() []kueue.Workload {
	return func() []kueue.Workload {
		return env.Workloads(client.MatchingLabels{stoker.GrantLabel: stoker.GrantFloor})
	}
}

var _ = Describe("Pausing", Label("quota"), func() {
	podsAreReady := HaveField("Status.Conditions",
		ContainElement(And(HaveField("Type", kueue.WorkloadPodsReady), HaveField("Status", metav1.ConditionTrue))))

	It("frees all quota but the driver's once the executors have stopped, and goes on in the same driver, again and again", func() {
		env := harness.Start()
		env.Queue.SetCPU("4")
		DeferCleanup(env.Kubelet.AutoRun())
		editor := pluginTenant(env, "editor")
		app := env.Create(harness.App("pi").Queued().Dynamic(2, 9))
		app.WaitState(v1beta2.StateRunning)
		executors := app.Spark().AddExecutors(3)
		waitGrants(app, 2, 1, 0)
		app.Spark().AddExecutors(1)
		waitGrants(app, 2, 1, 1)
		Eventually(app.Executors).Should(ContainElements(slices.Repeat([]OmegaMatcher{HaveField("Status.Phase", corev1.PodRunning)}, 3)))

		Expect(editor.succeeds("suspend pi --keep-driver")).To(Equal("pi paused\n"))
		env.Kubelet.WaitTerminating(executors...)
		env.Kubelet.Finish(executors[1:]...)
		env.Operator.Restart()
		Consistently(func(g Gomega) {
			g.Expect(app.Status().Phase).To(Equal(stoker.PhasePausing))
			g.Expect(app.Workload().Status.ReclaimablePods).To(BeEmpty())
		}).Should(Succeed())
		env.Kubelet.AutoFinish()
		status := waitPhase(app, stoker.PhasePaused)
		Expect(status.AppState.State).To(Equal(v1beta2.StateRunning))
		Expect(status.Kueue.Requests).To(harness.BeCPUAndMemory("1", "1408Mi"))
		Expect(app.Workloads()).To(ConsistOf(podsAreReady))
		Expect(app.WaitEvent(stoker.EventSuspendHeld).Message).To(And(
			ContainSubstring("Released: cpu=2, memory=2816Mi for 2 executors"), ContainSubstring("Kept: cpu=1, memory=1408Mi for 1 driver"),
			ContainSubstring("recomputes the stages")))

		By("letting another job have that quota, while Spark's replacements stay gated")
		free := env.Queue.Occupy("3")
		app.Spark().AddExecutors(2)
		waitGrants(app, 0, 0, 3)
		Expect(editor.succeeds("status pi")).To(And(ContainSubstring("is PAUSED"), ContainSubstring("given back for a pause")))

		By("waiting for the floor, and asking for no burst meanwhile")
		editor.succeeds("resume pi --wait")
		Eventually(app.Condition).WithArguments(stoker.ConditionReady).Should(And(
			harness.BeCondition(metav1.ConditionFalse, stoker.ReasonWaitingForQuota),
			HaveField("Message", ContainSubstring("insufficient unused quota"))))
		Expect(editor.succeeds("status pi")).To(And(ContainSubstring("is RESUMING"), MatchRegexp("Floor .*awaited.*number 1 of")))
		expectOperatorIdle(env)
		Expect(app.Bursts()).To(BeEmpty())
		free()
		waitGrants(app, 2, 1, 0)
		Eventually(floorsOf(env)).Should(ConsistOf(podsAreReady))
		Expect(waitPhase(app, stoker.PhaseRunning).Kueue.Requests).To(harness.BeCPUAndMemory("3", "4224Mi"))

		By("a second time")
		editor.succeeds("suspend pi --wait")
		Expect(app.Workloads()).To(HaveLen(1))
		app.Spark().AddExecutors(2)
		app.Resume()
		waitGrants(app, 2, 0, 0)
		expectUndisturbed(app)

		app.Exit(0)
		app.WaitState(v1beta2.StateCompleted)
		Eventually(floorsOf(env)).Should(BeEmpty())
		Eventually(app.EventCounts).Should(And(HaveKeyWithValue(stoker.EventSuspendHeld, 2),
			HaveKeyWithValue(stoker.EventAdmissionPending, 3), HaveKeyWithValue(stoker.EventAdmitted, 3)))
		Expect(app.Events()).NotTo(ContainElement(And(
			HaveField("Type", corev1.EventTypeWarning), HaveField("Reason", Not(Equal(stoker.ReasonBurstNotReclaimable))))))
	})

	It("loses only executors with the floor Workload, and gets a whole base back after an eviction", func() {
		env := harness.Start()
		autoKubelet(env)
		queue := env.CreateQueue(harness.NewQueue("small").Quota("3", "1Ti").Preempting())
		app := env.Create(harness.App("pi").Queue("small").Instances(2).With(keepDriver))
		app.WaitState(v1beta2.StateRunning)
		app.Suspend()
		waitPhase(app, stoker.PhasePaused)
		app.Resume()
		app.Spark().AddExecutors(2)
		waitGrants(app, 2, 0, 0)
		base, first := app.Workload(), floorsOf(env)()[0]

		urgent := queue.Submit("2", 100)
		Expect(app.WaitEvent(stoker.EventEvicted).Message).To(And(ContainSubstring(first.Name), ContainSubstring("The driver runs on")))
		Eventually(floorsOf(env)).Should(ConsistOf(HaveField("Name", Not(Equal(first.Name)))))
		Expect(waitPhase(app, stoker.PhaseResuming).Kueue.Requests).To(harness.BeCPUAndMemory("1", "1408Mi"))
		app.Spark().AddExecutors(2)
		env.Delete(urgent)
		waitGrants(app, 2, 0, 0)
		expectUndisturbed(app)

		By("an eviction of the base")
		urgent = queue.Submit("3", 100)
		Expect(waitYielded(env, base).Status.ReclaimablePods).To(BeEmpty())
		Eventually(floorsOf(env)).Should(BeEmpty())
		env.Delete(urgent)
		Eventually(app.Drivers).Should(HaveLen(2))
		app.WaitState(v1beta2.StateRunning)
		app.Spark().AddExecutors(2)
		waitGrants(app, 2, 0, 0)
		Expect(app.Status().Kueue).To(And(HaveField("WorkloadUID", base.UID), HaveField("Floor", BeNil())))

		By("an eviction during a pause")
		app.Suspend()
		waitPhase(app, stoker.PhasePaused)
		queue.Submit("3", 100)
		app.WaitState(v1beta2.StateSuspended)
		Expect(app.Workloads()).To(BeEmpty())
		Expect(app.Condition(stoker.ConditionSuspended)).To(harness.BeCondition(metav1.ConditionTrue, stoker.ReasonSuspended))
	})

	It("stops the driver too if the policy changes, the driver has not started, or the job has no queue", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		paused := env.Create(harness.App("paused").Queued().With(keepDriver))
		unqueued := env.Create(harness.App("unqueued").With(keepDriver))
		starting := env.Create(harness.App("starting").Queued().With(keepDriver))
		paused.Run(1)
		unqueued.Run(1)
		starting.WaitState(v1beta2.StateSubmitted)
		editor := pluginTenant(env, "editor")
		Expect(editor.cannot("suspend unqueued --keep-driver")).To(ContainSubstring("does not run under a queue"))

		editor.succeeds("suspend --all --wait")
		Expect(paused.Status().Phase).To(Equal(stoker.PhasePaused))
		Expect(starting.State()).To(Equal(v1beta2.StateSuspended))
		Expect(unqueued.State()).To(Equal(v1beta2.StateSuspended))
		Expect(unqueued.WaitEvent(stoker.EventCannotPause)).To(HaveField("Type", corev1.EventTypeWarning))

		editor.succeeds("suspend paused --keep-driver=false --wait")
		Expect(paused.State()).To(Equal(v1beta2.StateSuspended))
		Expect(outcomesOf(paused)()).To(HaveExactElements(v1beta2.OutcomeSuspended))
		Eventually(paused.EventCounts).Should(And(HaveKeyWithValue(stoker.EventSuspendHeld, 2), Not(HaveKey(stoker.EventCannotPause))))
	})

	It("keeps a Connect server, whose next restart needs a new base", func() {
		env := harness.Start()
		autoKubelet(env)
		connect := newConnect(env, "sql", inMainQueue)
		connect.awaitRunning()
		server, base := env.Pod("sql-server"), connect.base()
		spark := env.Driver(server.Name)
		spark.AddExecutors(1)
		Eventually(connect.grants).Should(Equal(stoker.Grants{Floor: 1}))

		connect.edit(`spec: {suspend: true, suspendPolicy: KeepDriver}`)
		connect.await(stoker.PhasePaused, stoker.ReasonPaused)
		spark.AddExecutors(1)
		Eventually(connect.grants).Should(Equal(stoker.Grants{Waiting: 1}))
		Expect(connect.get().Status.State).To(Equal(v1alpha1.StateReady))
		connect.edit(`spec: {suspend: false, suspendPolicy: StopAll}`)
		connect.awaitRunning()
		Eventually(connect.grants).Should(Equal(stoker.Grants{Floor: 1}))
		Expect(env.Pod(server.Name)).To(And(HaveField("UID", server.UID), HaveField("DeletionTimestamp", BeNil())))
		Expect(connect.eventCounts()).NotTo(HaveKey(stoker.EventDegraded))

		env.Delete(server)
		Eventually(connect.podUIDs).Should(And(HaveLen(1), HaveKeyWithValue(server.Name, Not(Equal(server.UID)))))
		connect.awaitRunning()
		Expect(env.Workloads(connect.owned())).To(ConsistOf(And(
			HaveField("UID", Not(Equal(base.UID))), HaveField("Status.ReclaimablePods", BeEmpty()))))
	})
})
