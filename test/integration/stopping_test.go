package integration

import (
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

func graceOf(env *harness.Env, name string) func() int64 {
	return func() int64 { return ptr.Deref(env.Pod(name).DeletionGracePeriodSeconds, -1) }
}

// debugCopy creates and runs what `kubectl debug --copy-to --keep-labels --keep-annotations` makes of a pod.
func debugCopy(env *harness.Env, of *corev1.Pod) *corev1.Pod {
	GinkgoHelper()
	copied := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: of.Name + harness.CopySuffix, Labels: of.Labels, Annotations: of.Annotations}, Spec: of.Spec,
	}
	env.Add(copied)
	env.Kubelet.Run(copied.Name)
	return env.Pod(copied.Name)
}

var _ = Describe("Stopping pods", Label("quota"), func() {
	const day = 24 * 60 * 60
	takesADay := func(spec *v1beta2.SparkApplicationSpec) {
		spec.Driver.TerminationGracePeriodSeconds, spec.Executor.TerminationGracePeriodSeconds = new(int64(day)), new(int64(day))
	}

	// ownTemplate is what application code, or Spark's own property, can do to an executor.
	ownTemplate := func(pod *corev1.Pod) {
		pod.Spec.TerminationGracePeriodSeconds = new(int64(day))
		delete(pod.Annotations, stoker.DrainsAnnotation)
	}
	runExecutor := func(env *harness.Env, app *harness.Application) string {
		executor := app.Spark().AddExecutors(1, ownTemplate)[0]
		env.Kubelet.Run(executor)
		return executor
	}

	It("caps the grace period of pods under quota before they exist, and of no others", func() {
		env := harness.Start()
		queued, unqueued := env.Create(harness.App("queued").Queued().With(takesADay)), env.Create(harness.App("free").With(takesADay))
		for app, want := range map[*harness.Application]int{queued: 300, unqueued: day} {
			for _, pod := range append(app.Run(1), app.DriverName) {
				Expect(env.Pod(pod).Spec.TerminationGracePeriodSeconds).To(HaveValue(BeEquivalentTo(want)), pod)
			}
		}
		Expect(queued.WaitEvent(stoker.EventFieldIgnored).Message).To(ContainSubstring("terminationGracePeriodSeconds"))
	})

	DescribeTable("caps the grace period that a driver gave its executor", func(stop func(*harness.Application, *harness.Queue)) {
		env := harness.Start("--max-termination-grace=90s")
		queue := env.CreateQueue(harness.NewQueue("tight").Quota("2", "1Ti").Preempting())
		app := env.Create(harness.App("pi").Queue("tight"))
		app.Run(0)
		executor := runExecutor(env, app)
		stop(app, queue)
		Eventually(graceOf(env, executor)).Should(BeEquivalentTo(90))
	},
		Entry("when the job is preempted", func(_ *harness.Application, queue *harness.Queue) { queue.Submit("2", 100) }),
		Entry("when the job is suspended", func(app *harness.Application, _ *harness.Queue) { app.Suspend() }),
		Entry("when the job has ended", func(app *harness.Application, _ *harness.Queue) { app.Exit(0) }),
	)

	It("shortens a termination that is under way only once Kueue has revoked the quota", func() {
		env := harness.Start()
		queue := env.CreateQueue(harness.NewQueue("tight").Quota("3", "1Ti").Preempting())
		app := env.Create(harness.App("pi").Queue("tight").Dynamic(1, 10))
		app.Run(0)
		floor := runExecutor(env, app)
		burst := runExecutor(env, app)
		env.Delete(env.Pod(floor))

		queue.Submit("1", 100)
		Eventually(graceOf(env, burst)).Should(BeEquivalentTo(300))
		Expect(graceOf(env, floor)()).To(BeEquivalentTo(day))
		env.Kubelet.Finish(burst)

		queue.Submit("2", 100)
		Eventually(graceOf(env, floor)).Should(BeEquivalentTo(300))
	})

	It("goes on past a pod whose deletion is refused, and says so until it is gone", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").Queued().Instances(3))
		executors := app.Run(3)
		refusal := env.Proxy.Inject(harness.Fault{
			When: harness.On("delete", "pods").Named(executors[0]), Status: http.StatusForbidden, Message: "the policy protects this pod",
		})
		app.Suspend()
		env.Kubelet.Finish(executors[1], executors[2])
		explains := HaveField("Message", And(ContainSubstring(executors[0]), ContainSubstring("the policy protects this pod")))
		Expect(app.WaitReason(stoker.ConditionReady, stoker.ReasonPodDeletionRefused)).To(explains)
		Expect(app.Condition(stoker.ConditionDeletionRefused)).To(And(explains, HaveField("Status", metav1.ConditionTrue)))
		Expect(app.WaitEvent(stoker.ReasonPodDeletionRefused)).To(And(explains, HaveField("Type", corev1.EventTypeWarning)))
		Expect(app.HoldsQuota()).To(BeTrue())

		refusal.Remove()
		env.Kubelet.Finish(executors[0], app.DriverName)
		app.WaitState(v1beta2.StateSuspended)
		Expect(app.Condition(stoker.ConditionDeletionRefused)).To(BeZero())
	})

	It("gives a preemptor the quota without waiting for the victim's gated pods to go", func() {
		env := harness.Start()
		queue := env.CreateQueue(harness.NewQueue("tight").Quota("2", "1Ti").Preempting())
		app := env.Create(harness.App("pi").Queue("tight").Dynamic(1, 100))
		running := append(app.Run(1), app.DriverName)
		gated := app.Spark().AddExecutors(40)
		waitGrants(app, 1, 0, 40)
		stuck := env.Proxy.Fail(harness.On("delete", "pods").Named(gated[len(gated)-1]), http.StatusForbidden)
		slow := env.Proxy.Inject(harness.Fault{Delay: time.Second, When: func(r harness.Request) bool {
			return r.Verb == "delete" && slices.Contains(gated, r.Name)
		}})

		urgent := queue.Submit("2", 100)
		env.Kubelet.Finish(running...)
		Eventually(func() bool { return env.Get(urgent.Name, urgent) && harness.Admitted(urgent) }).Should(BeTrue())
		slow.Remove()
		stuck.Remove()
	})

	It("includes an executor that has no owner reference, and any other pod that the driver made", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		app := env.Create(harness.App("pi").Queued())
		app.Run(0)
		env.Kubelet.Run(app.Spark().AddExecutors(1, func(pod *corev1.Pod) { pod.OwnerReferences = nil })...)
		waitGrants(app, 1, 0, 0)
		env.Excuse(harness.NoPodWithoutQuota)
		env.Kubelet.Run(app.Spark().AddExecutors(1, func(pod *corev1.Pod) {
			pod.Labels[stoker.RoleLabel], pod.Spec.SchedulingGates = "helper", nil
		})...)
		app.Exit(0)
		Eventually(app.HoldsQuota).Should(BeFalse())
		Expect(app.Pods()).To(HaveExactElements(HaveField("Name", app.DriverName)))
	})

	DescribeTable("leaves alone the debug copies of a driver and an executor, which hold no quota", func(end func(*harness.Application)) {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		app := env.Create(harness.App("pi").Queued().Instances(2).With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.Driver.PodName = new("custom")
		}))
		executor := app.Run(1)[0]
		copies := []*corev1.Pod{debugCopy(env, app.Driver()), debugCopy(env, env.Pod(executor))}
		app.Spark().AddExecutors(1)
		waitGrants(app, 2, 0, 0)

		end(app)
		Eventually(app.HoldsQuota).Should(BeFalse())
		env.Proxy.WaitIdle()
		for _, copied := range copies {
			Expect(env.Pod(copied.Name)).To(HaveField("ResourceVersion", copied.ResourceVersion))
		}
	},
		Entry("when the job ends", func(app *harness.Application) { app.Exit(0) }),
		Entry("when it is suspended", func(app *harness.Application) { app.Suspend(); app.WaitState(v1beta2.StateSuspended) }),
		Entry("when it is deleted", func(app *harness.Application) { app.Delete() }),
	)

	It("includes the sidecar of a dead executor, whose slot then goes to its replacement", func() {
		env := harness.Start("--sidecar-grace-period=1s")
		env.Queue.SetCPU("4")
		app := env.Create(harness.App("pi").Queued().With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.Executor.DeleteOnTermination, spec.Executor.Sidecars = new(false), []corev1.Container{{Name: "logs", Image: harness.Image}}
		}))
		newConnect(env, "sql", inMainQueue,
			`spec: {executor: {template: {spec: {containers: [{name: spark}, {name: logs, image: logs}]}}}}`)
		app.Run(0)
		env.Kubelet.Run("sql-server")
		for _, spark := range []*harness.Driver{app.Spark(), env.Driver("sql-server")} {
			dead := spark.AddExecutors(1)[0]
			env.Kubelet.Exit(dead, 1)
			replacement := spark.AddExecutors(1)[0]
			Eventually(env.Pod).WithArguments(dead).Should(HaveField("Spec.ActiveDeadlineSeconds", HaveValue(BeEquivalentTo(1))))
			Expect(harness.Gated(env.Pod(replacement))).To(BeTrue(), "the sidecar still uses the slot")
			env.Kubelet.End(dead, harness.Ending{Container: "logs", Code: 143})
			Expect(waitReleased(env, replacement).Labels).To(HaveKeyWithValue(stoker.GrantLabel, stoker.GrantBase))
			Expect(env.Pod(dead).DeletionTimestamp).To(BeNil(), "its log is kept")
		}
	})
})
