package integration

import (
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

// failByTopologyController makes the write with which Kueue fails a pod that is pinned to a node that went bad.
func failByTopologyController(env *harness.Env, name string) {
	GinkgoHelper()
	waitReleased(env, name)
	env.Kubelet.SetStatus(name, func(pod *corev1.Pod) {
		pod.Status.Phase = corev1.PodFailed
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
			Type: "TerminatedByKueue", Status: corev1.ConditionTrue, Reason: "UnschedulableOnAssignedNode",
		})
	})
}

var _ = Describe("Healthy work", Label("quota"), func() {
	It("outlives a native sidecar that restarts in an old Connect server", func() {
		env := harness.Start()
		connect := newConnect(env, "sql", inMainQueue,
			`spec: {server: {template: {spec: {initContainers: [{name: mesh, image: mesh, restartPolicy: Always}]}}}}`)
		started := time.Now().Add(-time.Hour)
		env.Kubelet.Bind("sql-server")
		env.Kubelet.Run(env.Driver("sql-server").AddExecutors(1)...)
		env.Kubelet.RunSince("sql-server", started)
		connect.awaitRunning()
		before := connect.podUIDs()

		env.Kubelet.SetReady("sql-server", false)
		env.Kubelet.SetStatus("sql-server", func(pod *corev1.Pod) {
			pod.Status.InitContainerStatuses[0].State = corev1.ContainerState{
				Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"},
			}
		})
		connect.await(stoker.PhaseDegraded, "CrashLoopBackOff")
		env.Kubelet.RunSince("sql-server", started)
		connect.awaitRunning()
		Expect(connect.podUIDs()).To(Equal(before))
		Expect(connect.pods()).To(HaveEach(HaveField("DeletionTimestamp", BeNil())))
		Expect(connect.get().Status.StuckSince).To(BeNil())
	})

	It("spends no retry on an eviction that is taken back after its status write was lost", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").Queued())
		app.Run(0)
		Eventually(app.Workload).Should(havePodsReady(metav1.ConditionTrue, kueue.WorkloadStarted))
		env.Proxy.WaitIdle()
		lost := env.Proxy.Fail(statusWrites, http.StatusServiceUnavailable)
		base := app.Workload()
		env.UpdateStatus(base, func() {
			meta.SetStatusCondition(&base.Status.Conditions, metav1.Condition{
				Type: kueue.WorkloadEvicted, Status: metav1.ConditionTrue, Reason: kueue.WorkloadEvictedByPreemption,
			})
		})
		env.Kubelet.WaitTerminating(app.DriverName)
		env.Operator.Kill()
		env.UpdateStatus(base, func() { meta.RemoveStatusCondition(&base.Status.Conditions, kueue.WorkloadEvicted) })
		env.Kubelet.Finish(app.DriverName)
		lost.Remove()
		env.Operator.Restart()

		Eventually(outcomesOf(app)).Should(HaveExactElements(v1beta2.OutcomePreempted))
		app.Run(0)
		Expect(app.Status().ExecutionAttempts).To(BeEquivalentTo(1))
	})

	It("spends no retry on a pod that Kueue's topology controller fails", func() {
		env := harness.Start()
		app, connect := env.Create(harness.App("pi").Queued()), newConnect(env, "sql", inMainQueue)
		app.WaitState(v1beta2.StateSubmitted)
		failByTopologyController(env, app.DriverName)
		Eventually(outcomesOf(app)).Should(HaveExactElements(v1beta2.OutcomeQuotaRevoked))
		app.Run(0)
		Expect(app.WaitEvent(stoker.EventRestarting).Message).To(ContainSubstring("UnschedulableOnAssignedNode"))

		executor := app.Spark().AddExecutors(1)[0]
		failByTopologyController(env, executor)
		Eventually(app.Status).Should(HaveField("ExecutorState", HaveKeyWithValue(executor, v1beta2.ExecutorCompleted)))
		Expect(app.Status()).To(And(HaveField("ExecutorFailures", BeZero()), HaveField("ExecutionAttempts", BeEquivalentTo(1))))

		Eventually(connect.get).Should(HaveField("Status.Server.PodName", "sql-server"))
		base := connect.base()
		failByTopologyController(env, "sql-server")
		env.WaitEvent(connect.ref, stoker.EventRestarting)
		autoKubelet(env)
		connect.awaitRunning()
		Expect(connect.get().Status.ConsecutiveFailures).To(BeZero())
		Expect(connect.base().UID).To(Equal(base.UID))
	})
})

var _ = Describe("One of Kueue's CRDs", Label("quota"), Ordered, ContinueOnFailure, func() {
	var cluster *harness.Cluster
	BeforeAll(func() { cluster = harness.PrivateCluster(controlplane.Options{}) })

	// serve takes a kind out of discovery or puts it back, and keeps its objects.
	serve := func(env *harness.Env, plural string, served bool) {
		GinkgoHelper()
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: plural + ".kueue.x-k8s.io"}}
		env.Update(crd, func() {
			for i := range crd.Spec.Versions {
				crd.Spec.Versions[i].Served = served
			}
		})
		server := discovery.NewDiscoveryClientForConfigOrDie(env.Config)
		Eventually(func() (bool, error) {
			list, err := server.ServerResourcesForGroupVersion(kueue.SchemeGroupVersion.String())
			return err == nil && slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == plural }), err
		}).Should(Equal(served))
	}

	DescribeTable("that is missing when the operator starts stops no job, and costs none its place", func(plural, kind string) {
		env := cluster.Start()
		app, connect := env.Create(harness.App("pi").Queued()), newConnect(env, "sql", inMainQueue)
		app.Run(1)
		env.Kubelet.Run("sql-server")
		connect.awaitRunning()
		waiting := env.Create(harness.App("waiting").Queued().Instances(97))
		waitExplained(waiting)
		place := waiting.Workload().UID

		env.Operator.Kill()
		serve(env, plural, false)
		env.Operator.Restart()
		waitObstacle(waiting, stoker.ReasonKueueNotInstalled, kind)
		Consistently(env.Pods).Should(And(HaveLen(3), HaveEach(HaveField("DeletionTimestamp", BeNil()))))

		serve(env, plural, true)
		waiting.WaitReason(stoker.ConditionAdmitted, stoker.ReasonWaitingForQuota)
		Expect(waiting.Workload().UID).To(Equal(place))
		app.WaitReason(stoker.ConditionAdmitted, stoker.ReasonAdmitted)
		connect.awaitRunning()
		expectUndisturbed(app)
	},
		Entry("for priority classes", "workloadpriorityclasses", "WorkloadPriorityClass"),
		Entry("for Workloads", "workloads", "Workload"),
	)

	It("for Workloads that is removed while the operator runs is named as the cause", func() {
		env := cluster.Start()
		env.Create(harness.App("earlier").Queued().Suspended()).WaitState(v1beta2.StateSuspended)
		serve(env, "workloads", false)
		app := env.Create(harness.App("pi").Queued())
		waitObstacle(app, stoker.ReasonKueueNotInstalled, "Install Kueue")
		Expect(app.Status().Reason).To(Equal(stoker.ReasonKueueNotInstalled))
		serve(env, "workloads", true)
		app.WaitWorkload()
	})
})
