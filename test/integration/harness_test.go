package integration

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/test/harness"
)

func plainPod(name string, labels map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: harness.Image}},
		},
	}
}

// These specs run no operator. They show that the checks which the other specs rely on can fail.
var _ = Describe("The harness", func() {
	var env *harness.Env
	BeforeEach(func() { env = harness.New() })

	It("has Kueue's webhooks and its pod integration", func() {
		invalid := env.Queue.Submit("1", 0).DeepCopy()
		invalid.ObjectMeta = metav1.ObjectMeta{Namespace: env.Namespace, Name: "invalid"}
		requests := invalid.Spec.PodSets[0].Template.Spec.Containers[0].Resources.Requests
		requests["pods"] = requests["cpu"]
		Expect(env.Client.Create(env.Ctx, invalid)).To(MatchError(ContainSubstring("vworkload.kb.io")))

		pod := plainPod("queued", map[string]string{kueueconstants.QueueLabel: harness.MainQueue})
		env.Add(pod)
		Expect(pod.Spec.SchedulingGates).To(ContainElement(HaveField("Name", "kueue.x-k8s.io/admission")))
		env.Kubelet.Run(pod.Name)
	})

	It("keeps a deleted pod until the kubelet finishes it", func() {
		pod := plainPod("slow", nil)
		env.Add(pod)
		env.Kubelet.Run(pod.Name)
		env.Delete(pod)
		Expect(harness.Stopped(env.Pod(pod.Name))).To(BeFalse())
		env.Kubelet.AutoFinish()
		Eventually(env.Pods).Should(BeEmpty())
	})

	It("notices every broken promise", func() {
		env.Queue.SetCPU("2")
		app := env.Create(harness.App("pi").Queued())
		labels := map[string]string{
			stoker.OwnerUIDLabel: string(app.UID), stoker.OwnerKindLabel: "SparkApplication",
			stoker.RoleLabel: stoker.RoleDriver, stoker.SubmissionIDLabel: "same",
		}
		env.Add(plainPod("unadmitted", labels))
		workload := env.Queue.Submit("1", 0)
		env.Update(workload, func() { workload.Labels = labels })
		Eventually(func() bool { return env.Get(workload.Name, workload) && harness.Admitted(workload) }).Should(BeTrue())
		env.Add(plainPod("second", labels))
		env.Delete(&kueue.Workload{ObjectMeta: workload.ObjectMeta})
		env.Add(&corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Name: "early"},
			InvolvedObject: corev1.ObjectReference{Namespace: env.Namespace, Name: app.Name, UID: app.UID},
			Reason:         stoker.EventSuspendHeld,
		})
		env.Proxy.Fail(harness.On("patch", ""), http.StatusServiceUnavailable)
		asOperator, err := client.New(&rest.Config{Host: env.Proxy.URL()}, client.Options{Scheme: harness.Scheme})
		Expect(err).NotTo(HaveOccurred())
		Expect(asOperator.Patch(env.Ctx, app.Ref(), client.MergeFrom(app.Ref()))).
			To(MatchError(apierrors.IsServiceUnavailable, "the injected 503"))

		var broken []harness.Promise
		for _, breach := range env.BrokenPromises() {
			broken = append(broken, breach.Promise)
			env.Excuse(breach.Promise)
		}
		Expect(broken).To(Equal([]harness.Promise{
			harness.NoPodWithoutQuota, harness.OneDriverPerAttempt, harness.QuotaOutlivesPods,
			harness.EventsReportFacts, harness.SpecIsTheUsers,
		}))
	})
})
