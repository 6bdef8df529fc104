package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

func cpuAndMemory(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

var _ = Describe("What Kueue reads and hands over", Label("quota"), func() {
	var env *harness.Env
	BeforeEach(func() { env = harness.Start() })

	It("puts an admission check's pod set updates on each pod, and provisioning annotations on each Workload", func() {
		createCheckedQueue(env)
		const parameter = "provreq.kueue.x-k8s.io/maxRunDurationSeconds"
		app := env.Create(harness.App("pi").Queue("checked").Dynamic(1, 10).
			Annotation(parameter, "600").Annotation("example.com/other", "x"))
		update := func(set kueue.PodSetReference, value string) kueue.PodSetUpdate {
			mark := map[string]string{"example.com/booking": value}
			return kueue.PodSetUpdate{Name: set, Labels: mark, Annotations: mark, NodeSelector: mark,
				Tolerations: []corev1.Toleration{{Key: "example.com/booking", Operator: corev1.TolerationOpEqual, Value: value}}}
		}
		answerCheck(env, app.Workload, kueue.CheckStateReady, update("driver", "a"), update("executor", "b"))
		floor := app.Run(1)[0]
		extra := app.Spark().AddExecutors(1)[0]
		burst := burstOf(env, app, extra)
		Eventually(func() bool { return harness.HoldsQuota(burst()) }).Should(BeTrue())
		Consistently(func() bool { return harness.Gated(env.Pod(extra)) }).Should(BeTrue(), "a reservation is not yet an admission")
		answerCheck(env, burst, kueue.CheckStateReady, update("executor", "c"))

		for name, value := range map[string]string{app.DriverName: "a", floor: "b", extra: "c"} {
			pod := waitReleased(env, name)
			Expect([]map[string]string{pod.Labels, pod.Annotations, pod.Spec.NodeSelector}).
				To(HaveEach(HaveKeyWithValue("example.com/booking", value)))
			Expect(pod.Spec.Tolerations).To(ContainElement(update("", value).Tolerations[0]))
		}
		Expect(app.Workloads()).To(And(HaveLen(2), HaveEach(
			HaveField("Annotations", And(HaveKeyWithValue(parameter, "600"), Not(HaveKey("example.com/other")))))))
	})

	It("gives an autoscaler the labels that the pods' rules select by, and the claims that exist before the pods do", func() {
		const claims = "spark.kubernetes.executor.volumes.persistentVolumeClaim."
		onePerNode := corev1.PodAffinityTerm{
			TopologyKey:   corev1.LabelHostname,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"example.com/job": "pi"}},
		}
		app := env.Create(harness.App("pi").Queued().Dynamic(1, 5).Label("example.com/job", "pi").Label("example.com/unselected", "a").
			Conf(claims+"shared.mount.path", "/shared").Conf(claims+"shared.options.claimName", "zonal").
			Conf(claims+"scratch.mount.path", "/scratch").Conf(claims+"scratch.options.claimName", "OnDemand").
			Conf(claims+"scratch.options.storageClass", "fast").Conf(claims+"scratch.options.sizeLimit", "1Gi").
			With(func(spec *v1beta2.SparkApplicationSpec) {
				spec.Executor.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
					RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{onePerNode},
				}}
			}))
		app.Run(2)
		selected := map[string]string{"example.com/job": "pi"}
		Expect(append(app.Workload().Spec.PodSets, app.Bursts()[0].Spec.PodSets...)).To(HaveEach(HaveField("Template.Labels", selected)))
		Expect(app.Workload().Spec.PodSets[1].Template.Spec.Volumes).
			To(HaveExactElements(HaveField("PersistentVolumeClaim.ClaimName", "zonal")))
	})

	It("fails the submission when an update contradicts the pod, and frees the quota", func() {
		createCheckedQueue(env)
		app := env.Create(harness.App("pi").Queue("checked").With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.Executor.NodeSelector = map[string]string{"example.com/zone": "a"}
		}))
		answerCheck(env, app.Workload, kueue.CheckStateReady,
			kueue.PodSetUpdate{Name: "executor", NodeSelector: map[string]string{"example.com/zone": "b"}})
		Expect(app.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(ContainSubstring("example.com/zone"))
		Eventually(app.HoldsQuota).Should(BeFalse())
		Expect(app.Drivers()).To(BeEmpty())
	})

	It("resolves both kinds of priority class for the base, and keeps bursts below it", func() {
		podClass := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: env.Unique("pods")}, Value: 7}
		env.Add(podClass)
		lowest := env.CreatePriority("lowest", -2_000_000)
		withPodClass := func(spec *v1beta2.SparkApplicationSpec) { spec.Executor.PriorityClassName = &podClass.Name }
		for _, c := range []struct {
			app       *harness.AppBuilder
			class     *kueue.PriorityClassRef
			base, top int32
		}{
			{harness.App("none"), nil, 0, -1_000_000},
			{harness.App("pod-class").With(withPodClass), kueue.NewPodPriorityClassRef(podClass.Name), 7, -1_000_000},
			{harness.App("both").With(withPodClass).Priority(lowest), kueue.NewWorkloadPriorityClassRef(lowest), -2_000_000, -2_000_000},
		} {
			app := env.Create(c.app.Queued())
			app.Run(2)
			Expect(app.Workload().Spec).
				To(And(HaveField("PriorityClassRef", Equal(c.class)), HaveField("Priority", HaveValue(Equal(c.base)))))
			justBelowTop := HaveValue(And(BeNumerically("<", c.top), BeNumerically(">", c.top-100_000)))
			Expect(app.Bursts()).
				To(HaveExactElements(And(HaveField("Spec.PriorityClassRef", BeNil()), HaveField("Spec.Priority", justBelowTop))))
		}

		By("Kueue's own change of the value is no drift")
		both := env.Application("both")
		class := &kueue.WorkloadPriorityClass{ObjectMeta: metav1.ObjectMeta{Name: lowest}}
		env.Update(class, func() { class.Value = 5 })
		Eventually(both.Workload).Should(HaveField("Spec.Priority", HaveValue(BeEquivalentTo(5))))
		env.Proxy.WaitIdle()
		Expect(both.Workload().Spec.Priority).To(HaveValue(BeEquivalentTo(5)))
		expectUndisturbed(both)
	})

	It("is charged what the pods really request, with GPUs, sidecars, init containers, a RuntimeClass and a LimitRange", func() {
		const gpu = "nvidia.com/gpu"
		runtimeClass := &nodev1.RuntimeClass{
			ObjectMeta: metav1.ObjectMeta{Name: env.Unique("sandbox")}, Handler: "sandbox",
			Overhead: &nodev1.Overhead{PodFixed: cpuAndMemory("50m", "32Mi")},
		}
		env.Add(runtimeClass, &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "defaults"}, Spec: corev1.LimitRangeSpec{
			Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, DefaultRequest: cpuAndMemory("100m", "64Mi")}},
		}})
		env.CreateQueue(harness.NewQueue("gpus").Quota("20", "1Ti").Resource(gpu, "4").Preempting()).WaitActive()
		app := env.Create(harness.App("pi").Queue("gpus").Dynamic(1, 10).With(func(spec *v1beta2.SparkApplicationSpec) {
			template := stoker.NewPodTemplate(corev1.PodTemplateSpec{Spec: corev1.PodSpec{RuntimeClassName: &runtimeClass.Name}})
			spec.Driver.Template, spec.Executor.Template = template, template
			spec.Driver.InitContainers = []corev1.Container{
				{Name: "fetch", Image: harness.Image, Resources: corev1.ResourceRequirements{Requests: cpuAndMemory("3", "64Mi")}},
			}
			spec.Executor.GPU = &v1beta2.GPUSpec{Name: gpu, Quantity: 2}
			spec.Executor.InitContainers = []corev1.Container{{Name: "native-sidecar", Image: harness.Image,
				RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
				Resources:     corev1.ResourceRequirements{Requests: cpuAndMemory("200m", "16Mi")}}}
			spec.Executor.Sidecars = []corev1.Container{
				{Name: "defaulted", Image: harness.Image},
				{Name: "limits-only", Image: harness.Image, Resources: corev1.ResourceRequirements{Limits: cpuAndMemory("400m", "128Mi")}},
			}
		}))
		names := app.Run(2)
		app.Spark().AddExecutors(1)
		waitGrants(app, 1, 1, 1)

		executor := cpuAndMemory("1750m", "1648Mi")
		executor[gpu] = resource.MustParse("2")
		base, burst := app.Workload().Status.Admission.PodSetAssignments, burstOf(env, app, names[1])().Status.Admission.PodSetAssignments
		Expect([]corev1.ResourceList{base[0].ResourceUsage, harness.Requests(app.Driver().Spec)}).
			To(HaveEach(harness.BeCPUAndMemory("3050m", "1440Mi")))
		Expect([]corev1.ResourceList{base[1].ResourceUsage, burst[0].ResourceUsage, harness.Requests(env.Pod(names[0]).Spec)}).
			To(HaveEach(BeComparableTo(executor)))
	})

	Describe("with topology-aware scheduling", func() {
		const rackLabel = "example.com/rack"
		var racked kueue.ResourceFlavorSpec
		addNode := func(name, rack, cpu string) *corev1.Node {
			GinkgoHelper()
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: env.Unique(name), Labels: map[string]string{
				"example.com/pool": env.Namespace, rackLabel: rack, corev1.LabelHostname: env.Unique(name),
			}}}
			env.Add(node)
			env.UpdateStatus(node, func() {
				node.Status.Allocatable = cpuAndMemory(cpu, "1Ti")
				node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("10")
				node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
			})
			env.Patch(node, `{"spec":{"taints":null}}`)
			return node
		}
		hostOf := func(name string) string {
			GinkgoHelper()
			return waitReleased(env, name).Spec.NodeSelector[corev1.LabelHostname]
		}
		BeforeEach(func() {
			env.Add(&kueue.Topology{ObjectMeta: metav1.ObjectMeta{Name: env.Unique("racks")}, Spec: kueue.TopologySpec{
				Levels: []kueue.TopologyLevel{{NodeLabel: rackLabel}, {NodeLabel: corev1.LabelHostname}},
			}})
			racked = kueue.ResourceFlavorSpec{
				NodeLabels:   map[string]string{"example.com/pool": env.Namespace},
				TopologyName: new(kueue.TopologyReference(env.Unique("racks"))),
			}
		})

		It("keeps the floor in the domain that it asks for, and puts a burst where there is room", func() {
			first, second, other := addNode("a1", "a", "1").Name, addNode("a2", "a", "1").Name, addNode("b1", "b", "1").Name
			env.CreateQueue(harness.NewQueue("racks").Preempting().Flavor("racked", "10", "1Ti", racked).
				Flavor("plain", "1", "1Ti", kueue.ResourceFlavorSpec{
					NodeLabels: map[string]string{"example.com/pool": "plain"},
				}))
			app := env.Create(harness.App("pi").Queue("racks").Dynamic(2, 10).With(func(spec *v1beta2.SparkApplicationSpec) {
				spec.Driver.NodeSelector = map[string]string{"example.com/pool": "plain"}
				spec.Executor.Annotations = map[string]string{kueue.PodSetRequiredTopologyAnnotation: rackLabel}
			}))
			names := app.Run(3)
			Expect(app.Workload().Spec.PodSets[1].TopologyRequest.Required).To(HaveValue(Equal(rackLabel)))
			Expect(app.Bursts()[0].Spec.PodSets[0].TopologyRequest.Required).To(HaveValue(Equal(rackLabel)))
			Expect([]string{hostOf(names[0]), hostOf(names[1])}).To(ConsistOf(first, second))
			Expect(hostOf(names[2])).To(Equal(other))

			By("a replacement takes the place of the executor that went")
			host := hostOf(names[0])
			env.Kubelet.Exit(names[0], 0)
			Expect(hostOf(app.Spark().AddExecutors(1)[0])).To(Equal(host))
		})

		It("follows an assignment that nobody asked for, and is requeued at once when its node fails", func() {
			env.Kubelet.AutoFinish()
			node := addNode("a1", "a", "3")
			env.CreateQueue(harness.NewQueue("racks").Preempting().Flavor("racked", "10", "1Ti", racked))
			app := env.Create(harness.App("pi").Queue("racks").Dynamic(1, 10))
			for _, name := range append(app.Run(2), app.DriverName) {
				Expect(hostOf(name)).To(Equal(node.Name))
				Expect(env.Pod(name).Annotations).To(HaveKeyWithValue(kueue.PodSetUnconstrainedTopologyAnnotation, "true"))
			}
			base := app.Workload()

			env.Delete(node)
			Expect(waitYielded(env, base)).To(haveRequeued(metav1.ConditionTrue, kueue.WorkloadEvictedDueToNodeFailures))
			spare := addNode("b1", "b", "3")
			expectRunsAgain(app, base, kueue.WorkloadEvictedDueToNodeFailures, v1beta2.OutcomeQuotaRevoked)
			Expect(hostOf(app.DriverName)).To(Equal(spare.Name))
		})

		It("frees a burst on a plain flavor from the topology gate that its base needed", func() {
			node := addNode("a1", "a", "3")
			env.CreateQueue(harness.NewQueue("racks").Preempting().Flavor("racked", "2", "1Ti", racked).
				Flavor("plain", "2", "1Ti", kueue.ResourceFlavorSpec{}))
			app := env.Create(harness.App("pi").Queue("racks").Dynamic(1, 10).With(func(spec *v1beta2.SparkApplicationSpec) {
				spec.Executor.Annotations = map[string]string{kueue.PodSetPreferredTopologyAnnotation: rackLabel}
			}))
			Expect(hostOf(app.Run(1)[0])).To(Equal(node.Name))
			extra := app.Spark().AddExecutors(1, func(pod *corev1.Pod) {
				Expect(pod.Spec.SchedulingGates).To(ContainElement(HaveField("Name", kueue.TopologySchedulingGate)))
				delete(pod.Annotations, kueue.PodSetPreferredTopologyAnnotation)
			})[0]
			Expect(waitReleased(env, extra).Spec.NodeSelector).To(BeEmpty())
		})
	})
})
