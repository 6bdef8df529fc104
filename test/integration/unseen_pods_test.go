package integration

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("A driver that status does not name", func() {
	It("is stopped when Kueue gives up on its Workload", func() {
		env := harness.Start()
		env.Proxy.WaitIdle()
		stale := env.Proxy.Freeze("pods")
		lost := env.Proxy.Inject(harness.Fault{
			When: statusWrites.Containing(`"state":"SUBMITTED"`), Times: 1, Status: http.StatusServiceUnavailable,
		})
		app := env.Create(harness.App("pi").Queued().Label(kueueconstants.MaxExecTimeSecondsLabel, "600"))
		env.Kubelet.Run(app.DriverName)
		Eventually(lost.Hits).ShouldNot(BeZero())

		ageAdmission(env, app.Workload(), time.Hour)
		env.Kubelet.WaitTerminating(app.DriverName)
		stale.Remove()
		env.Kubelet.Finish(app.DriverName)
		app.WaitState(v1beta2.StateFailed)
		Expect(outcomesOf(app)()).To(HaveExactElements(v1beta2.OutcomeDeactivated))
	})

	It("keeps the configuration that it mounts when the application gets a queue label", func() {
		env := harness.Start()
		env.Proxy.WaitIdle()
		stale := env.Proxy.Freeze("pods")
		lost := env.Proxy.Inject(harness.Fault{When: statusWrites.Containing(`"state":"SUBMITTED"`), Status: http.StatusServiceUnavailable})
		app := env.Create(harness.App("pi"))
		env.Kubelet.Run(app.DriverName)
		Eventually(lost.Hits).ShouldNot(BeZero())

		app.Update(func(a *v1beta2.SparkApplication) {
			metav1.SetMetaDataLabel(&a.ObjectMeta, kueueconstants.QueueLabel, env.Queue.Local.Name)
		})
		app.WaitReason(stoker.ConditionAdmitted, stoker.ReasonAdmitted)
		env.Proxy.WaitIdle()
		lost.Remove()
		stale.Remove()
		app.WaitState(v1beta2.StateRunning)
		Eventually(app.Workloads).Should(BeEmpty())
		Expect(env.Proxy.Requests(harness.On("delete", "configmaps"))).To(BeEmpty())
		app.Spark().AddExecutors(1)
		Expect(app.Executors()).To(HaveExactElements(HaveField("Spec.SchedulingGates", BeEmpty())))
	})

	It("keeps a new application of the same name out of the queue until it has gone", func() {
		env := harness.Start()
		old := env.Create(harness.App("pi").Queued())
		old.Run(0)
		old.Delete()
		env.Kubelet.WaitTerminating(old.DriverName)

		app := env.Create(harness.App("pi").Queued())
		app.WaitReason(stoker.ConditionReady, stoker.ReasonWaitingForOldPods)
		Consistently(app.Status).Should(HaveField("Kueue", BeNil()))
		env.Kubelet.Finish(old.DriverName)
		app.WaitState(v1beta2.StateSubmitted)
	})
})
