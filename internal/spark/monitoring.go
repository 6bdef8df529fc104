package spark

import (
	"cmp"
	_ "embed"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	metricsDir           = "/etc/metrics/conf"
	metricsPropertiesKey = "metrics.properties"
	exporterConfigKey    = "prometheus.yaml"
	metricsNamespaceKey  = "spark.metrics.namespace"
)

var (
	//go:embed defaults/metrics.properties
	defaultMetricsProperties string
	//go:embed defaults/prometheus.yaml
	defaultExporterConfig string
)

func (r *resolver) resolveMonitoring() {
	monitoring, path := r.spec.Monitoring, specPath.Child("monitoring")
	if monitoring == nil {
		return
	}
	exporter, exporterPath := monitoring.Prometheus, path.Child("prometheus")
	if exporter == nil {
		r.warn(path, "is ignored, because %s is not set", exporterPath)
		return
	}

	rules := defaultExporterConfig
	if r.conf.get(metricsNamespaceKey) == "" {
		r.conf.put(metricsNamespaceKey, r.meta.Namespace+"."+r.meta.Name, path)
	} else if r.conf.get(metricsNamespaceKey) != r.meta.Namespace+"."+r.meta.Name {
		rules = exporterConfigForOwnNamespace(r.meta.Namespace)
	}

	files := map[string]string{}
	// file returns the path of a file that is either in the image or given as text.
	file := func(key string, inImage, content *string, fallback string, overridden func()) string {
		if text(inImage) != "" {
			if text(content) != "" {
				overridden()
			}
			return text(inImage)
		}
		if files[key] = fallback; text(content) != "" {
			files[key] = *content
		}
		return metricsDir + "/" + key
	}
	metricsFile := file(metricsPropertiesKey, monitoring.MetricsPropertiesFile, monitoring.MetricsProperties,
		defaultMetricsProperties, func() {
			r.warn(path.Child("metricsProperties"), "is overridden by metricsPropertiesFile")
		})
	exporterFile := file(exporterConfigKey, exporter.ConfigFile, exporter.Configuration, rules, func() {
		r.warn(exporterPath.Child("configuration"), "is overridden by configFile")
	})
	r.conf.set("spark.metrics.conf", metricsFile, path)

	if len(files) > 0 {
		if len(files[metricsPropertiesKey])+len(files[exporterConfigKey]) > maxConfSize {
			r.refuse(path,
				"metricsProperties and prometheus.configuration must be at most %d bytes together, to fit in a ConfigMap", maxConfSize)
		}
		name := r.meta.Name + "-prom-conf"
		r.plan.before = append(r.plan.before, &corev1.ConfigMap{ObjectMeta: r.childMeta(name, nil, nil), Data: files})
		// Both roles read spark.metrics.conf, whether or not they are exposed.
		for _, role := range r.roles() {
			r.mountConfigMap(role, path, volumeName(name, "vol"), name, metricsDir)
		}
	}
	if monitoring.ExposeDriverMetrics {
		r.runExporter(r.driver, exporterFile)
	}
	if monitoring.ExposeExecutorMetrics {
		r.runExporter(r.executor, exporterFile)
	}
}

// exporterConfigForOwnNamespace adapts the default rules to beans whose names do not begin with the Kubernetes namespace.
// The whole of the user's metrics namespace becomes the label app_id. The empty group keeps the numbers of the others.
func exporterConfigForOwnNamespace(namespace string) string {
	return strings.NewReplacer(`name=([^.]+)\.`, "name=()", "app_namespace: $1", "app_namespace: "+strconv.Quote(namespace)).
		Replace(defaultExporterConfig)
}

func (r *resolver) runExporter(role *role, configFile string) {
	exporter, path := r.spec.Monitoring.Prometheus, specPath.Child("monitoring", "prometheus")
	jar, port := strings.TrimSpace(exporter.JmxExporterJar), int32(8090)
	if jar == "" {
		r.require(path.Child("jmxExporterJar"), "give the path of the exporter's Java agent in the image")
	}
	if exporter.Port != nil {
		port = *exporter.Port
	}
	key := role.sparkKey("extraJavaOptions")
	r.conf.put(key, strings.TrimSpace(fmt.Sprintf("%s -javaagent:%s=%d:%s", r.conf.get(key), jar, port, configFile)), path)
	r.addPort(role, path, corev1.ContainerPort{Name: cmp.Or(text(exporter.PortName), "jmx-exporter"), ContainerPort: port,
		Protocol: corev1.ProtocolTCP})
	r.setPodAnnotation(role, "prometheus.io/scrape", "true")
	r.setPodAnnotation(role, "prometheus.io/port", strconv.Itoa(int(port)))
	r.setPodAnnotation(role, "prometheus.io/path", "/metrics")
}
