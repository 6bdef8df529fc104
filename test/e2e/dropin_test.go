//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	resourcehelper "k8s.io/component-helpers/resource"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// oddText holds what a shell, a properties file, YAML or a narrow character set would each mangle.
const oddText = "a  b\t\"c\" 'd' \\n \\ $HOME ${HOME} `id` ; # ! = : * % é 日本 🔥\nsecond line"

var oddArguments = []string{oddText, "", " spaces ", "--conf", "--help", "*"}

// strangerUID has no entry in the image's /etc/passwd, as on OpenShift.
const strangerUID = 1000770000

var _ = Describe("Manifests written for Kubeflow's operator", Label("drop-in"), Ordered, ContinueOnFailure, func() {
	var files string
	BeforeAll(func(ctx SpecContext) { files = serveFiles(ctx) })

	javaApp := func(name, image string) *v1beta2.SparkApplication {
		app := reportingApp(name, image)
		app.Spec.Type = v1beta2.SparkApplicationTypeJava
		app.Spec.MainClass = new("Report")
		app.Spec.MainApplicationFile = new(files + "/report.jar")
		return app
	}

	It("runs PySpark 4.1 from HTTP, as an unknown user and beside a sidecar", func(ctx SpecContext) {
		t := newTenant(ctx, "1")
		app := reportingApp("python-41", spark41)
		app.Spec.MainApplicationFile = new(files + "/report.py")
		app.Spec.Deps.PyFiles = []string{files + "/squares.py"}
		app.Spec.Volumes, app.Spec.Driver.VolumeMounts, app.Spec.Executor.VolumeMounts = nil, nil, nil
		app.Spec.Driver.Sidecars = []corev1.Container{sidecar("trap exit TERM; sleep infinity & wait")}
		app.Spec.Executor.Memory = new("1G")
		runAsStranger(app)
		t.create(ctx, app)

		t.expectReport(ctx, app, "4.1.", strangerUID)
		t.expectExecutorSize(ctx, app, "100m", "1433Mi") // 40% on top of the heap, for Python.

		By("stopping the sidecar, which frees the quota and keeps the driver's log")
		t.expectQuotaFree(ctx)
		Expect(t.pod(driverName(app))(ctx)).To(HaveField("Status.ContainerStatuses", HaveEach(HaveField("State.Running", BeNil()))))
		Expect(t.awaitReport(ctx, app)).To(HaveKeyWithValue("answer", sumOfSquares))
	})

	It("runs PySpark 3.5 as an unknown user, with Python and off-heap memory", func(ctx SpecContext) {
		t := newTenant(ctx, "1")
		app := reportingApp("python-35", spark35)
		app.Spec.Deps.PyFiles = []string{files + "/squares.py"}
		app.Spec.SparkConf["spark.executor.pyspark.memory"] = "700m"
		app.Spec.SparkConf["spark.memory.offHeap.enabled"] = "true"
		app.Spec.SparkConf["spark.memory.offHeap.size"] = "100m"
		runAsStranger(app)
		t.create(ctx, app)

		t.expectReport(ctx, app, "3.5.", strangerUID)
		t.expectExecutorSize(ctx, app, "100m", "1696Mi") // 512 + the least overhead, 384, + 700 + 100.
		t.expectQuotaFree(ctx)
	})

	It("runs a jar on Spark 4.1, with sizes as Kubernetes quantities, through `kubectl stoker run`", func(ctx SpecContext) {
		t := newTenant(ctx, "1")
		app := javaApp("java-41", spark41)
		app.Spec.Executor.CoreRequest = new("0.25")
		app.Spec.Executor.Memory = new("600Mi")
		app.Spec.Executor.MemoryOverhead = new("0.5Gi")
		streamed := t.runWithPlugin(ctx, app)
		Expect(t.logs(driverName(app), driverContainer)(ctx)).To(Equal(streamed))

		t.expectReport(ctx, app, "4.1.", 185)
		t.expectExecutorSize(ctx, app, "250m", "1112Mi")
		t.expectQuotaFree(ctx)
	})

	It("runs a jar on Spark 3.5 at once, with no queue", func(ctx SpecContext) {
		t := newTenantWithoutQueue(ctx)
		app := javaApp("java-35", spark35)
		delete(app.Labels, kueueconstants.QueueLabel)
		t.create(ctx, app)

		t.expectReport(ctx, app, "3.5.", 185)
		Expect(t.history.pods(app, stoker.RoleExecutor)).To(ConsistOf(WithTransform(podRequests, equalResources("100m", "896Mi"))))
		Expect(t.workloads(ctx)).To(BeEmpty())
	})
})

