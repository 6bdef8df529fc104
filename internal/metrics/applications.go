package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// applications is the metrics that only SparkApplications have.
type applications struct {
	kubeflowNames
	running                                               *prometheus.Desc
	seen, submitted, failedSubmissions, succeeded, failed *prometheus.CounterVec
	successTime, failureTime, submitLatency, startLatency *prometheus.SummaryVec
	submitHistogram, startHistogram                       *prometheus.HistogramVec
	attempts                                              *prometheus.CounterVec
}

func newApplications(o Options) *applications {
	const (
		submitHelp = "Time from an application's creation to its first submission, time in the queue included."
		startHelp  = "Time from an application's creation until its first driver runs, time in the queue included."
	)
	k := newKubeflowNames(o)
	return &applications{
		kubeflowNames:     k,
		running:           k.gauge("spark_application_running_count", "Applications in the state RUNNING."),
		seen:              k.counter("spark_application_count", "New applications."),
		submitted:         k.counter("spark_application_submit_count", "Drivers created."),
		failedSubmissions: k.counter("spark_application_failed_submission_count", "Tries at creating a driver that failed."),
		succeeded:         k.counter("spark_application_success_count", "Applications that reached COMPLETED."),
		failed:            k.counter("spark_application_failure_count", "Applications that reached FAILED."),
		successTime: k.summary("spark_application_success_execution_time_seconds",
			"Length of the last attempt of completed applications."),
		failureTime: k.summary("spark_application_failure_execution_time_seconds",
			"Length of the last attempt of failed applications."),
		submitLatency: k.summary("spark_application_submit_latency_seconds", submitHelp),
		startLatency:  k.summary("spark_application_start_latency_seconds", startHelp),
		submitHistogram: k.histogram("spark_application_submit_latency_seconds_histogram", submitHelp,
			o.SubmitLatencyBuckets, defaultSubmitLatencyBuckets),
		startHistogram: k.histogram("spark_application_start_latency_seconds_histogram", startHelp,
			o.StartLatencyBuckets, defaultStartLatencyBuckets),
		attempts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "stoker_attempts_total", Help: "Attempts of SparkApplications that ended, by outcome.",
		}, []string{"namespace", "outcome"}),
	}
}

func (a *applications) Cumulative() []prometheus.Collector {
	return []prometheus.Collector{
		a.seen, a.submitted, a.failedSubmissions, a.succeeded, a.failed, a.successTime, a.failureTime,
		a.submitLatency, a.startLatency, a.submitHistogram, a.startHistogram, a.attempts,
	}
}

func (a *applications) Count(before, after *v1beta2.SparkApplication) {
	was, is := &before.Status, &after.Status
	if is.Phase == "" {
		return // Stoker has not taken it up.
	}
	labels := a.values(after)
	a.startSeries(after.Namespace, labels)
	// The first status marks a new application, also one that was created while no operator ran.
	if was.Phase == "" && was.AppState.State == v1beta2.StateNew {
		a.seen.WithLabelValues(labels...).Inc()
	}
	for _, step := range newSteps(&was.Progress, &is.Progress) {
		a.countStep(after, step, labels)
	}
	for _, attempt := range is.Attempts {
		if !slices.ContainsFunc(was.Attempts, func(old v1beta2.Attempt) bool {
			return old.Run == attempt.Run && old.EndTime.Equal(&attempt.EndTime)
		}) {
			a.attempts.WithLabelValues(after.Namespace, string(attempt.Outcome)).Inc()
		}
	}
}

func (a *applications) startSeries(namespace string, labels []string) {
	for _, counter := range []*prometheus.CounterVec{a.seen, a.submitted, a.failedSubmissions, a.succeeded, a.failed} {
		counter.WithLabelValues(labels...)
	}
	for _, observer := range []prometheus.ObserverVec{
		a.successTime, a.failureTime, a.submitLatency, a.startLatency, a.submitHistogram, a.startHistogram,
	} {
		observer.WithLabelValues(labels...)
	}
	for _, outcome := range []v1beta2.Outcome{v1beta2.OutcomeSucceeded, v1beta2.OutcomeError, v1beta2.OutcomeOutOfMemory} {
		a.attempts.WithLabelValues(namespace, string(outcome))
	}
}

func (a *applications) countStep(app *v1beta2.SparkApplication, step stoker.Step, labels []string) {
	latency := func(observers ...prometheus.ObserverVec) {
		if !firstOfItsKind(&app.Status, step) {
			return
		}
		for _, observer := range observers {
			observer.WithLabelValues(labels...).Observe(secondsBetween(app.CreationTimestamp.Time, step.Time.Time))
		}
	}
	executionTime := func(observer prometheus.ObserverVec) {
		// An application that was refused never ran, and one that was rerun since has lost its times.
		if start, end := app.Status.LastSubmissionAttemptTime, app.Status.TerminationTime; !start.IsZero() && !end.IsZero() {
			observer.WithLabelValues(labels...).Observe(secondsBetween(start.Time, end.Time))
		}
	}
	switch step.Reason {
	case v1beta2.EventSubmitted:
		a.submitted.WithLabelValues(labels...).Inc()
		latency(a.submitLatency, a.submitHistogram)
	case v1beta2.EventDriverRunning:
		latency(a.startLatency, a.startHistogram)
	case v1beta2.EventSubmissionFailed:
		a.failedSubmissions.WithLabelValues(labels...).Inc()
	case v1beta2.EventCompleted:
		a.succeeded.WithLabelValues(labels...).Inc()
		executionTime(a.successTime)
	case v1beta2.EventFailed:
		a.failed.WithLabelValues(labels...).Inc()
		executionTime(a.failureTime)
	}
}

// firstOfItsKind reports whether the step is the application's first with its reason. The timeline
// forgets old steps; once it has, only the first attempt can be vouched for.
func firstOfItsKind(status *v1beta2.SparkApplicationStatus, step stoker.Step) bool {
	first := slices.IndexFunc(status.Timeline, func(s stoker.Step) bool { return s.Reason == step.Reason })
	return status.Timeline[first].Sequence == step.Sequence && (status.Timeline[0].Sequence == 1 || status.Run == 0)
}

func (a *applications) DescribeGauges(out chan<- *prometheus.Desc) { out <- a.running }

func (a *applications) CollectGauges(apps []*v1beta2.SparkApplication, out chan<- prometheus.Metric) {
	running := tally{}
	for _, app := range apps {
		if app.Status.Phase != "" {
			running.add(oneIf(app.Status.AppState.State == v1beta2.StateRunning), a.values(app)...)
		}
	}
	running.send(a.running, out)
}
