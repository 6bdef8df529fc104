package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("Queueing", func() {
	var env *harness.Env
	BeforeEach(func() { env = harness.Start() })

	It("holds an application with no pod and no state until Kueue admits it, and finishes its Workload after its pods", func() {
		app, free := createPending(env, harness.App("pi"))
		Expect(app.Pods()).To(BeEmpty())
		Expect(app.Status()).To(And(
			HaveField("Phase", stoker.PhaseQueued), HaveField("Reason", stoker.ReasonWaitingForQuota),
			HaveField("Kueue.Workload", app.Workload().Name), HaveField("Kueue.LocalQueue", harness.MainQueue),
			HaveField("Kueue.QueuedTime", Not(BeNil())), HaveField("Kueue.AdmittedTime", BeNil()),
		))
		Expect(metav1.GetControllerOf(app.Workload()).UID).To(Equal(app.UID))
		for _, version := range app.History()[1:] {
			Expect(string(version)).To(ContainSubstring(`"applicationState":{}`))
		}

		By("admitting it")
		free()
		status := app.WaitState(v1beta2.StateSubmitted)
		Expect(app.Phases()).To(HaveExactElements(stoker.PhaseQueued, "SUBMITTED"))
		Expect(status.Kueue).To(And(HaveField("ClusterQueue", env.Queue.Cluster.Name), HaveField("AdmittedTime", Not(BeNil()))))
		Expect(app.Condition(stoker.ConditionAdmitted)).To(harness.BeCondition(metav1.ConditionTrue, stoker.ReasonAdmitted))
		executors := app.Run(1)
		Expect(env.Workloads()).To(HaveLen(1), "Kueue's pod integration must not charge the pods again")

		By("completing while an executor is still stopping")
		app.Exit(0)
		app.WaitState(v1beta2.StateCompleted)
		env.Kubelet.WaitTerminating(executors...)
		Consistently(app.HoldsQuota).Should(BeTrue())
		env.Kubelet.Finish(executors...)
		Eventually(func() *kueue.Workload { return &app.Workloads()[0] }).Should(And(
			harness.HaveCondition(kueue.WorkloadFinished, metav1.ConditionTrue, kueue.WorkloadFinishedReasonSucceeded),
			HaveField("Finalizers", BeEmpty())))
		env.Queue.Occupy("100")
	})

	It("learns of admission through its watch on labelled Workloads, and in no other way", func() {
		app, free := createPending(env, harness.App("pi"))
		env.Proxy.WaitIdle()
		Expect(env.Proxy.Requests(harness.On("watch", "workloads"))).To(HaveEach(HaveField("URL", ContainSubstring("labelSelector="))))

		stale := env.Proxy.Freeze("workloads")
		free()
		Eventually(app.HoldsQuota).Should(BeTrue())
		Consistently(app.Driver, 3*time.Second).Should(BeNil())
		stale.Remove()
		Eventually(app.Driver, promptly).ShouldNot(BeNil())
	})

	It("admits the next application when the first is done", func() {
		env.Queue.SetCPU("2")
		first := env.Create(harness.App("first").Queued())
		first.Run(0)
		second := env.Create(harness.App("second").Queued())
		waitExplained(second)
		first.Exit(0)
		second.Run(1)
	})

	DescribeTable("requests what the real pods request", func(b *harness.AppBuilder, driver, executor [2]string) {
		app := env.Create(b.Queued().Instances(2))
		executors := app.Run(2)
		sets := app.Workload().Spec.PodSets
		Expect(sets).To(HaveExactElements(
			And(HaveField("Name", BeEquivalentTo("driver")), HaveField("Count", BeEquivalentTo(1))),
			And(HaveField("Name", BeEquivalentTo("executor")), HaveField("Count", BeEquivalentTo(2)))))
		for _, spec := range []corev1.PodSpec{sets[0].Template.Spec, app.Driver().Spec} {
			Expect(harness.Requests(spec)).To(harness.BeCPUAndMemory(driver[0], driver[1]))
		}
		for _, spec := range []corev1.PodSpec{sets[1].Template.Spec, env.Pod(executors[0]).Spec} {
			Expect(harness.Requests(spec)).To(harness.BeCPUAndMemory(executor[0], executor[1]))
		}
		Expect(app.Bursts()).To(BeEmpty())
	},
		Entry("with cores, overhead and off-heap memory",
			harness.App("pi").Conf("spark.memory.offHeap.enabled", "true").Conf("spark.memory.offHeap.size", "4g").
				With(func(spec *v1beta2.SparkApplicationSpec) {
					spec.Executor.Cores, spec.Executor.Memory = new(int32(2)), new("4g")
				}),
			[2]string{"1", "1408Mi"}, [2]string{"2", "8601Mi"}),
		Entry("with Python, and sizes given only in sparkConf",
			harness.App("py").Python().Conf("spark.driver.memory", "2g").Conf("spark.executor.memory", "2G").
				Conf("spark.executor.pyspark.memory", "300m").Conf("spark.kubernetes.executor.request.cores", "250m").
				With(func(spec *v1beta2.SparkApplicationSpec) { spec.Driver.Memory, spec.Executor.Memory = nil, nil }),
			[2]string{"1", "2867Mi"}, [2]string{"250m", "3167Mi"}),
	)

	It("takes its priority from a WorkloadPriorityClass before the pods' class, and admits the higher first", func() {
		env.Queue.SetCPU("2")
		free := env.Queue.Occupy("2")
		env.Add(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: env.Unique("pods")}, Value: 10})
		withPodClass := func(spec *v1beta2.SparkApplicationSpec) { spec.Driver.PriorityClassName = new(env.Unique("pods")) }
		low := env.Create(harness.App("low").Queued().With(withPodClass))
		Expect(low.WaitWorkload().Spec.Priority).To(HaveValue(BeEquivalentTo(10)))
		high := env.Create(harness.App("high").Queued().With(withPodClass).Priority(env.CreatePriority("high", 500)))
		Expect(high.WaitWorkload().Spec.Priority).To(HaveValue(BeEquivalentTo(500)))
		waitExplained(low)
		waitExplained(high)
		free()
		high.Run(0)
		Expect(low.Pods()).To(BeEmpty())
	})

	It("puts the flavor's labels and tolerations on the pods, and not into the application", func() {
		toleration := corev1.Toleration{Key: "spot", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
		env.CreateQueue(harness.NewQueue("spot").Flavor("spot", "4", "16Gi", kueue.ResourceFlavorSpec{
			NodeLabels: map[string]string{"pool": "spot"}, Tolerations: []corev1.Toleration{toleration},
		}))
		app := env.Create(harness.App("pi").Queue("spot").With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.NodeSelector = map[string]string{"disk": "ssd"}
		}))
		app.Run(1)
		Expect(app.Pods()).To(And(HaveLen(2), HaveEach(And(
			HaveField("Spec.NodeSelector", Equal(map[string]string{"pool": "spot", "disk": "ssd"})),
			HaveField("Spec.Tolerations", ContainElement(toleration)),
			HaveField("Labels", Not(HaveKey(kueueconstants.QueueLabel))),
		))))
		Expect(app.Status().Kueue.Flavors).To(HaveExactElements(env.Unique("spot")))
		Expect(app.Get().Generation).To(BeEquivalentTo(1))
	})

	It("tells Kueue when the pods are ready", func() {
		app := env.Create(harness.App("pi").Queued())
		app.WaitDriver()
		Eventually(app.Workload).Should(harness.HaveCondition(kueue.WorkloadPodsReady, metav1.ConditionFalse, kueue.WorkloadWaitForStart))
		executors := app.Spark().AddExecutors(1)
		env.Kubelet.Bind(executors[0])
		app.Run(0)
		env.Proxy.WaitIdle()
		Expect(app.Workload()).To(harness.HaveCondition(kueue.WorkloadPodsReady, metav1.ConditionFalse, kueue.WorkloadWaitForStart))
		env.Kubelet.Run(executors...)
		Eventually(app.Workload).Should(harness.HaveCondition(kueue.WorkloadPodsReady, metav1.ConditionTrue, kueue.WorkloadStarted))
		env.Kubelet.SetReady(app.DriverName, false)
		Eventually(app.Workload).
			Should(harness.HaveCondition(kueue.WorkloadPodsReady, metav1.ConditionFalse, kueue.WorkloadWaitForRecovery))
		env.Kubelet.SetReady(app.DriverName, true)
		Eventually(app.Workload).Should(harness.HaveCondition(kueue.WorkloadPodsReady, metav1.ConditionTrue, kueue.WorkloadRecovered))
	})

	Describe("under preemption", func() {
		var victim *harness.Application
		var pods []string
		BeforeEach(func() {
			env.CreateQueue(harness.NewQueue("tight").Quota("3", "1Ti").Preempting())
			victim = env.Create(harness.App("victim").Queue("tight").Instances(2))
			pods = append(victim.Run(2), victim.DriverName)
		})
		preempt := func() *harness.Application {
			return env.Create(harness.App("urgent").Queue("tight").Priority(env.CreatePriority("urgent", 100)))
		}

		It("stops every pod before it yields, keeps its place, and runs again with no retry spent", func() {
			workload := victim.Workload()
			urgent := preempt()
			env.Kubelet.WaitTerminating(pods...)
			Expect(victim.WaitEvent(stoker.EventEvicted)).
				To(And(HaveField("Type", corev1.EventTypeWarning), HaveField("Message", ContainSubstring("Preempted"))))
			env.Kubelet.Finish(pods[1:]...)
			Consistently(urgent.HoldsQuota).Should(BeFalse(), "one executor of the victim is still stopping")
			env.Kubelet.Finish(pods[0])

			urgent.Run(0)
			Eventually(victim.Status).Should(And(HaveField("Phase", stoker.PhaseQueued), HaveField("AppState", BeZero()),
				HaveField("Kueue.Evictions", BeEquivalentTo(1))))
			Eventually(victim.Events).WithArguments(stoker.EventAdmissionPending).Should(HaveLen(2))
			urgent.Exit(0)

			victim.Run(2)
			Expect(victim.Workload().UID).To(Equal(workload.UID))
			Expect(victim.Drivers()).To(HaveLen(2))
			Expect(victim.Status().ExecutionAttempts).To(BeEquivalentTo(1))
			Expect(outcomesOf(victim)()).To(HaveExactElements(v1beta2.OutcomePreempted))
			Expect(victim.Phases()).NotTo(ContainElement(BeElementOf("FAILING", "FAILED", "SUSPENDING", "SUSPENDED")))
			Eventually(victim.EventCounts).Should(And(HaveKeyWithValue(stoker.EventAdmitted, 2),
				HaveKeyWithValue(stoker.EventEvicted, 1), Not(HaveKey(stoker.EventSuspendHeld))))
		})

		It("keeps a success that came before it saw the eviction", func() {
			env.Operator.Kill()
			victim.Exit(0)
			other := &kueue.Workload{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Spec: victim.Workload().Spec}
			other.Spec.Priority = new(int32(100))
			env.Add(other)
			Eventually(victim.Workload).
				Should(harness.HaveCondition(kueue.WorkloadEvicted, metav1.ConditionTrue, kueue.WorkloadEvictedByPreemption))
			env.Kubelet.AutoFinish()
			env.Operator.Restart()
			victim.WaitState(v1beta2.StateCompleted)
			Eventually(func() bool { return env.Get(other.Name, other) && harness.Admitted(other) }).Should(BeTrue())
			Expect(victim.Drivers()).To(HaveLen(1))
		})
	})

	Describe("when the application is deleted", func() {
		DescribeTable("frees the quota after the pods have stopped", func(remove func(*harness.Application)) {
			app := env.Create(harness.App("pi").Queued())
			pods := append(app.Run(1), app.DriverName)
			remove(app)
			env.Kubelet.WaitTerminating(pods...)
			env.Kubelet.Finish(app.DriverName)
			Consistently(app.HoldsQuota).Should(BeTrue())
			env.Kubelet.Finish(pods[0])
			Eventually(app.Workloads).Should(BeEmpty())
			Eventually(app.Pods).Should(BeEmpty())
			Eventually(app.Exists).Should(BeFalse())
		},
			Entry("in the background", func(app *harness.Application) { app.Delete() }),
			Entry("in the foreground", func(app *harness.Application) {
				env.NeedControllerManager()
				app.Delete(client.PropagationPolicy(metav1.DeletePropagationForeground))
			}),
			Entry("while the operator is down", func(app *harness.Application) {
				env.Operator.Kill()
				app.Delete()
				env.Operator.Restart()
			}),
		)

		It("gives up its place in the queue", func() {
			app, _ := createPending(env, harness.App("pi"))
			app.Delete()
			Eventually(app.Workloads).Should(BeEmpty())
		})

		It("leaves none of its objects behind", func() {
			env.NeedControllerManager()
			env.Kubelet.AutoFinish()
			app := env.Create(harness.App("pi").Queued())
			app.Run(1)
			app.Delete()
			Eventually(func(g Gomega) {
				var configMaps corev1.ConfigMapList
				env.List(&configMaps)
				g.Expect(configMaps.Items).To(BeEmpty())
				g.Expect(namesOfServices(env)()).To(BeEmpty())
				g.Expect(env.Pods()).To(BeEmpty())
				g.Expect(env.Workloads()).To(BeEmpty())
			}).Should(Succeed())
		})

		It("starts a new application of the same name once the old driver is gone", func() {
			old := env.Create(harness.App("pi").Queued())
			pods := append(old.Run(1), old.DriverName)
			old.Delete()
			app := env.Create(harness.App("pi").Queued())
			env.Kubelet.WaitTerminating(pods...)
			Consistently(app.State).Should(Equal(v1beta2.StateNew))
			env.Kubelet.Finish(pods...)
			app.Run(1)
			Expect(metav1.GetControllerOf(app.Driver()).UID).To(Equal(app.UID))
			Expect(app.Status().Attempts).To(BeEmpty())
			Eventually(old.Workloads).Should(BeEmpty())
		})
	})
})

