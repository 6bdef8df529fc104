package integration

import (
	"encoding/json"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

func asUnstructured(app *v1beta2.SparkApplication) *unstructured.Unstructured {
	GinkgoHelper()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(app)
	Expect(err).NotTo(HaveOccurred())
	object := &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(v1beta2.SparkApplicationKind)
	return object
}

var _ = Describe("A tenant's input", func() {
	It("keeps secret-looking conf values out of the log, the events and the status", func() {
		const secret = "hunter2-Zx81-do-not-show"
		env := harness.Start("--zap-log-level=debug")
		withSecrets := func(name string) *harness.AppBuilder {
			return harness.App(name).Queued().Conf("spark.hadoop.fs.s3a.secret.key", secret).Conf("spark.ssl.keyPassword", secret).
				With(func(spec *v1beta2.SparkApplicationSpec) {
					spec.HadoopConf = map[string]string{"fs.azure.sas.token": secret}
				})
		}
		quoting := "refused the value " + secret
		env.Proxy.Inject(harness.Fault{When: podCreates.Named("refused-driver"), Status: http.StatusForbidden, Message: quoting})
		delay := env.Proxy.Inject(harness.Fault{
			When: podCreates.Named("delayed-driver"), Status: http.StatusInternalServerError, Message: quoting,
		})

		refused, delayed, stuck := env.Create(withSecrets("refused")), env.Create(withSecrets("delayed")), env.Create(withSecrets("stuck"))
		invalid := env.Create(withSecrets("invalid").Conf("spark.kubernetes.authenticate.driver.oauthToken", secret))
		env.Kubelet.Wait(stuck.DriverName, "CreateContainerError", quoting)
		Expect(refused.WaitEvent(v1beta2.EventFailed).Message).To(ContainSubstring("refused the value"))
		Expect(stuck.WaitEvent(v1beta2.EventDriverCannotStart).Message).To(ContainSubstring("refused the value"))
		invalid.WaitEvent(v1beta2.EventFailed)
		Eventually(delay.Hits).Should(BeNumerically(">=", 2))
		Expect(stuck.Spark().Conf).To(HaveKeyWithValue("spark.hadoop.fs.s3a.secret.key", secret))

		Expect(env.Operator.Log()).To(And(ContainSubstring("refused the value"), Not(ContainSubstring(secret))))
		for _, app := range []*harness.Application{refused, delayed, stuck, invalid} {
			Expect(json.Marshal(app.Statuses())).NotTo(ContainSubstring(secret), "the status of %s", app.Name)
			Expect(json.Marshal(app.Events())).NotTo(ContainSubstring(secret), "the events of %s", app.Name)
		}
		Expect(json.Marshal(env.Workloads())).NotTo(ContainSubstring(secret))
		Expect(env.Proxy.Requests(harness.On("", "secrets"))).To(BeEmpty())
	})

	It("cannot make a message grow without bound", func() {
		env := harness.Start()
		env.Proxy.Inject(harness.Fault{When: podCreates, Status: http.StatusForbidden, Message: strings.Repeat("né ", 50_000)})
		app := env.Create(harness.App("pi"))
		Expect(len(app.WaitState(v1beta2.StateFailed).AppState.ErrorMessage)).To(BeNumerically("~", 1000, 24))
		Expect(len(app.WaitEvent(v1beta2.EventFailed).Message)).To(BeNumerically("<=", 1024))
	})

	It("is not looked at in a namespace that the operator does not serve", func() {
		env := harness.Start()
		outside := env.AddNamespace("outside").Create(harness.App("pi"))
		env.Create(harness.App("pi")).Run(0)
		Expect(outside.Status()).To(BeZero())
	})
})

var _ = Describe("An operator with nothing but a kubeconfig, on a cluster without Kueue", func() {
	// Where Kueue is installed, its webhook refuses most of these objects before they are stored.
	It("serves every namespace, and fails alone each object that cannot be decoded or that a laxer CRD let in", func() {
		env := harness.PrivateCluster(controlplane.Options{WithoutKueue: true}).New()
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "sparkapplications.sparkoperator.k8s.io"}}
		var strict *apiextensionsv1.CustomResourceValidation
		env.Update(crd, func() {
			strict = crd.Spec.Versions[0].Schema
			crd.Spec.Versions[0].Schema = &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
			}
		})
		store := func(name, value string, path ...string) {
			app := asUnstructured(harness.App(name).Obj())
			app.SetNamespace(env.Namespace)
			Expect(unstructured.SetNestedField(app.Object, value, path...)).To(Succeed())
			Eventually(func() error { return env.Client.Create(env.Ctx, app) }).Should(Succeed())
		}
		store("mistyped", "many", "spec", "executor", "instances")
		store("client-mode", "client", "spec", "mode")
		for name, template := range map[string]string{
			"bad-list":     `{"spec":{"containers":"oops"}}`,
			"bad-quantity": `{"spec":{"containers":[{"name":"main","resources":{"limits":{"cpu":"lots"}}}]}}`,
		} {
			env.Create(harness.App(name).With(func(spec *v1beta2.SparkApplicationSpec) {
				spec.Executor.Template = &stoker.PodTemplate{Raw: []byte(template)}
			}))
		}
		env.Update(crd, func() { crd.Spec.Versions[0].Schema = strict })

		env.Operator.StartBare()
		for name, path := range map[string]string{
			"mistyped":     "spec.executor.instances",
			"client-mode":  "spec.mode",
			"bad-list":     "spec.executor.template.spec.containers",
			"bad-quantity": "spec.executor.template.spec.containers[0].resources.limits",
		} {
			Expect(env.Application(name).WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(ContainSubstring(path))
		}
		later := env.AddNamespace("later")
		app := later.Create(harness.App("pi"))
		app.Run(1)
		app.Exit(0)
		app.WaitState(v1beta2.StateCompleted)

		By("leaving another operator's application alone when it has a selector")
		others := later.Create(harness.App("others"))
		others.Run(1)
		env.Operator.Start("--namespace-selector=spark=true")
		others.Exit(0)
		ours := env.Create(harness.App("ours"))
		Consistently(func() []string { return []string{others.Status().Phase, ours.Status().Phase} }).Should(Equal([]string{"RUNNING", ""}))

		By("taking on a namespace that gets the label, and seeing its application through when the label goes")
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: env.Namespace}}
		env.Patch(namespace, `{"metadata":{"labels":{"spark":"true"}}}`)
		ours.Run(1)
		env.Patch(namespace, `{"metadata":{"labels":{"spark":null}}}`)
		ours.Exit(0)
		ours.WaitState(v1beta2.StateCompleted)
		Expect(others.State()).To(Equal(v1beta2.StateRunning))
	})
})