// reportingApp computes the answer on its executor, and reports what reached it.
func reportingApp(name, image string) *v1beta2.SparkApplication {
	app := pythonApp(name, "report.py")
	app.Spec.Image = &image
	app.Spec.Arguments = oddArguments
	app.Spec.SparkConf["spark.e2e.text"] = oddText
	return app
}

func runAsStranger(app *v1beta2.SparkApplication) {
	user := &corev1.PodSecurityContext{RunAsUser: new(int64(strangerUID)), RunAsGroup: new(int64(0))}
	app.Spec.Driver.PodSecurityContext, app.Spec.Executor.PodSecurityContext = user, user
}

func sidecar(script string) corev1.Container {
	return corev1.Container{Name: "sidecar", Image: spark41, Command: []string{"bash", "-c", script}}
}

func (t *tenant) expectReport(ctx context.Context, app *v1beta2.SparkApplication, release string, uid int) {
	GinkgoHelper()
	report := t.awaitReport(ctx, app)
	Expect(report).To(HaveKeyWithValue("version", HavePrefix(release)))
	want := map[string]string{
		"version": report["version"], "answer": sumOfSquares,
		"driver-text": oddText,
		"driver-uid":  strconv.Itoa(uid), "executor-uid": strconv.Itoa(uid),
	}
	// Python workers cannot read the conf.
	if app.Spec.Type == v1beta2.SparkApplicationTypeJava {
		want["executor-text"] = oddText
	}
	for i, argument := range oddArguments {
		want[fmt.Sprint("argument-", i)] = argument
	}
	Expect(report).To(Equal(want))
}

// expectExecutorSize checks the one executor that Spark really made, and the slot that Stoker had reserved for it.
func (t *tenant) expectExecutorSize(ctx context.Context, app *v1beta2.SparkApplication, cpu, memory string) {
	GinkgoHelper()
	Expect(t.history.pods(app, stoker.RoleExecutor)).To(ConsistOf(And(
		WithTransform(podRequests, equalResources(cpu, memory)),
		HaveField("Labels", HaveKeyWithValue(stoker.GrantLabel, stoker.GrantBase)))))
	workloads, err := t.workloads(ctx)
	Expect(err).NotTo(HaveOccurred())
	Expect(workloads).To(HaveLen(1))
	reserved := map[string]corev1.ResourceList{}
	for _, set := range workloads[0].Spec.PodSets {
		reserved[string(set.Name)] = podRequests(&corev1.Pod{Spec: set.Template.Spec})
	}
	Expect(reserved).To(HaveKeyWithValue("executor", equalResources(cpu, memory)))
}

func podRequests(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

func equalResources(cpu, memory string) OmegaMatcher {
	return BeComparableTo(corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory),
	})
}

// serveFiles builds report.jar, serves it and the rest of testdata inside the cluster, and returns their URL.
func serveFiles(ctx context.Context) string {
	GinkgoHelper()
	t := newTenantWithoutQueue(ctx)
	files := metav1.ObjectMeta{Name: "files", Labels: map[string]string{"app": "files"}}
	t.create(ctx,
		&corev1.Service{ObjectMeta: files, Spec: corev1.ServiceSpec{Selector: files.Labels, Ports: []corev1.ServicePort{{Port: 8000}}}},
		&corev1.Pod{ObjectMeta: files, Spec: corev1.PodSpec{
			TerminationGracePeriodSeconds: new(int64(1)),
			Volumes:                       []corev1.Volume{jobsVolume()},
			Containers: []corev1.Container{{
				Name: "files", Image: spark35, Command: []string{"bash", "/jobs/serve.sh"},
				VolumeMounts: smallPod().VolumeMounts,
				Resources:    corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}},
				ReadinessProbe: &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{
					TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(8000)}}},
			}},
		}})
	t.kubectl(ctx, "wait", "--for", "condition=Ready", "pod/files", "--timeout", patience.String())
	return "http://files." + t.namespace + ".svc:8000"
}
