package integration

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("A long-lived resource that cannot go on", func() {
	const server, master = "sql-server", "etl-master-0"

	It("gives its quota back while its old server is stuck on a lost node", func() {
		env := harness.Start("--lost-pod-timeout=1s")
		connect := newConnect(env, "sql", inMainQueue, `spec: {server: {template: {spec: {terminationGracePeriodSeconds: 1}}}}`)
		env.Kubelet.Run(server)
		connect.awaitRunning()

		env.Delete(env.Pod(server))
		env.WaitEvent(connect.ref, stoker.EventPodLost)
		Eventually(connect.base).Should(BeNil())
		connect.await(stoker.PhaseRestarting, stoker.ReasonWaitingForOldPods)
		Consistently(connect.base).Should(BeNil())

		autoKubelet(env)
		connect.awaitRunning()
	})

	It("takes up a rerun that comes while the pods of a deactivated run are stopping", func() {
		env := harness.Start()
		DeferCleanup(env.Kubelet.AutoRun())
		connect := newConnect(env, "sql", inMainQueue, `metadata: {labels: {kueue.x-k8s.io/max-exec-time-seconds: "600"}}`)
		connect.awaitRunning()
		ageAdmission(env, connect.base(), 10*time.Minute)
		connect.await(stoker.PhaseFailed, stoker.ReasonDeactivatedByKueue)

		connect.edit(`metadata: {annotations: {` + stoker.RerunAnnotation + `: again}}`)
		Eventually(connect.status).Should(HaveField("Phase", stoker.PhaseRestarting))
		env.Kubelet.Finish(server)
		connect.awaitRunning()
		Expect(connect.eventCounts()).To(HaveKeyWithValue(stoker.ReasonDeactivatedByKueue, 1))
	})

	It("deletes a Workload that turns up for a run that began without a queue", func() {
		env := harness.Start()
		autoKubelet(env)
		stale := env.Proxy.Freeze("workloads")
		lost := env.Proxy.Fail(harness.On("write", "sparkconnects/status").Containing(`"kueue":`), http.StatusServiceUnavailable)
		connect := newConnect(env, "sql", `metadata: {labels: {kueue.x-k8s.io/queue-name: typo}}`)
		Eventually(lost.Hits).ShouldNot(BeZero())
		connect.edit(`metadata: {labels: null}`)
		connect.awaitRunning()

		lost.Remove()
		stale.Remove()
		Eventually(func() []kueue.Workload { return env.Workloads(connect.owned()) }).Should(BeEmpty())
		connect.awaitRunning()
	})

	It("gives up a start that is stuck, and a master that has outgrown its quota", func() {
		env := harness.New()
		env.NeedControllerManager()
		env.Operator.Start("--stuck-driver-timeout=1s", "--max-retry-backoff=1s")
		DeferCleanup(env.Kubelet.AutoFinish())
		cluster := newCluster(env, "etl", inMainQueue)
		env.Kubelet.Wait(master, "ImagePullBackOff", "no such image")
		first := cluster.base()
		Expect(env.WaitEvent(cluster.ref, stoker.ReasonServerFailed).Message).To(ContainSubstring("no such image"))
		Eventually(func() bool { return env.Get(first.Name, first) && harness.HoldsQuota(first) }).Should(BeFalse())

		By("adding a container behind the operator's back, as a webhook would")
		DeferCleanup(env.Kubelet.AutoRun())
		cluster.awaitRunning()
		set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, Name: "etl-master"}}
		env.Update(set, func() {
			set.Spec.Template.Spec.Containers = append(set.Spec.Template.Spec.Containers, corev1.Container{
				Name: "mesh", Image: "mesh",
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}},
			})
		})
		Eventually(func() bool { return env.Get(set.Name, set) && set.Status.ObservedGeneration == set.Generation }).Should(BeTrue())
		env.Delete(env.Pod(master))
		Expect(env.WaitEvent(cluster.ref, stoker.ReasonObjectRefused).Message).
			To(ContainSubstring("requests cpu=1100m, memory=1408Mi, and only cpu=1, memory=1408Mi is reserved"))
	})

	It("keeps a cluster's slot for its first worker, which a scale-down leaves", func() {
		env := harness.New()
		env.NeedControllerManager()
		env.Operator.Start()
		autoKubelet(env)
		env.Queue.SetCPU("2")
		cluster := newCluster(env, "etl", inMainQueue, `spec: {clusterTolerations: {instanceConfig: {initWorkers: 2, maxWorkers: 2}}}`)
		cluster.awaitRunning()
		drained := env.Pod("etl-worker-0")
		env.Delete(drained)
		Eventually(func() *corev1.Pod { return env.Pod(drained.Name) }).Should(And(
			Not(BeNil()), HaveField("UID", Not(Equal(drained.UID))),
			HaveField("Labels", HaveKeyWithValue(stoker.GrantLabel, stoker.GrantBase))))
		Expect(env.Pod("etl-worker-1").Spec.SchedulingGates).NotTo(BeEmpty())
	})
})
