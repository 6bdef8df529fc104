package integration

import (
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("A crash", func() {
	everyWrite := harness.On("write", "")

	BeforeEach(func() {
		// One wait here can span twenty starts of the operator.
		SetDefaultEventuallyTimeout(4 * harness.Timeout)
		DeferCleanup(SetDefaultEventuallyTimeout, harness.Timeout)
	})

	// With a restart after every write, no two writes come from the same process. The longer
	// strides let a process build up some state before it dies.
	DescribeTable("never starts a second driver, and neither loses nor repeats an event", func(fault harness.Fault) {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		faults := env.Proxy.Inject(fault)

		By("waiting for quota, and being suspended there")
		app, free := createPending(env, harness.App("pi"))
		waiting := app.Workload()
		app.Suspend()
		app.WaitState(v1beta2.StateSuspended)
		free()

		By("running, and being suspended there")
		app.Resume()
		app.Run(1)
		running := app.Workload()
		app.Suspend()
		app.WaitState(v1beta2.StateSuspended)

		By("running to the end")
		app.Resume()
		app.Run(1)
		app.Exit(0)
		app.WaitState(v1beta2.StateCompleted)
		Eventually(app.HoldsQuota).Should(BeFalse())
		app.WaitEvent(v1beta2.EventCompleted)
		Expect(faults.Hits()).To(BeNumerically(">=", 40/fault.Every))
		faults.Remove()
		env.Proxy.WaitIdle()

		Expect(app.Drivers()).To(HaveLen(2))
		Expect(harness.Created[*kueue.Workload](env.Journal, map[string]string{stoker.OwnerUIDLabel: string(app.UID)})).To(HaveLen(3))
		Expect(outcomesOf(app)()).To(HaveExactElements(v1beta2.OutcomeSuspended, v1beta2.OutcomeSucceeded))
		Expect(app.Status().ExecutionAttempts).To(BeEquivalentTo(1))
		counts := app.EventCounts()
		// Executor events depend on which of an executor's states a pass happens to see.
		for _, reason := range []string{v1beta2.EventExecutorPending, v1beta2.EventExecutorRunning, v1beta2.EventExecutorCompleted} {
			Expect(counts[reason]).To(BeNumerically("<=", 2), reason)
			delete(counts, reason)
		}
		Expect(counts).To(Equal(map[string]int{
			v1beta2.EventAdded: 1, stoker.EventAdmissionPending: 3, stoker.EventAdmitted: 2,
			v1beta2.EventSubmitted: 2, v1beta2.EventDriverRunning: 2,
			v1beta2.EventSuspending: 2, stoker.EventSuspendHeld: 2, v1beta2.EventSuspended: 2, v1beta2.EventResuming: 2,
			v1beta2.EventDriverCompleted: 1, v1beta2.EventCompleted: 1,
		}))
		Expect(app.Events()).To(HaveEach(HaveField("Count", BeEquivalentTo(1))))
		Expect(app.Events(stoker.EventSuspendHeld)).To(HaveExactElements(
			HaveField("Message", heldMessage(env, app, waiting.Name)), HaveField("Message", heldMessage(env, app, running.Name))))
	},
		Entry("after every write", harness.Fault{When: everyWrite, Every: 1, Restart: true}),
		Entry("after every second write", harness.Fault{When: everyWrite, Every: 2, Restart: true}),
		Entry("after every third write", harness.Fault{When: everyWrite, Every: 3, Restart: true}),
		Entry("after every seventh write", harness.Fault{When: everyWrite, Every: 7, Restart: true}),
		Entry("nor does a 504 for every third write that went through",
			harness.Fault{When: everyWrite, Every: 3, Status: http.StatusGatewayTimeout}),
		Entry("nor does a lost answer to every fourth", harness.Fault{When: everyWrite, Every: 4, Drop: true}),
	)

	It("after every write of a retry and a preemption miscounts nothing", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		queue := env.CreateQueue(harness.NewQueue("tight").Quota("2", "1Ti").Preempting())
		env.Proxy.Inject(harness.Fault{When: everyWrite, Every: 1, Restart: true})
		app := env.Create(harness.App("pi").Queue("tight").Retries(1, 1))
		app.Run(0)
		urgent := queue.Submit("2", 100)
		Eventually(func() bool { return env.Get(urgent.Name, urgent) && harness.Admitted(urgent) }).Should(BeTrue())
		env.Delete(urgent)
		for range 2 {
			app.Run(0)
			app.Exit(1)
		}
		app.WaitEvent(v1beta2.EventFailed)
		Expect(outcomesOf(app)()).To(HaveExactElements(v1beta2.OutcomePreempted, v1beta2.OutcomeError, v1beta2.OutcomeError))
		Expect(app.Drivers()).To(HaveLen(3))
		Expect(app.EventCounts()).To(And(
			HaveKeyWithValue(stoker.EventAdmissionPending, 3), HaveKeyWithValue(stoker.EventAdmitted, 3),
			HaveKeyWithValue(stoker.EventEvicted, 1)))
	})

	DescribeTable("between the driver and its status write does not run the job twice",
		func(meanwhile func(*harness.Env, *harness.Application), state v1beta2.ApplicationStateType) {
			env := harness.Start()
			env.Proxy.Inject(harness.Fault{When: podCreates, Times: 1, Applied: true, Kill: true})
			app := env.Create(harness.App("pi").Queued())
			Eventually(env.Operator.Running).Should(BeFalse())
			meanwhile(env, app)
			env.Operator.Restart()
			Expect(app.WaitState(state)).
				To(And(HaveField("SubmissionAttempts", BeEquivalentTo(1)), HaveField("ExecutionAttempts", BeEquivalentTo(1))))
			app.WaitEvent(v1beta2.EventSubmitted)
			Expect(app.Drivers()).To(HaveLen(1))
		},
		Entry("if the driver runs", func(env *harness.Env, app *harness.Application) {
			env.Kubelet.Run(app.DriverName)
		}, v1beta2.StateRunning),
		Entry("if it succeeded and was collected", func(env *harness.Env, app *harness.Application) {
			app.Exit(0)
			env.Delete(app.Driver())
		}, v1beta2.StateCompleted),
	)

	DescribeTable("does not mistake a driver that was told to stop, after the kubelet's last step moved its deletion time",
		func(stop func(*harness.Env, *harness.Application), code int32, outcome v1beta2.Outcome) {
			env := harness.Start()
			app := env.Create(harness.App("pi").Queued())
			app.Run(0)
			env.Proxy.Inject(harness.Fault{When: harness.On("delete", "pods"), Every: 1, Kill: true})
			stop(env, app)
			Eventually(env.Operator.Running).Should(BeFalse())
			app.Exit(code)
			time.Sleep(time.Second)
			env.Kubelet.Finish(app.DriverName)
			env.Proxy.Heal()
			env.Operator.Restart()
			Eventually(app.State).Should(BeElementOf(v1beta2.StateNew, v1beta2.StateSuspended, v1beta2.StateFailed, v1beta2.StateCompleted))
			Expect(outcomesOf(app)()).To(HaveExactElements(outcome))
		},
		Entry("for a failure, when it was evicted", func(env *harness.Env, _ *harness.Application) {
			env.Queue.Update(func(spec *kueue.ClusterQueueSpec) { spec.StopPolicy = new(kueue.HoldAndDrain) })
		}, int32(143), v1beta2.OutcomeQuotaRevoked),
		Entry("for a success, when it was evicted", func(env *harness.Env, _ *harness.Application) {
			env.Queue.Update(func(spec *kueue.ClusterQueueSpec) { spec.StopPolicy = new(kueue.HoldAndDrain) })
		}, int32(0), v1beta2.OutcomeQuotaRevoked),
		Entry("for a success, when it was suspended",
			func(_ *harness.Env, app *harness.Application) { app.Suspend() }, int32(0), v1beta2.OutcomeSuspended),
		Entry("for a crash, when it was deleted", func(env *harness.Env, app *harness.Application) {
			env.Operator.Kill()
			env.Delete(app.Driver())
		}, int32(143), v1beta2.OutcomeDeleted),
	)

	It("in a burst of 100 applications leaves each with one driver", func() {
		env := harness.New()
		for i := range 100 {
			env.Add(harness.App(fmt.Sprintf("pi-%d", i)).Obj())
		}
		crashes := env.Proxy.Inject(harness.Fault{When: podCreates, Every: 30, Restart: true})
		env.Operator.Start("--kube-api-qps=500", "--kube-api-burst=500")
		Eventually(func() []v1beta2.SparkApplication {
			var apps v1beta2.SparkApplicationList
			env.List(&apps)
			return apps.Items
		}, 3*harness.Timeout, time.Second).Should(HaveEach(HaveField("Status", And(
			HaveField("AppState.State", v1beta2.StateSubmitted), HaveField("SubmissionAttempts", BeEquivalentTo(1)),
			HaveField("ExecutionAttempts", BeEquivalentTo(1)), HaveField("Attempts", BeEmpty())))))
		Expect(crashes.Hits()).To(BeNumerically(">=", 2))
		Expect(harness.Created[*corev1.Pod](env.Journal, nil)).To(HaveLen(100))
	})

	It("of the leader hands a running application to the standby", func() {
		env := harness.New()
		env.Operator.Grant(rbacv1.PolicyRule{
			APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, Verbs: []string{"get", "create", "update"},
		})
		flags := []string{
			"--leader-elect", "--leader-election-lock-namespace=" + env.Namespace,
			"--leader-election-lease-duration=6s", "--leader-election-renew-deadline=5s", "--leader-election-retry-period=500ms",
		}
		env.Operator.Start(flags...)
		app := env.Create(harness.App("pi").Queued())
		app.Run(0)
		standby := env.Operator.Spawn(flags...)
		env.Operator.Kill()
		app.Exit(0)
		app.WaitEvent(v1beta2.EventCompleted)
		Expect(app.Drivers()).To(HaveLen(1))
		standby.Kill()
		env.Operator.Start()
		env.Operator.Stop()
	})
})
