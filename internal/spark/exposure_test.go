package spark

import (
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/internal/spark/podgroup"
)

func TestHeadlessService(t *testing.T) {
	l := launched(t, `driver: {serviceLabels: {team: a}},
		sparkConf: {spark.blockManager.port: "9000", spark.ui.port: "0", spark.kubernetes.driver.service.ipFamilies: ipv6}`)
	service := child[*corev1.Service](t, l, "-driver-svc")
	equalYAML(t, "service", service.Spec, `{clusterIP: None, publishNotReadyAddresses: true, ipFamilies: [IPv6],
		selector: {spark-role: driver, spark-app-selector: `+l.ApplicationID+`}, ports: [
		{name: driver-rpc-port, port: 7078, targetPort: 7078, protocol: TCP},
		{name: blockmanager, port: 9000, targetPort: 9000, protocol: TCP},
		{name: spark-connect, port: 15002, targetPort: 15002, protocol: TCP}]}`)
	equal(t, "label", service.Labels["team"], "a")
	l.hasProperties(t, map[string]string{"spark.driver.host": service.Name + ".jobs.svc", "spark.driver.blockManager.port": "9000"})
}

func TestUI(t *testing.T) {
	opts := Options{
		EnableUIService: true, IngressURLFormat: "{{ $appNamespace }}.example.com/{{$appId}}", IngressClassName: "nginx",
		IngressAnnotations: map[string]string{"from": "flag"}, IngressTLS: []networkingv1.IngressTLS{{SecretName: "flag"}},
	}
	l := launchOf(t, application(t, confPatch("spark.ui.port", "4045")), opts, Run{})
	equalYAML(t, "status", l.objects.UI, `{webUIServiceName: pi-ui-svc, webUIPort: 4045, webUIIngressName: pi-ui-ingress,
		webUIIngressAddress: "http://jobs.example.com/`+l.ApplicationID+`"}`)
	ingress := child[*networkingv1.Ingress](t, l, "pi-ui-ingress")
	equalYAML(t, "ingress", ingress.Spec,
		`{ingressClassName: nginx, tls: [{secretName: flag}], rules: [{host: jobs.example.com, http: {paths: [
		{path: "/`+l.ApplicationID+`(/|$)(.*)", pathType: ImplementationSpecific,
			backend: {service: {name: pi-ui-svc, port: {number: 4045}}}}]}}]}`)
	equal(t, "annotations", ingress.Annotations, map[string]string{"from": "flag", "nginx.ingress.kubernetes.io/rewrite-target": "/$2"})
	equal(t, "the flag's annotations", len(opts.IngressAnnotations), 1)
	l.hasProperties(t, map[string]string{"spark.ui.proxyBase": "/" + l.ApplicationID, "spark.ui.proxyRedirectUri": "/"})

	opts.IngressURLFormat = "https://{{$appName}}.example.com"
	l = launchOf(t, application(t, `sparkUIOptions: {servicePort: 80, serviceType: NodePort, ingressAnnotations: {from: spec},
		ingressTLS: [{secretName: spec}]}`), opts, Run{})
	equalYAML(t, "service", child[*corev1.Service](t, l, "pi-ui-svc").Spec,
		`{type: NodePort, selector: {spark-role: driver, sparkoperator.k8s.io/app-name: pi},
		ports: [{name: spark-driver-ui-port, port: 80, targetPort: 4040, protocol: TCP}]}`)
	ingress = child[*networkingv1.Ingress](t, l, "pi-ui-ingress")
	equal(t, "annotations", ingress.Annotations, map[string]string{"from": "spec"})
	equal(t, "TLS", ingress.Spec.TLS[0].SecretName, "spec")
	l.hasProperties(t, map[string]string{"spark.ui.proxyBase": "-"})
}

