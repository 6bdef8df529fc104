package integration

import (
	"encoding/json"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	policyv1alpha1 "github.com/stoker-operator/stoker/api/policy/v1alpha1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/cli"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

func init() { utilruntime.Must(policyv1alpha1.AddToScheme(harness.Scheme)) }

const teamDefaults = `defaults: {queue: main, image: "example.com/team:1", serviceAccount: team}`

// addPolicy creates a policy for the Env's namespace, and waits until the operator has judged it.
func addPolicy(env *harness.Env, rules string) *policyv1alpha1.SparkPolicy {
	GinkgoHelper()
	policy := &policyv1alpha1.SparkPolicy{ObjectMeta: metav1.ObjectMeta{Name: env.Unique("policy")}}
	Expect(json.Unmarshal(yamlAsJSON("{"+rules+"}"), &policy.Spec)).To(Succeed())
	policy.Spec.NamespaceSelector.MatchLabels = map[string]string{corev1.LabelMetadataName: env.Namespace}
	env.Add(policy)
	waitJudged(env, policy)
	return policy
}

func editPolicy(env *harness.Env, policy *policyv1alpha1.SparkPolicy, rules string) {
	GinkgoHelper()
	env.Patch(policy, string(yamlAsJSON("{spec: {"+rules+"}}")))
	waitJudged(env, policy)
}

func waitJudged(env *harness.Env, policy *policyv1alpha1.SparkPolicy) {
	GinkgoHelper()
	Eventually(func() bool {
		return env.Get(policy.Name, policy) && policy.Status.ObservedGeneration == policy.Generation
	}).Should(BeTrue())
}

func bare(name string) *harness.AppBuilder {
	return harness.App(name).With(func(spec *v1beta2.SparkApplicationSpec) { spec.Image = nil })
}

// Every operator writes the status of every policy, which other specs would count among their requests.
var _ = Describe("A SparkPolicy", Ordered, ContinueOnFailure, func() {
	var cluster *harness.Cluster
	BeforeAll(func() {
		cluster = harness.PrivateCluster(controlplane.Options{
			Controllers: []string{controlplane.GarbageCollector, controlplane.StatefulSet},
			Kueue:       []controlplane.KueueOption{controlplane.ExternalFrameworks(sparkApplicationFramework)},
		})
	})

	It("runs bare manifests of all four kinds under quota, and an edit reaches only what has not started", func() {
		env := cluster.Start("--require-queue")
		autoKubelet(env)
		class := env.CreatePriority("usual", 7)
		waiting := env.Create(harness.App("early"))
		waitObstacle(waiting, stoker.ReasonQueueRequired)
		policy := addPolicy(env, `defaults: {queue: main, image: "example.com/team:1", serviceAccount: team, priorityClass: `+class+`}`)
		Expect(policy.Status.Conditions).To(ConsistOf(HaveField("Status", metav1.ConditionTrue)))
		waiting.WaitState(v1beta2.StateRunning)

		app, connect, standalone := env.Create(bare("job")), newConnect(env, "sql", "spec: {image: null}"), newCluster(env, "etl")
		schedule := &v1beta2.ScheduledSparkApplication{ObjectMeta: metav1.ObjectMeta{Name: "often"}}
		schedule.Spec.Schedule, schedule.Spec.ConcurrencyPolicy, schedule.Spec.Template = "@every 1s", "Forbid", bare("").Obj().Spec
		env.Add(schedule)
		app.WaitState(v1beta2.StateRunning)
		connect.awaitRunning()
		standalone.awaitRunning()
		Eventually(env.Pods).Should(HaveLen(6))
		Eventually(env.Pods).Should(HaveEach(And(HaveField("Spec.ServiceAccountName", "team"),
			HaveField("Annotations", HaveKey(stoker.WorkloadAnnotation)))))
		Expect(app.Workload().Spec).To(And(HaveField("QueueName", BeEquivalentTo("main")),
			HaveField("Priority", HaveValue(BeEquivalentTo(7)))))
		Expect(app.Get()).To(And(HaveField("Labels", BeEmpty()), HaveField("Spec.Image", BeNil())))
		Expect(app.Status().Policies).To(ConsistOf(HaveField("Name", policy.Name)))
		Expect(pluginAdmin(env).start("render -q --cluster-policies -f -", manifestOf(bare("job"))).waitNotes(cli.ExitOK)).
			To(ContainSubstring("queue = main, from SparkPolicy[" + policy.Name + "].spec.defaults.queue"))

		By("editing it")
		env.Proxy.WaitIdle()
		edited := time.Now()
		editPolicy(env, policy, `defaults: {image: "example.com/team:2", executorTemplate: {spec: {nodeSelector: {pool: new}}}}`)
		env.Operator.Restart()
		env.Proxy.WaitIdle()
		for _, resource := range []string{"pods", "workloads", "statefulsets", "configmaps"} {
			Expect(env.Proxy.Requests(harness.On("write", resource).Since(edited))).To(BeEmpty())
		}
		app.Update(func(app *v1beta2.SparkApplication) { app.Annotations = map[string]string{stoker.RerunAnnotation: "1"} })
		Eventually(app.Drivers).Should(HaveExactElements(
			HaveField("Spec.Containers", ConsistOf(HaveField("Image", "example.com/team:1"))),
			HaveField("Spec.Containers", ConsistOf(HaveField("Image", "example.com/team:2")))))
		Expect(app.Status().Attempts).To(ConsistOf(HaveField("Policies", ConsistOf(policy.Name))))
	})

	It("costs a launch no request", func() {
		launch := func(env *harness.Env, b *harness.AppBuilder) map[string]int {
			free := env.Queue.Occupy("100")
			env.Proxy.WaitIdle()
			began := time.Now()
			app := env.Create(b)
			waitExplained(app)
			free()
			app.WaitEvent(v1beta2.EventSubmitted)
			Eventually(app.Workload).Should(havePodsReady(metav1.ConditionFalse, kueue.WorkloadWaitForStart))
			env.Proxy.WaitIdle()
			counts := map[string]int{}
			for _, request := range env.Proxy.Requests(harness.On("", "").Since(began)) {
				// How often Kueue's answers cross the operator's status writes is chance, with or without a policy.
				if request.Status != http.StatusConflict && request.Resource != "sparkapplications/status" && request.Verb != "patch" {
					counts[request.Verb+" "+request.Resource]++
				}
			}
			return counts
		}
		env := cluster.Start()
		without := launch(env, harness.App("plain").Queued())
		env.Operator.Kill()
		env = cluster.Start()
		addPolicy(env, teamDefaults+`, enforced: {sparkConf: {spark.authenticate: "true"}}, limits: {maxExecutors: 5}`)
		Expect(launch(env, bare("bare"))).To(Equal(without))
		Expect(env.Proxy.Requests(statusWrites.Containing(`"policies"`))).To(HaveLen(1), "the launch's own write names them")
	})

	It("refuses what exceeds a limit, also in an executor that code has made, and applies its deadline and time to live", func() {
		env := cluster.Start()
		env.Kubelet.AutoFinish()
		policy := addPolicy(env, teamDefaults+`, limits: {maxExecutors: 2, maxPodResources: {cpu: "2"}}`)
		limit := "SparkPolicy[" + policy.Name + "].spec.limits."
		refused := env.Create(bare("wide").Instances(3))
		Expect(refused.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).
			To(And(ContainSubstring("spec.executor.instances"), ContainSubstring(limit+"maxExecutors")))

		app := env.Create(bare("job"))
		app.Run(2)
		third := app.Spark().AddExecutors(1)[0]
		Expect(app.WaitEvent(stoker.EventExecutorLimit).Message).To(ContainSubstring(limit + "maxExecutors"))
		waitGrants(app, 1, 1, 1)
		env.Delete(env.Pod(third))
		env.Kubelet.Exit(app.Executors()[0].Name, 0)
		large := app.Spark().AddExecutors(1, requestingCPU("3"))[0]
		Expect(app.WaitState(v1beta2.StateFailed).Attempts).To(ConsistOf(And(HaveField("Outcome", v1beta2.OutcomePolicyViolated),
			HaveField("Message", And(ContainSubstring(large), ContainSubstring(limit+"maxPodResources[cpu]"))))))
		Eventually(app.HoldsQuota).Should(BeFalse())
		for _, change := range env.Journal.Changes() {
			if pod, isPod := change.Object.(*corev1.Pod); isPod && pod.Name == large {
				Expect(harness.Gated(pod)).To(BeTrue())
			}
		}

		editPolicy(env, policy, `defaults: {timeToLiveSeconds: 3}, limits: {maxActiveDeadlineSeconds: 1}`)
		slow := env.Create(bare("slow"))
		Expect(slow.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(ContainSubstring(limit + "maxActiveDeadlineSeconds"))
		Eventually(slow.Exists).Should(BeFalse())
		Expect(app.Exists()).To(BeTrue(), "it ended under the earlier policy")
	})

	It("lets nothing start while it is invalid, and leaves running jobs and places in the queue alone", func() {
		env := cluster.Start()
		policy := addPolicy(env, teamDefaults)
		running := env.Create(bare("running"))
		running.Run(1)
		free := env.Queue.Occupy("98")
		queued := env.Create(bare("queued"))
		place := queued.WaitWorkload()

		editPolicy(env, policy, `defaults: {sparkConf: {spark.executor.memory: lots}}`)
		Expect(policy.Status.Conditions).To(ConsistOf(And(HaveField("Status", metav1.ConditionFalse),
			HaveField("Message", ContainSubstring("spec.defaults.sparkConf[spark.executor.memory]")))))
		unqueued := env.Create(harness.App("new"))
		for _, app := range []*harness.Application{queued, unqueued} {
			Expect(app.WaitEvent(stoker.ReasonPolicyInvalid).Message).To(ContainSubstring(policy.Name))
			Expect(app.Status()).To(And(HaveField("Phase", stoker.PhaseQueued), HaveField("Reason", stoker.ReasonPolicyInvalid)))
		}
		Expect(queued.Workload().UID).To(Equal(place.UID))
		free()
		Eventually(queued.Workloads).Should(BeEmpty(), "it keeps no quota that it cannot use")
		running.Spark().AddExecutors(1)
		waitGrants(running, 1, 1, 0)
		Expect(append(queued.Drivers(), unqueued.Drivers()...)).To(BeEmpty())

		editPolicy(env, policy, `defaults: {sparkConf: null}`)
		queued.WaitDriver()
		unqueued.WaitDriver()
	})

	It("that cannot be read holds new jobs, and none that runs", func() {
		env := cluster.Start()
		addPolicy(env, teamDefaults)
		running := env.Create(bare("running"))
		running.Run(1)
		outage := env.Proxy.Fail(harness.On("", "sparkpolicies"), http.StatusServiceUnavailable)
		env.Operator.Restart()
		app := env.Create(harness.App("new"))
		running.Spark().AddExecutors(1)
		waitGrants(running, 1, 1, 0)
		app.WaitEvent(stoker.ReasonPoliciesUnreadable)
		Expect(app.Drivers()).To(BeEmpty())
		outage.Remove()
		Eventually(app.Workloads).WithTimeout(time.Minute).Should(HaveLen(1), "the informer's backoff can be this long")
	})

	It("makes the operator log no error for a namespace that it does not serve", func() {
		env := cluster.Start()
		addPolicy(env, teamDefaults)
		env.Create(bare("pi")).WaitDriver()
		env.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: env.Unique("unserved")}})
		Consistently(env.Operator.Log).ShouldNot(ContainSubstring("unserved"))
	})

	It("never has a job charged twice beside a LocalQueue named default", func() {
		env := cluster.Start()
		addPolicy(env, teamDefaults)
		fallback := env.CreateQueue(harness.NewQueue("default").Quota("10", "1Ti"))
		fallback.WaitActive()
		env.Create(bare("labelled").Queued()).WaitDriver()
		app := env.Create(bare("job"))
		waitObstacle(app, stoker.ReasonPodsGatedTwice, "give that LocalQueue another name")
		Expect(app.Drivers()).To(BeEmpty())
		env.Delete(fallback.Local)
		app.Run(2)
		Expect(env.Workloads()).To(HaveEach(HaveField("Labels", HaveKey(stoker.OwnerUIDLabel))))
	})
})
