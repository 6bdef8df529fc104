package metrics

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

func queueWatcher(kind string) *watcher[*app] {
	return leading(&app{}, newQueues(kind, applicationProgress, func() time.Time { return at(100).Time }))
}

func condition(conditionType string, status metav1.ConditionStatus, seconds int) func(*app) {
	return func(a *app) {
		meta.SetStatusCondition(&a.Status.Conditions,
			metav1.Condition{Type: conditionType, Status: status, LastTransitionTime: at(seconds)})
	}
}

func ready(seconds int) func(*app) {
	return condition(stoker.ConditionReady, metav1.ConditionTrue, seconds)
}

func notReady(seconds int) func(*app) {
	return condition(stoker.ConditionReady, metav1.ConditionFalse, seconds)
}

func pending(seconds int) func(*app) {
	return func(a *app) {
		if a.Status.Kueue == nil {
			a.Status.Kueue = &stoker.KueueStatus{
				LocalQueue: "main", Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1500m")},
			}
		}
		a.Status.Phase, a.Status.Reason = stoker.PhaseQueued, stoker.ReasonWaitingForQuota
		a.Status.Kueue.State, a.Status.Kueue.QueuedTime, a.Status.Kueue.AdmittedTime = stoker.WorkloadPending, new(at(seconds)), nil
		notReady(seconds)(a)
	}
}

func admitted(seconds int) func(*app) {
	return func(a *app) {
		state(v1beta2.StateSubmitted)(a)
		a.Status.Kueue.State, a.Status.Kueue.AdmittedTime = stoker.WorkloadAdmitted, new(at(seconds))
	}
}

func preempted(a *app) {
	a.Status.Kueue.Evictions++
	a.Status.Kueue.LastEvictionReason = "Preempted"
}

func TestQueueCountersAcrossAnEviction(t *testing.T) {
	w := queueWatcher("K")
	play(w, newApp("a"),
		then(pending(0)), then(admitted(20)), then(ready(25)), then(),
		then(notReady(30)), then(ready(40)), // A recovery is no new start.
		then(preempted, pending(50)), then(),
		then(admitted(57), ready(60), step(v1beta2.EventDriverFailed, 60)),
	)
	expectSeries(t, w, "stoker_queue_wait", map[string]float64{
		"stoker_queue_wait_seconds_count[K etl main]": 2, "stoker_queue_wait_seconds_sum[K etl main]": 27,
	})
	expectSeries(t, w, "stoker_admission", map[string]float64{
		"stoker_admission_to_driver_seconds_count[K etl main]": 2, "stoker_admission_to_driver_seconds_sum[K etl main]": 8,
	})
	expectSeries(t, w, "stoker_evictions", map[string]float64{"stoker_evictions_total[K etl main Preempted]": 1})
	expectSeries(t, w, "stoker_warnings", map[string]float64{"stoker_warnings_total[K etl SparkDriverFailed]": 1})
}

func TestAdmissionBeforeTheFirstStatus(t *testing.T) {
	w := queueWatcher("K")
	play(w, newApp("a"), then(pending(1), admitted(0), condition(stoker.ConditionAdmitted, metav1.ConditionTrue, 1)), then(ready(4)))
	expectSeries(t, w, "stoker_queue_wait", map[string]float64{"stoker_queue_wait_seconds_count[K etl main]": 1})
	expectSeries(t, w, "stoker_admission", map[string]float64{
		"stoker_admission_to_driver_seconds_count[K etl main]": 1, "stoker_admission_to_driver_seconds_sum[K etl main]": 4,
	})
}