func TestDriverIngressAndDisruptionBudget(t *testing.T) {
	l := launchOf(t, application(t, `driverPodDisruptionBudget: true,
		driverIngressOptions: [{servicePort: 10000, servicePortName: thrift, ingressURLFormat: "{{$appName}}.example.com"}]`),
		Options{EnableDriverPDB: true}, Run{})
	equalYAML(t, "ports", child[*corev1.Service](t, l, "pi-driver-10000").Spec.Ports,
		`[{name: thrift, port: 10000, targetPort: 10000, protocol: TCP}]`)
	equal(t, "host", child[*networkingv1.Ingress](t, l, "pi-ing-10000").Spec.Rules[0].Host, "pi.example.com")
	equalYAML(t, "budget", child[*policyv1.PodDisruptionBudget](t, l, "pi-driver").Spec,
		`{minAvailable: 1, selector: {matchLabels: {spark-role: driver, sparkoperator.k8s.io/app-name: pi}}}`)
}

func TestMonitoring(t *testing.T) {
	const monitoring = `monitoring: {exposeDriverMetrics: true, prometheus: {jmxExporterJar: /jmx.jar}}`
	l := launched(t, monitoring, confPatch("spark.driver.extraJavaOptions", "-Da=b"))
	l.hasProperties(t, map[string]string{
		"spark.driver.extraJavaOptions":   "-Da=b -javaagent:/jmx.jar=8090:/etc/metrics/conf/prometheus.yaml",
		"spark.executor.extraJavaOptions": "-",
		"spark.metrics.conf":              "/etc/metrics/conf/metrics.properties", "spark.metrics.namespace": "jobs.pi",
	})
	equal(t, "annotations", l.Driver.Annotations,
		map[string]string{"prometheus.io/scrape": "true", "prometheus.io/port": "8090", "prometheus.io/path": "/metrics"})
	equalYAML(t, "port", l.driver().Ports[0], `{name: jmx-exporter, containerPort: 8090, protocol: TCP}`)
	equal(t, "files", sortedKeys(child[*corev1.ConfigMap](t, l, "pi-prom-conf").Data), []string{metricsPropertiesKey, exporterConfigKey})
	equal(t, "a role that is not exposed still has the file", l.template.Spec.Containers[0].VolumeMounts[0].MountPath, metricsDir)

	l = launched(t, monitoring, `monitoring: {metricsPropertiesFile: /m.properties, prometheus: {configFile: /p.yaml}}`)
	equal(t, "objects", len(l.objects.Before), 2)
	l.hasProperties(t, map[string]string{"spark.metrics.conf": "/m.properties",
		"spark.driver.extraJavaOptions": "-javaagent:/jmx.jar=8090:/p.yaml"})
}

func TestDefaultExporterRules(t *testing.T) {
	const monitoring = `monitoring: {exposeDriverMetrics: true, prometheus: {jmxExporterJar: /jmx.jar}}`
	for _, c := range []struct{ own, namespace, appID string }{
		{"", "jobs.a.b", "a.b"}, {"sales", "sales", "sales"}, {"x.y", "x.y", "x.y"},
	} {
		app := application(t, monitoring, confPatch(metricsNamespaceKey, c.own))
		app.Name = "a.b"
		l := launchOf(t, app, Options{}, Run{})
		equal(t, "warnings", l.Warnings, nil)
		l.hasProperties(t, map[string]string{metricsNamespaceKey: c.namespace})
		checkExporterRules(t, child[*corev1.ConfigMap](t, l, "-prom-conf").Data[exporterConfigKey], c.namespace, c.appID)
	}
}

