package integration

import (
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("Launching", func() {
	var env *harness.Env
	BeforeEach(func() { env = harness.Start() })

	It("starts an application without a queue label at once, and hands Spark all of its spec", func() {
		app := env.Create(harness.App("pi").Instances(3).Conf("spark.sql.shuffle.partitions", "8").With(func(
			spec *v1beta2.SparkApplicationSpec,
		) {
			spec.Arguments = []string{"--rows", "a b", "ünï=code"}
			spec.Driver.ServiceAccount = new("spark")
			spec.Driver.Env = []corev1.EnvVar{{Name: "ROLE", Value: "driver"}}
			spec.Executor.Env = []corev1.EnvVar{{Name: "ROLE", Value: "executor"}}
			spec.Deps = v1beta2.Dependencies{Jars: []string{"s3a://bucket/a.jar"}, Packages: []string{"org.example:connector_2.13:1.0"}}
		}))
		status := app.WaitState(v1beta2.StateSubmitted)

		driver := app.Driver()
		Expect(driver.Name).To(Equal("pi-driver"))
		Expect(metav1.GetControllerOf(driver).UID).To(Equal(app.UID))
		Expect(driver.Labels).To(HaveKeyWithValue(stoker.SubmissionIDLabel, status.SubmissionID))
		Expect(driver.Spec.SchedulingGates).To(BeEmpty())
		Expect(driver.Spec.ServiceAccountName).To(Equal("spark"))
		container := driver.Spec.Containers[0]
		Expect(container.Name).To(Equal("spark-kubernetes-driver"))
		Expect(container.Image).To(Equal(harness.Image))
		Expect(container.Env).To(ContainElement(corev1.EnvVar{Name: "ROLE", Value: "driver"}))
		Expect(container.Args).To(ContainElements("--class", "org.example.Pi"))
		Expect(container.Args[len(container.Args)-4:]).To(HaveExactElements("local:///opt/jobs/pi.jar", "--rows", "a b", "ünï=code"))
		Expect(harness.Requests(driver.Spec)).To(harness.BeCPUAndMemory("1", "1408Mi"))

		conf := app.Spark().Conf
		Expect(conf).To(And(
			HaveKeyWithValue("spark.sql.shuffle.partitions", "8"),
			HaveKeyWithValue("spark.executor.instances", "3"),
			HaveKeyWithValue("spark.app.id", status.SparkApplicationID),
			HaveKeyWithValue("spark.jars", ContainSubstring("s3a://bucket/a.jar")),
			HaveKeyWithValue("spark.jars.packages", "org.example:connector_2.13:1.0"),
		))
		var service corev1.Service
		Expect(env.Get(strings.Split(conf["spark.driver.host"], ".")[0], &service)).To(BeTrue())
		Expect(service.Spec.ClusterIP).To(Equal(corev1.ClusterIPNone))
		Expect(env.Pods(client.MatchingLabels(service.Spec.Selector))).To(HaveExactElements(HaveField("UID", driver.UID)))

		executor := env.Pod(app.Spark().AddExecutors(1)[0])
		Expect(executor.Spec.SchedulingGates).To(BeEmpty())
		Expect(harness.SparkContainer(executor).Env).To(ContainElement(corev1.EnvVar{Name: "ROLE", Value: "executor"}))
		Expect(env.Workloads()).To(BeEmpty())
		Expect(app.Condition(stoker.ConditionAdmitted)).To(BeZero())
	})

	It("creates what the driver needs before the driver", func() {
		app := env.Create(harness.App("pi"))
		app.WaitState(v1beta2.StateSubmitted)
		var created []string
		for _, request := range env.Proxy.Requests(harness.On("create", "").Real()) {
			if request.Resource != "events" {
				created = append(created, request.Resource)
			}
		}
		Expect(created[:3]).To(HaveExactElements("configmaps", "services", "pods"))
	})

	It("gives a Python application Spark's larger overhead", func() {
		app := env.Create(harness.App("py").Python())
		executor := env.Pod(app.Run(1)[0])
		Expect(app.Driver().Spec.Containers[0].Args).To(ContainElements("org.apache.spark.deploy.PythonRunner", "local:///opt/jobs/pi.py"))
		Expect(harness.Requests(app.Driver().Spec)).To(harness.BeCPUAndMemory("1", "1433Mi"))
		Expect(harness.Requests(executor.Spec)).To(harness.BeCPUAndMemory("1", "1433Mi"))
	})

	It("runs a queued application with a name of 63 characters", func() {
		app := env.Create(harness.App(strings.Repeat("n", 63)).Queued())
		app.Run(1)
		app.Exit(0)
		app.WaitState(v1beta2.StateCompleted)
		app.WaitEvent(v1beta2.EventCompleted)
	})

	It("fails an invalid application with the field's path, holding no quota, and runs it once corrected", func() {
		app := env.Create(harness.App("pi").Queued().Always(1).With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.Driver.CoreLimit = new("500m")
		}))
		status := app.WaitState(v1beta2.StateFailed)
		Expect(status.AppState.ErrorMessage).To(And(ContainSubstring("spec.driver.coreLimit"), ContainSubstring("coreRequest")))
		Expect(status.TerminationTime).NotTo(BeZero())
		Expect(app.Condition(stoker.ConditionFailed)).To(harness.BeCondition(metav1.ConditionTrue, stoker.ReasonInvalidSpec))
		Expect(harness.Created[*kueue.Workload](env.Journal, nil)).To(BeEmpty())
		Expect(app.Drivers()).To(BeEmpty())

		env.Patch(app.Ref(), `{"spec":{"driver":{"coreRequest":"500m"}}}`)
		app.Run(0)
		Expect(app.Status().AppState.ErrorMessage).To(BeEmpty())
		Expect(app.Condition(stoker.ConditionFailed).Status).NotTo(Equal(metav1.ConditionTrue))
	})

	It("warns once about a field that it ignores, and runs", func() {
		app := env.Create(harness.App("pi").With(func(spec *v1beta2.SparkApplicationSpec) { spec.FailureRetries = new(int32(3)) }))
		app.Run(1)
		Expect(app.WaitEvent(stoker.EventFieldIgnored)).To(And(
			HaveField("Type", corev1.EventTypeWarning), HaveField("Message", ContainSubstring("spec.failureRetries"))))
	})

	DescribeTable("leaves alone a pod with the driver's name that is not its own", func(labels map[string]string) {
		stranger := plainPod("pi-driver", labels)
		env.Add(stranger)
		app := env.Create(harness.App("pi"))
		Eventually(app.Condition).WithArguments(stoker.ConditionReady).Should(HaveField("Message", ContainSubstring("pi-driver")))
		app.Suspend()
		env.Proxy.WaitIdle()
		Expect(app.Phases()).NotTo(ContainElement("SUBMITTED"))
		app.Delete()
		env.Proxy.WaitIdle()
		Expect(env.Pod(stranger.Name)).To(HaveField("ResourceVersion", stranger.ResourceVersion))
	},
		Entry("without labels", nil),
		Entry("with the labels of a driver", map[string]string{
			stoker.LaunchedLabel: "true", stoker.AppNameLabel: "pi", stoker.RoleLabel: stoker.RoleDriver,
		}),
	)

	It("runs although the UI Service is refused, and says so", func() {
		env.Proxy.Fail(harness.On("create", "services").Named("pi-ui-svc"), http.StatusForbidden)
		app := env.Create(harness.App("pi"))
		app.Run(0)
		Expect(app.WaitEvent(v1beta2.EventExposureFailed).Message).To(ContainSubstring("pi-ui-svc"))
	})
})
