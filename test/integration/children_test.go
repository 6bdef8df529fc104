package integration

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("An application's children", func() {
	It("include an Ingress and a disruption budget for as long as they are wanted", func() {
		env := harness.Start("--enable-driver-pdb", "--ingress-url-format={{$appName}}.example.com")
		app := env.Create(harness.App("pi"))
		app.Run(0)
		info := app.Status().DriverInfo
		Expect(info.WebUIIngressAddress).To(Equal("http://pi.example.com"))
		hasIngress := func() bool { return env.Get(info.WebUIIngressName, &networkingv1.Ingress{}) }
		hasBudget := func() bool { return env.Get(app.DriverName, &policyv1.PodDisruptionBudget{}) }
		Expect(hasIngress()).To(BeTrue())
		Expect(hasBudget()).To(BeFalse())

		for _, wanted := range []bool{true, false, true} {
			app.Update(func(app *v1beta2.SparkApplication) { app.Spec.DriverPodDisruptionBudget = &wanted })
			Eventually(hasBudget).Should(Equal(wanted))
		}
		Expect(app.Drivers()).To(HaveLen(1))
		app.Exit(0)
		Eventually(hasBudget).Should(BeFalse())
		Eventually(hasIngress).Should(BeFalse())
	})

	It("include Volcano's PodGroup until the attempt ends, and the launch says so if Volcano is missing", func() {
		env := harness.PrivateCluster(controlplane.Options{WithoutKueue: true}).Start("--enable-batch-scheduler")
		onVolcano := func(spec *v1beta2.SparkApplicationSpec) { spec.BatchScheduler = new("volcano") }
		early := env.Create(harness.App("early").With(onVolcano))
		Expect(early.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(ContainSubstring("spec.batchScheduler"))

		env.Add(&apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: "podgroups.scheduling.volcano.sh"},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: "scheduling.volcano.sh", Scope: apiextensionsv1.NamespaceScoped,
				Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: "podgroups", Kind: "PodGroup"},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: "v1beta1", Served: true, Storage: true,
					Schema: &apiextensionsv1.CustomResourceValidation{
						OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
					},
				}},
			},
		})
		groups := func() ([]metav1.PartialObjectMetadata, error) {
			list := &metav1.PartialObjectMetadataList{
				TypeMeta: metav1.TypeMeta{APIVersion: "scheduling.volcano.sh/v1beta1", Kind: "PodGroupList"},
			}
			err := env.Client.List(env.Ctx, list, client.InNamespace(env.Namespace))
			return list.Items, err
		}
		Eventually(groups).Should(BeEmpty())
		app := env.Create(harness.App("pi").With(onVolcano))
		app.Run(0)
		Expect(groups()).To(HaveExactElements(HaveField("Name", "spark-pi-pg")))
		app.Exit(0)
		Eventually(groups).Should(BeEmpty())
	})

	Describe("when orphaned", Label("quota"), func() {
		var (
			env       *harness.Env
			queue     *harness.Queue
			app       *harness.Application
			executors []string
		)
		haveOwners := func(n int) OmegaMatcher { return And(HaveLen(2), HaveEach(HaveField("OwnerReferences", HaveLen(n)))) }
		orphan := func() {
			app.Delete(client.PropagationPolicy(metav1.DeletePropagationOrphan))
			Eventually(app.Exists).Should(BeFalse())
			Eventually(app.Driver).Should(HaveField("Finalizers", BeEmpty()))
		}
		BeforeEach(func() {
			env = harness.Start()
			env.NeedControllerManager()
			queue = env.CreateQueue(harness.NewQueue("tight").Quota("3", "1Ti").Preempting())
			app = env.Create(harness.App("pi").Queue("tight").Dynamic(1, 10))
			executors = app.Run(2)
			waitGrants(app, 1, 1, 0)
			env.Proxy.WaitIdle()
		})

		It("run on, and hold their base and burst quota until they have stopped after an eviction", func() {
			spark := app.Spark()
			orphan()
			gated := spark.AddExecutors(1)
			Consistently(app.Workloads).Should(And(HaveLen(2), HaveEach(And(
				Satisfy(func(w kueue.Workload) bool { return harness.Admitted(&w) }),
				HaveField("Labels", HaveKeyWithValue(kueueconstants.JobUIDLabel, string(app.UID)))))))
			Expect(env.Pods()).To(And(HaveLen(4), HaveEach(HaveField("DeletionTimestamp", BeNil()))))
			Expect(harness.Gated(env.Pod(gated[0]))).To(BeTrue())

			urgent := queue.Submit("3", 100)
			admitted := func() bool { return env.Get(urgent.Name, urgent) && harness.Admitted(urgent) }
			running := append(executors, app.DriverName)
			env.Kubelet.WaitTerminating(running...)
			Consistently(admitted).Should(BeFalse())
			env.Kubelet.Finish(running...)
			Eventually(admitted).Should(BeTrue())
		})

		It("ask for no more quota", func() {
			app.Spark().AddExecutors(1)
			Eventually(app.Bursts).Should(HaveLen(2))
			orphan()
			Eventually(app.Bursts).Should(HaveLen(1))
			Expect(env.Pod(executors[1]).DeletionTimestamp).To(BeNil())
		})

		It("are stopped if Kueue finishes Workloads that have no second owner, as an earlier release left them", func() {
			env.Excuse(harness.QuotaOutlivesPods)
			env.Operator.Kill()
			for _, w := range app.Workloads() {
				env.Update(&w, func() { w.OwnerReferences = w.OwnerReferences[:1] })
			}
			app.Delete(client.PropagationPolicy(metav1.DeletePropagationOrphan))
			Eventually(app.Workloads).Should(And(haveOwners(0), HaveEach(HaveField("Finalizers", BeEmpty()))))
			env.Operator.Restart()
			env.Kubelet.Finish(append(executors, app.DriverName)...)
			Eventually(app.Workloads).Should(BeEmpty())
		})

		It("are stopped when their Workload is deleted, and when it is gone", func() {
			env.Excuse(harness.QuotaOutlivesPods)
			base, burst := app.Workload(), &app.Bursts()[0]
			orphan()
			env.Delete(burst)
			env.Kubelet.WaitTerminating(executors[1])
			Expect(graceOf(env, executors[1])()).To(BeEquivalentTo(30), "it has time to drain")
			Consistently(app.Workloads).Should(haveOwners(1), "the burst outlives its pod")
			Expect(app.Driver().DeletionTimestamp).To(BeNil())
			env.Kubelet.Finish(executors[1])
			Eventually(app.Bursts).Should(BeEmpty())

			env.Patch(base, `{"metadata":{"finalizers":null}}`)
			env.Delete(base)
			env.Kubelet.Finish(executors[0], app.DriverName)
		})
	})

	It("are handed back from a burst although another's gate cannot be lifted", func() {
		env := harness.Start()
		queue := env.CreateQueue(harness.NewQueue("tight").Quota("3", "1Ti").Preempting())
		app := env.Create(harness.App("pi").Queue("tight").Dynamic(1, 10))
		executors := app.Run(2)
		waitGrants(app, 1, 1, 0)
		floor, burst := executors[0], executors[1]
		env.Proxy.Fail(harness.On("patch", "pods").Containing("schedulingGates"), http.StatusUnprocessableEntity)
		env.Kubelet.Exit(floor, 0)
		app.Spark().AddExecutors(1)
		app.WaitEvent(stoker.EventGrantRefused)

		queue.Submit("1", 100)
		env.Kubelet.WaitTerminating(burst)
	})
})
