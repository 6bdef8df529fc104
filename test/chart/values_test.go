package chart

import (
	"flag"
	"maps"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/internal/operator"
	"github.com/stoker-operator/stoker/test/controlplane"
)

// parseFlags reads a container's arguments with the operator's real flags.
func parseFlags(args []string) *flag.FlagSet {
	GinkgoHelper()
	fs := flag.NewFlagSet("stoker", flag.ContinueOnError)
	fs.SetOutput(GinkgoWriter)
	var options operator.Options
	options.BindFlags(fs)
	Expect(fs.Parse(args)).To(Succeed())
	Expect(options.Validate()).To(Succeed())
	Expect(fs.Args()).To(BeEmpty())
	return fs
}

// valuePaths lists the dotted paths of the leaves of values.yaml.
func valuePaths(prefix string, value any) []string {
	object, ok := value.(map[string]any)
	if !ok || len(object) == 0 {
		return []string{prefix}
	}
	var paths []string
	for key, child := range object {
		paths = append(paths, valuePaths(strings.TrimPrefix(prefix+"."+key, "."), child)...)
	}
	return paths
}

var _ = Describe("The chart's values", func() {
	It("pass helm lint", func() { mustRun("helm", "lint", "--strict", chartDir, tenantsChartDir) })

	DescribeTable("of a tenant are refused by name when they are wrong", func(tenant, name string) {
		_, err := run(toolPath("helm"), "template", tenantsChartDir, "--values", tempFile("values.yaml", "tenants: {ads: "+tenant+"}"))
		Expect(err).To(MatchError(ContainSubstring(name)))
	},
		Entry(nil, "{quota: {cpu: 1}}", "tenants.ads.quota.memory"),
		Entry(nil, "{quota: {cpu: 1, memory: 1Gi}, borrowingLimit: {cpus: 1}}", "tenants.ads.borrowingLimit.cpus"),
		Entry(nil, "{quota: {cpu: 1, memory: 1Gi}, editor: []}", "editor"),
	)

	It("repeat the defaults of the flags, except where a cluster needs others", func() {
		var changed []string
		parseFlags(render("").controller().Args).Visit(func(f *flag.Flag) {
			if f.Value.String() != f.DefValue && !strings.HasPrefix(f.Name, "zap-") {
				changed = append(changed, f.Name)
			}
		})
		Expect(changed).To(ConsistOf("enable-spark-cluster", "leader-elect", "leader-election-lock-namespace",
			"metrics-bind-address", "metrics-labels"))
	})

	It("reach the flags", func() {
		m := render(readFile("testdata/everything.yaml"))
		args := m.controller().Args
		parseFlags(args)
		Expect(args).To(ContainElements(
			"--namespaces=etl,123", "--namespace-selector=team in (a,b)", "--controller-threads=3", "--burst-priority=-2000000000",
			"--event-refresh-interval=0", "--default-time-to-live-seconds=2592000", "--require-queue=true",
			"--ingress-url-format={{$appName}}.example.com", `--ingress-tls=[{"hosts":["*.example.com"],"secretName":"wildcard"}]`,
			`--ingress-annotations={"a":"b: c"}`, "--kube-scheduler-names=one,two", "--default-batch-scheduler=volcano",
			"--pprof-bind-address=127.0.0.1:6060", "--metrics-prefix=my-", "--metrics-cert-dir=/etc/stoker/metrics",
			"--cache-sync-timeout=5m",
		))
		Expect(m.controller().Image).To(Equal("example.com/data/stoker:v9@sha256:" + strings.Repeat("0", 64)))
		Expect(m).To(HaveKey("ServiceAccount/123/spark-operator-spark"))
		hook := decode[batchv1.Job](m, "Job/stoker-system/stoker-uninstall").Spec.Template.Spec.Containers[0].Args
		parseFlags(hook)
		Expect(hook).To(ContainElements("--namespaces=etl,123", "--namespace-selector=team in (a,b)"))
	})

	It("never run two operators without an election, or guard a single one with a budget", func() {
		m := render("controller: {replicas: 1, leaderElection: {enable: false}}")
		Expect(decode[appsv1.Deployment](m, "Deployment/stoker-system/stoker-controller").Spec.Strategy.Type).
			To(Equal(appsv1.RecreateDeploymentStrategyType))
		Expect(slices.Collect(maps.Keys(m))).NotTo(ContainElement(Or(HavePrefix("PodDisruptionBudget/"), HaveSuffix("-election"))))
	})

	DescribeTable("are refused by name when they are wrong", func(values, name string) {
		_, err := run(toolPath("helm"), templateArgs(values)...)
		Expect(err).To(MatchError(ContainSubstring(name)))
	},
		Entry(nil, "controller: {replicaCount: 2}", "replicaCount"),
		Entry(nil, "controller: {workers: 0}", "workers"),
		Entry(nil, "controller: {stuckDriverTimeout: 300}", "stuckDriverTimeout"),
		Entry(nil, "controller: {lostPodTimeout: 1d}", "lostPodTimeout"),
		Entry(nil, "controller: {leaderElection: {enable: false}}", "controller.leaderElection.enable"),
		Entry(nil, "controller: {uiIngress: {enable: true}}", "controller.uiIngress.urlFormat"),
		Entry(nil, "spark: {jobNamespaces: [Team_A]}", "jobNamespaces"),
		Entry(nil, "prometheus: {metrics: {enable: false}, serviceMonitor: {create: true}}", "prometheus.metrics.enable"),
	)

	It("are all in the chart's README", func() {
		var values any
		Expect(yaml.Unmarshal([]byte(readFile(chartDir, "values.yaml")), &values)).To(Succeed())
		var documented []string
		for _, row := range regexp.MustCompile("(?m)^\\| (`[^|]+) \\|").FindAllStringSubmatch(readFile(chartDir, "README.md"), -1) {
			// A row may list siblings: `a.b`, `.c`.
			var parent string
			for _, path := range strings.Split(strings.ReplaceAll(row[1], "`", ""), ", ") {
				if strings.HasPrefix(path, ".") {
					path = parent + path
				}
				parent = path[:max(0, strings.LastIndex(path, "."))]
				documented = append(documented, path)
			}
		}
		for _, path := range valuePaths("", values) {
			Expect(slices.ContainsFunc(documented, func(d string) bool { return strings.HasPrefix(path+".", d+".") })).To(BeTrue(), path)
		}
	})
})

var _ = Describe("The alert rules", func() {
	It("pass promtool's checks and their unit tests", func() {
		mustRun("promtool", "check", "rules", controlplane.RepoPath("charts/stoker/files/alerts.yaml"))
		mustRun("promtool", "test", "rules", "testdata/alerts_test.yaml")
	})
})
