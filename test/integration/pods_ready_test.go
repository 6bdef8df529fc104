package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueconfig "sigs.k8s.io/kueue/apis/config/v1beta2"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("PodsReady", Label("quota"), func() {
	It("follows the pods of each Workload, and no others", func() {
		env := harness.Start()
		env.CreateQueue(harness.NewQueue("tight").Quota("3", "1Ti").Preempting())
		app := env.Create(harness.App("pi").Queue("tight").Dynamic(1, 10))
		Eventually(app.Workload).Should(havePodsReady(metav1.ConditionFalse, kueue.WorkloadWaitForStart))
		app.Run(0)
		Eventually(app.Workload).Should(havePodsReady(metav1.ConditionTrue, kueue.WorkloadStarted), "an empty slot counts as ready")

		names := app.Spark().AddExecutors(2)
		waitGrants(app, 1, 1, 0)
		app.Spark().AddExecutors(1)
		burst := burstOf(env, app, names[1])
		Eventually(app.Workload).Should(havePodsReady(metav1.ConditionFalse, kueue.WorkloadWaitForRecovery))
		env.Kubelet.Run(names[0])
		Consistently(burst).ShouldNot(HaveField("Status.Conditions", ContainElement(HaveField("Type", kueue.WorkloadPodsReady))))
		baseReady := havePodsReady(metav1.ConditionTrue, kueue.WorkloadRecovered)
		Eventually(app.Workload).Should(baseReady, "a starting burst and a gated executor are not the base's")

		env.Kubelet.Run(names[1])
		Eventually(burst).Should(havePodsReady(metav1.ConditionTrue, kueue.WorkloadStarted))
		env.Kubelet.SetReady(names[1], false)
		Eventually(burst).Should(havePodsReady(metav1.ConditionFalse, kueue.WorkloadWaitForRecovery))
		env.Kubelet.SetReady(names[1], true)
		Eventually(burst).Should(havePodsReady(metav1.ConditionTrue, kueue.WorkloadRecovered))

		By("an executor that Spark removes is no loss")
		env.Delete(env.Pod(names[0]))
		env.Kubelet.SetReady(names[0], false)
		waitGrants(app, 0, 1, 1)
		Consistently(app.Workload).Should(baseReady)

		env.Kubelet.SetReady(app.DriverName, false)
		Eventually(app.Workload).Should(havePodsReady(metav1.ConditionFalse, kueue.WorkloadWaitForRecovery))
	})

	It("is true while a job has one ready executor, and does not wait for one that has exited beside a sidecar", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").Queued().Instances(3))
		working := app.Run(1)[0]
		ready := havePodsReady(metav1.ConditionTrue, kueue.WorkloadRecovered)
		env.Kubelet.SetReady(working, false)
		Eventually(app.Workload).Should(havePodsReady(metav1.ConditionFalse, kueue.WorkloadWaitForRecovery))
		pending := app.Spark().AddExecutors(1, func(pod *corev1.Pod) {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "sidecar", Image: harness.Image})
		})[0]
		waitGrants(app, 2, 0, 0)
		env.Kubelet.SetReady(working, true)
		Eventually(app.Workload).Should(ready, "one executor is Pending, and the other works")

		env.Kubelet.Exit(working, 0)
		Eventually(app.Workload).Should(havePodsReady(metav1.ConditionFalse, kueue.WorkloadWaitForRecovery))
		env.Kubelet.Exit(pending, 1)
		Eventually(app.Workload).Should(ready)
	})

	It("lets Kueue's timeouts evict what is not ready, with their backoff and limit, and nothing else", func() {
		timeout := metav1.Duration{Duration: 8 * time.Second}
		env := harness.PrivateCluster(controlplane.Options{Kueue: []controlplane.KueueOption{
			controlplane.WaitForPodsReady(kueueconfig.WaitForPodsReady{
				Timeout: timeout, RecoveryTimeout: &timeout, BlockAdmission: new(false),
				RequeuingStrategy: &kueueconfig.RequeuingStrategy{BackoffLimitCount: new(int32(1)), BackoffBaseSeconds: new(int32(4))},
			}),
		}}).Start()
		env.Kubelet.AutoFinish()
		idle := env.Create(harness.App("idle").Queued().Dynamic(2, 10))
		idle.Run(0)
		grown := env.Create(harness.App("grown").Queued().Dynamic(1, 10))
		grown.Run(2)
		slowExecutor := grown.Spark().AddExecutors(1)[0]
		neverStarts := env.Create(harness.App("never-starts").Queued().Retries(3, 1))
		fallsIll := env.Create(harness.App("falls-ill").Queued())
		sick := fallsIll.Run(1)[0]
		Eventually(fallsIll.Workload).Should(Or(
			havePodsReady(metav1.ConditionTrue, kueue.WorkloadStarted), havePodsReady(metav1.ConditionTrue, kueue.WorkloadRecovered)))
		env.Kubelet.SetReady(sick, false)

		By("a base that does not start, and one that does not recover")
		for app, cause := range map[*harness.Application]kueue.EvictionUnderlyingCause{
			neverStarts: kueue.WorkloadWaitForStart, fallsIll: kueue.WorkloadWaitForRecovery,
		} {
			yielded := waitYielded(env, app.WaitWorkload())
			Expect(yielded).To(haveRequeued(metav1.ConditionFalse, kueue.WorkloadEvictedByPodsReadyTimeout))
			Expect(yielded.Status.SchedulingStats.Evictions).To(HaveExactElements(HaveField("UnderlyingCause", cause)))
			Expect(yielded.Status.RequeueState.Count).To(HaveValue(BeEquivalentTo(1)))
		}
		fallsIll.Run(1)
		Expect(fallsIll.Workload()).To(haveRequeued(metav1.ConditionTrue, kueue.WorkloadBackoffFinished))
		Expect(fallsIll.Statuses()).To(ContainElement(HaveField("Reason", stoker.ReasonRequeueBackoff)))

		By("the requeue limit")
		expectGivenUp(neverStarts, "maximum number of re-queuing retries")
		Expect(neverStarts.Drivers()).To(HaveLen(2))

		By("a burst that does not start")
		Expect(env.Pod(slowExecutor)).To(BeNil())
		Expect(grown.WaitEvent(stoker.EventBurstLost).Message).To(ContainSubstring(kueue.WorkloadEvictedByPodsReadyTimeout))
		waitGrants(grown, 1, 1, 0)
		expectUndisturbed(grown)
		expectUndisturbed(idle)
	})
})
