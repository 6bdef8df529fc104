package metrics

import (
	"cmp"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/policy"
)

// queues is the metrics that every kind shares, per namespace and LocalQueue.
type queues[T client.Object] struct {
	progress func(T) *stoker.Progress
	now      func() time.Time

	resources, waiting, oldestWait, requests, executors *prometheus.Desc
	wait, toDriver                                      *prometheus.HistogramVec
	evictions, warnings                                 *prometheus.CounterVec
}

func newQueues[T client.Object](kind string, progress func(T) *stoker.Progress, now func() time.Time) *queues[T] {
	// With the kind as a constant label, each kind can have a collector of its own under the same names.
	constant := prometheus.Labels{"kind": kind}
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, append([]string{"namespace", "queue"}, labels...), constant)
	}
	histogram := func(name, help string, buckets ...float64) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, ConstLabels: constant, Buckets: buckets},
			[]string{"namespace", "queue"})
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: constant}, labels)
	}
	return &queues[T]{
		progress: progress, now: now,
		resources:  gauge("stoker_resources", "Resources in each phase.", "phase"),
		waiting:    gauge("stoker_waiting_resources", "Resources in the phase QUEUED, by the reason that they wait.", "reason"),
		oldestWait: gauge("stoker_queue_oldest_wait_seconds", "How long the oldest pending base or floor Workload has waited."),
		requests: gauge("stoker_queue_requests", "What pending and admitted Workloads request, in cores, bytes or units.",
			"state", "resource"),
		executors: gauge("stoker_executors", "Live executors or workers of queued resources, by the quota that they run on.", "grant"),
		wait: histogram("stoker_queue_wait_seconds", "Time from entering the queue to admission.",
			1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400),
		toDriver: histogram("stoker_admission_to_driver_seconds", "Time from admission until the driver, server or master is ready.",
			1, 2, 5, 10, 20, 30, 60, 120, 300, 600),
		evictions: counter("stoker_evictions_total", "Evictions of base Workloads, by Kueue's reason.", "namespace", "queue", "reason"),
		warnings:  counter("stoker_warnings_total", "Warning steps in the resources' timelines, by reason.", "namespace", "reason"),
	}
}

func (q *queues[T]) Cumulative() []prometheus.Collector {
	return []prometheus.Collector{q.wait, q.toDriver, q.evictions, q.warnings}
}

func (q *queues[T]) Count(beforeObject, afterObject T) {
	before, after, namespace := q.progress(beforeObject), q.progress(afterObject), afterObject.GetNamespace()
	for _, step := range newSteps(before, after) {
		if step.Type == corev1.EventTypeWarning {
			q.warnings.WithLabelValues(namespace, step.Reason).Inc()
		}
	}
	was, is := cmp.Or(before.Kueue, &stoker.KueueStatus{}), after.Kueue
	if is == nil {
		return
	}
	if evictions := is.Evictions - was.Evictions; evictions > 0 {
		q.evictions.WithLabelValues(namespace, is.LocalQueue, cmp.Or(is.LastEvictionReason, unknown)).Add(float64(evictions))
	}
	// A series lasts as long as the process, so a misspelt queue must not start one.
	if is.AdmittedTime == nil && after.Reason != stoker.ReasonWaitingForQuota {
		return
	}
	wait, toDriver := q.wait.WithLabelValues(namespace, is.LocalQueue), q.toDriver.WithLabelValues(namespace, is.LocalQueue)
	q.evictions.WithLabelValues(namespace, is.LocalQueue, kueue.WorkloadEvictedByPreemption)
	if is.AdmittedTime == nil {
		return
	}
	admittedNow := is.WorkloadUID != was.WorkloadUID || !is.AdmittedTime.Equal(was.AdmittedTime)
	if admittedNow && is.QueuedTime != nil {
		wait.Observe(secondsBetween(is.QueuedTime.Time, is.AdmittedTime.Time))
	}
	if floor := is.Floor; is.FloorState() == stoker.FloorAdmitted && floor.QueuedTime != nil && floor.AdmittedTime != nil &&
		(was.FloorState() != stoker.FloorAdmitted || was.Floor.WorkloadUID != floor.WorkloadUID) {
		wait.Observe(secondsBetween(floor.QueuedTime.Time, floor.AdmittedTime.Time))
	}
	ready := meta.FindStatusCondition(after.Conditions, stoker.ConditionReady)
	if is.State == stoker.WorkloadAdmitted && ready != nil && ready.Status == metav1.ConditionTrue &&
		(admittedNow || notReadySince(before, is.AdmittedTime)) {
		toDriver.Observe(secondsBetween(is.AdmittedTime.Time, ready.LastTransitionTime.Time))
	}
}

