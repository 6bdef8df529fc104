package spark

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stoker-operator/stoker/internal/redact"
)

func confPatch(key, value string) string { return fmt.Sprintf(`sparkConf: {%q: %q}`, key, value) }

func TestRefusals(t *testing.T) {
	const required = "requiredDuringSchedulingIgnoredDuringExecution"
	type refusal struct{ patch, path, says string }
	key := func(key, value, says string) refusal {
		return refusal{confPatch(key, value), "spec.sparkConf[" + key + "]", says}
	}
	for _, c := range []refusal{
		{`mode: client`, "spec.mode", "use cluster"},
		{`image: null`, "spec.image", "name a Spark image"},
		{`mainApplicationFile: " "`, "spec.mainApplicationFile", "Required"},
		{`mainApplicationFile: --help`, "spec.mainApplicationFile", "not an option"},
		{`mainClass: null`, "spec.mainClass", "Required"},
		{`imagePullPolicy: Sometimes`, "spec.imagePullPolicy", "IfNotPresent"},
		{`arguments: [a, "b\0"]`, "spec.arguments[1]", "NUL"},
		{`arguments: [` + strings.Repeat("a", maxArgumentLength+1) + `]`, "spec.arguments[0]", "131071 bytes"},
		{`deps: {packages: ["org.example:lib"]}`, "spec.deps.packages", "group:artifact:version"},
		{`memoryOverheadFactor: NaN`, "spec.memoryOverheadFactor", "must be a number"},
		{`driver: {cores: 1, coreLimit: 500m}`, "spec.driver.coreLimit", "spec.driver.coreRequest"},
		{`driver: {coreRequest: "1e-999999999"}`, "spec.driver.coreRequest", "number of CPUs"},
		{`driver: {coreRequest: 2Gi}`, "spec.driver.coreRequest", "number of CPUs"},
		{`driver: {memory: lots}`, "spec.driver.memory", "512m"},
		{`driver: {memory: 9999p}`, "spec.driver.memory", "at most 1p"},
		{`executor: {memory: 256m}`, "spec.executor.memory", "450m"},
		{`driver: {memoryLimit: 1g}`, "spec.driver.memoryLimit", "1408Mi"},
		{`driver: {javaOptions: -Xmx4g}`, "spec.driver.javaOptions", "spec.driver.memory"},
		{`executor: {javaOptions: -Dspark.a=b}`, "spec.executor.javaOptions", "spec.sparkConf"},
		{`driver: {podName: Not_A_Name}`, "spec.driver.podName", "RFC 1123"},
		{`driver: {kubernetesMaster: "local[0]"}`, "spec.driver.kubernetesMaster", "local[n]"},
		{`executor: {labels: {team: "a b"}}`, "spec.executor.labels[team]", "valid label"},
		{`executor: {gpu: {name: gpu, quantity: 1}}`, "spec.executor.gpu.name", "nvidia.com/gpu"},
		{`executor: {maxRunning: 0}`, "spec.executor.maxRunning", "at least 1"},
		{`executor: {instances: 2, minInstances: 3}`, "spec.executor.minInstances", "from 1 to"},
		{`executor: {instances: 3}, dynamicAllocation: {enabled: true, maxExecutors: 2}`, "spec.executor.instances",
			"spec.dynamicAllocation.maxExecutors"},
		{`dynamicAllocation: {enabled: true, minExecutors: -1}`, "spec.dynamicAllocation.minExecutors", "whole number"},
		{`executor: {volumeMounts: [{name: spark-local-dir-a, mountPath: /data}]}`, "spec.executor.volumeMounts[0].name", "spec.volumes"},
		{`volumes: [{name: A_B}], driver: {volumeMounts: [{name: A_B, mountPath: /data}]}`, "spec.volumes[0].name", "RFC 1123"},
		{`sparkVersion: "", image: "spark:{{SPARK_VERSION}}"`, "spec.sparkVersion", "spec.image"},
		{`executor: {tolerations: [{key: 'spot"', operator: Exists}]}`, "spec.executor.tolerations[0].key", "alphanumeric"},
		{`executor: {tolerations: [{value: spot}]}`, "spec.executor.tolerations[0].key", "Exists"},
		{`executor: {tolerations: [{key: a, operator: Exists, value: b}]}`, "spec.executor.tolerations[0].value", "empty"},
		{`executor: {tolerations: [{key: a, operator: Equals}]}`, "spec.executor.tolerations[0].operator", "Equal or"},
		{`executor: {tolerations: [{key: a, effect: Noschedule}]}`, "spec.executor.tolerations[0].effect", "NoSchedule"},
		{`driver: {template: {spec: {tolerations: [{key: a, tolerationSeconds: 5}]}}}`,
			"spec.driver.template.spec.tolerations[0].tolerationSeconds", "NoExecute"},
		{`executor: {affinity: {nodeAffinity: {` + required + `: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In}]}]}}}}`,
			"spec.executor.affinity.nodeAffinity." + required, "values"},
		{`executor: {template: {spec: {affinity: {podAntiAffinity: {` + required + `: [{labelSelector: {}}]}}}}}`,
			"spec.executor.template.spec.affinity.podAntiAffinity." + required + "[0].topologyKey", "non-empty"},
		{`executor: {hostAliases: [{ip: db, hostnames: [db]}]}`, "spec.executor.hostAliases[0].ip", "IP address"},
		{`driver: {sidecars: [{name: a, image: b, volumeMounts: [{name: data, mountPath: /data}]}]}`,
			"spec.driver.sidecars[0].volumeMounts[0].name", "spec.volumes"},
		{`driver: {configMaps: [{name: a, path: /opt/spark/conf/}]}`, "spec.driver.configMaps[0]", "both mounted"},
		{`volumes: [{name: a}], executor: {volumeMounts: [{name: a, mountPath: /opt/spark/conf}]}`, "spec.executor.volumeMounts[0].name",
			"spec.sparkConfigMap"},
		{`volumes: [{name: spark-local-dir-1, persistentVolumeClaim: {claimName: OnDemand}}],
			executor: {volumeMounts: [{name: spark-local-dir-1, mountPath: /d}]}`,
			"spec.volumes[0]", "options.storageClass"},
		{`executor: {sidecars: [{name: a}]}`, "spec.executor.sidecars[0].image", "Required"},
		{`executor: {sidecars: [{name: a, image: b}], initContainers: [{name: a, image: c}]}`, "spec.executor.initContainers[0].name",
			"already has"},
		{`executor: {ports: [{name: a, containerPort: 1}, {name: a, containerPort: 2}]}`, "spec.executor.ports[1]", "already has"},
		{`executor: {env: [{name: "A=B"}]}`, "spec.executor.env[0]", "environment variable"},
		{`executor: {template: {spec: {nodeName: a}}}`, "spec.executor.template.spec.nodeName", "quota"},
		{`batchScheduler: unheard-of`, "spec.batchScheduler", "coscheduler"},
		{`sparkUIOptions: {serviceType: ExternalName}`, "spec.sparkUIOptions.serviceType", "NodePort"},
		{`driverIngressOptions: [{servicePort: 80}, {servicePort: 80}]`, "spec.driverIngressOptions[1].servicePort", "earlier entry"},
		{`driverIngressOptions: [{servicePort: 80, ingressURLFormat: "{{$app}}.example.com"}]`,
			"spec.driverIngressOptions[0].ingressURLFormat", "{{$appName}}"},

		// The API server stores these, but they fit no Go type.
		{`executor: {instances: 99999999999}`, "spec.executor.instances", "32-bit integer"},
		{`volumes: [{name: a, emptyDir: {sizeLimit: "1e-999999999"}}]`, "spec.volumes[0].emptyDir.sizeLimit", "quantity"},
		{`driver: {template: {spec: {containers: {name: a}}}}`, "spec.driver.template.spec.containers", "a list"},
		{`driver: {template: {metadata: {labels: {version: 3}}}}`, "spec.driver.template.metadata.labels[version]", "in quotes"},
		{`driver: {template: text}`, "spec.driver.template", "an object"},

		key("spark.driver.bindAddress", "0.0.0.0", "remove"),
		key("spark.driver.cores", "0.5", "coreRequest"),
		key("spark.ui.port", "70000", "65535"),
		key("spark.dynamicAllocation.enabled", "yes", "true or false"),
		key("spark.executor.memoryOverheadFactor", "0", "above 0"),
		key(k8s+"namespace", "other", `"jobs"`),
		key(k8s+"authenticate.driver.oauthToken", "abc", "spec.driver.serviceAccount"),
		key(k8s+"authenticate.driver.clientKeyFile", "/key", "spec.driver.serviceAccount"),
		key(k8s+"driver.pod.featureSteps", "org.example.Step", "JVM"),
		key(k8s+"kerberos.krb5.path", "/etc/krb5.conf", "configMapName"),
		key(k8s+"driver.secretKeyRef.A", "no-key", "name:key"),
		key(k8s+"driver.volumes.csi.a.mount.path", "/a", "spec.volumes"),
		key(k8s+"executor.podNamePrefix", "a_b", "dashes"),
		{confPatch("spark.memory.offHeap.enabled", "true"), "spec.sparkConf[spark.memory.offHeap.size]", "at least 1m"},
		{confPatch("spark.driver.resource.gpu.amount", "1"), "spec.sparkConf[spark.driver.resource.gpu.vendor]", "Required"},
		{confPatch(k8s+"driver.volumes.nfs.a.mount.path", "/a"),
			"spec.sparkConf[" + k8s + "driver.volumes.nfs.a.options.path]", "Required"},
		key(localDirKey, strings.Repeat("/a,", 100_000), "at most 1000"),
		{`executor: {env: [` + strings.Repeat("{name: A},", 1000+1) + `]}`, "spec.executor.env", "at most 1000"},
		{`executor: {template: {spec: {volumes: [{name: a}, {name: a}]}}}`, "spec.executor.template.spec.volumes[1].name",
			"earlier volume"},
		{confPatch("spark.big", strings.Repeat("a", maxConfSize)), "spec.sparkConf", "ConfigMap"},
	} {
		t.Run(c.path, func(t *testing.T) {
			plan, errs := Resolve(application(t, c.patch), everyOption, Run{Queued: true})
			if plan != nil {
				t.Fatal("accepted")
			}
			if errs[0].Field != c.path || !strings.Contains(errs[0].Error(), c.says) {
				t.Errorf("got %v, want %s to be refused with %q", errs, c.path, c.says)
			}
		})
	}
}