var _ = Describe("Waiting is free", func() {
	It("makes no request while nothing changes, and no write after a restart or a cut watch", func() {
		env := harness.Start()
		running := env.Create(harness.App("running").Queued())
		running.Run(1)
		backingOff := env.Create(harness.App("backing-off").Queued().Retries(1, 300))
		backingOff.Run(0)
		backingOff.Exit(1)
		done := env.Create(harness.App("done").TTL(3600))
		done.Run(0)
		done.Exit(0)
		stopping := env.Create(harness.App("stopping"))
		stopping.Run(0)
		stopping.Suspend()
		env.Kubelet.Wait(env.Create(harness.App("stuck")).DriverName, "ImagePullBackOff", "no such image")
		env.Create(harness.App("suspended").Queued().Suspended()).WaitEvent(stoker.EventSuspendHeld)
		waitExplained(env.Create(harness.App("pending").Queued().Instances(98)))
		env.Proxy.WaitIdle()

		// A poll can come from any timer in the process, so only watching shows it. This outlasts one of ten seconds.
		rested := time.Now()
		Consistently(env.Proxy.Requests, 12*time.Second).WithArguments(harness.On("", "").Since(rested)).Should(BeEmpty())
		env.Proxy.CutWatches()
		env.Proxy.WaitIdle()
		env.Operator.Restart()
		env.Proxy.WaitIdle()
		Consistently(env.Proxy.Requests).WithArguments(harness.On("write", "").Since(rested)).Should(BeEmpty())
	})

	It("writes nothing when only the numbers in Kueue's explanation change", func() {
		env := harness.Start()
		env.Queue.Occupy("90")
		freeSome := env.Queue.Occupy("5")
		app := env.Create(harness.App("pi").Queued().Instances(19))
		waitExplained(app)
		env.Proxy.WaitIdle()
		rested := time.Now()
		freeSome()
		Eventually(app.Workload).
			Should(HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring("10 more needed")))))
		Consistently(env.Proxy.Requests).WithArguments(harness.On("write", "").Since(rested)).Should(BeEmpty())
	})
})
