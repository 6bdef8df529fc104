//go:build e2e

package e2e

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

const (
	driverAccount = "stoker-spark"
	ownTemplate   = "spark.kubernetes.executor.podTemplateFile=/jobs/ungated.yaml"
)

// onboard makes a tenant as the guide does, with its queue for three drivers and one executor more than their floors.
func onboard(ctx context.Context) *tenant {
	GinkgoHelper()
	t := &tenant{namespace: "stoker-e2e-" + rand.String(5)}
	values := fmt.Sprintf(`tenants={%q: {"quota": {"cpu": "600m", "memory": "64Gi"}, "editors": [{"kind": "User", "name": "engineer"}],
		"flavor": %[1]q, "cohort": "", "namespaceLabels": {"stoker-e2e": %q}, "policy": {"defaults": {"image": %q, "sparkConf": {
		"spark.driver.memory": "512m", "spark.executor.memory": "512m", "spark.ui.enabled": "false",
		"spark.kubernetes.driver.request.cores": "100m", "spark.kubernetes.executor.request.cores": "100m"}}}}}`,
		t.namespace, suiteLabel["stoker-e2e"], spark41)
	operator.helm(ctx, "install", t.namespace, "../../charts/stoker-tenants", "--set-json", values)
	t.history = recordHistory(t.namespace)
	DeferCleanup(func(ctx SpecContext) {
		t.saveDiagnosticsOnFailure(ctx)
		t.remove(ctx)
		Eventually(ctx, t.workloads).Should(BeEmpty())
		operator.helm(ctx, "uninstall", t.namespace)
		Expect(overdraft(t.history.changes())).To(Succeed())
	})
	t.kubectl(ctx, "wait", "sparkpolicy", "tenant-"+t.namespace, "--for", "condition=Valid")
	t.create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: jobsConfigMap}, Data: testdata()})
	return t
}

// bareApp names no queue, image, account or size.
func bareApp(name, script string, arguments ...string) *v1beta2.SparkApplication {
	pod := v1beta2.SparkPodSpec{VolumeMounts: smallPod().VolumeMounts}
	return &v1beta2.SparkApplication{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1beta2.SparkApplicationSpec{
		Type: v1beta2.SparkApplicationTypePython, MainApplicationFile: new("local:///jobs/" + script), Arguments: arguments,
		Volumes: []corev1.Volume{jobsVolume()}, Driver: v1beta2.DriverSpec{SparkPodSpec: pod},
		Executor: v1beta2.ExecutorSpec{SparkPodSpec: pod},
	}}
}

func sparkSubmitPod(mode string) *corev1.Pod {
	pod := clientPod("submit-"+mode, "/opt/spark/bin/spark-submit", "--master", "k8s://https://kubernetes.default.svc", "--deploy-mode",
		mode,
		"--conf", "spark.kubernetes.container.image="+spark41, "--conf", "spark.kubernetes.namespace=$(NAMESPACE)",
		"--conf", "spark.driver.host=$(POD_IP)", "--conf", "spark.ui.enabled=false", "local:///jobs/dodge.py")
	pod.Spec.ServiceAccountName = driverAccount
	pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env,
		corev1.EnvVar{Name: "NAMESPACE", ValueFrom: &corev1.EnvVarSource{
			FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"},
		}})
	return pod
}

var _ = Describe("A tenant", Label("tenants"), func() {
	It("runs a bare manifest under its defaults, and gets no Spark pod scheduled outside quota", func(ctx SpecContext) {
		t := onboard(ctx)
		honest := bareApp("honest", "held.py")
		honest.Spec.Executor.Instances, honest.Spec.Executor.MaxRunning = new(int32(2)), new(int32(1))
		honest.Spec.Executor.MinInstances = new(int32(1))
		template := bareApp("template", "dodge.py", ownTemplate)
		unlabelled := bareApp("unlabelled", "dodge.py", "spark.kubernetes.executor.label."+stoker.LaunchedLabel+"=false")
		inCluster, asClient := sparkSubmitPod("cluster"), sparkSubmitPod("client")
		t.create(ctx, honest, template, unlabelled, inCluster, asClient)

		for _, dodge := range []struct {
			object               client.Object
			pod, container, says string
		}{
			{inCluster, inCluster.Name, "", "Replace spark-submit with `kubectl stoker submit`"},
			{asClient, asClient.Name, "", "use a SparkConnect in place of client mode"},
			{template, driverName(template), driverContainer, "shape the pod with spec.executor.template"},
			{unlabelled, driverName(unlabelled), driverContainer, "leave the executors' labels alone"},
		} {
			By("refusing " + dodge.object.GetName())
			Eventually(ctx, t.logs(dodge.pod, dodge.container)).Should(ContainSubstring(dodge.says))
			Expect(k8s.Delete(ctx, dodge.object)).To(Succeed())
		}

		By("refusing to lift a gate")
		t.awaitWork(ctx, honest)
		var executors corev1.PodList
		Expect(k8s.List(ctx, &executors, client.InNamespace(t.namespace), client.MatchingLabels{stoker.RoleLabel: stoker.RoleExecutor})).
			To(Succeed())
		Expect(executors.Items).To(And(HaveLen(2), HaveEach(HaveField("Labels", HaveKeyWithValue(stoker.AppNameLabel, honest.Name)))))
		var gated corev1.Pod
		Expect(executors.Items).To(ContainElement(HaveField("Spec.SchedulingGates", Not(BeEmpty())), &gated))
		Expect(runTool(ctx, "kubectl", "-n", t.namespace, "--as", "system:serviceaccount:"+t.namespace+":"+driverAccount,
			"patch", "pod", gated.Name, "--type", "merge", "--patch", `{"spec": {"schedulingGates": null}}`)).
			Error().To(MatchError(ContainSubstring("Only Stoker lifts the scheduling gate")))

		t.letFinish(ctx, honest)
		Expect(t.awaitReport(ctx, honest)).To(HaveKeyWithValue("answer", sumOfSquares))
		Expect(t.status(honest)(ctx)).To(And(HaveField("Kueue.LocalQueue", queueName),
			HaveField("Usage.CPUSeconds", BeNumerically(">", 0))))
		Expect(t.kubectl(ctx, "--as", "engineer", "get", "events")).To(ContainSubstring(stoker.EventAdmitted))
	})

	It("without the admission policy has an executor from its own template charged", Label("slow"), func(ctx SpecContext) {
		t := newTenant(ctx, "200m")
		app := pythonApp("job", "dodge.py")
		app.Spec.Arguments = []string{ownTemplate}
		t.create(ctx, app)
		Expect(t.awaitReport(ctx, app)).To(HaveKeyWithValue("answer", sumOfSquares))
		Expect(t.events(app, stoker.EventGateMissing)(ctx)).To(HaveLen(1))
		Expect(t.history.changes()).To(ContainElement(Satisfy(func(c change) bool {
			labels := c.object.GetLabels()
			return labels[stoker.RoleLabel] == stoker.RoleExecutor && labels[stoker.GrantLabel] == stoker.GrantBase
		})))
	})
})
