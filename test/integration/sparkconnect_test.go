package integration

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("A SparkConnect", Label("connect"), func() {
	const server = "sql-server"
	service := func(env *harness.Env, name string) *corev1.Service {
		found := &corev1.Service{}
		env.Get(name, found)
		return found
	}

	It("waits for quota, bursts, and keeps its Service through a suspension", func() {
		env := harness.Start()
		env.Queue.SetCPU("3")
		free := env.Queue.Occupy("2")
		connect := newConnect(env, "sql", inMainQueue, `spec: {executor: {instances: 3, minInstances: 1}}`)

		connect.await(stoker.PhaseQueued, stoker.ReasonWaitingForQuota)
		Expect(connect.status().Kueue.Requests).To(harness.BeCPUAndMemory("2", "2816Mi"))
		Expect(connect.base().Spec.PodSets).
			To(HaveExactElements(HaveField("Name", BeEquivalentTo("server")), HaveField("Name", BeEquivalentTo("executor"))))
		Expect(connect.get().Status.State).To(Equal(v1alpha1.StateProvisioning))
		Expect(connect.pods()).To(BeEmpty())
		address := service(env, server).Spec.ClusterIP
		Expect(address).NotTo(BeEmpty())

		By("starting once admitted, with one executor on the base, one bursting and one waiting")
		free()
		env.Kubelet.Run(server)
		connect.awaitRunning()
		Expect(labels.SelectorFromSet(service(env, server).Spec.Selector).Matches(labels.Set(env.Pod(server).Labels))).To(BeTrue())
		stopRunning := env.Kubelet.AutoRun()
		env.Driver(server).AddExecutors(3)
		Eventually(connect.grants).Should(Equal(stoker.Grants{Floor: 1, Burst: 1, Waiting: 1}))
		Eventually(connect.get).Should(HaveField("Status", And(
			HaveField("State", v1alpha1.StateReady), HaveField("Server.PodName", server), HaveField("Server.ServiceName", server),
			HaveField("Executors", Equal(map[string]int32{"running": 2, "pending": 1})))))
		Eventually(connect.base).Should(HaveField("Status.Conditions",
			ContainElement(And(HaveField("Type", kueue.WorkloadPodsReady), HaveField("Status", metav1.ConditionTrue)))))
		expectOperatorIdle(env)
		stopRunning()

		By("holding its quota until the pods have stopped")
		connect.edit(`spec: {suspend: true}`)
		env.Kubelet.WaitTerminating(server)
		Expect(harness.HoldsQuota(connect.base())).To(BeTrue())
		Expect(connect.status().Phase).To(Equal(stoker.PhaseSuspending))
		autoKubelet(env)
		connect.await(stoker.PhaseSuspended, stoker.ReasonSuspended)
		Expect(env.WaitEvent(connect.ref, stoker.EventSuspendHeld).Message).
			To(And(ContainSubstring("Workload"), ContainSubstring("kubectl patch sparkconnect sql")))
		Eventually(func() []kueue.Workload { return env.Workloads(connect.owned()) }).Should(BeEmpty())
		Expect(connect.get().Status).To(And(HaveField("State", v1alpha1.StateNotReady), HaveField("Server.PodName", "")))

		connect.edit(`spec: {suspend: false}`)
		connect.awaitRunning()
		Expect(service(env, server).Spec.ClusterIP).To(Equal(address))
		Eventually(connect.eventCounts).Should(And(
			HaveKeyWithValue(stoker.EventAdmissionPending, 2), HaveKeyWithValue(stoker.EventAdmitted, 2),
			HaveKeyWithValue(stoker.EventSuspendHeld, 1)))
		var configMaps corev1.ConfigMapList
		env.List(&configMaps, connect.owned())
		Expect(configMaps.Items).To(HaveLen(1))
	})

	It("is replaced when it fails, is deleted or is edited", func() {
		env := harness.Start("--max-retry-backoff=2s")
		autoKubelet(env)
		connect := newConnect(env, "sql", inMainQueue)
		connect.awaitRunning()
		replaces := func(act func()) (sameWorkload bool) {
			GinkgoHelper()
			pod, workload := env.Pod(server).UID, connect.base().UID
			act()
			Eventually(connect.podUIDs).Should(And(HaveLen(1), HaveKeyWithValue(server, Not(Equal(pod)))))
			connect.awaitRunning()
			return connect.base().UID == workload
		}

		Expect(replaces(func() {
			env.Driver(server).AddExecutors(1)
			env.Kubelet.Exit(server, 1)
			connect.await(stoker.PhaseRestarting, stoker.ReasonServerFailed)
			Expect(connect.condition(stoker.ConditionReady).Message).To(ContainSubstring("exited with code 1"))
		})).To(BeFalse(), "a failed run queues afresh")
		Expect(replaces(func() { env.Delete(env.Pod(server)) })).To(BeTrue(), "a node drain costs no place in the queue")
		Expect(replaces(func() { connect.edit(`spec: {sparkVersion: 4.2.0, sparkConf: {spark.sql.ansi.enabled: "false"}}`) })).To(BeTrue())
		Expect(env.Driver(server).Conf).To(HaveKeyWithValue("spark.sql.ansi.enabled", "false"))
		Expect(replaces(func() { connect.edit(`metadata: {annotations: {` + stoker.RerunAnnotation + `: now}}`) })).To(BeTrue())
		Expect(replaces(func() { connect.edit(`spec: {server: {memory: 2g}}`) })).To(BeFalse())
		Expect(connect.status().Kueue.Requests).To(harness.BeCPUAndMemory("2", "3840Mi"))

		connect.edit(`spec: {server: {template: {spec: {containers: [{name: spark-kubernetes-driver}, {name: proxy, image: proxy}]}}}}`)
		Eventually(connect.pods).Should(ConsistOf(HaveField("Spec.Containers", HaveLen(2))))
		connect.awaitRunning()
		Expect(replaces(func() {
			env.Kubelet.End(server, harness.Ending{Container: "proxy", Code: 137, Reason: "OOMKilled"})
		})).To(BeFalse())
		Eventually(func() []corev1.Event { return env.Events(connect.ref, stoker.ReasonServerFailed) }).
			Should(ContainElement(HaveField("Message", ContainSubstring("lost its container proxy"))))

		By("changing its Service in place, and restoring it")
		pods, address := connect.podUIDs(), service(env, server).Spec.ClusterIP
		connect.edit(`spec: {server: {service: {spec: {ports: [{name: jmx, port: 8090}]}}}}`)
		Eventually(func() []corev1.ServicePort { return service(env, server).Spec.Ports }).Should(HaveLen(3))
		Expect(service(env, server).Spec.ClusterIP).To(Equal(address))
		env.Delete(service(env, server))
		Eventually(func() []corev1.ServicePort { return service(env, server).Spec.Ports }).Should(HaveLen(3))
		connect.edit(`spec: {server: {service: {metadata: {name: front}}}}`)
		Eventually(func() string { return service(env, server).Name + service(env, "front").Name }).Should(Equal("front"))

		By("surviving an invalid edit")
		connect.edit(`spec: {executor: {memory: lots}}`)
		connect.await(stoker.PhaseDegraded, stoker.ReasonInvalidSpec)
		Expect(connect.condition(stoker.ConditionReady).Message).To(ContainSubstring("spec.executor.memory"))
		connect.edit(`spec: {executor: {memory: null}}`)
		connect.awaitRunning()
		Expect(connect.podUIDs()).To(Equal(pods))
	})

	It("keeps its Workload when preempted, and fails when Kueue gives up on it", func() {
		env := harness.Start()
		autoKubelet(env)
		queue := env.CreateQueue(harness.NewQueue("small").Quota("2", "1Ti").Preempting())
		connect := newConnect(env, "sql", `metadata: {labels: {kueue.x-k8s.io/queue-name: small}}`)
		connect.awaitRunning()
		workload := connect.base().UID

		urgent := queue.Submit("2", 100)
		Eventually(func() bool { return env.Get(urgent.Name, urgent) && harness.Admitted(urgent) }).Should(BeTrue())
		connect.await(stoker.PhaseQueued, stoker.ReasonWaitingForQuota)
		Expect(connect.pods()).To(BeEmpty())
		env.Delete(urgent)
		connect.awaitRunning()
		Expect(connect.base().UID).To(Equal(workload))
		env.WaitEvent(connect.ref, stoker.EventEvicted)

		connect.edit(`metadata: {labels: {kueue.x-k8s.io/max-exec-time-seconds: "1"}, annotations: {` +
			stoker.RerunAnnotation + `: limit}}`)
		connect.await(stoker.PhaseFailed, stoker.ReasonDeactivatedByKueue)
		Eventually(connect.pods).Should(BeEmpty())
		Eventually(connect.base).Should(BeNil())
		connect.edit(`metadata: {labels: {kueue.x-k8s.io/max-exec-time-seconds: null}, annotations: {` +
			stoker.RerunAnnotation + `: again}}`)
		connect.awaitRunning()
		Expect(connect.condition(stoker.ConditionFailed)).To(BeZero())
	})

	It("fails alone when it is invalid, refused or stuck, holding no quota and showing no secret", func() {
		const secret = "correct-horse"
		env := harness.Start("--stuck-driver-timeout=1s")
		env.Add(&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: "taken-server"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
		})
		malformed := newConnect(env, "malformed", inMainQueue, `spec: {server: {template: {spec: {containers: {name: 1}}}}}`)
		taken := newConnect(env, "taken", inMainQueue)
		refused := newConnect(env, "refused", inMainQueue,
			`spec: {sparkConf: {spark.db.password: `+secret+`}, server: {template: {spec: {dnsPolicy: `+secret+`}}}}`)
		stuck := newConnect(env, "stuck", inMainQueue)
		held := newConnect(env, "held", inMainQueue, `spec: {suspend: true}`)

		malformed.await(stoker.PhaseFailed, stoker.ReasonInvalidSpec)
		Expect(malformed.condition(stoker.ConditionFailed).Message).To(ContainSubstring("spec.server.template.spec.containers"))
		Expect(malformed.get().Status.State).To(Equal(v1alpha1.StateFailed))
		taken.await(stoker.PhaseRestarting, stoker.ReasonObjectRefused)
		Expect(service(env, "taken-server")).To(And(HaveField("OwnerReferences", BeEmpty()), HaveField("Spec.Ports", HaveLen(1))))
		refused.await(stoker.PhaseRestarting, stoker.ReasonObjectRefused)
		Expect(refused.condition(stoker.ConditionReady).Message).To(And(ContainSubstring("spec.dnsPolicy"), Not(ContainSubstring(secret))))
		Eventually(refused.base).Should(BeNil())
		env.Kubelet.Wait("stuck-server", "ImagePullBackOff", "no such image")
		stuck.await(stoker.PhaseRestarting, stoker.ReasonServerFailed)
		Expect(stuck.condition(stoker.ConditionReady).Message).To(ContainSubstring("no such image"))
		env.Kubelet.Finish("stuck-server")
		Eventually(stuck.base).Should(BeNil())
		Expect(env.WaitEvent(held.ref, stoker.EventSuspendHeld).Message).NotTo(ContainSubstring("Workload"))
		Eventually(func() string { return service(env, "held-server").Spec.ClusterIP }).ShouldNot(BeEmpty())
		Expect([]*kueue.Workload{malformed.base(), taken.base(), held.base()}).To(HaveEach(BeNil()))
		Expect(env.Operator.Log()).NotTo(ContainSubstring(secret))

		malformed.edit(`spec: {server: {template: null}}`)
		env.Kubelet.Run("malformed-server")
		malformed.awaitRunning()
	})

	It("takes over from the Kubeflow Spark Operator, keeping the Service's address", func() {
		env := harness.New()
		autoKubelet(env)
		connect := newConnect(env, "sql", inMainQueue)
		theirs := metav1.ObjectMeta{
			Name: server,
			Labels: map[string]string{
				v1alpha1.NameLabel: "sql", stoker.LaunchedLabel: "true", stoker.RoleLabel: v1alpha1.RoleServer, "spark-version": "4.0.0",
			},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(connect.ref, v1alpha1.SparkConnectKind)},
		}
		old := &corev1.Service{ObjectMeta: *theirs.DeepCopy(), Spec: corev1.ServiceSpec{
			Selector: theirs.Labels, Ports: []corev1.ServicePort{{Name: "spark-connect-server", Port: 15002}},
		}}
		env.Add(old,
			&corev1.Pod{ObjectMeta: theirs, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "server", Image: harness.Image}}}})
		env.Operator.Start()

		connect.awaitRunning()
		Expect(env.Pods()).To(ConsistOf(HaveField("Labels", HaveKeyWithValue(stoker.GrantLabel, stoker.GrantBase))))
		Expect(service(env, server).Spec.ClusterIP).To(Equal(old.Spec.ClusterIP))
		Expect(labels.SelectorFromSet(service(env, server).Spec.Selector).Matches(labels.Set(env.Pod(server).Labels))).To(BeTrue())
	})

	It("makes one server although the operator dies before it can record it", func() {
		env := harness.Start()
		autoKubelet(env)
		crash := env.Proxy.Inject(harness.Fault{When: harness.On("create", "pods").Real(), Times: 1, Applied: true, Restart: true})
		connect := newConnect(env, "sql")
		connect.awaitRunning()
		Expect(crash.Hits()).To(Equal(1))
		Expect(harness.Created[*corev1.Pod](env.Journal, nil)).To(HaveLen(1))
		Expect(connect.status().Kueue).To(BeNil())

		By("not taking a failed read for a missing server")
		since := time.Now()
		env.Proxy.Fail(harness.On("read", "pods"), http.StatusServiceUnavailable)
		env.Patch(env.Pod(server), `{"metadata":{"labels":{"`+stoker.LaunchedLabel+`":null}}}`)
		Eventually(func() []harness.Request { return env.Proxy.Requests(harness.On("read", "pods").Since(since)) }).ShouldNot(BeEmpty())
		Consistently(connect.status).Should(HaveField("Phase", stoker.PhaseRunning))
		env.Proxy.Heal()
		Eventually(connect.pods).Should(ConsistOf(HaveField("Labels", HaveKeyWithValue(stoker.LaunchedLabel, "true"))))

		By("moving under quota when it gets the queue label")
		connect.edit(inMainQueue)
		Eventually(connect.pods).Should(ConsistOf(HaveField("Labels", HaveKeyWithValue(stoker.GrantLabel, stoker.GrantBase))))
	})
})
