package integration

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("A passing API error", func() {
	DescribeTable("delays the launch with a reason, and spends no retry", func(created string, status int) {
		env := harness.Start()
		outage := env.Proxy.Fail(harness.On("create", created).Real(), status)
		app := env.Create(harness.App("pi").Queued())
		app.WaitReason(stoker.ConditionReady, stoker.ReasonAPIUnavailable)
		Eventually(outage.Hits, promptly).Should(BeNumerically(">=", 3))
		outage.Remove()
		app.Run(0)
		Expect(app.Phases()).To(HaveExactElements(stoker.PhaseQueued, "SUBMITTED", "RUNNING"))
		Expect(app.Status()).To(And(HaveField("SubmissionAttempts", BeEquivalentTo(1)), HaveField("Attempts", BeEmpty())))
	},
		Entry("for the ConfigMap", "configmaps", http.StatusServiceUnavailable),
		Entry("for the Service", "services", http.StatusTooManyRequests),
		Entry("for the driver, as when a webhook is down", "pods", http.StatusInternalServerError),
	)

	It("on the lookup of a driver that the cache lacks fails nothing, and is retried", func() {
		env := harness.Start("--driver-pod-creation-grace-period=1s")
		env.Proxy.WaitIdle()
		env.Proxy.Freeze("pods")
		app := env.Create(harness.App("pi").Queued())
		app.WaitState(v1beta2.StateSubmitted)
		outage := env.Proxy.Fail(harness.On("read", "pods"), http.StatusServiceUnavailable)
		app.Update(func(a *v1beta2.SparkApplication) { a.Spec.TimeToLiveSeconds = new(int64(600)) })
		Eventually(outage.Hits, promptly).Should(BeNumerically(">=", 3))
		Consistently(func(g Gomega) {
			g.Expect(app.State()).To(Equal(v1beta2.StateSubmitted))
			g.Expect(app.HoldsQuota()).To(BeTrue())
			g.Expect(app.Events()).To(HaveEach(HaveField("Type", corev1.EventTypeNormal)))
		}, 2*time.Second).Should(Succeed())
		env.Proxy.Heal()
		app.Run(0)
	})

	It("on the lookup of a Workload that the cache lacks stops no pod", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").Queued())
		app.Run(1)
		env.Operator.Kill()
		outage := env.Proxy.Fail(harness.On("", "workloads"), http.StatusServiceUnavailable)
		env.Operator.Restart()
		Eventually(outage.Hits).ShouldNot(BeZero())
		Consistently(app.Pods, 2*time.Second).Should(HaveEach(HaveField("DeletionTimestamp", BeNil())))
		outage.Remove()
		env.Kubelet.AutoFinish()
		app.Exit(0)
		app.WaitState(v1beta2.StateCompleted)
		Eventually(app.HoldsQuota).Should(BeFalse())
	})

	It("that breaks the watches loses no change", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").Queued())
		app.Run(0)
		env.Proxy.WaitIdle()
		outage := env.Proxy.Fail(harness.On("", ""), http.StatusServiceUnavailable)
		env.Proxy.CutWatches()
		app.Exit(0)
		Eventually(outage.Hits).ShouldNot(BeZero())
		outage.Remove()
		app.WaitState(v1beta2.StateCompleted)
		Eventually(app.HoldsQuota).Should(BeFalse())
	})
})

var _ = Describe("A ResourceQuota", func() {
	// setQuota also fills in the status, which is what the API server enforces.
	setQuota := func(env *harness.Env, name corev1.ResourceName, amount string) {
		GinkgoHelper()
		hard := corev1.ResourceList{name: resource.MustParse(amount)}
		quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "team-quota"}, Spec: corev1.ResourceQuotaSpec{Hard: hard}}
		if !env.Get(quota.Name, quota) {
			env.Add(quota)
		}
		env.Update(quota, func() { quota.Spec.Hard = hard })
		env.UpdateStatus(quota, func() {
			quota.Status = corev1.ResourceQuotaStatus{Hard: hard, Used: corev1.ResourceList{name: resource.MustParse("0")}}
		})
	}

	It("that is full makes the application wait with a reason, spending no retry, until there is room", func() {
		env := harness.Start()
		setQuota(env, corev1.ResourceRequestsCPU, "500m")
		app := env.Create(harness.App("pi"))
		Expect(app.WaitReason(stoker.ConditionReady, stoker.ReasonResourceQuotaFull).Message).To(ContainSubstring("team-quota"))
		Expect(app.WaitEvent(v1beta2.EventLaunchDelayed).Message).To(ContainSubstring("team-quota"))
		Expect(app.State()).To(Equal(v1beta2.StateNew))
		setQuota(env, corev1.ResourceRequestsCPU, "4")
		app.Run(1)
		Expect(app.Status()).To(And(HaveField("SubmissionAttempts", BeEquivalentTo(1)), HaveField("Attempts", BeEmpty())))
	})

	It("that would refuse every executor is named, with the missing field", func() {
		env := harness.Start()
		setQuota(env, corev1.ResourceLimitsCPU, "10")
		app := env.Create(harness.App("pi").With(func(spec *v1beta2.SparkApplicationSpec) { spec.Driver.CoreLimit = new("1") }))
		Eventually(app.Events).Should(ContainElement(And(
			HaveField("Type", corev1.EventTypeWarning),
			HaveField("Message",
				And(ContainSubstring("team-quota"), ContainSubstring("limits.cpu"), ContainSubstring("spec.executor.coreLimit"))),
		)))
	})
})
