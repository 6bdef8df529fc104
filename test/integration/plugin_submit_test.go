package integration

import (
	"bytes"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/cli"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("kubectl stoker with another launcher's input", func() {
	const submit = "submit --conf spark.kubernetes.container.image=spark "

	// localFile also keeps the plugin away from any Spark that is installed.
	localFile := func(name string, content []byte) string {
		for _, variable := range []string{"SPARK_HOME", "SPARK_CONF_DIR", "HADOOP_CONF_DIR", "MASTER", "SPARK_REMOTE"} {
			GinkgoT().Setenv(variable, "")
		}
		path := filepath.Join(GinkgoT().TempDir(), name)
		Expect(os.WriteFile(path, content, 0o600)).To(Succeed())
		return path
	}
	applications := func(env *harness.Env) []v1beta2.SparkApplication {
		var list v1beta2.SparkApplicationList
		env.List(&list)
		return list.Items
	}
	configMaps := func(env *harness.Env) []corev1.ConfigMap {
		var list corev1.ConfigMapList
		env.List(&list)
		return list.Items
	}

	It("submits a command line to a queue, exits with its result, and has its files removed with it", func() {
		env := harness.Start()
		env.NeedControllerManager()
		env.Kubelet.AutoFinish()
		node, admin := newLogNode(env), pluginAdmin(env)
		// JSON takes six bytes for this character, and the API server takes three million in a request.
		content := bytes.Repeat([]byte("<"), corev1.MaxSecretSize)
		commandLine := "--queue " + harness.MainQueue + " " + localFile("etl.py", content)

		call := admin.start(submit + commandLine)
		Eventually(call.err).Should(gbytes.Say("created +etl-"))
		app := env.Application(applications(env)[0].Name)
		var files corev1.ConfigMap
		Expect(env.Get(app.Name+"-files", &files)).To(BeTrue())
		Expect(bytes.Equal(append(files.BinaryData["etl.py"], files.Data["etl.py"]...), content)).To(BeTrue())
		node.run(app, "working")
		Expect(app.HoldsQuota()).To(BeTrue())
		Expect(app.Driver().Spec.Volumes).To(ContainElement(HaveField("ConfigMap.Name", files.Name)))
		node.exit(app, 3)
		out, _ := call.wait(cli.ExitFailed)
		Expect(out).To(Equal("working\n"))

		By("submitting it again as a job of its own, without waiting")
		admin.succeeds(submit + "--conf spark.kubernetes.submission.waitAppCompletion=false " + commandLine)
		Expect(applications(env)).To(HaveLen(2))

		app.Delete()
		Eventually(func() bool { return env.Get(files.Name, &corev1.ConfigMap{}) }).Should(BeFalse())
	})

	It("leaves nothing behind when a submission is refused at any step", func() {
		env := harness.New()
		script := localFile("etl.py", []byte("print()"))
		Expect(pluginTenant(env, "editor", "configmaps").cannot(submit + script)).
			To(ContainSubstring(`cannot patch resource "configmaps"`))
		_, refusal := pluginAdmin(env).start(submit + "--queue not/valid " + script).wait(cli.ExitFailed)
		Expect(refusal).To(ContainSubstring("metadata.labels"))

		By("running out of quota after the dry run and the first ConfigMap")
		env.NeedControllerManager()
		one := corev1.ResourceList{corev1.ResourceConfigMaps: resource.MustParse("1")}
		quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "one"}, Spec: corev1.ResourceQuotaSpec{Hard: one}}
		env.Add(quota)
		Eventually(func() corev1.ResourceList { env.Get(quota.Name, quota); return quota.Status.Used }).ShouldNot(BeEmpty())
		GinkgoT().Setenv("HADOOP_CONF_DIR", filepath.Dir(script))
		Expect(pluginAdmin(env).cannot(submit + script)).To(MatchRegexp(`(?s)applied +configmap.*exceeded quota`))
		Expect(applications(env)).To(BeEmpty())
		Expect(configMaps(env)).To(BeEmpty())
	})

	It("runs an application of Apache's operator with its other objects, and runs it again", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		node, admin, job := newLogNode(env), pluginAdmin(env), &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(`
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata: {name: pi}
spec:
  runtimeVersions: {sparkVersion: 4.1.2}
  pyFiles: local:///pi.py
  sparkConf: {spark.kubernetes.container.image: "spark:{{SPARK_VERSION}}"}
  configMapSpecs: [{name: extra, data: {a: b}}]
  driverServiceIngressList: [{serviceMetadata: {name: ui}, serviceSpec: {ports: [{port: 4040}]}, ingressMetadata: {name: web}}]
`), job)).To(Succeed())

		for _, did := range []string{"created", "rerunning"} {
			call := admin.start("run -f -", job)
			Eventually(call.err).Should(gbytes.Say(did + " +pi"))
			app := env.Application("pi")
			node.run(app, did)
			node.exit(app, 0)
			out, _ := call.wait(cli.ExitOK)
			Expect(out).To(Equal(did + "\n"))
			dependents := map[string]client.Object{"extra": &corev1.ConfigMap{}, "ui": &corev1.Service{}, "web": &networkingv1.Ingress{}}
			for name, object := range dependents {
				Expect(env.Get(name, object)).To(BeTrue())
				Expect(object.GetOwnerReferences()).To(ConsistOf(HaveField("UID", app.Get().UID)))
			}
		}
	})
})
