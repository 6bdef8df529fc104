package spark

import "testing"

func TestAQueuedDriverWaitsOnlyForAssuredExecutors(t *testing.T) {
	const key = "spark.scheduler.minRegisteredResourcesRatio"
	for patch, want := range map[string]string{
		`executor: {instances: 10}`:                                                "",
		`executor: {instances: 10, maxRunning: 20}`:                                "",
		`executor: {instances: 10, minInstances: 5}`:                               "0.4",
		`executor: {instances: 10, minInstances: 5, maxRunning: 1}`:                "0.08",
		`executor: {instances: 100000, minInstances: 1}`:                           "8e-06",
		`dynamicAllocation: {enabled: true}`:                                       "",
		`dynamicAllocation: {enabled: true, minExecutors: 1, initialExecutors: 3}`: "0.267",
		`executor: {instances: 9, minInstances: 5}, sparkConf: {` + key + `: "1"}`: "1",
	} {
		plan, problems := Resolve(application(t, patch), Options{}, Run{Queued: true})
		if len(problems) > 0 {
			t.Fatalf("%s: %v", patch, problems)
		}
		if got := plan.Properties[key]; got != want {
			t.Errorf("%s: got %q, want %q", patch, got, want)
		}
	}
}
