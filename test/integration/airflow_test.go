package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/clients"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("A job of Airflow's operator", func() {
	var env *harness.Env
	var queue *harness.Queue
	var stopFinishing func()
	BeforeEach(func() {
		env = harness.Start()
		stopFinishing = env.Kubelet.AutoFinish()
		queue = env.CreateQueue(harness.NewQueue("small").Quota("2", "1Ti").Preempting())
	})
	job := func(name string) *harness.AppBuilder { return harness.App(name).Queue("small") }
	try := func(name, task string, number int) *harness.AppBuilder {
		return job(name).With(func(spec *v1beta2.SparkApplicationSpec) { spec.Driver.Labels = clients.AirflowLabels(task, number) })
	}
	firstTry := func() *harness.AppBuilder { return try("load-1a2b3c4d", "load", 1) }
	// preempt returns once the preemptor has had the quota and given it back.
	preempt := func() {
		GinkgoHelper()
		urgent := queue.Submit("2", 100)
		Eventually(func() bool { return env.Get(urgent.Name, urgent) && harness.Admitted(urgent) }).Should(BeTrue())
		env.Delete(urgent)
	}
	expectAbandoned := func(app *harness.Application, drivers int, why string) {
		GinkgoHelper()
		Expect(app.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(SatisfyAll(ContainSubstring(why), ContainSubstring("Airflow")))
		Expect(app.Condition(stoker.ConditionFailed)).To(harness.BeCondition(metav1.ConditionTrue, string(v1beta2.OutcomeAbandoned)))
		Expect(app.WaitEvent(v1beta2.EventFailed)).To(
			SatisfyAll(HaveField("Type", corev1.EventTypeWarning), HaveField("Message", ContainSubstring(why))))
		Eventually(app.Workload).Should(BeNil())
		Expect(app.Drivers()).To(HaveLen(drivers))
	}

	DescribeTable("ends for good, and shows Airflow the failed pod, when its driver is stopped",
		func(stop func(*harness.Application), why string) {
			app := env.Create(firstTry().Always(1))
			app.Run(1)
			stop(app)
			expectAbandoned(app, 1, why)
			Expect(app.Condition(stoker.ConditionSuspended)).To(BeZero())
			Eventually(app.Executors).Should(BeEmpty())
			Eventually(app.Driver).Should(HaveField("Status.Phase", corev1.PodFailed))
			Consistently(app.Driver).WithTimeout(time.Second).ShouldNot(BeNil())

			By("letting the pod go once Airflow's cleanup has deleted the application")
			app.Delete()
			Eventually(app.Driver).Should(BeNil())
		},
		Entry("by a preemption", func(*harness.Application) { preempt() }, "Preempted"),
		Entry("by another eviction", func(*harness.Application) {
			queue.Update(func(spec *kueue.ClusterQueueSpec) { spec.StopPolicy = new(kueue.HoldAndDrain) })
		}, "QuotaRevoked"),
		Entry("by the loss of its Workload", func(app *harness.Application) { env.Delete(app.Workload()) }, "was deleted"),
		Entry("by a suspension", (*harness.Application).Suspend, "spec.suspend"),
		Entry("by an edit, even one that removes the labels", func(app *harness.Application) {
			app.Update(func(a *v1beta2.SparkApplication) { a.Spec.Driver.Labels = nil })
		}, "edited"),
	)

	It("ends for good after a preemption, through a crash after every write", func() {
		SetDefaultEventuallyTimeout(4 * harness.Timeout)
		DeferCleanup(SetDefaultEventuallyTimeout, harness.Timeout)
		app := env.Create(firstTry())
		app.Run(0)
		crashes := env.Proxy.Inject(harness.Fault{When: harness.On("write", ""), Every: 1, Restart: true})
		preempt()
		expectAbandoned(app, 1, "Preempted")
		Expect(crashes.Hits()).To(BeNumerically(">=", 5))
	})

	It("still succeeds if its driver had ended before it was told to stop", func() {
		stopFinishing()
		app := env.Create(firstTry())
		app.Run(0)
		app.Suspend()
		env.Kubelet.WaitTerminating(app.DriverName)
		env.Kubelet.End(app.DriverName, harness.Ending{At: time.Now().Add(-time.Minute)})
		app.WaitState(v1beta2.StateCompleted)
		Expect(app.Events(v1beta2.EventFailed)).To(BeEmpty())
	})

	DescribeTable("keeps a stopped driver no longer than is of use", func(ending func() harness.Ending) {
		stopFinishing()
		app := env.Create(firstTry())
		app.Run(0)
		env.Delete(app.Workload())
		env.Kubelet.WaitTerminating(app.DriverName)
		env.Kubelet.End(app.DriverName, ending())
		env.Kubelet.Finish(app.DriverName)
		Eventually(app.Driver).WithTimeout(promptly).Should(BeNil())
		app.WaitState(v1beta2.StateFailed)
	},
		Entry("if it failed long ago", func() harness.Ending { return harness.Ending{Code: 143, At: time.Now().Add(-28 * time.Second)} }),
		Entry("if it exits with 0 on the signal, which Airflow would take for a success", func() harness.Ending {
			return harness.Ending{}
		}),
	)

	It("is not retried by its restart policy, but can be rerun once it has finished", func() {
		app := env.Create(firstTry().Retries(1, 1))
		app.Run(0)
		app.Exit(1)
		app.WaitState(v1beta2.StateFailed)
		Expect(outcomesOf(app)()).To(HaveExactElements(v1beta2.OutcomeError))
		Expect(app.WaitEvent(v1beta2.EventNotRestarted).Message).To(ContainSubstring("spec.restartPolicy"))

		app.Update(func(a *v1beta2.SparkApplication) {
			metav1.SetMetaDataAnnotation(&a.ObjectMeta, stoker.RerunAnnotation, "1")
		})
		for _, code := range []int32{1, 0} {
			app.Run(0)
			app.Exit(code)
		}
		app.WaitState(v1beta2.StateCompleted)
	})

	It("ends for good when it is suspended in the queue, which fails the task", func() {
		queue.Occupy("2")
		app := env.Create(firstTry())
		app.WaitWorkload()
		app.Suspend()
		expectAbandoned(app, 0, "SUSPENDING")
		Expect(viewsOf(env, app).operator).To(HaveExactElements(clients.AirflowWaits, clients.AirflowMissesPod))
	})

	It("queues again after a preemption that comes before its driver starts", func() {
		app := env.Create(firstTry())
		app.WaitState(v1beta2.StateSubmitted)
		preempt()
		app.Run(1)
		app.Exit(0)
		app.WaitState(v1beta2.StateCompleted)
		Expect(outcomesOf(app)()).To(HaveExactElements(v1beta2.OutcomePreempted, v1beta2.OutcomeSucceeded))
		Expect(viewsOf(env, app).operator).To(HaveExactElements(clients.AirflowWaits, clients.AirflowFollows, clients.AirflowSucceeds))
	})

	It("gives way to a later try of its task, and to nothing else", func() {
		free := queue.Occupy("2")
		first := env.Create(firstTry())
		first.WaitWorkload()
		other := env.Create(try("report-9z8y7x6w", "report", 1))
		second := env.Create(try("load-5e6f7a8b", "load", 2))
		second.WaitWorkload()
		queue.SetCPU("6")
		free()
		expectAbandoned(first, 0, second.Name)
		second.Run(0)
		other.Run(0)
	})

	Describe("that has no labels", func() {
		create := func(manager string) *harness.Application {
			GinkgoHelper()
			app := job("load-1a2b3c4d").Obj()
			app.Namespace = env.Namespace
			Expect(env.Client.Create(env.Ctx, app, client.FieldOwner(manager))).To(Succeed())
			return env.Application(app.Name)
		}

		It("waits for Airflow's cleanup after a preemption, and ends for good on its label", func() {
			app := create(clients.AirflowFieldManager)
			app.Run(0)
			preempt()
			Consistently(app.Driver).WithTimeout(2 * time.Second).Should(HaveField("Status.Phase", corev1.PodFailed))
			env.Patch(app.Driver(), `{"metadata":{"labels":{"`+clients.AirflowCheckedLabel+`":"True"}}}`)
			expectAbandoned(app, 1, "Preempted")
		})

		It("queues again if no cleanup comes, as when only the sensor watches", func() {
			stopFinishing()
			app := create(clients.AirflowFieldManager)
			app.Run(0)
			env.Delete(app.Workload())
			env.Kubelet.WaitTerminating(app.DriverName)
			Eventually(app.Status).Should(HaveField("Phase", stoker.PhaseQueued))
			env.Kubelet.End(app.DriverName, harness.Ending{Code: 143, At: time.Now().Add(-28 * time.Second)})
			env.Kubelet.Finish(app.DriverName)
			app.Run(0)
			app.Exit(0)
			app.WaitState(v1beta2.StateCompleted)
			Expect(viewsOf(env, app).sensor).To(HaveExactElements(clients.AirflowWaits, clients.AirflowSucceeds))
		})

		It("queues again at once if only its name looks like Airflow's", func() {
			app := create("kubectl")
			app.Run(0)
			preempt()
			Eventually(app.Drivers).WithTimeout(promptly).Should(HaveLen(2))
		})
	})
})