func TestWarnings(t *testing.T) {
	type warning struct{ patch, path string }
	key := func(key, value string) warning { return warning{confPatch(key, value), "spec.sparkConf[" + key + "]"} }
	for _, c := range []warning{
		{`failureRetries: 3`, "spec.failureRetries"},
		{`retryInterval: 3`, "spec.retryInterval"},
		{`type: Python`, "spec.type"},
		{`sparkVersion: "3.5 or so"`, "spec.sparkVersion"},
		{`monitoring: {exposeDriverMetrics: true}`, "spec.monitoring"},
		{`dynamicAllocation: {maxExecutors: 3}`, "spec.dynamicAllocation"},
		{`driverPodDisruptionBudget: true`, "spec.driverPodDisruptionBudget"},
		{`batchScheduler: volcano`, "spec.batchScheduler"},
		{`sparkUIOptions: {servicePort: 80}`, "spec.sparkUIOptions"},
		{`volumes: [{name: unused, emptyDir: {}}]`, "spec.volumes[0]"},
		{`deps: {jars: ["local:///opt/spark/work-dir/a.jar"]}`, "spec.deps.jars"},
		{`hadoopConf: {spark.hadoop.a: b}`, "spec.hadoopConf[spark.hadoop.a]"},
		{`executor: {gpu: {name: nvidia.com/gpu, quantity: 0}}`, "spec.executor.gpu"},
		{`executor: {maxRunning: 1}`, "spec.executor.maxRunning"},
		{`executor: {minInstances: 1}, dynamicAllocation: {enabled: true}`, "spec.executor.minInstances"},
		{`driver: {secrets: [{name: a, path: /a, secretType: AWS}]}`, "spec.driver.secrets[0].secretType"},
		{`driver: {template: {spec: {tolerashuns: []}}}`, "spec.driver.template.spec.tolerashuns"},
		{`driver: {template: {metadata: {finalizers: [a]}}}`, "spec.driver.template.metadata.finalizers"},
		{`driver: {template: {spec: {containers: [{name: a, image: other}]}}}`, "spec.driver.template.spec.containers[0].image"},
		{`driver: {template: {spec: {containers: [{resources: {requests: {cpu: 4}}}]}}}`,
			"spec.driver.template.spec.containers[0].resources.requests[cpu]"},
		{`driver: {cores: 2}, sparkConf: {spark.driver.cores: "3"}`, "spec.sparkConf[spark.driver.cores]"},
		{`imagePullPolicy: Always, ` + confPatch(pullPolicyKey, "Never"), "spec.imagePullPolicy"},
		key("fs.s3a.endpoint", "a"),
		key(excludedStepsKey, "org.apache.spark.deploy.k8s.features.KerberosConfDriverFeatureStep"),
		key(k8s+"driver.ui.service.enabled", "true"),
		key(allocatorKey, "org.example.Allocator"),
		{confPatch(excludedStepsKey, networkPolicyStep), ""},
		key("spark.app.name", "other"),
		key("spark.driver.host", "elsewhere"),
		key(k8s+"executor.podTemplateFile", "/etc/template.yaml"),
		key(k8s+"authenticate.submission.caCertFile", "/ca.crt"),
		key(k8s+"driverEnv.SPARK_LOCAL_DIRS", "/a"),

		// What clients send as a matter of course.
		{`sparkVersion: "", mode: cluster, batchScheduler: "", proxyUser: "", dynamicAllocation: {}, sparkUIOptions: {},
			driver: {schedulerName: "", hostNetwork: false, memory: "", serviceAccount: spark},
			sparkConf: {spark.kubernetes.authenticate.driver.serviceAccountName: spark, spark.kubernetes.namespace: jobs,
				spark.kubernetes.driver.podTemplateContainerName: primary}`, ""},
	} {
		t.Run(c.path, func(t *testing.T) {
			equal(t, "warned of", launched(t, c.patch).warnedPaths(), strings.Fields(c.path))
		})
	}
}

