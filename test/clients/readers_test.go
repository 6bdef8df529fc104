package clients

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func toJSON(t *testing.T, manifest string) []byte {
	t.Helper()
	served, err := yaml.YAMLToJSON([]byte(manifest))
	if err != nil {
		t.Fatal(err)
	}
	return served
}

func parse(t *testing.T, manifest string) Application {
	t.Helper()
	app, err := Parse(toJSON(t, manifest))
	if err != nil {
		t.Fatal(err)
	}
	return app
}

// The readers must object to the statuses that break the real clients, or passing them proves nothing.
func TestStatusesWithoutAPod(t *testing.T) {
	for status, want := range map[string][]Verdict{
		`null`:                                           {AirflowWaits, AirflowWaits, FlyteQueued, Progressing},
		`{applicationState: {}}`:                         {AirflowWaits, AirflowWaits, FlyteQueued, Progressing},
		`{phase: QUEUED}`:                                {AirflowWaits, AirflowWaits, FlyteQueued, ScriptError},
		`{applicationState: {state: ""}}`:                {AirflowMissesPod, AirflowWaits, FlyteQueued, Progressing},
		`{applicationState: {state: QUEUED}}`:            {AirflowMissesPod, AirflowWaits, FlyteRunning, Progressing},
		`{applicationState: {state: SUSPENDED}}`:         {AirflowMissesPod, AirflowWaits, FlyteRunning, Progressing},
		`{applicationState: {state: SUBMITTED}}`:         {AirflowWaits, AirflowWaits, FlyteInitializing, Progressing},
		`{applicationState: {state: UNKNOWN}}`:           {AirflowMissesPod, AirflowFails, FlyteRunning, Progressing},
		`{applicationState: {state: INVALIDATING}}`:      {AirflowMissesPod, AirflowWaits, FlyteRunning, Missing},
		`{applicationState: {state: SUBMISSION_FAILED}}`: {AirflowMissesPod, AirflowWaits, FlyteFailure, Degraded},
		`{applicationState: {state: FAILED}}`:            {AirflowFails, AirflowFails, FlyteFailure, Degraded},
	} {
		app := parse(t, "status: "+status)
		got := []Verdict{new(AirflowOperator).Poll(app, nil), AirflowSensor(app), Flyte(app, nil), ArgoCDStock(app)}
		if !slices.Equal(got, want) {
			t.Errorf("status %s: got %q, want %q", status, got, want)
		}
	}
}

func TestThePodOverrulesTheState(t *testing.T) {
	const (
		exited  = `containerStatuses: [{name: spark-kubernetes-driver, state: {terminated: {exitCode: 0}}}]`
		pulling = `containerStatuses: [{state: {waiting: {reason: ErrImagePull}}}]`
	)
	for _, c := range []struct {
		state, pod     string
		airflow, flyte Verdict
	}{
		{"COMPLETED", `status: {phase: Succeeded}`, AirflowSucceeds, FlyteSuccess},
		{"COMPLETED", `status: {phase: Running, ` + exited + `}`, AirflowFollows, FlyteSuccess},
		{"COMPLETED", `status: {phase: Failed, ` + exited + `}`, AirflowFailsWithPod, FlyteFailure},
		{"COMPLETED", `{spec: {containers: [{name: istio-proxy}]}, status: {phase: Failed, ` + exited + `}}`,
			AirflowSucceeds, FlyteFailure},
		{"SUBMITTED", `status: {phase: Failed}`, AirflowWaits, FlyteFailure},
		{"SUBMITTED", `status: {phase: Pending, ` + pulling + `}`, AirflowFails, FlyteInitializing},
	} {
		app := parse(t, "{metadata: {name: a}, status: {driverInfo: {podName: a-driver}, applicationState: {state: "+c.state+"}}}")
		pods := Pods{"a-driver": &corev1.Pod{}}
		if err := yaml.UnmarshalStrict([]byte(c.pod), pods["a-driver"]); err != nil {
			t.Fatal(err)
		}
		if airflow, flyte := new(AirflowOperator).Poll(app, pods), Flyte(app, pods); airflow != c.airflow || flyte != c.flyte {
			t.Errorf("%s with pod %s: got %q and %q, want %q and %q", c.state, c.pod, airflow, flyte, c.airflow, c.flyte)
		}
	}
}

func TestAirflowsOperatorNeverWaitsAgain(t *testing.T) {
	running := parse(t, `{metadata: {name: a}, status: {applicationState: {state: RUNNING}}}`)
	queued := parse(t, `{metadata: {name: a}, status: {applicationState: {}}}`)
	pods := Pods{"a-driver": {Status: corev1.PodStatus{Phase: corev1.PodRunning}}}
	var task AirflowOperator
	got := []Verdict{task.Poll(queued, nil), task.Poll(running, pods), task.Poll(queued, nil), task.Poll(running, pods)}
	if want := []Verdict{AirflowWaits, AirflowFollows, AirflowMissesPod, AirflowMissesPod}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestArgoCDStockCountsExecutors(t *testing.T) {
	const (
		none = `{}`
		one  = `{a: RUNNING, b: PENDING, c: FAILED}`
		two  = `{a: RUNNING, b: RUNNING}`
	)
	for _, c := range []struct {
		spec, executors string
		want            Verdict
	}{
		{`{executor: {instances: 2}}`, two, Healthy},
		{`{executor: {instances: 2}}`, one, Progressing},
		{`{executor: {}}`, one, Healthy},
		{`{executor: {}}`, none, Progressing},
		{`{executor: {}, dynamicAllocation: {enabled: false}}`, two, Progressing},
		{`{executor: {}, dynamicAllocation: {enabled: true}}`, none, Healthy},
		{`{executor: {}, dynamicAllocation: {enabled: true}}`, `null`, Progressing},
		{`{executor: {}, dynamicAllocation: {enabled: true, minExecutors: 2}}`, one, Progressing},
		{`{executor: {}, dynamicAllocation: {enabled: true, maxExecutors: 1}}`, two, Progressing},
		{`{executor: {}, sparkConf: {spark.dynamicAllocation.enabled: "true"}}`, none, Healthy},
		{`{executor: {}, sparkConf: {spark.dynamicAllocation.enabled: "True"}}`, none, Progressing},
		{`{executor: {}, sparkConf: {spark.streaming.dynamicAllocation.enabled: "true",
			spark.streaming.dynamicAllocation.minExecutors: "2"}}`, one, Progressing},
	} {
		app := parse(t, "{spec: "+c.spec+", status: {applicationState: {state: RUNNING}, executorState: "+c.executors+"}}")
		if got := ArgoCDStock(app); got != c.want {
			t.Errorf("spec %s with executors %s: got %s, want %s", c.spec, c.executors, got, c.want)
		}
	}
}
