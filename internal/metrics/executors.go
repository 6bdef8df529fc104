package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

// executors follows the pods, since an application's status lists only some of its executors.
type executors struct {
	kubeflowNames
	running           *prometheus.Desc
	succeeded, failed *prometheus.CounterVec
}

func newExecutors(o Options) *executors {
	k := newKubeflowNames(o)
	return &executors{
		kubeflowNames: k,
		running:       k.gauge("spark_executor_running_count", "Executor pods in the phase Running."),
		succeeded:     k.counter("spark_executor_success_count", "Executor pods that reached the phase Succeeded."),
		failed: k.counter("spark_executor_failure_count",
			"Executor pods that reached the phase Failed without Stoker having stopped them."),
	}
}

func (e *executors) Cumulative() []prometheus.Collector {
	return []prometheus.Collector{e.succeeded, e.failed}
}

func (e *executors) Count(before, after *corev1.Pod) {
	if !isExecutor(after) {
		return
	}
	entered := func(phase corev1.PodPhase) bool { return after.Status.Phase == phase && before.Status.Phase != phase }
	_, stopped := after.Annotations[stoker.StoppedAnnotation]
	labels := e.values(after)
	e.succeeded.WithLabelValues(labels...).Add(oneIf(entered(corev1.PodSucceeded)))
	e.failed.WithLabelValues(labels...).Add(oneIf(entered(corev1.PodFailed) && !stopped))
}

func (e *executors) DescribeGauges(out chan<- *prometheus.Desc) { out <- e.running }

func (e *executors) CollectGauges(pods []*corev1.Pod, out chan<- prometheus.Metric) {
	running := tally{}
	for _, pod := range pods {
		// A driver alone keeps the series at zero.
		if pod.Labels[stoker.RoleLabel] != "" {
			running.add(oneIf(isExecutor(pod) && pod.Status.Phase == corev1.PodRunning), e.values(pod)...)
		}
	}
	running.send(e.running, out)
}

func isExecutor(pod *corev1.Pod) bool { return pod.Labels[stoker.RoleLabel] == stoker.RoleExecutor }
