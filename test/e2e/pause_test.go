//go:build e2e

package e2e

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

const pause = `{"spec": {"suspend": true, "suspendPolicy": "KeepDriver"}}`

var _ = Describe("A pause", Label("pause"), func() {
	It("frees the executors' quota, and a job and a Connect session go on where they were", func(ctx SpecContext) {
		t := newTenant(ctx, "400m")
		app := withFallbackStorage(pythonApp("job", "paused.py"))
		connect := &v1alpha1.SparkConnect{}
		Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, `
metadata: {name: sql, labels: {kueue.x-k8s.io/queue-name: %s}}
spec:
  image: %s
  sparkConf: {spark.ui.enabled: "false", spark.kubernetes.executor.request.cores: 100m}
  server:
    memory: 512m
    template: {spec: {serviceAccountName: %s, containers: [{name: server, resources: {requests: {cpu: 100m}}}]}}
  executor: {instances: 1, memory: 512m}`, queueName, spark41, serviceAccount), connect)).To(Succeed())
		t.create(ctx, app, connect)

		Eventually(ctx, reread(connect)).Should(HaveField("Status.State", v1alpha1.StateReady))
		session := clientPod("session", "env", "SPARK_CONNECT_BEELINE=1", "/opt/spark/bin/beeline",
			"-u", "jdbc:sc://"+connect.Status.Server.ServiceName+":15002", "--silent=true", "--outputformat=tsv2",
			"-e", "CREATE TEMPORARY VIEW squares AS SELECT id * id AS square FROM range(1, 1001)",
			"-e", "SELECT concat('rows: ', count(*)) AS counted FROM squares",
			"-e", "!sh sh /jobs/await.sh",
			"-e", "SELECT sum(square) FROM squares")
		t.create(ctx, session)
		t.awaitWork(ctx, app)
		Eventually(ctx, t.logs(session.Name, "")).Should(ContainSubstring("rows: 1000"))

		By("pausing both")
		for _, resource := range []client.Object{app, connect} {
			t.patch(ctx, resource, pause)
		}
		Eventually(ctx, t.events(app, stoker.EventSuspendHeld)).Should(ConsistOf(HaveField("Message", ContainSubstring("is kept"))))
		Eventually(ctx, reread(connect)).Should(HaveField("Status.Phase", stoker.PhasePaused))
		Eventually(ctx, t.reservedCPU).Should(Equal("200m"))

		By("giving both work, which has to wait")
		t.letFinish(ctx, app)
		t.kubectl(ctx, "exec", session.Name, "--", "touch", "/tmp/finish")
		Eventually(ctx, t.status(app)).Should(HaveField("Kueue.Grants", HaveValue(Equal(stoker.Grants{Waiting: 1}))))
		Consistently(ctx, t.logs(session.Name, "")).ShouldNot(ContainSubstring(sumOfSquares))
		Expect(t.status(app)(ctx)).To(And(HaveField("Phase", stoker.PhasePaused), HaveField("AppState.State", v1beta2.StateRunning)))

		By("resuming both")
		for _, resource := range []client.Object{app, connect} {
			t.patch(ctx, resource, resume)
		}
		Expect(t.awaitReport(ctx, app)).To(And(HaveKeyWithValue("answer", sumOfSquares), HaveKeyWithValue("map-tasks", "4")))
		Expect(t.awaitOutput(ctx, session)).To(ContainSubstring(sumOfSquares))
		Expect(t.history.pods(app, stoker.RoleDriver)).To(HaveLen(1))
		Expect(t.history.pods(connect, v1alpha1.RoleServer)).To(HaveLen(1))
	})
})

// withFallbackStorage uses the node's /tmp, so it needs the job's pods on one node. The driver removes its files there.
func withFallbackStorage(app *v1beta2.SparkApplication) *v1beta2.SparkApplication {
	const name = "fallback"
	app.Spec.SparkConf["spark.storage.decommission.fallbackStorage.path"] = "file:///fallback/"
	app.Spec.Volumes = append(app.Spec.Volumes,
		corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/tmp"}}})
	for _, pod := range []*v1beta2.SparkPodSpec{&app.Spec.Driver.SparkPodSpec, &app.Spec.Executor.SparkPodSpec} {
		pod.VolumeMounts = append(pod.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/fallback"})
	}
	return app
}

// reservedCPU is what Kueue itself counts as taken of the tenant's queue.
func (t *tenant) reservedCPU(ctx context.Context) (string, error) {
	var queue kueue.ClusterQueue
	err := k8s.Get(ctx, client.ObjectKey{Name: t.namespace}, &queue)
	for _, flavor := range queue.Status.FlavorsReservation {
		for _, used := range flavor.Resources {
			if used.Name == corev1.ResourceCPU {
				return used.Total.String(), err
			}
		}
	}
	return "", err
}
