package integration

import (
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("Elastic executors", Label("quota"), func() {
	It("reserves the floor however the executors are declared, gates them all, and bursts only beyond it", func() {
		env := harness.Start()
		const dynamic, streaming = "spark.dynamicAllocation.", "spark.streaming.dynamicAllocation."
		cases := []struct {
			app   *harness.AppBuilder
			floor int32
		}{
			{harness.App("static").Instances(2), 2},
			{harness.App("min-instances").Instances(5).With(func(s *v1beta2.SparkApplicationSpec) {
				s.Executor.MinInstances = new(int32(2))
			}), 2},
			{harness.App("field").Dynamic(2, 50), 2},
			{harness.App("field-from-zero").Dynamic(0, 50), 1},
			{harness.App("field-unbounded").Dynamic(2, 0).With(func(s *v1beta2.SparkApplicationSpec) {
				s.DynamicAllocation.MaxExecutors = nil
			}), 2},
			{harness.App("conf").Conf(dynamic+"enabled", "true").Conf(dynamic+"minExecutors", "2").Conf(dynamic+"maxExecutors", "50"), 2},
			{harness.App("conf-unbounded").Instances(3).Conf(dynamic+"enabled", "true"), 1},
			{harness.App("streaming").Conf(streaming+"enabled", "true").
				Conf(streaming+"minExecutors", "2").Conf(streaming+"maxExecutors", "50"), 2},
		}
		for _, c := range cases {
			env.Create(c.app.Queued())
		}
		for _, c := range cases {
			app := env.Application(c.app.Obj().Name)
			By(app.Name)
			app.WaitDriver()
			base := app.Workload()
			Expect(base.Spec.PodSets).To(HaveExactElements(HaveField("Count", int32(1)), HaveField("Count", c.floor)))
			Expect(app.Spark().Conf).To(HaveKeyWithValue("spark.kubernetes.allocation.maxPendingPods", strconv.Itoa(int(c.floor)+32)))
			Expect(app.Spark().Conf).To(HaveKeyWithValue("spark.executor.maxNumFailures", "2147483647"))

			names := app.Spark().AddExecutors(int(c.floor)+1, func(pod *corev1.Pod) { Expect(harness.Gated(pod)).To(BeTrue()) })
			waitGrants(app, c.floor, 1, 0)
			for _, name := range names[:c.floor] {
				Expect(waitReleased(env, name).Annotations).To(HaveKeyWithValue(stoker.WorkloadAnnotation, base.Name))
			}
			burst := burstOf(env, app, names[c.floor])()
			Expect(waitReleased(env, names[c.floor]).Annotations).To(HaveKeyWithValue(stoker.WorkloadAnnotation, burst.Name))
			Expect(burst.Spec.PodSets).To(HaveExactElements(HaveField("Count", int32(1))))
			Expect(burst.Spec.QueueName).To(Equal(base.Spec.QueueName))
			Expect(burst.Spec.Priority).To(HaveValue(BeNumerically("<", -1_000_000)))
			Expect(burst.Spec.PriorityClassRef).To(BeNil())
		}
		Expect(burstsEverMade(env)).To(HaveLen(len(cases)))

		By("a job without executors")
		local := env.Create(harness.App("local").Queued().Conf("spark.kubernetes.driver.master", "local[2]"))
		Expect(local.WaitWorkload().Spec.PodSets).To(HaveExactElements(HaveField("Name", BeEquivalentTo("driver"))))
	})

	It("charges an executor that application code enlarged for what it really requests", func() {
		env := harness.Start()
		env.CreateQueue(harness.NewQueue("tight").Quota("6", "1Ti").Preempting())
		app := env.Create(harness.App("pi").Queue("tight"))
		app.Run(0)

		large := app.Spark().AddExecutors(1, requestingCPU("3"))[0]
		waitGrants(app, 0, 1, 0)
		Expect(burstOf(env, app, large)().Status.Admission.PodSetAssignments[0].ResourceUsage).To(harness.BeCPUAndMemory("3", "1408Mi"))

		By("one for which there is no room, and one for which there never will be")
		waiting := append(app.Spark().AddExecutors(1, requestingCPU("2")), app.Spark().AddExecutors(1, requestingCPU("7"))...)
		Expect(app.WaitEvent(stoker.ReasonRequestNeverFits).Message).To(And(ContainSubstring(waiting[1]), ContainSubstring("cpu=7")))

		By("a smaller one, which fits the free slot")
		app.Spark().AddExecutors(1, requestingCPU("500m"))
		waitGrants(app, 1, 1, 2)
		for _, name := range waiting {
			Expect(harness.Gated(env.Pod(name))).To(BeTrue())
		}
		expectUndisturbed(app)
	})

	It("lets a small executor burst past larger ones that do not fit, and asks for no quota that would overflow", func() {
		env := harness.Start()
		env.CreateQueue(harness.NewQueue("tight").Quota("4", "1Ti").Preempting())
		app := env.Create(harness.App("pi").Queue("tight").Dynamic(1, 20))
		app.Run(1)
		absurd := app.Spark().AddExecutors(1, requestingCPU("18446744073708551.616"))[0]
		Expect(app.WaitEvent(stoker.ReasonRequestNeverFits).Message).To(And(ContainSubstring(absurd), ContainSubstring("100k")))
		Expect(burstsEverMade(env)).To(BeEmpty())

		app.Spark().AddExecutors(5, requestingCPU("7"))
		app.Spark().AddExecutors(4, requestingCPU("3"))
		Eventually(app.Bursts).Should(HaveLen(8))
		app.Spark().AddExecutors(1)
		waitGrants(app, 1, 1, 10)
	})

	It("applies the limit on failures to executors that status does not list", func() {
		env := harness.Start("--max-tracked-executor-per-app=0")
		env.Kubelet.AutoFinish()
		app := env.Create(harness.App("pi").Queued())
		app.Run(0)
		for failures := range int32(4) {
			Expect(app.State()).To(Equal(v1beta2.StateRunning))
			executor := app.Spark().AddExecutors(1)[0]
			env.Kubelet.Run(executor)
			Eventually(app.Status).Should(HaveField("LastExecutorID", int64(failures+1)))
			env.Kubelet.Exit(executor, 1)
			Eventually(app.Status).Should(HaveField("ExecutorFailures", failures+1))
		}
		Expect(app.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(ContainSubstring("4 executors failed"))
	})

	It("grows to the quota and no further with few bursts pending, and gives each back when its pod has stopped", func() {
		env := harness.Start("--max-pending-bursts=2")
		queue := env.CreateQueue(harness.NewQueue("tight").Quota("4", "1Ti").Preempting())
		app := env.Create(harness.App("pi").Queue("tight").Dynamic(1, 100))
		running := app.Run(3)
		app.Spark().AddExecutors(9)
		waitGrants(app, 1, 2, 9)
		Eventually(app.Bursts).Should(HaveLen(4))
		Consistently(app.Bursts).Should(HaveLen(4))

		By("scaling down: the quota outlives the pod")
		burst := burstOf(env, app, running[2])
		env.Delete(env.Pod(running[2]))
		waitGrants(app, 1, 1, 9)
		Expect(harness.Admitted(burst())).To(BeTrue())
		env.Kubelet.Finish(running[2])
		Eventually(burst).Should(BeNil())
		waitGrants(app, 1, 2, 8)

		By("a waiting executor takes the slot that another leaves")
		env.Kubelet.Exit(running[0], 0)
		waitGrants(app, 1, 2, 7)

		By("more quota")
		queue.SetCPU("7")
		waitGrants(app, 1, 5, 4)
		Eventually(app.Bursts).Should(HaveLen(7))

		By("Spark gives up on those that wait")
		for _, pod := range app.Executors() {
			if harness.Gated(&pod) {
				env.Delete(&pod)
			}
		}
		waitGrants(app, 1, 5, 0)
		Eventually(app.Bursts).Should(HaveLen(5))

		env.Kubelet.AutoFinish()
		app.Exit(0)
		app.WaitState(v1beta2.StateCompleted)
		Eventually(app.Bursts).Should(BeEmpty())
		Eventually(app.HoldsQuota).Should(BeFalse())
	})

	It("keeps every binding across a restart, and gives no slot away twice", func() {
		env := harness.Start()
		env.CreateQueue(harness.NewQueue("tight").Quota("4", "1Ti").Preempting())
		app := env.Create(harness.App("pi").Queue("tight").Dynamic(2, 10))
		app.Run(3)
		bindings := func() map[string]string {
			found := map[string]string{}
			for _, pod := range app.Executors() {
				if !harness.Gated(&pod) {
					found[pod.Name] = pod.Annotations[stoker.WorkloadAnnotation]
				}
			}
			return found
		}
		before := bindings()
		Expect(before).To(HaveLen(3))

		env.Operator.Kill()
		app.Spark().AddExecutors(2)
		env.Operator.Restart()
		waitGrants(app, 2, 1, 2)
		Eventually(app.Bursts).Should(HaveLen(3))
		Consistently(bindings).Should(Equal(before))
		Expect(burstsEverMade(env)).To(HaveLen(3))
	})

	It("asks for no burst for an executor whose slot the cache does not show yet", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").Queued())
		app.Run(0)
		binding := env.Proxy.Inject(harness.Fault{When: harness.On("patch", "pods"), Hold: true})
		executor := app.Spark().AddExecutors(1)[0]
		Eventually(binding.Hits).Should(Equal(1))
		stale := env.Proxy.Freeze("pods")
		binding.Remove()
		waitReleased(env, executor)

		app.Update(func(a *v1beta2.SparkApplication) {
			metav1.SetMetaDataAnnotation(&a.ObjectMeta, "example.com/wake", "up")
		})
		env.Proxy.WaitIdle()
		stale.Remove()
		waitGrants(app, 1, 0, 0)
		Expect(burstsEverMade(env)).To(BeEmpty())
	})

	It("lets bursts land on another flavor than the base", func() {
		env := harness.Start()
		spot := corev1.Toleration{Key: "example.com/spot", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
		env.CreateQueue(harness.NewQueue("mixed").Preempting().
			Flavor("steady", "2", "1Ti", kueue.ResourceFlavorSpec{NodeLabels: map[string]string{"example.com/pool": "steady"}}).
			Flavor("spot", "8", "1Ti", kueue.ResourceFlavorSpec{
				NodeLabels: map[string]string{"example.com/pool": "spot"}, Tolerations: []corev1.Toleration{spot},
			}))
		app := env.Create(harness.App("pi").Queue("mixed").Dynamic(1, 10))
		names := app.Run(2)

		floor, burst := env.Pod(names[0]), env.Pod(names[1])
		Expect(floor.Spec.NodeSelector).To(Equal(map[string]string{"example.com/pool": "steady"}))
		Expect(floor.Spec.Tolerations).NotTo(ContainElement(spot))
		Expect(floor.Labels).To(HaveKeyWithValue(stoker.GrantLabel, stoker.GrantBase))
		Expect(burst.Spec.NodeSelector).To(Equal(map[string]string{"example.com/pool": "spot"}))
		Expect(burst.Spec.Tolerations).To(ContainElement(spot))
		Expect(burst.Labels).To(HaveKeyWithValue(stoker.GrantLabel, stoker.GrantBurst))
	})

	It("fails the attempt when more executors crash than Spark would allow, unless the user set the limit", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		crash := func(app *harness.Application, times int32) {
			GinkgoHelper()
			before := app.Status().ExecutorFailures
			for _, name := range app.Spark().AddExecutors(int(times)) {
				env.Kubelet.Exit(name, 1)
			}
			Eventually(app.Status).Should(HaveField("ExecutorFailures", before+times))
		}
		own := env.Create(harness.App("own-limit").Queued().Conf("spark.executor.maxNumFailures", "10"))
		own.Run(0)
		Expect(own.Spark().Conf).To(HaveKeyWithValue("spark.executor.maxNumFailures", "10"))
		crash(own, 4)

		app := env.Create(harness.App("pi").Queued())
		app.Run(0)
		crash(app, 3)
		Expect(app.State()).To(Equal(v1beta2.StateRunning))
		crash(app, 1)
		Expect(app.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(ContainSubstring("4 executors failed"))
		Expect(outcomesOf(app)()).To(HaveExactElements(v1beta2.OutcomeExecutorFailures))
		Eventually(app.HoldsQuota).Should(BeFalse())
		Expect(own.State()).To(Equal(v1beta2.StateRunning))
	})
})

var _ = Describe("Burst quota that Kueue takes back", Label("quota"), func() {
	It("goes to a job that arrives, costs only executors, and counts toward no failure limit", func() {
		env := harness.Start()
		env.CreateQueue(harness.NewQueue("tight").Quota("6", "1Ti").Preempting())
		// One instance makes the failure limit 3.
		app := env.Create(harness.App("first").Queue("tight"))
		names := app.Run(5)
		waitGrants(app, 1, 4, 0)

		second := env.Create(harness.App("second").Queue("tight").Instances(3))
		Eventually(terminatingExecutors(app)).Should(ConsistOf(names[1:]))
		Consistently(second.HoldsQuota).Should(BeFalse(), "the executors have not stopped yet")
		env.Kubelet.Finish(names[1:]...)
		second.Run(0)
		waitGrants(app, 1, 0, 0)
		Expect(app.WaitEvent(stoker.EventBurstLost).Message).To(And(
			ContainSubstring(kueue.WorkloadEvictedByPreemption), HaveSuffix("the latest for SparkApplication second.")))
		Expect(app.Status().Kueue.BurstBackoff).To(BeNil())
		expectUndisturbed(app)

		By("growing again once the second job is done")
		app.Spark().AddExecutors(2)
		waitGrants(app, 1, 0, 2)
		second.Exit(0)
		waitGrants(app, 1, 2, 0)
	})

	It("goes back to the queue in the cohort that lent it", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		env.CreateQueue(harness.NewQueue("borrower").Quota("2", "1Ti").Preempting().Cohort("all"))
		env.CreateQueue(harness.NewQueue("lender").Quota("2", "1Ti").Preempting().Cohort("all")).WaitActive()
		app := env.Create(harness.App("pi").Queue("borrower").Dynamic(1, 10))
		app.Run(3)

		env.Create(harness.App("owner").Queue("lender")).WaitDriver()
		waitGrants(app, 1, 0, 0)
		expectUndisturbed(app)
	})

	DescribeTable("costs its executor, and holds new bursts back for a while",
		func(reason string, lose func(*harness.Env, func() *kueue.Workload)) {
			env := harness.Start()
			createCheckedQueue(env)
			app := env.Create(harness.App("pi").Queue("checked").Dynamic(1, 10))
			answerCheck(env, app.Workload, kueue.CheckStateReady)
			app.Run(1)
			executor := app.Spark().AddExecutors(1)[0]
			burst := burstOf(env, app, executor)
			answerCheck(env, burst, kueue.CheckStateReady)
			env.Kubelet.Run(executor)

			lose(env, burst)
			env.Kubelet.Finish(executor)
			Eventually(burst).Should(BeNil())
			Expect(app.WaitEvent(stoker.EventBurstLost).Message).To(ContainSubstring("(" + reason + ")"))
			Eventually(app.Status).Should(HaveField("Kueue.BurstBackoff", HaveField("Losses", int32(1))))
			waitGrants(app, 1, 0, 0)
			expectUndisturbed(app)
		},
		Entry("when a check says to retry", kueue.WorkloadEvictedByAdmissionCheck, func(env *harness.Env, burst func() *kueue.Workload) {
			answerCheck(env, burst, kueue.CheckStateRetry)
		}),
		Entry("when a check rejects it", "DeactivatedDueToAdmissionCheck", func(env *harness.Env, burst func() *kueue.Workload) {
			answerCheck(env, burst, kueue.CheckStateRejected)
		}),
		Entry("when it is deactivated", kueue.WorkloadDeactivated, func(env *harness.Env, burst func() *kueue.Workload) {
			env.Patch(burst(), `{"spec":{"active":false}}`)
		}),
		Entry("when it is deleted", stoker.ReasonWorkloadDeleted, func(env *harness.Env, burst func() *kueue.Workload) {
			env.Delete(burst())
		}),
		Entry("when it is deleted in spite of its finalizer", stoker.ReasonWorkloadDeleted, func(
			env *harness.Env, burst func() *kueue.Workload,
		) {
			env.Excuse(harness.QuotaOutlivesPods)
			Eventually(burst).Should(havePodsReady(metav1.ConditionTrue, kueue.WorkloadStarted))
			env.Patch(burst(), `{"metadata":{"finalizers":null}}`)
			env.Delete(burst())
		}),
	)

	It("costs nothing while the executor is still gated, and is asked for again after the backoff", func() {
		env := harness.Start()
		createCheckedQueue(env)
		app := env.Create(harness.App("pi").Queue("checked").Dynamic(1, 10))
		answerCheck(env, app.Workload, kueue.CheckStateReady)
		app.Run(1)
		executor := app.Spark().AddExecutors(1)[0]
		burst := burstOf(env, app, executor)

		answerCheck(env, burst, kueue.CheckStateRejected)
		Eventually(app.Status).Should(HaveField("Kueue.BurstBackoff", Not(BeNil())))
		until := app.Status().Kueue.BurstBackoff.Until
		Eventually(burstsEverMade).WithArguments(env).WithPolling(harness.Quiet / 2).Should(HaveLen(2))
		Expect(burst().CreationTimestamp.Time).To(BeTemporally(">=", until.Time))
		Expect(harness.Gated(env.Pod(executor))).To(BeTrue())
		answerCheck(env, burst, kueue.CheckStateReady)
		waitGrants(app, 1, 1, 0)
	})
})
