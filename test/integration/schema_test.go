package integration

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/spark"
	"github.com/stoker-operator/stoker/test/harness"
)

// schemaApplication is a valid application with more of its spec given in YAML.
func schemaApplication(env *harness.Env, name, spec string) *v1beta2.SparkApplication {
	GinkgoHelper()
	app := &v1beta2.SparkApplication{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: env.Namespace}}
	Expect(yaml.Unmarshal([]byte(strings.ReplaceAll("{"+spec+"}", "\t", " ")), &app.Spec)).To(Succeed())
	return app
}

var _ = Describe("The SparkApplication schema", func() {
	const program = `image: spark, mainApplicationFile: "local:///a.py", `

	It("refuses at apply time what cannot run, and accepts sizes as people write them", func() {
		env := harness.New()
		create := func(name, spec string) error {
			return env.Client.Create(env.Ctx, schemaApplication(env, name, spec), client.DryRunAll)
		}
		for spec, message := range map[string]string{
			`image: spark`:                                        "spec.mainApplicationFile: Required value",
			program + `mode: client`:                              "use cluster",
			program + `driver: {memory: lots}`:                    "spec.driver.memory",
			program + `suspendPolicy: Pause`:                      "spec.suspendPolicy",
			program + `executor: {maxRunning: 0}`:                 "spec.executor.maxRunning",
			program + `executor: {instances: 1, minInstances: 2}`: "minInstances must not be above instances",
			program + `dynamicAllocation: {enabled: true, minExecutors: 2, maxExecutors: 1}`: "minExecutors must not be above maxExecutors",
		} {
			Expect(create("pi", spec)).To(MatchError(ContainSubstring(message)))
		}
		Expect(create(strings.Repeat("a", 64), program)).To(MatchError(ContainSubstring("at most 63 characters")))
		Expect(create(strings.Repeat("a", 63), program)).To(Succeed())
		for _, size := range []string{"", "512m", "4G", "4gb", " 1.5 GiB ", "2048"} {
			Expect(create("pi", program+`driver: {memory: "`+size+`"}, executor: {memoryOverhead: "`+size+`"}`)).To(Succeed())
		}
	})

	It("yields objects that the API server accepts, and pod sets that Kueue accepts, from a spec with layer upon layer", func() {
		const role = `{
			template: {spec: {hostAliases: [{ip: 10.0.0.1, hostnames: [a]}], imagePullSecrets: [{name: registry}],
				containers: [{name: main, env: [{name: A, value: a}], ports: [{name: ui, containerPort: 4040}]}]}},
			env: [{name: A, value: b}], envVars: {A: c}, envSecretKeyRefs: {B: {name: db, key: pass}},
			hostAliases: [{ip: 10.0.0.1, hostnames: [b]}],
			ports: [{name: metrics, containerPort: 8090}], gpu: {name: nvidia.com/gpu, quantity: 1}, memoryLimit: 3g,
			securityContext: {runAsUser: 54321}, secrets: [{name: a.b, path: /a}, {name: c, path: /c}], configMaps: [{name: d.e, path: /d}],
			sidecars: [{name: log, image: log, volumeMounts: [{name: logs, mountPath: /logs}], resources: {limits: {cpu: 100m}}}]}`
		env := harness.New()
		app := schemaApplication(env, "1."+strings.Repeat("a", 61), program+`driver: `+role+`, executor: `+role+`,
			imagePullSecrets: [registry], volumes: [{name: logs, emptyDir: {}}],
			sparkConfigMap: files, hadoopConfigMap: site, driverPodDisruptionBudget: true,
			monitoring: {exposeDriverMetrics: true, exposeExecutorMetrics: true, prometheus: {jmxExporterJar: /jmx.jar}},
			driverIngressOptions: [{servicePort: 10000, servicePortName: thrift, ingressURLFormat: thrift.example.com}],
			sparkConf: {spark.kubernetes.driver.volumes.persistentVolumeClaim.data.mount.path: /data,
				spark.kubernetes.driver.volumes.persistentVolumeClaim.data.options.claimName: OnDemand,
				spark.kubernetes.driver.volumes.persistentVolumeClaim.data.options.storageClass: fast,
				spark.kubernetes.driver.volumes.persistentVolumeClaim.data.options.sizeLimit: 1Gi}`)
		app.Labels = map[string]string{"kueue.x-k8s.io/queue-name": harness.MainQueue}
		env.Add(app)
		plan, errs := spark.Resolve(app,
			spark.Options{EnableUIService: true, IngressURLFormat: "example.com/{{$appName}}", EnableDriverPDB: true},
			spark.Run{Queued: true})
		Expect(errs).To(BeEmpty())
		objects, err := plan.Render(nil)
		Expect(err).NotTo(HaveOccurred())
		workload, err := kueue.Build(app, v1beta2.SparkApplicationKind, 0, plan.PodSets())
		Expect(err).NotTo(HaveOccurred())
		executor := &corev1.Pod{ObjectMeta: plan.Executor.ObjectMeta, Spec: plan.Executor.Spec}
		executor.Name, executor.Namespace = "executor", env.Namespace

		all := append(append(objects.Before, objects.After...), objects.Driver, executor, workload)
		Expect(all).To(HaveLen(12))
		for _, object := range all {
			Expect(env.Client.Create(env.Ctx, object, client.DryRunAll)).To(Succeed(), "%T %s", object, object.GetName())
		}
	})
})