// notReadySince tells the first start under an admission from a recovery.
func notReadySince(p *stoker.Progress, admitted *metav1.Time) bool {
	ready := meta.FindStatusCondition(p.Conditions, stoker.ConditionReady)
	if ready == nil {
		return true
	}
	// Kueue can admit before Stoker has saved its first status, so the conditions' own times count too.
	if condition := meta.FindStatusCondition(p.Conditions, stoker.ConditionAdmitted); condition != nil &&
		admitted.Before(&condition.LastTransitionTime) {
		admitted = &condition.LastTransitionTime
	}
	return ready.Status != metav1.ConditionTrue && !admitted.Before(&ready.LastTransitionTime)
}

func (q *queues[T]) DescribeGauges(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{q.resources, q.waiting, q.oldestWait, q.requests, q.executors} {
		out <- desc
	}
}

func (q *queues[T]) CollectGauges(objects []T, out chan<- prometheus.Metric) {
	resources, waiting, oldestWait, requests, executors := tally{}, tally{}, tally{}, tally{}, tally{}
	now := q.now()
	for _, object := range objects {
		p, namespace := q.progress(object), object.GetNamespace()
		if p.Phase == "" {
			continue // Stoker has not taken it up.
		}
		queue := queueOf(object, p)
		resources.add(1, namespace, queue, p.Phase)
		if p.Phase == stoker.PhaseQueued {
			waiting.add(1, namespace, queue, cmp.Or(p.Reason, unknown))
		}
		k := p.Kueue
		if !k.HasWorkload() {
			continue
		}
		var waited float64
		if _, since := k.Waiting(); since != nil {
			waited = secondsBetween(since.Time, now)
		}
		oldestWait.raise(waited, namespace, queue)
		if k.State != stoker.WorkloadEvicted {
			for name, quantity := range k.Requests {
				requests.add(quantity.AsApproximateFloat64(), namespace, queue, strings.ToLower(string(k.State)), string(name))
			}
		}
		for name, quantity := range cmp.Or(p.Usage, &stoker.Usage{}).HeldByBursts {
			requests.add(quantity.AsApproximateFloat64(), namespace, queue, "admitted", string(name))
		}
		if k.FloorState() == stoker.FloorPending {
			for name, quantity := range k.Floor.Requests {
				requests.add(quantity.AsApproximateFloat64(), namespace, queue, "pending", string(name))
			}
		}
		grants := cmp.Or(k.Grants, &stoker.Grants{})
		executors.add(float64(grants.Floor), namespace, queue, "floor")
		executors.add(float64(grants.Burst), namespace, queue, "burst")
		executors.add(float64(grants.Waiting), namespace, queue, "waiting")
	}
	resources.send(q.resources, out)
	waiting.send(q.waiting, out)
	oldestWait.send(q.oldestWait, out)
	requests.send(q.requests, out)
	executors.send(q.executors, out)
}

// queueOf prefers the live Workload's queue, because a running attempt stays there when its label changes.
func queueOf(object client.Object, p *stoker.Progress) string {
	if p.Kueue.HasWorkload() {
		return p.Kueue.LocalQueue
	}
	return cmp.Or(object.GetLabels()[kueueconstants.QueueLabel], policy.Set(p.Policies).Queue().Value)
}
