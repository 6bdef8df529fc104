package spark

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestMemory(t *testing.T) {
	for name, c := range map[string]struct {
		patch            string
		driver, executor int64
	}{
		"JVM defaults":             {``, 1408, 1408},
		"Python defaults":          {python, 1433, 1433},
		"R defaults":               {`type: R, mainClass: null, mainApplicationFile: "local:///a.r"`, 1433, 1433},
		"the file beats the type":  {`mainApplicationFile: "local:///a.py", driver: {memory: 2g}`, 2867, 1433},
		"an overhead has no floor": {`driver: {memoryOverhead: "100"}, executor: {memoryOverhead: 1Gi}`, 1124, 2048},
		"the product is truncated": {`memoryOverheadFactor: "0.29", driver: {memory: 100g}`, 102400 + 29695, 1408},
		"a role's own factor":      {`sparkConf: {spark.driver.memoryOverheadFactor: "0.5"}`, 1536, 1408},
		"a minimum overhead": {`driver: {memory: 4g}, sparkConf: {spark.driver.memoryOverheadFactor: "0.05",
			spark.driver.minMemoryOverhead: 500m, spark.executor.minMemoryOverhead: 1g}`, 4596, 2048},
		"PySpark and off-heap memory": {python + `, executor: {memory: 2g}, sparkConf: {spark.executor.pyspark.memory: 300m,
			spark.memory.offHeap.enabled: " TRUE ", spark.memory.offHeap.size: 200m}`, 1433, 3367},
		"neither counts when unused": {`sparkConf: {spark.executor.pyspark.memory: 300m, spark.memory.offHeap.size: 200m}`, 1408, 1408},
		"off-heap in bytes": {
			`sparkConf: {spark.memory.offHeap.enabled: "true", spark.memory.offHeap.size: "104857600"}`, 1408, 1508,
		},
		"the field beats sparkConf": {
			`driver: {memory: 2G}, sparkConf: {spark.driver.memory: 8g, spark.executor.memory: " 2 GB"}`, 2432, 2432,
		},
		"sparkConf beats the factor": {`memoryOverheadFactor: "0.5", sparkConf: {spark.kubernetes.memoryOverheadFactor: "1"}`, 2048, 2048},
	} {
		t.Run(name, func(t *testing.T) {
			for role, pod := range launched(t, c.patch).pods() {
				want, resources := c.executor, pod.Spec.Containers[0].Resources
				if role == "driver" {
					want = c.driver
				}
				equal(t, role+" request", resources.Requests.Memory().Value(), want*mebibyte)
				equal(t, role+" limit", resources.Limits.Memory().Value(), want*mebibyte)
			}
		})
	}
}

func TestSizesAreWrittenAsTheJVMReadsThem(t *testing.T) {
	launched(t, `driver: {memory: 2gb}, executor: {memory: "2048"}, sparkConf: {spark.executor.minMemoryOverhead: 1Gi}`).hasProperties(t,
		map[string]string{
			"spark.driver.memory": "2048m", "spark.executor.memory": "2048m", "spark.executor.memoryOverhead": "1024m",
		})
	// Left unset, the overhead follows a heap that the program chooses.
	launched(t, python).hasProperties(t, map[string]string{"spark.executor.memoryOverhead": "-", overheadFactorKey: "0.4"})
}

func TestMemoryLimit(t *testing.T) {
	for _, limit := range []string{"2G", "2gb", "2Gi", "2048", "2147483648"} {
		l := launched(t, `driver: {memoryLimit: "`+limit+`"}, executor: {memoryLimit: "`+limit+`"}`)
		equalYAML(t, "driver", l.driver().Resources, `{requests: {cpu: 1, memory: 1408Mi}, limits: {memory: 2Gi}}`)
		equalYAML(t, "executor", l.executor().Resources, `{requests: {cpu: 1, memory: 1408Mi}, limits: {memory: 2Gi}}`)
		equalYAML(t, "limit to raise", l.ExecutorMemoryLimit, `2Gi`)
		l.hasProperties(t, map[string]string{"spark.executor.memory": "1024m", "spark.executor.memoryOverhead": "-"})
		equal(t, "warnings", l.Warnings, nil)
	}
	equal(t, "a limit that equals the request", launched(t, `executor: {memoryLimit: 1408m}`).ExecutorMemoryLimit, nil)
}

func TestMemoryLimitRaisesTheRequestOfAnExecutorThatCannotBeResized(t *testing.T) {
	for why, c := range map[string]struct {
		fields string
		opts   Options
	}{
		"cannot resize pods":   {opts: Options{NoPodResize: true}},
		"QoS class":            {fields: `coreLimit: 1000m`},
		"resources of its own": {fields: `template: {spec: {resources: {limits: {cpu: 4}}}}`},
	} {
		l := launchOf(t, application(t, `executor: {memoryLimit: 2g, `+c.fields+`}`), c.opts, Run{})
		resources := l.executor().Resources
		equal(t, why, []string{resources.Requests.Memory().String(), resources.Limits.Memory().String()}, []string{"2Gi", "2Gi"})
		equal(t, "limit to raise", l.ExecutorMemoryLimit, nil)
		l.hasProperties(t, map[string]string{"spark.executor.memory": "1024m", "spark.executor.memoryOverhead": "1024m"})
		equal(t, "warnings", l.warnedPaths(), []string{"spec.executor.memoryLimit"})
		equal(t, "says why", strings.Contains(l.Warnings[0].Message, why), true)
	}
}

