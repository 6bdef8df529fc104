package harness

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http/httptest"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// AdmitPods registers a mutating webhook for the pods that are created in the Env's namespace, and waits until the
// API server calls it. admit may change the pod, or refuse it with an error.
func (e *Env) AdmitPods(admit func(pod *corev1.Pod, dryRun bool) error) {
	GinkgoHelper()
	const canary = "webhook-canary"
	var called atomic.Bool
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(
		_ context.Context, request admission.Request,
	) admission.Response {
		var pod corev1.Pod
		if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
			return admission.Denied(err.Error())
		}
		if pod.Name == canary {
			called.Store(true)
			return admission.Allowed("")
		}
		if err := admit(&pod, *request.DryRun); err != nil {
			return admission.Denied(err.Error())
		}
		changed, err := json.Marshal(&pod)
		if err != nil {
			return admission.Denied(err.Error())
		}
		return admission.PatchResponseFromRaw(request.Object.Raw, changed)
	})})
	DeferCleanup(server.Close)

	e.Add(&admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: e.Unique(rand.String(5))},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "pods.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: e.Namespace}},
			ClientConfig: admissionv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}},
	})
	Eventually(func() (bool, error) {
		err := e.Client.Create(e.Ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: canary},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: Image}}},
		}, client.DryRunAll)
		return called.Load(), err
	}).Should(BeTrue(), "the API server does not call the webhook")
}
