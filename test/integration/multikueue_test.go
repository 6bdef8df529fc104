package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueconfig "sigs.k8s.io/kueue/apis/config/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

func haveOutcomes(outcomes ...v1beta2.Outcome) OmegaMatcher {
	return WithTransform(func(status v1beta2.SparkApplicationStatus) (found []v1beta2.Outcome) {
		for _, attempt := range status.Attempts {
			found = append(found, attempt.Outcome)
		}
		return found
	}, Equal(outcomes))
}

func haveCounts(counts map[string]int) OmegaMatcher {
	var matchers []OmegaMatcher
	for reason, count := range counts {
		matchers = append(matchers, HaveKeyWithValue(reason, count))
	}
	return And(matchers...)
}

// These take minutes on one process, so they start first.
var _ = Describe("With MultiKueue", Label("multikueue"), Ordered, ContinueOnFailure, SpecPriority(1), func() {
	var manager, east, west *harness.Cluster
	BeforeAll(func() {
		manager, east = managerCluster(), harness.Shared()
		west = harness.PrivateCluster(controlplane.Options{})
	})
	oneWorker := func(flags ...string) (fleet, site) {
		f := newFleet(manager, []*harness.Cluster{east}, flags...)
		return f, f.workers[0]
	}

	It("a job is suspended, edited, retried and ended from the manager, which tells each step once", func() {
		f, worker := oneWorker()
		app := f.manager.Create(dispatched("pi").Retries(1, 1).TTL(3))
		_, remote := f.run(app, 0)
		Expect(app.WaitEvent(stoker.EventAdmitted).Message).To(HaveSuffix("It runs on cluster %s.", worker.name))
		Expect(f.manager.Client.Patch(f.manager.Ctx, app.Ref(),
			client.RawPatch(types.MergePatchType, []byte(`{"spec":{"managedBy":null}}`)))).
			To(MatchError(ContainSubstring("spec.managedBy: Invalid value")))

		plugin := pluginAdmin(f.manager.Env)
		Eventually(plugin.succeeds).WithArguments("status pi").Should(MatchRegexp(`Cluster +%s`, worker.name))
		Expect(plugin.succeeds("queue")).To(ContainSubstring("on cluster " + worker.name))
		Eventually(plugin.cannot).WithArguments("logs pi").Should(ContainSubstring("--context " + worker.name))

		By("bursting on the worker's quota alone")
		remote.Spark().AddExecutors(1)
		Eventually(app.Status).Should(HaveField("Kueue.Grants", HaveValue(Equal(stoker.Grants{Floor: 1, Burst: 1}))))
		Expect(app.Workloads()).To(HaveLen(1))
		app.Update(func(app *v1beta2.SparkApplication) { app.Spec.Executor.MaxRunning = new(int32(1)) })
		Expect(app.WaitEvent(stoker.EventFieldIgnored).Message).To(ContainSubstring("spec.executor.maxRunning"))

		By("keeping the worker's quota until its pods have stopped")
		app.Suspend()
		Expect(app.WaitEvent(stoker.EventSuspendHeld).Message).To(ContainSubstring("may still be stopping"))
		Eventually(remote.Exists).Should(BeFalse())
		Consistently(worker.Workloads).Should(ContainElement(HaveField("Finalizers", ConsistOf(stoker.QuotaFinalizer))))
		defer worker.Kubelet.AutoFinish()()
		Eventually(worker.Workloads).Should(BeEmpty())
		app.Resume()
		f.run(app, 1)

		app.Update(func(app *v1beta2.SparkApplication) { app.Spec.Arguments = []string{"edited"} })
		_, remote = f.run(app, 2)
		Expect(remote.Get().Spec.Arguments).To(ConsistOf("edited"))
		remote.Exit(7)
		_, remote = f.run(app, 3)
		remote.Exit(0)
		status := waitOwnState(app, v1beta2.StateCompleted)
		Expect(status).To(haveOutcomes(v1beta2.OutcomeSuspended, v1beta2.OutcomeSuperseded, v1beta2.OutcomeError, v1beta2.OutcomeSucceeded))
		Expect(status.Attempts[2]).To(And(HaveField("Cluster", worker.name), HaveField("Message", ContainSubstring("ExitCode: 7"))))
		Eventually(app.EventCounts).Should(haveCounts(map[string]int{
			v1beta2.EventAdded: 1, stoker.EventAdmissionPending: 4, stoker.EventAdmitted: 4, v1beta2.EventSubmitted: 4,
			v1beta2.EventDriverRunning: 4, stoker.EventSuspendHeld: 1, v1beta2.EventDriverFailed: 1, v1beta2.EventCompleted: 1,
		}))
		Expect(app.Statuses()).NotTo(ContainElement(HaveField("AppState.State", v1beta2.StateFailed)))
		Expect(harness.Created[*corev1.Pod](f.manager.Journal, nil)).To(BeEmpty())
		Eventually(worker.Workloads).Should(BeEmpty())
		Eventually(app.Exists).Should(BeFalse())
	})

	It("a preemption on either side spends no retry, and the manager's quota outlives the pods", func() {
		f, worker := oneWorker()
		f.manager.queue.SetCPU("3")
		app := f.manager.Create(dispatched("pi"))
		_, remote := f.run(app, 0)
		urgent := f.manager.queue.Submit("2", 1000)
		worker.Kubelet.WaitTerminating(remote.DriverName)
		Consistently(app.HoldsQuota).Should(BeTrue())
		defer worker.Kubelet.AutoFinish()()
		// Kueue rejects that Workload for lack of an owner, which makes room again.
		f.run(app, 1)
		f.manager.Delete(urgent)

		urgent = worker.queue.Submit("3", 1000)
		Expect(app.WaitEvent(v1beta2.EventEvictedOnWorker).Message).To(ContainSubstring("Preempted"))
		Eventually(app.Status).Should(HaveField("Run", int32(2)))
		worker.waitOffered(app)
		worker.Delete(urgent)
		_, remote = f.run(app, 2)
		remote.Exit(0)
		status := waitOwnState(app, v1beta2.StateCompleted)
		Expect(status).To(haveOutcomes(v1beta2.OutcomePreempted, v1beta2.OutcomeQuotaRevoked, v1beta2.OutcomeSucceeded))
		Expect(status.ExecutionAttempts).To(BeEquivalentTo(1))
	})

	It("a job goes where there is room, moves when its worker is lost, and is removed there when that comes back", func() {
		f := newFleet(manager, []*harness.Cluster{east, west}, "--worker-stop-timeout=1s")
		first, second := f.workers[0], f.workers[1]
		defer first.Kubelet.AutoFinish()()
		defer second.Kubelet.AutoFinish()()
		second.queue.SetCPU("0")
		app := f.manager.Create(dispatched("pi"))
		worker, lost := f.run(app, 0)
		Expect(worker.name).To(Equal(first.name))

		second.queue.SetCPU("3")
		f.connect(first, false)
		worker, remote := f.run(app, 1)
		Expect(worker.name).To(Equal(second.name))
		f.connect(first, true)
		Eventually(lost.Exists).Should(BeFalse())
		remote.Exit(0)
		Expect(waitOwnState(app, v1beta2.StateCompleted)).To(haveOutcomes(v1beta2.OutcomeQuotaRevoked, v1beta2.OutcomeSucceeded))
	})

	It("nothing is lost or repeated if both operators restart after every write", func() {
		f, worker := oneWorker()
		defer worker.Kubelet.AutoFinish()()
		SetDefaultEventuallyTimeout(3 * harness.Timeout)
		DeferCleanup(SetDefaultEventuallyTimeout, harness.Timeout)
		for _, side := range []site{f.manager, worker} {
			side.Proxy.Inject(harness.Fault{When: harness.On("write", "").Real(), Every: 1, Applied: true, Restart: true})
		}
		app := f.manager.Create(dispatched("pi"))
		remote := worker.await("pi")
		remote.Run(0)
		remote.Exit(0)
		Expect(waitOwnState(app, v1beta2.StateCompleted)).To(haveOutcomes(v1beta2.OutcomeSucceeded))
		app.WaitEvent(v1beta2.EventCompleted)
		Expect(app.EventCounts()).To(And(HaveEach(1), HaveKey(stoker.EventAdmitted), HaveKey(v1beta2.EventDriverRunning)))
		Expect(remote.Drivers()).To(HaveLen(1))
	})

	It("a whole attempt that ran while the manager's operator was away is told, and not run again", func() {
		f, worker := oneWorker()
		defer worker.Kubelet.AutoFinish()()
		free := worker.queue.Occupy("3")
		app := f.manager.Create(dispatched("pi"))
		app.WaitReason(stoker.ConditionAdmitted, stoker.ReasonWaitingForChecks)
		f.manager.Operator.Stop()
		free()
		remote := worker.await("pi")
		remote.Run(1)
		remote.Exit(3)
		Eventually(remote.Exists).Should(BeFalse())
		f.manager.Operator.Restart()
		Expect(waitOwnState(app, v1beta2.StateFailed).AppState.ErrorMessage).To(ContainSubstring("ExitCode: 3"))
		app.WaitEvent(v1beta2.EventFailed)
		Expect(app.EventCounts()).To(And(HaveEach(1), HaveKey(stoker.EventAdmitted), HaveKey(v1beta2.EventDriverRunning)))
	})

	It("a success stands against a suspension that comes while the worker's executors still stop", func() {
		f, _ := oneWorker()
		app := f.manager.Create(dispatched("pi"))
		_, remote := f.run(app, 0)
		remote.Exit(0)
		Eventually(app.Status).Should(HaveField("Worker", HaveValue(HaveField("Ended", Not(BeNil())))))
		app.Suspend()
		Expect(waitOwnState(app, v1beta2.StateCompleted)).To(haveOutcomes(v1beta2.OutcomeSucceeded))
	})

	It("a set-up that cannot work gives its reason, and does not loop", func() {
		f, worker := oneWorker()
		failure := func(b *harness.AppBuilder) string {
			GinkgoHelper()
			app := f.manager.Create(b)
			message := app.WaitEvent(v1beta2.EventFailed).Message
			Eventually(app.HoldsQuota).Should(BeFalse())
			Expect(app.Events(stoker.EventAdmissionPending)).To(HaveLen(1))
			return message
		}
		Expect(failure(dispatched("no-check").Queued())).To(ContainSubstring("has no MultiKueue admission check"))
		Expect(failure(harness.App("not-managed").Queue(fleetQueue))).To(ContainSubstring("spec.managedBy"))
		f.manager.Create(dispatched("no-queue").Queue("")).WaitReason(stoker.ConditionReady, stoker.ReasonQueueRequired)

		worker.AdmitPods(func(pod *corev1.Pod, _ bool) error {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
				Name: "mesh", Image: "mesh", Resources: corev1.ResourceRequirements{Requests: pod.Spec.Containers[0].Resources.Requests},
			})
			return nil
		})
		Expect(failure(dispatched("larger"))).To(ContainSubstring("its driver pod would request"))

		worker.Operator.Stop()
		silent := f.manager.Create(dispatched("silent").With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.StartDeadlineSeconds = new(int64(1))
		}))
		Expect(silent.WaitEvent(v1beta2.EventFailed).Message).To(And(
			ContainSubstring("spec.startDeadlineSeconds"), ContainSubstring("has not reported yet")))
		Eventually(worker.Workloads).Should(BeEmpty())

		Expect(manager.Plane.StartKueue(f.manager.Ctx, func(c *kueueconfig.Configuration) {
			c.Integrations.Frameworks = []string{"batch/job"}
		})).To(Succeed())
		Expect(failure(dispatched("no-adapter"))).To(ContainSubstring("multiKueue.externalFrameworks"))
	})
})