func TestFindingsAreBounded(t *testing.T) {
	app := application(t)
	app.Spec.SparkConf, app.Spec.Driver.Labels = map[string]string{}, map[string]string{}
	long := strings.Repeat("é", 2000)
	for i := range 500 {
		app.Spec.SparkConf[fmt.Sprint(i, long)] = "a"
	}
	warnings := launchOf(t, app, Options{}, Run{}).Warnings
	equal(t, "warnings", len(warnings), maxFindings+1)
	equal(t, "length of a path", len(warnings[0].Path) <= maxPathLength, true)

	for i := range 500 {
		app.Spec.Driver.Labels[fmt.Sprint("a", i)] = long
	}
	_, errs := Resolve(app, Options{}, Run{})
	equal(t, "errors", len(errs), maxFindings)
	equal(t, "length of an error", len(errs[0].Error()) < 1024, true)
}

func TestRedaction(t *testing.T) {
	app := application(t, `
		sparkConf: {spark.db.password: "hunter\"2", spark.db.url: "jdbc:pg://bob:in-url@db/x?user=bob&password=in-query",
			spark.authenticate.secret.enabled: "true", spark.kubernetes.driver.secrets.certs: /certs},
		arguments: [--partition-key=date, --api-key=in-argument],
		hadoopConf: {fs.s3a.access.key: AKIAEXAMPLE, fs.azure.account.key.x: azure-key},
		executor: {javaOptions: "-Dapi.token=in-option -Da=b", env: [{name: API_KEY, value: in-env}]}`)
	equal(t, "text",
		redact.New(&app.Spec).Text(
			`hunter"2 "hunter\"2" in-url in-query AKIAEXAMPLE azure-key in-option in-env in-argument true /certs bob date`),
		strings.ReplaceAll(`* "*" * * * * * * * true /certs bob date`, "*", redact.Placeholder))

	app = application(t, confPatch("spark.db.password", "spark"))
	equal(t, "a short secret",
		redact.New(&app.Spec).Text(`sparkapplication spark-pi spark.db.password: "spark", bob:spark@db is spark.`),
		`sparkapplication spark-pi spark.db.password: "[redacted]", bob:[redacted]@db is [redacted].`)

	for _, secret := range []string{"a b", "not a label"} {
		_, errs := Resolve(application(t, confPatch(k8s+"driver.label.token", secret)), Options{}, Run{})
		if len(errs) == 0 || strings.Contains(errs[0].Error(), `"`+secret) {
			t.Errorf("got %v, want a refusal that does not quote %q", errs, secret)
		}
	}
}