func TestFractionalCores(t *testing.T) {
	l := launched(t, `driver: {cores: 1, coreRequest: "0.5", coreLimit: 1200m}`)
	equalYAML(t, "resources", l.driver().Resources, `{requests: {cpu: 500m, memory: 1408Mi}, limits: {cpu: 1200m, memory: 1408Mi}}`)
	l.hasProperties(t, map[string]string{"spark.driver.cores": "1"})
}

func TestExecutorRequestsCoverCoresOverheadAndOffHeap(t *testing.T) {
	l := launched(t, `executor: {cores: 2, memory: 4g, sidecars: [{name: proxy, image: envoy, resources: {limits: {cpu: 100m}}}]},
		sparkConf: {spark.memory.offHeap.enabled: "true", spark.memory.offHeap.size: 4g}`)
	equalYAML(t, "Spark container", l.executor().Resources.Requests, `{cpu: 2, memory: 8601Mi}`)
	equalYAML(t, "sidecar", l.Executor.Spec.Containers[1].Resources.Requests, `{cpu: 100m}`)
}

func TestGPUs(t *testing.T) {
	const gpus = `executor: {gpu: {name: nvidia.com/gpu, quantity: 2}}`
	const want = `{cpu: 1, memory: 1408Mi, nvidia.com/gpu: 2}`
	hidden := launched(t, gpus)
	equalYAML(t, "without discovery", hidden.executor().Resources.Requests, want)
	hidden.hasProperties(t, map[string]string{"spark.executor.resource.gpu.amount": "-"})

	launched(t, gpus, `sparkConf: {spark.executor.resource.gpu.discoveryScript: /find.sh}`).hasProperties(t, map[string]string{
		"spark.executor.resource.gpu.amount": "2", "spark.executor.resource.gpu.vendor": "nvidia.com",
	})
	byConf := launched(t, `sparkConf: {spark.driver.resource.gpu.amount: "2", spark.driver.resource.gpu.vendor: nvidia.com}`)
	equalYAML(t, "by sparkConf", byConf.driver().Resources.Requests, want)
}

func TestAllocation(t *testing.T) {
	const unbounded = math.MaxInt32
	for name, c := range map[string]struct {
		patch      string
		want       Allocation
		properties map[string]string
	}{
		"default": {``, Allocation{1, 1, 1, false, false, 3, 0}, map[string]string{
			instancesKey: "1", "spark.executor.maxNumFailures": "2147483647", k8s + "allocation.maxPendingPods": "33"}},
		"static":       {`executor: {instances: 5}`, Allocation{5, 5, 5, false, false, 10, 0}, nil},
		"by sparkConf": {`sparkConf: {spark.executor.instances: " 4"}`, Allocation{4, 4, 4, false, false, 8, 0}, nil},
		"lower floor": {
			`executor: {instances: 5, minInstances: 2}`, Allocation{2, 5, 5, false, false, 10, 0}, map[string]string{instancesKey: "5"},
		},
		"dynamic": {`dynamicAllocation: {enabled: true, minExecutors: 2, initialExecutors: 3, maxExecutors: 9,
			shuffleTrackingTimeout: 60000}`,
			Allocation{2, 3, 9, true, false, 18, 0}, map[string]string{
				instancesKey: "-", dynamicPrefix + "shuffleTracking.enabled": "true", dynamicPrefix + "shuffleTracking.timeout": "60000"}},
		"dynamic by sparkConf": {`sparkConf: {spark.dynamicAllocation.enabled: "True"}`,
			Allocation{1, 0, unbounded, true, true, unbounded, 0}, map[string]string{instancesKey: "-"}},
		"dynamic from instances": {`executor: {instances: 4}, dynamicAllocation: {enabled: true, maxExecutors: 4}`,
			Allocation{1, 4, 4, true, true, 8, 0}, nil},
		"streaming": {`sparkConf: {spark.streaming.dynamicAllocation.enabled: "true", spark.streaming.dynamicAllocation.minExecutors: "2",
			spark.streaming.dynamicAllocation.maxExecutors: "6"}`, Allocation{2, 2, 6, true, false, 12, 0}, nil},
		"driver only": {`driver: {kubernetesMaster: "local[2]"}`, Allocation{}, map[string]string{"spark.executor.maxNumFailures": "-"}},
		"the user's limits": {`sparkConf: {spark.executor.maxNumFailures: "7", spark.kubernetes.allocation.maxPendingPods: "2"}`,
			Allocation{1, 1, 1, false, false, 0, 0},
			map[string]string{"spark.executor.maxNumFailures": "7", k8s + "allocation.maxPendingPods": "2"}},
		"failures that expire": {`sparkConf: {spark.executor.failuresValidityInterval: 5MIN}`,
			Allocation{1, 1, 1, false, false, 3, 5 * time.Minute}, nil},
		"no overflow": {`executor: {instances: 2147483647, minInstances: 1}`,
			Allocation{1, unbounded, unbounded, false, false, unbounded, 0}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			queued := launchOf(t, application(t, c.patch), Options{}, Run{Queued: true})
			equal(t, "allocation", queued.Allocation, c.want)
			queued.hasProperties(t, c.properties)
		})
	}
	unqueued := launched(t)
	equal(t, "failure limit without a queue", unqueued.ExecutorFailureLimit, 0)
	unqueued.hasProperties(t, map[string]string{"spark.executor.maxNumFailures": "-", k8s + "allocation.maxPendingPods": "-"})
}

func TestParseInterval(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"250": 250 * time.Millisecond, "30s": 30 * time.Second, "2m": 2 * time.Minute, "1H": time.Hour, "2d": 48 * time.Hour,
		"": 0, "-1": 0, "1w": 0, "1.5h": 0, "999999999d": 0,
	} {
		equal(t, text, parseInterval(text), want)
	}
}
