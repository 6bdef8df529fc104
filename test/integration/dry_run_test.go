package integration

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueconfig "sigs.k8s.io/kueue/apis/config/v1beta2"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

func dryRuns(r harness.Request) bool { return r.DryRun && r.Resource == "pods" }

func injectMesh(pod *corev1.Pod, _ bool) error {
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
		Name: "mesh", Image: "mesh", Resources: corev1.ResourceRequirements{Requests: cpuAndMemory("100m", "128Mi")},
	})
	return nil
}

func refuseRole(role string) func(*corev1.Pod, bool) error {
	return func(pod *corev1.Pod, _ bool) error {
		if pod.Labels[stoker.RoleLabel] == role {
			return errors.New("the policy forbids this pod")
		}
		return nil
	}
}

// hideDryRuns answers them as a full ResourceQuota does, so that they tell nothing.
func hideDryRuns(env *harness.Env) *harness.Injection {
	return env.Proxy.Inject(harness.Fault{When: dryRuns, Status: http.StatusForbidden, Message: "exceeded quota: team-quota"})
}

func workloadsEverMade(env *harness.Env) []*kueue.Workload {
	return harness.Created[*kueue.Workload](env.Journal, nil)
}

var _ = Describe("A dry run of the pods", Label("quota"), func() {
	It("sizes the Workload of each kind for an injected sidecar, so that the floor runs in a full queue", func() {
		env := harness.Start()
		env.NeedControllerManager()
		env.AdmitPods(injectMesh)
		env.Queue.SetCPU("7700m")
		app := env.Create(harness.App("pi").Queued().Instances(2))
		app.Run(2)
		Expect(app.Status().Kueue).To(HaveField("Requests", harness.BeCPUAndMemory("3300m", "4608Mi")))
		waitGrants(app, 2, 0, 0)

		autoKubelet(env)
		connect, cluster := newConnect(env, "sql", inMainQueue), newCluster(env, "etl", inMainQueue)
		connect.awaitRunning()
		env.Driver("sql-server").AddExecutors(1)
		Eventually(connect.grants).Should(Equal(stoker.Grants{Floor: 1}))
		cluster.awaitRunning()
		Expect(burstsEverMade(env)).To(BeEmpty())
	})

	It("sizes it again if a sidecar is injected only since the job was queued, also right after another job's launch", func() {
		env := harness.Start()
		held := env.CreateQueue(harness.NewQueue("held").Quota("10", "1Ti"))
		free := held.Occupy("10")
		app := env.Create(harness.App("pi").Queue("held"))
		waitExplained(app)
		env.AdmitPods(injectMesh)
		env.Operator.Restart() // It forgets the dry runs, as it would after ten seconds.
		env.Create(harness.App("later").Queued()).WaitDriver()
		free()
		app.WaitDriver()
		Expect(app.Status().Kueue.Requests).To(harness.BeCPUAndMemory("2200m", "3Gi"))
		Expect(app.WaitEvent(stoker.EventQuotaTooSmall).Message).To(ContainSubstring("cpu=1100m"))
		Expect(app.Drivers()).To(HaveLen(1))
	})

	It("enlarges in place a waiting Workload that was made without one", func() {
		env := harness.Start()
		hidden := hideDryRuns(env)
		app, _ := createPending(env, harness.App("pi"))
		env.AdmitPods(injectMesh)
		hidden.Remove()
		env.Operator.Restart()
		Eventually(app.Status).Should(HaveField("Kueue.Requests", harness.BeCPUAndMemory("2200m", "3Gi")))
		Expect(workloadsEverMade(env)).To(HaveLen(2), "the job's own and the one that fills the queue")
	})

	It("follows an edit of a waiting job that only a webhook cares about, and keeps its place", func() {
		env := harness.Start()
		env.AdmitPods(func(pod *corev1.Pod, dryRun bool) error {
			if pod.Annotations["example.com/inject"] == "" {
				return nil
			}
			return injectMesh(pod, dryRun)
		})
		app, _ := createPending(env, harness.App("pi"))
		env.Patch(app.Ref(), `{"spec":{"executor":{"annotations":{"example.com/inject":"true"}}}}`)
		Eventually(app.Status).Should(HaveField("Kueue.Requests", harness.BeCPUAndMemory("2100m", "2944Mi")))
		Expect(workloadsEverMade(env)).To(HaveLen(2), "the job's own and the one that fills the queue")
	})

	It("is reported as wrong for a driver that only the real create enlarges", func() {
		env := harness.Start()
		env.AdmitPods(func(pod *corev1.Pod, dryRun bool) error {
			if dryRun {
				return nil
			}
			return injectMesh(pod, dryRun)
		})
		app := env.Create(harness.App("pi").Queued())
		Expect(app.WaitEvent(stoker.EventQuotaTooSmall).Message).To(And(ContainSubstring(app.DriverName), ContainSubstring("cpu=1100m")))
	})

	It("is not repeated for each job of a backlog, when it is queued or when it starts", func() {
		const jobs = 12
		env := harness.Start()
		free := env.Queue.Occupy("100")
		for i := range jobs {
			env.Create(harness.App(fmt.Sprint("like-", i)).Queued().With(func(spec *v1beta2.SparkApplicationSpec) {
				spec.Arguments = []string{fmt.Sprint(i)}
			}))
			env.Application(fmt.Sprint("like-", i)).WaitWorkload()
		}
		Expect(len(env.Proxy.Requests(dryRuns))).To(BeNumerically("<", jobs))
		for i := range jobs {
			env.Create(harness.App(fmt.Sprint("unlike-", i)).Queued().Label("example.com/job", fmt.Sprint(i))).WaitWorkload()
		}
		env.Operator.Stop()
		env.Operator.Start("--controller-threads=1")
		freed := time.Now()
		free()
		Eventually(env.Pods).Should(HaveLen(2 * jobs))
		Expect(len(env.Proxy.Requests(dryRuns, harness.On("", "").Since(freed)))).To(BeNumerically("<", jobs))
	})

	It("refuses before any quota is held what can never be created", func() {
		env := harness.Start()
		invalid := env.Create(harness.App("invalid").Queued().With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.Executor.DNSConfig = &corev1.PodDNSConfig{Nameservers: []string{"not-an-address"}}
		}))
		Expect(invalid.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).
			To(And(ContainSubstring("executor"), ContainSubstring("dnsConfig.nameservers[0]")))
		toleration := env.Create(harness.App("toleration").Queued().With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.Executor.Tolerations = []corev1.Toleration{{Key: `pickers"`, Operator: corev1.TolerationOpExists}}
		}))
		Expect(toleration.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(ContainSubstring("spec.executor.tolerations[0].key"))

		env.AdmitPods(refuseRole(stoker.RoleExecutor))
		for _, app := range []*harness.Application{env.Create(harness.App("queued").Queued()), env.Create(harness.App("unqueued"))} {
			Expect(app.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(ContainSubstring("the policy forbids this pod"))
			Expect(outcomesOf(app)()).To(HaveExactElements(v1beta2.OutcomeSubmissionFailed))
		}
		connect := newConnect(env, "sql", inMainQueue)
		connect.await(stoker.PhaseRestarting, stoker.ReasonObjectRefused)
		Expect(connect.condition(stoker.ConditionReady).Message).To(ContainSubstring("the policy forbids this pod"))
		Expect(workloadsEverMade(env)).To(BeEmpty())
		Expect(env.Pods()).To(BeEmpty())
	})

	It("can be left out for executors, where a policy lets only drivers create them", func() {
		env := harness.Start("--dry-run-executors=false")
		env.AdmitPods(func(pod *corev1.Pod, dryRun bool) error {
			if !dryRun {
				return nil
			}
			return refuseRole(stoker.RoleExecutor)(pod, dryRun)
		})
		env.Create(harness.App("queued").Queued()).Run(1)
		env.Create(harness.App("unqueued")).Run(1)
	})

	It("that fails for a passing reason delays the job, and spends no retry", func() {
		env := harness.Start()
		outage := env.Proxy.Fail(dryRuns, http.StatusInternalServerError)
		app := env.Create(harness.App("pi").Queued())
		app.WaitReason(stoker.ConditionReady, stoker.ReasonAPIUnavailable)
		outage.Remove()
		app.Run(1)
		Expect(app.Status().Attempts).To(BeEmpty())
	})

	It("covers a LimitRange's default for a resource that Kueue excludes or transforms", func() {
		env := harness.PrivateCluster(controlplane.Options{Kueue: []controlplane.KueueOption{func(c *kueueconfig.Configuration) {
			c.Resources = &kueueconfig.Resources{
				ExcludeResourcePrefixes: []string{"ephemeral-storage"},
				Transformations: []kueueconfig.ResourceTransformation{{
					Input: "example.com/slice", Strategy: new(kueueconfig.Replace),
					Outputs: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Mi")},
				}},
			}
		}}}).Start()
		env.Excuse(harness.NoPodWithoutQuota) // Kueue is told to charge neither resource.
		defaults := corev1.ResourceList{
			corev1.ResourceEphemeralStorage: resource.MustParse("1Gi"), "example.com/slice": resource.MustParse("1"),
		}
		env.Add(&corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "defaults"}, Spec: corev1.LimitRangeSpec{
			Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Default: defaults, DefaultRequest: defaults}},
		}})
		env.Queue.SetCPU("3")
		app := env.Create(harness.App("pi").Queued().Instances(2))
		app.Run(0)
		app.Spark().AddExecutors(2)
		waitGrants(app, 2, 0, 0)
		Expect(app.Executors()[0].Spec.Containers[0].Resources.Requests).To(HaveKey(corev1.ResourceEphemeralStorage))
	})
})

