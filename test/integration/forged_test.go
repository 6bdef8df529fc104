package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("A gated executor with forged metadata", Label("quota"), func() {
	It("waits on one burst, and is released with its job's UID", func() {
		env := harness.Start()
		queue := env.CreateQueue(harness.NewQueue("tight").Quota("2", "1Ti"))
		app := env.Create(harness.App("pi").Queue("tight").Dynamic(1, 2))
		app.Run(1)
		name := app.Spark().AddExecutors(1, func(pod *corev1.Pod) {
			pod.Labels[stoker.OwnerUIDLabel] = ""
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, stoker.WorkloadAnnotation, "forged")
		})[0]
		Eventually(app.Bursts).Should(HaveLen(1))
		env.Proxy.WaitIdle()
		Expect(env.Proxy.Requests(harness.On("delete", "workloads"))).To(BeEmpty())
		queue.SetCPU("3")
		Eventually(func() *corev1.Pod { return env.Pod(name) }).Should(And(
			HaveField("Spec.SchedulingGates", BeEmpty()), HaveField("Labels", HaveKeyWithValue(stoker.OwnerUIDLabel, string(app.UID)))))
	})
})
