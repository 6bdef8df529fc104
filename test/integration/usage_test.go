package integration

import (
	"encoding/json"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

// heldSeconds is how long the journal saw a Workload admitted.
func heldSeconds(env *harness.Env, workload *kueue.Workload) int64 {
	GinkgoHelper()
	since := meta.FindStatusCondition(workload.Status.Conditions, kueue.WorkloadAdmitted).LastTransitionTime
	var admitted bool
	until := firstSeen(env, func(c harness.Change) bool {
		version, is := c.Object.(*kueue.Workload)
		if !is || version.UID != workload.UID {
			return false
		}
		holds := harness.Admitted(version) && !c.Deleted()
		admitted = admitted || holds
		return admitted && !holds
	})
	return until.Unix() - since.Unix()
}

var _ = Describe("Usage", Label("quota"), func() {
	It("sums the floor and a preempted burst through a crash, with no write while nothing changes, and the plugin shows it", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		queue := env.CreateQueue(harness.NewQueue("small").Quota("3", "1Ti").Preempting())
		app := env.Create(harness.App("job").Queue("small").Dynamic(1, 2))
		app.Run(2)
		waitGrants(app, 1, 1, 0)
		base, burst := app.Workload(), &app.Bursts()[0]
		Expect(app.Status().Usage.HeldByBursts.Cpu().String()).To(Equal("1"))
		env.Proxy.WaitIdle()
		Consistently(env.Proxy.Requests, 3*time.Second).WithArguments(harness.On("write", "").Since(time.Now())).Should(BeEmpty())

		crash := env.Proxy.Inject(harness.Fault{When: harness.On("patch", "workloads").Named(burst.Name), Times: 1, Applied: true,
			Restart: true})
		queue.Submit("1", 0)
		Eventually(app.Bursts).Should(BeEmpty())
		Expect(crash.Hits()).To(Equal(1))
		app.Exit(0)
		Eventually(func() stoker.WorkloadState { return app.Status().Kueue.State }).Should(Equal(stoker.WorkloadFinished))

		// A reconcile takes its time at its start, a moment before its write.
		used := app.Status().Usage
		Expect(used.Burst.CPUSeconds).To(And(BeNumerically(">=", 3), BeNumerically("~", heldSeconds(env, burst), 2)))
		Expect(used.Floor.CPUSeconds).To(BeNumerically("~", 2*heldSeconds(env, base), 4))
		Expect(used.Preempted).To(Equal(used.Burst))
		Expect(used).To(And(HaveField("CPUSeconds", used.Floor.CPUSeconds+used.Burst.CPUSeconds), HaveField("HeldByFloor", BeEmpty())))

		var report struct {
			Total stoker.ResourceSeconds
			Notes []string
		}
		Expect(json.Unmarshal([]byte(pluginTenant(env, "viewer").succeeds("usage -A -o json")), &report)).To(Succeed())
		Expect(report.Total).To(Equal(used.ResourceSeconds))
		Expect(report.Notes).To(ContainElement(ContainSubstring("covers only the namespace " + env.Namespace)))
	})
})

var _ = Describe("An executor without the gate", Label("quota"), func() {
	It("is charged if there is quota, and otherwise stopped, with one Warning and no failure", func() {
		env := harness.Start()
		env.Excuse(harness.NoPodWithoutQuota)
		env.Kubelet.AutoFinish()
		env.CreateQueue(harness.NewQueue("small").Quota("3", "1Ti"))
		app := env.Create(harness.App("job").Queue("small"))
		app.Run(0)
		ungated := func(pod *corev1.Pod) { pod.Spec.SchedulingGates = nil }
		env.Kubelet.Run(app.Spark().AddExecutors(2, ungated)...)
		waitGrants(app, 1, 1, 0)
		Expect(app.WaitEvent(stoker.EventGateMissing).Message).To(ContainSubstring("spec.executor.template"))

		beyond := app.Spark().AddExecutors(1, ungated)[0]
		env.Kubelet.Run(beyond)
		Eventually(env.Pod).WithArguments(beyond).Should(BeNil())
		Eventually(app.Bursts).Should(HaveLen(1))
		Expect(app.Executors()).To(HaveLen(2))
		expectUndisturbed(app)
		Expect(app.Events(stoker.EventGateMissing, v1beta2.EventExecutorFailed)).To(HaveLen(1))
	})
})