var _ = Describe("A driver without an executor to work with", Label("quota"), func() {
	// runForAWhile runs a driver that has had the time to create its executors.
	runForAWhile := func(env *harness.Env, pod string, age time.Duration) { env.Kubelet.RunSince(pod, time.Now().Add(-age)) }

	It("says that its executors are larger than the floor, and wait in a full queue", func() {
		env := harness.Start()
		env.Queue.SetCPU("4")
		app, connect := env.Create(harness.App("pi").Queued()), newConnect(env, "sql", inMainQueue)
		app.Run(0)
		env.Kubelet.Run("sql-server")
		connect.awaitRunning()
		// The sizes differ, since Kueue gives no answer to a Workload that is like one which it has turned down.
		executors := append(app.Spark().AddExecutors(1, requestingCPU("1100m")),
			env.Driver("sql-server").AddExecutors(1, requestingCPU("1200m"))...)

		explains := HaveField("Message", And(MatchRegexp("requests cpu=1[12]00m"), ContainSubstring("reserves only cpu=1,")))
		Expect(app.WaitReason(stoker.ConditionReady, stoker.ReasonExecutorsWaitingForQuota)).
			To(And(explains, HaveField("Status", metav1.ConditionFalse)))
		Expect(app.WaitEvent(stoker.ReasonExecutorsWaitingForQuota)).To(And(explains, HaveField("Type", corev1.EventTypeWarning)))
		connect.await(stoker.PhaseDegraded, stoker.ReasonExecutorsWaitingForQuota)
		Expect(env.WaitEvent(connect.ref, stoker.EventDegraded)).To(explains)
		Eventually(app.Workload).Should(havePodsReady(metav1.ConditionFalse, kueue.WorkloadWaitForRecovery))

		env.Queue.SetCPU("7")
		env.Kubelet.Run(executors...)
		app.WaitReason(stoker.ConditionReady, stoker.ReasonRunning)
		connect.awaitRunning()
	})

	It("gives the same reason, and no other first, if Kueue never looks at their burst", func() {
		env := harness.Start()
		queue := env.CreateQueue(harness.NewQueue("strict").Quota("2", "1Ti").
			With(func(spec *kueue.ClusterQueueSpec) { spec.QueueingStrategy = kueue.StrictFIFO }))
		app := env.Create(harness.App("pi").Queue("strict"))
		app.Run(0)
		queue.Submit("1", 0)

		By("making the burst younger than its pod")
		env.Operator.Stop()
		app.Spark().AddExecutors(1, requestingCPU("1100m"))
		Consistently(app.Bursts, 3*time.Second).Should(BeEmpty())
		env.Operator.Restart()

		Eventually(app.EventCounts, 2*harness.Timeout).Should(HaveKey(stoker.ReasonExecutorsWaitingForQuota))
		Expect(app.EventCounts()).NotTo(HaveKey(v1beta2.EventExecutorCannotStart))
	})

	It("says that a policy refuses them, until it has one", func() {
		env := harness.Start()
		var refusing atomic.Bool
		env.AdmitPods(func(pod *corev1.Pod, dryRun bool) error {
			if !refusing.Load() {
				return nil
			}
			return refuseRole(stoker.RoleExecutor)(pod, dryRun)
		})
		app, connect := env.Create(harness.App("pi").Queued()), newConnect(env, "sql")
		app.WaitDriver()
		env.Kubelet.Bind("sql-server")
		refusing.Store(true)
		runForAWhile(env, app.DriverName, time.Minute)
		runForAWhile(env, "sql-server", time.Minute)

		explains := HaveField("Message", ContainSubstring("the policy forbids this pod"))
		Expect(app.WaitReason(stoker.ConditionReady, stoker.ReasonExecutorCannotStart)).To(explains)
		Expect(app.WaitEvent(v1beta2.EventExecutorCannotStart)).To(explains)
		Expect(env.WaitEvent(connect.ref, stoker.ReasonExecutorCannotStart)).To(And(explains, HaveField("Type", corev1.EventTypeWarning)))
		Expect(connect.condition(stoker.ConditionReady)).To(harness.BeCondition(metav1.ConditionFalse, stoker.ReasonExecutorCannotStart))

		refusing.Store(false)
		env.Kubelet.Run(app.Spark().AddExecutors(1)...)
		app.WaitReason(stoker.ConditionReady, stoker.ReasonRunning)
	})

	It("says that another job's gated pods have filled the ResourceQuota", func() {
		env := harness.Start()
		env.NeedControllerManager()
		env.Queue.SetCPU("4")
		env.Add(&corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Name: "team-quota"},
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("5")}},
		})
		greedy, app := env.Create(harness.App("greedy").Queued().Dynamic(1, 10)), env.Create(harness.App("pi").Queued())
		greedy.Run(1)
		app.WaitDriver()
		runForAWhile(env, app.DriverName, time.Minute)
		app.WaitReason(stoker.ConditionReady, stoker.ReasonRunning)

		gated := greedy.Spark().AddExecutors(2)
		Expect(app.WaitReason(stoker.ConditionReady, stoker.ReasonExecutorCannotStart).Message).
			To(ContainSubstring("exceeded quota: team-quota"))
		Expect(app.WaitEvent(v1beta2.EventExecutorCannotStart).Type).To(Equal(corev1.EventTypeWarning))
		env.Delete(env.Pod(gated[0]))
		app.WaitReason(stoker.ConditionReady, stoker.ReasonRunning)
	})

	It("says so after minutes if nothing shows why, unless it may want none", func() {
		env := harness.Start()
		static, idle := env.Create(harness.App("static").Queued()), env.Create(harness.App("idle").Queued().Dynamic(0, 5))
		connect := newConnect(env, "sql", `spec: {dynamicAllocation: {enabled: true, minExecutors: 1}}`)
		for _, pod := range []string{idle.DriverName, static.DriverName, "sql-server"} {
			runForAWhile(env, pod, time.Hour)
		}
		env.WaitEvent(connect.ref, stoker.ReasonNoExecutors)
		static.WaitReason(stoker.ConditionReady, stoker.ReasonNoExecutors)
		Expect(static.WaitEvent(stoker.ReasonNoExecutors).Type).To(Equal(corev1.EventTypeWarning))
		idle.WaitReason(stoker.ConditionReady, stoker.ReasonRunning)
		expectOperatorIdle(env)
	})
})
