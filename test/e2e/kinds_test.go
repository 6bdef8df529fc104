//go:build e2e

package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// clientPod runs a command of the Spark image once, outside any queue, with the test jobs in /jobs.
func clientPod(name string, command ...string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Volumes:       []corev1.Volume{jobsVolume()},
		Containers: []corev1.Container{{
			Name: "client", Image: spark41, Args: command, VolumeMounts: smallPod().VolumeMounts,
			Env: []corev1.EnvVar{
				{Name: "POD_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}},
			},
		}},
	}}
}

// awaitOutput waits for a client to succeed, and returns what it printed.
func (t *tenant) awaitOutput(ctx context.Context, pod *corev1.Pod) string {
	GinkgoHelper()
	Eventually(ctx, t.pod(pod.Name)).Should(HaveField("Status.Phase", BeElementOf(corev1.PodSucceeded, corev1.PodFailed)))
	output, err := t.logs(pod.Name, "")(ctx)
	Expect(err).NotTo(HaveOccurred())
	Expect(t.pod(pod.Name)(ctx)).To(HaveField("Status.Phase", corev1.PodSucceeded), output)
	return output
}

// reread reads a resource afresh, for Eventually(ctx, ...).
func reread[T client.Object](resource T) func(context.Context) (T, error) {
	return func(ctx context.Context) (T, error) {
		return resource, k8s.Get(ctx, client.ObjectKeyFromObject(resource), resource)
	}
}

var _ = Describe("A schedule", Label("schedule"), func() {
	It("fires a job that runs under the schedule's queue", func(ctx SpecContext) {
		t := newTenant(ctx, "200m")
		app := pythonApp("nightly", "report.py")
		app.Spec.Deps.PyFiles = []string{"local:///jobs/squares.py"}
		schedule := &v1beta2.ScheduledSparkApplication{ObjectMeta: app.ObjectMeta, Spec: v1beta2.ScheduledSparkApplicationSpec{
			Schedule: "@every 5s", ConcurrencyPolicy: v1beta2.ConcurrencyForbid, Template: app.Spec,
		}}
		t.create(ctx, schedule)
		Eventually(ctx, reread(schedule)).Should(HaveField("Status.LastRunName", Not(BeEmpty())))
		run := &v1beta2.SparkApplication{}
		Expect(k8s.Get(ctx, t.key(schedule.Status.LastRunName), run)).To(Succeed())

		By("starting no second run at the next tick, while the first is unfinished")
		Consistently(ctx, reread(schedule)).WithTimeout(6 * time.Second).Should(HaveField("Status.LastRunName", run.Name))
		t.patch(ctx, schedule, suspend)

		Expect(t.awaitReport(ctx, run)).To(HaveKeyWithValue("answer", sumOfSquares))
		Expect(t.events(run, stoker.EventAdmitted)(ctx)).To(HaveLen(1))
		t.expectQuotaFree(ctx)
	})
})