func TestQueueGaugesAfterARestart(t *testing.T) {
	w := queueWatcher("K")
	label := func(queue string) func(*app) {
		return func(a *app) { a.Labels = map[string]string{kueueconstants.QueueLabel: queue} }
	}
	for _, a := range []*app{
		newApp("first", pending(10)),
		newApp("second", pending(70)),
		newApp("relabelled", pending(0), preempted, admitted(5), ready(6), state(v1beta2.StateRunning), label("other"),
			func(a *app) { a.Status.Kueue.Grants = &stoker.Grants{Floor: 2, Burst: 3, Waiting: 1} }),
		newApp("finished", pending(0), admitted(5), state(v1beta2.StateCompleted), label("main"),
			func(a *app) { a.Status.Kueue.State = stoker.WorkloadFinished }),
		newApp("unqueued", state(v1beta2.StateRunning)),
		newApp("not ours"),
	} {
		w.OnAdd(a, true)
	}
	expectSeries(t, w, "", map[string]float64{
		"stoker_resources[K etl QUEUED main]":                  2,
		"stoker_resources[K etl RUNNING main]":                 1,
		"stoker_resources[K etl COMPLETED main]":               1,
		"stoker_resources[K etl RUNNING ]":                     1,
		"stoker_waiting_resources[K etl main WaitingForQuota]": 2,
		"stoker_queue_oldest_wait_seconds[K etl main]":         90,
		"stoker_queue_requests[K etl main cpu pending]":        3,
		"stoker_queue_requests[K etl main cpu admitted]":       1.5,
		"stoker_executors[floor K etl main]":                   2,
		"stoker_executors[burst K etl main]":                   3,
		"stoker_executors[waiting K etl main]":                 1,
	})
}

func TestAPauseAndTheWaitForItsFloor(t *testing.T) {
	cpu := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
	}
	paused := func(a *app) {
		a.Status.Phase, a.Status.Kueue.Requests = stoker.PhasePaused, cpu("1")
		a.Status.Kueue.Floor = &stoker.FloorStatus{State: stoker.FloorReleased}
	}
	resumed := func(a *app) {
		a.Status.Phase = stoker.PhaseResuming
		a.Status.Kueue.Floor = &stoker.FloorStatus{State: stoker.FloorPending, Requests: cpu("500m"), QueuedTime: new(at(60))}
	}
	w := queueWatcher("K")
	w.OnAdd(newApp("paused", pending(0), admitted(5), paused), true)
	w.OnAdd(newApp("resumed", pending(0), admitted(5), paused, resumed), true)
	expectSeries(t, w, "stoker_resources", map[string]float64{
		"stoker_resources[K etl PAUSED main]": 1, "stoker_resources[K etl RESUMING main]": 1,
	})
	expectSeries(t, w, "stoker_queue_requests", map[string]float64{
		"stoker_queue_requests[K etl main cpu admitted]": 2, "stoker_queue_requests[K etl main cpu pending]": 0.5,
	})
	expectSeries(t, w, "stoker_queue_oldest", map[string]float64{"stoker_queue_oldest_wait_seconds[K etl main]": 40})

	w = queueWatcher("K")
	play(w, newApp("a"), then(pending(0)), then(admitted(5)), then(ready(6)), then(paused, notReady(50)), then(resumed),
		then(func(a *app) {
			a.Status.Kueue.Floor.State, a.Status.Kueue.Floor.AdmittedTime = stoker.FloorAdmitted, new(at(70))
		}),
		then(ready(71)))
	expectSeries(t, w, "stoker_queue_wait", map[string]float64{
		"stoker_queue_wait_seconds_count[K etl main]": 2, "stoker_queue_wait_seconds_sum[K etl main]": 15,
	})
	expectSeries(t, w, "stoker_admission", map[string]float64{
		"stoker_admission_to_driver_seconds_count[K etl main]": 1, "stoker_admission_to_driver_seconds_sum[K etl main]": 1,
	})
}

func TestAMisspeltQueueLeavesNoSeries(t *testing.T) {
	w := queueWatcher("K")
	a := newApp("a", pending(0), func(a *app) { a.Status.Reason = stoker.ReasonLocalQueueNotFound })
	w.OnAdd(a, true)
	w.OnDelete(a)
	if series := gather(t, w); len(series) > 0 {
		t.Errorf("left %v", series)
	}
}

func TestKindsShareNamesAndStartAtZero(t *testing.T) {
	one, two := queueWatcher("One"), queueWatcher("Two")
	one.OnAdd(newApp("a", pending(0)), true)
	two.OnAdd(newApp("a", pending(0)), true)
	series := gather(t, one, two)
	for _, key := range []string{"stoker_queue_wait_seconds_count[One etl main]", "stoker_evictions_total[Two etl main Preempted]"} {
		if value, ok := series[key]; !ok || value != 0 {
			t.Errorf("%s: got %v, present %v; want 0", key, value, ok)
		}
	}
}