func checkExporterRules(t *testing.T, rules, namespace, appID string) {
	var config struct {
		Rules []struct {
			Pattern, Name string
			Labels        map[string]string
		}
	}
	if err := yaml.Unmarshal([]byte(rules), &config); err != nil {
		t.Fatal(err)
	}
	series := func(bean string) string {
		for _, rule := range config.Rules {
			pattern := regexp.MustCompile(rule.Pattern)
			if match := pattern.FindStringSubmatchIndex(bean); match != nil {
				parts := []string{rule.Name}
				for _, label := range sortedKeys(rule.Labels) {
					parts = append(parts, rule.Labels[label])
				}
				template := regexp.MustCompile(`\$(\d)`).ReplaceAllString(strings.Join(parts, " "), `$${$1}`)
				return string(pattern.ExpandString(nil, template, bean, match))
			}
		}
		return ""
	}
	for bean, want := range map[string]string{
		"driver.BlockManager.memory.maxMem_MB, type=gauges><>Value":           "spark_driver_BlockManager_memory.maxMem_MB a.b jobs",
		"driver.CodeGenerator.compilationTime, type=histograms><>Count":       "spark_driver_CodeGenerator_compilationTime_count a.b jobs",
		"driver.pi.StreamingMetrics.streaming.receivers, type=gauges><>Value": "spark_streaming_driver_receivers a.b jobs",
		"driver.spark.streaming.clicks.latency, type=gauges><>Value":          "spark_structured_streaming_driver_latency a.b jobs clicks",
		"7.executor.threadpool.activeTasks, type=gauges><>Value":              "spark_executor_threadpool.activeTasks a.b jobs 7",
		"7.executor.bytesRead><>Count":                                        "spark_executor_bytesRead_count a.b jobs 7",
		"7.jvm.heap.used, type=gauges><>Value":                                "spark_executor_jvm_heap.used a.b jobs 7",
		"7.HiveExternalCatalog.fileCacheHits, type=counters><>Count": "" +
			"spark_executor_HiveExternalCatalog_fileCacheHits_count a.b jobs 7",
	} {
		equal(t, bean, series("metrics<name="+namespace+"."+bean), strings.Replace(want, "a.b", appID, 1))
	}
}

func TestBatchSchedulers(t *testing.T) {
	const job = `driver: {memory: 512m}, executor: {instances: 2, coreRequest: 500m, tolerations: [{key: spot}]}`
	const total = `{cpu: 2, memory: 3712Mi}`
	with := func(opts Options, patch string) launch { return launchOf(t, application(t, job, patch), opts, Run{}) }

	l := with(everyOption, `batchScheduler: volcano, batchSchedulerOptions: {queue: q, priorityClassName: high}`)
	equalYAML(t, "Volcano", child[*podgroup.Volcano](t, l, "spark-pi-pg").Spec,
		`{minMember: 1, minResources: `+total+`, queue: q, priorityClassName: high}`)
	for role, pod := range l.pods() {
		equal(t, role, []string{pod.Spec.SchedulerName, pod.Annotations[volcanoGroupAnnotation]}, []string{volcano, "spark-pi-pg"})
	}
	l = with(everyOption, `batchScheduler: volcano, driver: {annotations: {scheduling.k8s.io/group-name: mine}}`)
	equal(t, "objects beside the user's own group", len(l.objects.Before), 2)

	byDefault := everyOption
	byDefault.DefaultBatchScheduler = "coscheduler"
	l = with(byDefault, ``)
	equalYAML(t, "scheduler-plugins", child[*podgroup.SchedulerPlugins](t, l, "pi-pg").Spec, `{minMember: 1, minResources: `+total+`}`)
	for role, pod := range l.pods() {
		equal(t, role, []string{pod.Spec.SchedulerName, pod.Labels["scheduling.x-k8s.io/pod-group"]}, []string{"coscheduler", "pi-pg"})
	}

	l = with(everyOption, `batchScheduler: yunikorn, batchSchedulerOptions: {queue: root.q}`)
	equal(t, "YuniKorn", l.Driver.Annotations["yunikorn.apache.org/task-groups"],
		`[{"name":"spark-driver","minMember":1,"minResource":{"cpu":"1","memory":"896Mi"},"labels":{"queue":"root.q"}},`+
			`{"name":"spark-executor","minMember":2,"minResource":{"cpu":"500m","memory":"1408Mi"},`+
			`"tolerations":[{"key":"spot"}],"labels":{"queue":"root.q"}}]`)
	equal(t, "executor's group", l.template.Annotations["yunikorn.apache.org/task-group-name"], "spark-executor")
}