var _ = Describe("A Spark Connect server", Label("connect"), func() {
	It("answers a client's query from a queue, before and after a suspension", func(ctx SpecContext) {
		t := newTenant(ctx, "200m")
		connect := &v1alpha1.SparkConnect{}
		Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, `
metadata: {name: sql, labels: {kueue.x-k8s.io/queue-name: %s}}
spec:
  image: %s
  sparkConf:
    spark.ui.enabled: "false"
    spark.e2e.text: $(echo shell) 'a b' in $(PLACE)
  server:
    memory: 512m
    coreRequest: 100m
    template:
      spec:
        serviceAccountName: %s
        volumes: [{name: conf, configMap: {name: conf}}]
        containers:
          - name: server
            env: [{name: PLACE, valueFrom: {configMapKeyRef: {name: conf, key: place}}}]
            volumeMounts: [{name: conf, mountPath: /opt/spark/conf}]
  executor: {instances: 1, memory: 512m, coreRequest: 100m}`, queueName, spark41, serviceAccount), connect)).To(Succeed())
		t.create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "conf"}, Data: map[string]string{
			"place": "the cellar", "spark-defaults.conf": "spark.e2e.default from the file\nspark.executor.instances 5\n",
		}})
		t.create(ctx, connect)

		// Beeline, with this variable, is Spark's own JDBC client for Spark Connect.
		query := func(name string) {
			GinkgoHelper()
			Eventually(ctx, reread(connect)).Should(HaveField("Status.State", v1alpha1.StateReady))
			pod := clientPod(name, "env", "SPARK_CONNECT_BEELINE=1", "/opt/spark/bin/beeline",
				"-u", "jdbc:sc://"+connect.Status.Server.ServiceName+":15002",
				"--silent=true", "--outputformat=tsv2", "-e", "SELECT sum(id * id) FROM range(1, 1001)", "-e", "SET spark.e2e.text",
				"-e", "SET spark.e2e.default")
			t.create(ctx, pod)
			Expect(t.awaitOutput(ctx, pod)).To(And(ContainSubstring(sumOfSquares), ContainSubstring("$(echo shell) 'a b' in the cellar"),
				ContainSubstring("from the file")))
			Eventually(ctx, reread(connect)).Should(HaveField("Status.Kueue.Grants", HaveValue(Equal(stoker.Grants{Floor: 1}))))
		}
		query("before")

		t.patch(ctx, connect, suspend)
		Eventually(ctx, t.events(connect, stoker.EventSuspendHeld)).Should(HaveLen(1))
		Expect(t.podsOf(connect)(ctx)).To(BeEmpty())
		t.expectQuotaFree(ctx)

		t.patch(ctx, connect, resume)
		query("after")
		Expect(t.history.pods(connect, v1alpha1.RoleServer)).To(HaveLen(2))
		Expect(t.events(connect, stoker.EventAdmitted)(ctx)).To(HaveLen(2))
	})
})

var _ = Describe("A standalone cluster", Label("cluster"), func() {
	DescribeTable("runs a job from a queue", func(ctx SpecContext, replaceMaster bool) {
		t := newTenant(ctx, "200m")
		cluster := &apachev1.SparkCluster{}
		Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, `
metadata: {name: etl, labels: {kueue.x-k8s.io/queue-name: %s}}
spec:
  runtimeVersions: {sparkVersion: 4.1.2}
  sparkConf: {spark.kubernetes.container.image: %q}
  clusterTolerations: {instanceConfig: {initWorkers: 1, minWorkers: 1, maxWorkers: 1}}
  masterSpec: {statefulSetSpec: {template: {spec: {containers: [{name: master, resources: {requests: {cpu: 100m}}}]}}}}
  workerSpec: {statefulSetSpec: {template: {spec: {containers: [{name: worker, resources: {requests: {cpu: 100m, memory: 1Gi}}}]}}}}`,
			queueName, spark41), cluster)).To(Succeed())
		t.create(ctx, cluster)
		const offer = "with 1 cores, 640.0 MiB RAM"
		Eventually(ctx, reread(cluster)).Should(HaveField("Status.CurrentState.CurrentStateSummary", apachev1.StateRunningHealthy))
		Eventually(ctx, t.logs("etl-master-0", "")).Should(ContainSubstring(offer))

		if replaceMaster {
			By("replacing the master, which the worker finds at its new address")
			t.kubectl(ctx, "delete", "pod", "etl-master-0")
			Eventually(ctx, t.events(cluster, stoker.EventReady)).Should(HaveLen(2))
		}

		job := clientPod("job", "/opt/spark/bin/spark-submit", "--master", cluster.Status.MasterURL, "--executor-memory", "512m",
			"--conf", "spark.driver.host=$(POD_IP)", "--conf", "spark.ui.enabled=false",
			"--py-files", "/jobs/squares.py", "/jobs/report.py")
		job.Labels = map[string]string{apachev1.NameLabel: cluster.Name}
		t.create(ctx, job)
		Expect(t.awaitOutput(ctx, job)).To(ContainSubstring("REPORT answer " + base64.StdEncoding.EncodeToString([]byte(sumOfSquares))))
		Expect(t.history.pods(cluster, apachev1.RoleWorker)).
			To(ConsistOf(HaveField("Status.ContainerStatuses", ConsistOf(HaveField("RestartCount", BeZero())))))

		t.patch(ctx, cluster, suspend)
		Eventually(ctx, t.events(cluster, stoker.EventSuspendHeld)).Should(HaveLen(1))
		t.expectQuotaFree(ctx)
	},
		Entry("as it was started", false),
		// A worker can take two minutes to notice.
		Entry("on workers that outlived their first master", slow, true),
	)
})
