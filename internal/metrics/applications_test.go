package metrics

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

func ended(outcome v1beta2.Outcome, start, end int) func(*app) {
	return func(a *app) {
		a.Status.LastSubmissionAttemptTime, a.Status.TerminationTime = at(start), at(end)
		a.Status.Attempts = append(a.Status.Attempts, v1beta2.Attempt{Run: a.Status.Run, Outcome: outcome, EndTime: at(end)})
		a.Status.Run++
	}
}

// retried fails once and then succeeds.
var retried = [][]func(*app){
	then(state(v1beta2.StateSubmitted), step(v1beta2.EventSubmitted, 2)),
	then(state(v1beta2.StateRunning), step(v1beta2.EventDriverRunning, 10)),
	then(state(v1beta2.StatePendingRerun), ended(v1beta2.OutcomeOutOfMemory, 2, 20)),
	then(state(v1beta2.StateSubmitted), step(v1beta2.EventSubmitted, 30)),
	then(state(v1beta2.StateRunning), step(v1beta2.EventDriverRunning, 35)),
	then(state(v1beta2.StateCompleted), step(v1beta2.EventCompleted, 70), ended(v1beta2.OutcomeSucceeded, 30, 70)),
	then(),
}

func TestApplicationCounters(t *testing.T) {
	wantRetried := map[string]float64{
		"spark_application_count[]":                                  1,
		"spark_application_submit_count[]":                           2,
		"spark_application_success_count[]":                          1,
		"spark_application_success_execution_time_seconds_count[]":   1,
		"spark_application_success_execution_time_seconds_sum[]":     40,
		"spark_application_submit_latency_seconds_count[]":           1,
		"spark_application_submit_latency_seconds_sum[]":             2,
		"spark_application_submit_latency_seconds_histogram_count[]": 1,
		"spark_application_submit_latency_seconds_histogram_sum[]":   2,
		"spark_application_start_latency_seconds_count[]":            1,
		"spark_application_start_latency_seconds_sum[]":              10,
		"spark_application_start_latency_seconds_histogram_count[]":  1,
		"spark_application_start_latency_seconds_histogram_sum[]":    10,
		"stoker_attempts_total[etl OutOfMemory]":                     1,
		"stoker_attempts_total[etl Succeeded]":                       1,
	}
	forget := func(a *app) { a.Status.Timeline = a.Status.Timeline[len(a.Status.Timeline)-1:] }
	for name, tc := range map[string]struct {
		first   *app
		updates [][]func(*app)
		want    map[string]float64
	}{
		"every version is seen":          {newApp("a"), retried, wantRetried},
		"the watch skips to the last":    {newApp("a"), [][]func(*app){slices.Concat(retried...)}, wantRetried},
		"it finished before the restart": {newApp("a", slices.Concat(retried...)...), [][]func(*app){then()}, map[string]float64{}},
		"it is refused, and so has no execution time": {
			newApp("a"),
			[][]func(*app){then(state(v1beta2.StateFailed), step(v1beta2.EventSubmissionFailed, 1), step(v1beta2.EventFailed, 1))},
			map[string]float64{
				"spark_application_count[]": 1, "spark_application_failed_submission_count[]": 1, "spark_application_failure_count[]": 1,
			},
		},
		"the timeline has forgotten the first submission": {
			newApp("a", slices.Concat(retried[:3]...)...), [][]func(*app){then(step(v1beta2.EventSubmitted, 30), forget)},
			map[string]float64{"spark_application_submit_count[]": 1},
		},
		"it is taken over from Kubeflow's operator": {
			newApp("a", func(a *app) { a.Status.AppState.State = v1beta2.StateRunning }), [][]func(*app){then(state(v1beta2.StateRunning))},
			map[string]float64{"spark_application_running_count[]": 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := leading(&app{}, newApplications(Options{}))
			play(w, tc.first, tc.updates...)
			expectSeries(t, w, "", tc.want)
		})
	}
}

func TestAStandbyCountsNothing(t *testing.T) {
	w := newWatcher(&app{}, newApplications(Options{}), make(chan struct{}), everywhere)
	play(w, newApp("a"), retried...)
	expectSeries(t, w, "", map[string]float64{})
}

func TestAnotherOperatorsNamespaceIsLeftOut(t *testing.T) {
	w := leading(&app{}, newApplications(Options{}))
	w.serves = func(namespace string) bool { return namespace != "etl" }
	play(w, newApp("a"), retried[:2]...)
	expectSeries(t, w, "", map[string]float64{})
}

func TestObjectsFoundByARelist(t *testing.T) {
	w := leading(&app{}, newApplications(Options{}))
	w.since = at(100).Time
	old := newApp("old", retried[0]...)
	young := func(a *app) { a.UID, a.CreationTimestamp = "young", at(100) }

	w.OnAdd(old, false)
	expectSeries(t, w, "spark_application_submit_count", map[string]float64{})
	w.OnUpdate(old, edited(old, young))
	expectSeries(t, w, "spark_application_submit_count", map[string]float64{"spark_application_submit_count[]": 1})
}

func TestRunningGaugeFollowsTheObjects(t *testing.T) {
	w := leading(&app{}, newApplications(Options{Prefix: "my-", Labels: []string{"app_type", "namespace"}}))
	labelled := newApp("a", state(v1beta2.StateRunning), func(a *app) { a.Labels = map[string]string{"app-type": "batch"} })
	w.OnAdd(labelled, true)
	w.OnAdd(newApp("b", state(v1beta2.StateRunning)), true)
	w.OnAdd(newApp("c", state(v1beta2.StateSubmitted)), true)
	expectSeries(t, w, "",
		map[string]float64{"my_spark_application_running_count[batch etl]": 1, "my_spark_application_running_count[Unknown etl]": 1})

	w.OnDelete(toolscache.DeletedFinalStateUnknown{Obj: labelled})
	expectSeries(t, w, "", map[string]float64{"my_spark_application_running_count[Unknown etl]": 1})
}

func TestExecutors(t *testing.T) {
	w := leading(&corev1.Pod{}, newExecutors(Options{}))
	run := func(name, role string, annotations map[string]string, phases ...corev1.PodPhase) {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{stoker.RoleLabel: role}, Annotations: annotations},
		}
		for _, phase := range phases {
			next := pod.DeepCopy()
			next.Status.Phase = phase
			w.OnUpdate(pod, next)
			pod = next
		}
	}
	run("driver", stoker.RoleDriver, nil, corev1.PodRunning)
	if diff := cmp.Diff(map[string]float64{"spark_executor_running_count[]": 0}, gather(t, w)); diff != "" {
		t.Error(diff)
	}
	run("running", stoker.RoleExecutor, nil, corev1.PodRunning)
	run("done", stoker.RoleExecutor, nil, corev1.PodRunning, corev1.PodSucceeded, corev1.PodSucceeded)
	run("failed", stoker.RoleExecutor, nil, corev1.PodFailed, corev1.PodFailed)
	run("preempted", stoker.RoleExecutor, map[string]string{stoker.StoppedAnnotation: "Preempted"}, corev1.PodFailed)
	expectSeries(t, w, "", map[string]float64{
		"spark_executor_running_count[]": 1, "spark_executor_success_count[]": 1, "spark_executor_failure_count[]": 1,
	})
}
