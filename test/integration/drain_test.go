package integration

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("Giving burst quota back", Label("quota"), func() {
	preemptions := func(app *harness.Application) func() *stoker.BurstPreemptions {
		return func() *stoker.BurstPreemptions { return app.Status().Kueue.BurstPreemptions }
	}

	It("is counted once through lost status writes and a restart, and names the job that the quota went to", func() {
		env := harness.Start()
		env.CreateQueue(harness.NewQueue("tight").Quota("4", "1Ti").Preempting())
		app := env.Create(harness.App("first").Queue("tight"))
		bursts := app.Run(3)[1:]
		waitGrants(app, 1, 2, 0)

		lost := env.Proxy.Fail(harness.On("write", "sparkapplications/status").Named(app.Name), http.StatusInternalServerError)
		second := env.Create(harness.App("second").Queue("tight"))
		env.Kubelet.WaitTerminating(bursts...)
		Eventually(lost.Hits).Should(BeNumerically(">", 0))
		lost.Remove()
		Eventually(preemptions(app)).Should(HaveField("Count", int32(2)))
		env.Operator.Restart()
		env.Kubelet.Finish(bursts...)
		second.WaitDriver()

		Eventually(preemptions(app)).Should(HaveField("Counted", BeEmpty()))
		Expect(preemptions(app)()).To(And(HaveField("Count", int32(2)), HaveField("Preemptors", HaveExactElements(And(
			HaveField("Kind", "SparkApplication"), HaveField("Name", "second"),
			HaveField("ClusterQueue", app.Status().Kueue.ClusterQueue), HaveField("Count", int32(2)))))))

		By("keeping the count for the next run")
		env.Kubelet.AutoFinish()
		app.Suspend()
		app.WaitState(v1beta2.StateSuspended)
		app.Resume()
		app.WaitDriver()
		Expect(preemptions(app)()).To(HaveField("Count", int32(2)))
	})

	It("names only the ClusterQueue of a job in another namespace", func() {
		env := harness.New()
		other := env.AddNamespace("other")
		env.Operator.Start()
		env.Kubelet.AutoFinish()
		env.CreateQueue(harness.NewQueue("borrower").Quota("2", "1Ti").Preempting().Cohort("all"))
		other.CreateQueue(harness.NewQueue("lender").Quota("2", "1Ti").Preempting().Cohort("all")).WaitActive()
		app := env.Create(harness.App("pi").Queue("borrower").Dynamic(1, 10))
		app.Run(3)

		owner := other.Create(harness.App("confidential").Queue("lender"))
		owner.WaitDriver()
		Eventually(owner.Status).Should(HaveField("Kueue.ClusterQueue", Not(BeEmpty())))
		Eventually(preemptions(app)).Should(HaveField("Preemptors", HaveExactElements(And(
			HaveField("Name", ""), HaveField("ClusterQueue", owner.Status().Kueue.ClusterQueue), HaveField("Count", int32(2))))))
	})
})

var _ = Describe("The time to drain", Label("quota"), func() {
	const grace = 120
	withGrace := func(spec *v1beta2.SparkApplicationSpec) {
		spec.Executor.TerminationGracePeriodSeconds = new(int64(grace))
	}

	It("is the grace period while the driver runs on, and 5 seconds when the whole job stops", func() {
		env := harness.Start()
		queue := env.CreateQueue(harness.NewQueue("tight").Quota("3", "1Ti").Preempting())
		app := env.Create(harness.App("pi").Queue("tight").Dynamic(1, 10).With(withGrace))
		executors := app.Run(2)
		waitGrants(app, 1, 1, 0)

		queue.Submit("1", 100)
		Eventually(graceOf(env, executors[1])).Should(BeEquivalentTo(grace))
		app.Suspend()
		Eventually(graceOf(env, executors[0])).Should(BeEquivalentTo(5))
		Eventually(graceOf(env, app.DriverName)).Should(BeEquivalentTo(30))
	})

	It("stays the grace period when the whole job stops, for an executor that has another use for it", func() {
		env := harness.Start()
		sidecar := corev1.Container{Name: "logs", Image: "logs"}
		native := corev1.Container{Name: "logs", Image: "logs", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}
		hook := &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"flush"}}}}
		for name, change := range map[string]func(*v1beta2.SparkApplicationSpec){
			"hook":           func(spec *v1beta2.SparkApplicationSpec) { spec.Executor.Lifecycle = hook },
			"sidecar":        func(spec *v1beta2.SparkApplicationSpec) { spec.Executor.Sidecars = []corev1.Container{sidecar} },
			"native-sidecar": func(spec *v1beta2.SparkApplicationSpec) { spec.Executor.Sidecars = []corev1.Container{native} },
		} {
			app := env.Create(harness.App(name).Queued().With(withGrace).With(change))
			executor := app.Run(1)[0]
			app.Suspend()
			Eventually(graceOf(env, executor)).Should(BeEquivalentTo(grace), name)
		}
	})
})
