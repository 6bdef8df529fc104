package integration

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("An executor's memoryLimit", func() {
	limited := func(name string) *harness.AppBuilder {
		return harness.App(name).With(func(spec *v1beta2.SparkApplicationSpec) { spec.Executor.MemoryLimit = new("10g") })
	}
	// memoryOf gives an executor's request and limit.
	memoryOf := func(env *harness.Env, name string) func() string {
		return func() string {
			resources := harness.SparkContainer(env.Pod(name)).Resources
			return resources.Requests.Memory().String() + " " + resources.Limits.Memory().String()
		}
	}
	resizes := harness.On("patch", "pods/resize")

	It("is set before the gate is lifted, and the queue is charged only the request", func() {
		env := harness.Start()
		app := env.Create(limited("queued").Queued())
		executor := app.Run(1)[0]
		Expect(memoryOf(env, executor)()).To(Equal("1408Mi 10Gi"))
		Expect(app.Status().Kueue.Requests).To(harness.BeCPUAndMemory("2", "2816Mi"))
		Expect(env.Proxy.Requests(harness.On("write", "").Named(executor))[0].Resource).To(Equal("pods/resize"))
		Expect(app.Events(stoker.EventFieldIgnored, stoker.EventResizeRefused)).To(BeEmpty())

		By("resizing an executor that has no gate in place, also after a fault")
		fault := env.Proxy.Fail(resizes, http.StatusServiceUnavailable)
		executor = env.Create(limited("unqueued")).Run(1)[0]
		Eventually(fault.Hits).ShouldNot(BeZero())
		// The API server resizes a running pod only if its kubelet reports resources, as one that can resize does.
		env.Kubelet.SetStatus(executor, func(pod *corev1.Pod) {
			pod.Status.ContainerStatuses[0].Resources = &pod.Spec.Containers[0].Resources
		})
		fault.Remove()
		Eventually(memoryOf(env, executor)).Should(Equal("1408Mi 10Gi"))
	})

	It("is given up with a Warning where a LimitRange makes the executor Guaranteed", func() {
		env := harness.Start()
		env.Add(&corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "one-cpu"}, Spec: corev1.LimitRangeSpec{
			Limits: []corev1.LimitRangeItem{{
				Type: corev1.LimitTypeContainer, Default: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")},
			}},
		}})
		app := env.Create(limited("pi").Queued())
		executor := app.Run(1)[0]
		Expect(app.WaitEvent(stoker.EventResizeRefused).Message).To(And(ContainSubstring(executor), ContainSubstring("QOS")))
		Expect(memoryOf(env, executor)()).To(Equal("1408Mi 1408Mi"))

		tries := len(env.Proxy.Requests(resizes))
		env.Kubelet.SetReady(executor, false)
		app.Exit(0)
		app.WaitState(v1beta2.StateCompleted)
		Expect(env.Proxy.Requests(resizes)).To(HaveLen(tries))
	})
})
