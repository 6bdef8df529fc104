package integration

import (
	"fmt"
	"io"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
	"github.com/stoker-operator/stoker/test/prometheus"
)

var _ = Describe("A SparkCluster", Label("cluster"), func() {
	const master, worker0, worker1, worker2 = "etl-master-0", "etl-worker-0", "etl-worker-1", "etl-worker-2"
	workers := func(initial, least, most int) string {
		return fmt.Sprintf(`spec: {clusterTolerations: {instanceConfig: {initWorkers: %d, minWorkers: %d, maxWorkers: %d}}}`,
			initial, least, most)
	}
	workerContainer := func(fields string) string {
		return `spec: {workerSpec: {statefulSetSpec: {template: {spec: {containers: [{name: worker, ` + fields + `}]}}}}}`
	}
	start := func(flags ...string) *harness.Env {
		env := harness.New()
		env.NeedControllerManager()
		env.Operator.Start(flags...)
		return env
	}
	counts := func(cluster *clusterHandle) func() apachev1.WorkerCounts {
		return func() apachev1.WorkerCounts { return cluster.get().Status.Workers }
	}

	It("waits for quota, follows its pods, and suspends", func() {
		env := start()
		env.Queue.SetCPU("3")
		free := env.Queue.Occupy("1")
		cluster := newCluster(env, "etl", inMainQueue, workers(2, 2, 2))
		neighbour := newCluster(env, "other")

		cluster.await(stoker.PhaseQueued, stoker.ReasonWaitingForQuota)
		Expect(cluster.status().Kueue.Requests).To(harness.BeCPUAndMemory("3", "4224Mi"))
		Expect(cluster.base().Spec.PodSets).
			To(HaveExactElements(HaveField("Name", BeEquivalentTo("master")), HaveField("Name", BeEquivalentTo("worker"))))
		Expect(env.Get("etl-master", &appsv1.StatefulSet{})).To(BeFalse())

		By("being healthy only once its own pods are ready")
		free()
		env.Kubelet.Run("other-master-0", "other-worker-0", master, worker0)
		neighbour.awaitRunning()
		Eventually(counts(cluster)).Should(Equal(apachev1.WorkerCounts{Desired: 2, Ready: 1, Updated: 2}))
		Expect(cluster.get().Status).
			To(And(HaveField("Phase", stoker.PhaseStarting), HaveField("CurrentState.CurrentStateSummary", apachev1.StateSubmitted)))
		env.Kubelet.Run(worker1)
		cluster.awaitRunning()
		Expect(cluster.get().Status).To(And(
			HaveField("CurrentState.CurrentStateSummary", apachev1.StateRunningHealthy),
			HaveField("MasterURL", "spark://etl-master-svc."+env.Namespace+".svc:7077")))
		Eventually(cluster.base).Should(harness.HaveCondition(kueue.WorkloadPodsReady, metav1.ConditionTrue, kueue.WorkloadStarted))
		expectOperatorIdle(env)

		By("being woken by a pod alone, while no change of a StatefulSet reaches the operator")
		env.Proxy.Freeze("statefulsets")
		env.Kubelet.SetReady(worker1, false)
		cluster.await(stoker.PhaseDegraded, stoker.ReasonWorkersNotReady)
		env.Kubelet.Wait(master, "CrashLoopBackOff", "back-off restarting")
		cluster.await(stoker.PhaseDegraded, "CrashLoopBackOff")
		Expect(cluster.get().Status.CurrentState.CurrentStateSummary).To(Equal(apachev1.StateRunningUnhealthy))
		env.Kubelet.Run(master, worker1)
		cluster.awaitRunning()
		env.Proxy.Heal()

		By("restoring the children that somebody deletes or scales")
		for name, child := range map[string]client.Object{
			"etl-master-svc": &corev1.Service{}, "etl-cluster-conf": &corev1.ConfigMap{},
			"etl-master": &networkingv1.NetworkPolicy{}, "etl-worker-pdb": &policyv1.PodDisruptionBudget{},
		} {
			Expect(env.Get(name, child)).To(BeTrue(), name)
			uid := child.GetUID()
			env.Delete(child)
			Eventually(func() bool { return env.Get(name, child) && child.GetUID() != uid }).Should(BeTrue(), name)
		}
		set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, Name: "etl-worker"}}
		env.Patch(set, `{"spec":{"replicas":3}}`)
		Eventually(func() bool { return env.Get(set.Name, set) && *set.Spec.Replicas == 2 }).Should(BeTrue())

		By("holding its quota until the pods have stopped")
		cluster.edit(`spec: {suspend: true}`)
		env.Kubelet.Finish(master, worker0)
		env.Kubelet.WaitTerminating(worker1)
		Expect(harness.HoldsQuota(cluster.base())).To(BeTrue())
		autoKubelet(env)
		cluster.await(stoker.PhaseSuspended, stoker.ReasonSuspended)
		Expect(env.WaitEvent(cluster.ref, stoker.EventSuspendHeld).Message).To(ContainSubstring("Workload"))
		Expect(cluster.base()).To(BeNil())
		Expect(cluster.pods()).To(BeEmpty())

		cluster.edit(`spec: {suspend: false}`)
		cluster.awaitRunning()
		Eventually(cluster.eventCounts).Should(And(
			HaveKeyWithValue(stoker.EventAdmissionPending, 2), HaveKeyWithValue(stoker.EventAdmitted, 2),
			HaveKeyWithValue(stoker.EventSuspendHeld, 1)))
		Expect(neighbour.eventCounts()).To(Equal(map[string]int{stoker.EventReady: 1}))

		By("giving its quota back when it is deleted")
		env.Delete(cluster.ref)
		Eventually(cluster.base).Should(BeNil())
		Expect(cluster.pods()).To(BeEmpty())
	})

	It("bursts beyond its minimum, hands that back first, and returns after an eviction", func() {
		env := start()
		autoKubelet(env)
		queue := env.CreateQueue(harness.NewQueue("small").
			Flavor("spot", "3", "1Ti", kueue.ResourceFlavorSpec{NodeLabels: map[string]string{"pool": "spot"}}).Preempting())
		cluster := newCluster(env, "etl", `metadata: {labels: {kueue.x-k8s.io/queue-name: small}}`, workers(2, 1, 4))
		Eventually(cluster.grants).Should(Equal(stoker.Grants{Floor: 1, Burst: 1}))
		cluster.awaitRunning()
		Expect(cluster.pods()).To(HaveEach(HaveField("Spec.NodeSelector", HaveKeyWithValue("pool", "spot"))))
		Expect(env.Get("etl-worker-hpa", &autoscalingv2.HorizontalPodAutoscaler{})).To(BeTrue())

		By("leaving the number of workers to the autoscaler")
		env.Patch(&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, Name: "etl-worker"}},
			`{"spec":{"replicas":3}}`)
		Eventually(cluster.grants).Should(Equal(stoker.Grants{Floor: 1, Burst: 1, Waiting: 1}))
		before, workload := cluster.podUIDs(), cluster.base().UID

		small := queue.Submit("1", 0)
		Eventually(cluster.grants).Should(Equal(stoker.Grants{Floor: 1, Waiting: 2}))
		Expect(cluster.podUIDs()).To(HaveKeyWithValue(master, before[master]))
		Expect(cluster.status().Phase).To(Equal(stoker.PhaseRunning))

		By("rolling an edit past the workers that wait for quota")
		cluster.edit(workerContainer(`env: [{name: A, value: b}]`))
		Eventually(counts(cluster)).Should(Equal(apachev1.WorkerCounts{Desired: 3, Ready: 1, Updated: 3}))
		cluster.awaitRunning()
		Expect(cluster.podUIDs()).To(And(HaveKeyWithValue(master, before[master]), HaveKeyWithValue(worker0, Not(Equal(before[worker0])))))
		env.Delete(small)

		By("stopping whole when its base is preempted")
		urgent := queue.Submit("3", 100)
		Eventually(func() bool { return env.Get(urgent.Name, urgent) && harness.Admitted(urgent) }).Should(BeTrue())
		cluster.await(stoker.PhaseQueued, stoker.ReasonWaitingForQuota)
		Eventually(cluster.pods).Should(BeEmpty())
		Eventually(cluster.bursts).Should(BeEmpty())
		Expect(env.Get("etl-worker-hpa", &autoscalingv2.HorizontalPodAutoscaler{})).To(BeFalse())
		env.Delete(urgent)
		cluster.awaitRunning()
		Expect(cluster.base().UID).To(Equal(workload))
		env.WaitEvent(cluster.ref, stoker.EventEvicted)
	})

	It("rolls an edit pod by pod, resizes, and queues again only when its base changes", func() {
		env := start()
		stop := autoKubelet(env)
		cluster := newCluster(env, "etl", inMainQueue, workers(2, 2, 4))
		cluster.awaitRunning()
		stop()
		before, workload := cluster.podUIDs(), cluster.base().UID
		replaced := func() (names []string) {
			now := cluster.podUIDs()
			for name, uid := range before {
				if now[name] != uid {
					names = append(names, name)
				}
			}
			return names
		}

		By("stopping at the first pod that a bad edit breaks")
		DeferCleanup(env.Kubelet.AutoFinish())
		cluster.edit(`spec: {sparkConf: {spark.kubernetes.container.image: "spark:typo"}}`)
		Eventually(cluster.podUIDs).Should(HaveKeyWithValue(master, Not(Equal(before[master]))))
		env.Kubelet.Wait(master, "ErrImagePull", "no such image")
		cluster.await(stoker.PhaseUpdating, "ErrImagePull")
		Consistently(replaced).Should(ConsistOf(master))

		By("waiting for each worker before the next")
		cluster.edit(`spec: {sparkConf: {spark.kubernetes.container.image: "spark:fixed"}}`)
		Eventually(func() *corev1.Pod { return env.Pod(master) }).
			Should(And(Not(BeNil()), HaveField("Spec.Containers", ConsistOf(HaveField("Image", "spark:fixed")))))
		env.Kubelet.Run(master)
		Eventually(replaced).Should(HaveLen(2))
		Consistently(replaced).Should(HaveLen(2))
		DeferCleanup(env.Kubelet.AutoRun())
		cluster.awaitRunning()
		Expect(replaced()).To(HaveLen(3))

		By("resizing without a restart")
		before = cluster.podUIDs()
		cluster.edit(workers(3, 2, 4))
		Eventually(cluster.grants).Should(Equal(stoker.Grants{Floor: 2, Burst: 1}))
		cluster.edit(workers(2, 2, 2))
		Eventually(cluster.podUIDs).ShouldNot(HaveKey(worker2))
		Eventually(cluster.bursts).Should(BeEmpty())
		Expect(env.Get("etl-worker-hpa", &autoscalingv2.HorizontalPodAutoscaler{})).To(BeFalse())

		By("keeping its pods through an edit that the API server refuses, and one of a Service")
		cluster.edit(workerContainer(`terminationMessagePolicy: Never`))
		cluster.await(stoker.PhaseDegraded, stoker.ReasonObjectRefused)
		Expect(cluster.condition(stoker.ConditionReady).Message).To(ContainSubstring("terminationMessagePolicy"))
		cluster.edit(`spec: {workerSpec: null, masterSpec: {serviceSpec: {type: NodePort}}}`)
		Eventually(func() corev1.ServiceType {
			var service corev1.Service
			env.Get("etl-master-svc", &service)
			return service.Spec.Type
		}).Should(Equal(corev1.ServiceTypeNodePort))
		cluster.awaitRunning()
		Expect(replaced()).To(BeEmpty())
		Expect(cluster.base().UID).To(Equal(workload))

		By("queueing again for larger workers")
		cluster.edit(workerContainer(`resources: {requests: {cpu: 2}}`))
		cluster.awaitRunning()
		Expect(replaced()).To(HaveLen(3))
		Expect(cluster.base().UID).NotTo(Equal(workload))
		Expect(cluster.status().Kueue.Requests).To(harness.BeCPUAndMemory("5", "4224Mi"))
	})

	It("fails alone when it is invalid or refused, and recovers when it is fixed", func() {
		address := prometheus.FreeAddress()
		env := start("--metrics-bind-address="+address, "--metrics-secure=false")
		autoKubelet(env)
		newConnect(env, "sql", inMainQueue)
		malformed := newCluster(env, "malformed", inMainQueue, workerContainer(`resources: {requests: {cpu: [1]}}`))
		refused := newCluster(env, "refused", inMainQueue,
			`spec: {masterSpec: {statefulSetSpec: {template: {spec: {priorityClassName: missing}}}}}`,
			`metadata: {labels: {kueue.x-k8s.io/priority-class: `+env.CreatePriority("low", 1)+`}}`)
		fine := newCluster(env, "fine", inMainQueue, `spec: {runtimeVersions: {jdkVersion: "17"}}`)

		fine.awaitRunning()
		Expect(env.WaitEvent(fine.ref, stoker.EventFieldIgnored).Message).To(ContainSubstring("spec.runtimeVersions.jdkVersion"))
		malformed.await(stoker.PhaseFailed, stoker.ReasonInvalidSpec)
		Expect(malformed.get().Status.CurrentState).To(And(HaveField("CurrentStateSummary", apachev1.StateFailed),
			HaveField("Message", ContainSubstring("spec.workerSpec.statefulSetSpec.template.spec.containers[0].resources.requests[cpu]"))))
		Expect(malformed.base()).To(BeNil())
		refused.await(stoker.PhaseRestarting, stoker.ReasonObjectRefused)
		Expect(refused.get().Status.CurrentState).
			To(And(HaveField("CurrentStateSummary", apachev1.StateSchedulingFailure), HaveField("Message", ContainSubstring("missing"))))
		Eventually(refused.base).Should(BeNil())

		By("counting both long-lived kinds in the metrics")
		series := func(kind, phase string) string {
			return fmt.Sprintf(`stoker_resources{kind=%q,namespace=%q,phase=%q,queue="main"} 1`, kind, env.Namespace, phase)
		}
		Eventually(func() ([]byte, error) {
			response, err := http.Get("http://" + address + "/metrics")
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
			return io.ReadAll(response.Body)
		}).Should(And(
			ContainSubstring(series("SparkCluster", stoker.PhaseRunning)), ContainSubstring(series("SparkCluster", stoker.PhaseFailed)),
			ContainSubstring(series("SparkConnect", stoker.PhaseRunning))))

		malformed.edit(`spec: {workerSpec: null}`)
		refused.edit(`spec: {masterSpec: null}`)
		malformed.awaitRunning()
		refused.awaitRunning()
	})

	It("is served once Stoker's own CRD is installed, as is a SparkConnect", func() {
		env := harness.PrivateCluster(controlplane.Options{WithoutKueue: true}).New()
		var definitions []*apiextensionsv1.CustomResourceDefinition
		for _, name := range []string{"sparkclusters.spark.apache.org", "sparkconnects.sparkoperator.k8s.io"} {
			definition := &apiextensionsv1.CustomResourceDefinition{}
			Expect(env.Get(name, definition)).To(BeTrue())
			env.Delete(definition)
			Eventually(func() bool { return env.Get(name, &apiextensionsv1.CustomResourceDefinition{}) }).Should(BeFalse())
			delete(definition.Annotations, stoker.SchemaAnnotation)
			definitions = append(definitions, &apiextensionsv1.CustomResourceDefinition{
				ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: definition.Annotations}, Spec: definition.Spec,
			})
		}
		env.Operator.Start()

		for _, definition := range definitions {
			Expect(env.Client.Create(env.Ctx, definition)).To(Succeed())
		}
		Eventually(env.Operator.Log).Should(ContainSubstring("Leaving a kind to the operator whose CRD is installed"))
		Eventually(func() []harness.Request { return env.Proxy.Requests(harness.On("watch", "sparkconnects")) }).ShouldNot(BeEmpty())
		connect, cluster := newConnect(env, "sql"), newCluster(env, "etl")
		connect.await(stoker.PhaseStarting, stoker.ReasonStarting)
		Expect(env.Proxy.Requests(harness.On("", "sparkclusters"))).To(BeEmpty())

		env.Patch(definitions[0], `{"metadata":{"annotations":{"`+stoker.SchemaAnnotation+`":"true"}}}`)
		Eventually(func() bool { return env.Get("etl-worker", &appsv1.StatefulSet{}) }).Should(BeTrue())
		cluster.await(stoker.PhaseStarting, stoker.ReasonStarting)
	})
})
