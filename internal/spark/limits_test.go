package spark

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func repeated(count int, format string) string {
	entries := make([]string, count)
	for i := range entries {
		entries[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i+1))
	}
	return strings.Join(entries, ", ")
}

func TestLimits(t *testing.T) {
	app := func(patch string) field.ErrorList {
		_, errs := Resolve(application(t, patch), Options{}, Run{})
		return errs
	}
	connect := func(patch string) field.ErrorList {
		_, errs := ResolveConnect(connectWith(t, patch), Run{})
		return errs
	}
	cluster := func(patch string) field.ErrorList {
		_, errs := ResolveCluster(clusterWith(t, patch), Run{})
		return errs
	}
	const huge, workerSpec = `resources: {limits: {example.com/x: 1Ei}}`, "spec.workerSpec.statefulSetSpec.template.spec"
	const hugePath = ".resources.limits[example.com/x]"
	many, keys := "["+repeated(1001, "{}")+"]", "{"+repeated(5001, "spark.k#: v")+"}"
	for _, c := range []struct {
		resolve           func(string) field.ErrorList
		patch, path, says string
	}{
		{app, `driver: {tolerations: ` + many + `}`, "spec.driver.tolerations", "at most 1000"},
		{app, `executor: {sidecars: [{env: ` + many + `}]}`, "spec.executor.sidecars[0].env", "at most 1000"},
		{app, `sparkConf: ` + keys, "spec.sparkConf", "at most 5000"},
		{app, confPatch("spark.jars", strings.Repeat("a,", 5001)), "spec.sparkConf[spark.jars]", "at most 5000"},
		{connect, `hadoopConf: ` + keys, "spec.hadoopConf", "at most 5000"},
		{connect, `server: {service: {spec: {ports: ` + many + `}}}`, "spec.server.service.spec.ports", "at most 1000"},
		{cluster, `masterSpec: {serviceMetadata: {labels: ` + keys + `}}`, "spec.masterSpec.serviceMetadata.labels", "at most 5000"},
		{cluster, workerPod(`containers: ` + many), workerSpec + ".containers", "at most 1000"},

		{app, `driver: {coreRequest: "18446744073708551.616"}`, "spec.driver.coreRequest", "between 0 and 100k"},
		{app, `executor: {cores: 2000000000}`, "spec.executor.cores", "between 0 and 100k"},
		{app, confPatch(k8s+"executor.limit.cores", "100001"), "spec.sparkConf[" + k8s + "executor.limit.cores]", "100k"},
		{app, `executor: {memory: 1p, instances: 16384}`, "spec.executor.memory", "between 0 and 64Ti"},
		{app, `driver: {memory: 2g, memoryOverhead: 65t}`, "spec.driver.memoryOverhead", "64Ti"},
		{app, `executor: {memory: 2g, memoryLimit: 65t}`, "spec.executor.memoryLimit", "64Ti"},
		{app, `driver: {gpu: {name: nvidia.com/gpu, quantity: 9223372036854775807}}`, "spec.driver.gpu.quantity", "64Ti"},
		{app, `executor: {memory: 1t, instances: 16384}`, "spec.executor.instances", "at most 1Pi"},
		{app, `executor: {cores: 9000}, dynamicAllocation: {enabled: true, minExecutors: 9000}`,
			"spec.dynamicAllocation.minExecutors", "10M"},
		{app, `driver: {sidecars: [{name: a, image: a}, {name: b, image: b, ` + huge + `}]}`, "spec.driver.sidecars[1]" + hugePath, "64Ti"},
		{app, `driver: {initContainers: [{name: a, image: a, ` + huge + `}]}`, "spec.driver.initContainers[0]" + hugePath, "64Ti"},
		{app, `driver: {template: {spec: {overhead: {cpu: -1}}}}`, "spec.driver.template.spec.overhead[cpu]", "between 0"},
		{app, `driver: {template: {spec: {overhead: {` + repeated(99, "a.b/r#: 1") + `}}}}`, "spec.driver", "101 resources"},
		{connect, `server: {template: {spec: {containers: [{resources: {requests: {cpu: 1P}}}]}}}`,
			"spec.server.template.spec.containers[0].resources.requests[cpu]", "100k"},
		{connect, `executor: {memory: 1t, instances: 16384}`, "spec.executor.instances", "at most 1Pi"},
		{cluster, workerPod(`containers: [{name: worker}, {name: a, image: a, ` + huge + `}]`),
			workerSpec + ".containers[1]" + hugePath, "64Ti"},
		{cluster, `clusterTolerations: {instanceConfig: {minWorkers: 2000000, maxWorkers: 2000000}}`,
			"spec.clusterTolerations.instanceConfig", "at most 1Pi"},
	} {
		t.Run(c.path, func(t *testing.T) {
			NewWithT(t).Expect(c.resolve(c.patch)).To(ContainElement(And(HaveField("Field", c.path), MatchError(ContainSubstring(c.says)))))
		})
	}
}

func TestOnlyTheFloorCountsTowardTheTotal(t *testing.T) {
	launched(t, `executor: {memory: 1t, instances: 16384, minInstances: 100}`)
}

func TestFindingsDoNotMultiplyALongValue(t *testing.T) {
	g := NewWithT(t)
	app := application(t, `driver: {ports: [{containerPort: 1, name: `+strings.Repeat("a", 100_000)+`}, `+
		repeated(999, "{containerPort: 1}")+`]}`)
	r := newApplicationResolver(app, Options{}, Run{})
	r.loadTemplates()
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	r.resolve()
	runtime.GC()
	runtime.ReadMemStats(&after)
	g.Expect(len(r.warnings)).To(BeNumerically(">=", 999))
	g.Expect(after.HeapAlloc).To(BeNumerically("<", before.HeapAlloc+20<<20))
}

func TestOneLongValueIsCheapToResolve(t *testing.T) {
	for name, patch := range map[string]string{
		"list entries": confPatch("spark.jars", strings.Repeat("a,", 450_000)),
		"secrets":      confPatch("no.spark.key", repeated(80_000, "pwd=#!")),
	} {
		app := application(t, patch)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		Resolve(app, Options{}, Run{})
		runtime.ReadMemStats(&after)
		NewWithT(t).Expect((after.TotalAlloc-before.TotalAlloc)>>20).To(BeNumerically("<", 25), "MiB for %s", name)
	}
}
