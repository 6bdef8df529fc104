package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/usage"
)

// usageCounters sum quota times time from the Workloads, which outlast a deleted resource for as long as they hold quota.
type usageCounters struct {
	now             func() time.Time
	held, preempted *prometheus.CounterVec

	// began is when this process began to count. An earlier leader has counted the time before.
	began time.Time
	begin sync.Once

	mu   sync.Mutex
	open map[types.UID][]openAdmission
}

type openAdmission struct {
	usage.Admission
	// labels are the counters' first values, and counted is how many of the admission's seconds have been dealt with.
	labels  []string
	counted int64
}

func newUsageCounters(now func() time.Time) *usageCounters {
	counter := func(name, help string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help},
			[]string{"kind", "namespace", "queue", "cluster_queue", "grant", "flavor", "resource"})
	}
	return &usageCounters{
		now: now, open: map[types.UID][]openAdmission{},
		held:      counter("stoker_usage_seconds_total", "Admitted quota times time, in cores, bytes or units times seconds."),
		preempted: counter("stoker_preempted_usage_seconds_total", "The usage of admissions that ended with a preemption."),
	}
}

func (u *usageCounters) Count(_, workload *kueue.Workload) {
	u.begin.Do(func() { u.began = u.now() })
	u.follow(workload, usage.Admissions(workload))
}

func (u *usageCounters) Gone(workload *kueue.Workload) { u.follow(workload, nil) }

// follow ends the admissions that a Workload no longer shows, and opens those that are new.
func (u *usageCounters) follow(workload *kueue.Workload, shown []usage.Admission) {
	u.mu.Lock()
	defer u.mu.Unlock()
	now := u.now()
	ended := map[string]openAdmission{}
	for _, admission := range u.open[workload.UID] {
		u.accrue(&admission, now)
		ended[admission.ID] = admission
	}
	delete(u.open, workload.UID)
	for _, admission := range shown {
		if !admission.Until.IsZero() {
			continue
		}
		open, known := ended[admission.ID]
		if !known {
			grant := stoker.GrantFloor
			if admission.Burst {
				grant = stoker.GrantBurst
			}
			open.counted, open.labels = admission.Seconds(u.began), []string{
				workload.Labels[stoker.OwnerKindLabel], workload.Namespace, string(workload.Spec.QueueName),
				string(workload.Status.Admission.ClusterQueue), grant,
			}
		}
		open.Admission = admission
		open.addTo(u.preempted, 0)
		delete(ended, admission.ID)
		u.open[workload.UID] = append(u.open[workload.UID], open)
	}
	for _, admission := range ended {
		if admission.Preempted {
			admission.addTo(u.preempted, admission.Seconds(now))
		}
	}
}

func (u *usageCounters) accrue(admission *openAdmission, now time.Time) {
	seconds := max(admission.counted, admission.Seconds(now))
	admission.addTo(u.held, seconds-admission.counted)
	admission.counted = seconds
}

func (a *openAdmission) addTo(counter *prometheus.CounterVec, seconds int64) {
	for name, amount := range a.ResourceUsage {
		counter.WithLabelValues(append(a.labels, string(a.Flavors[name]), string(name))...).
			Add(max(0, amount.AsApproximateFloat64()) * float64(seconds))
	}
}

func (u *usageCounters) Cumulative() []prometheus.Collector { return []prometheus.Collector{u} }

func (u *usageCounters) Describe(out chan<- *prometheus.Desc) {
	u.held.Describe(out)
	u.preempted.Describe(out)
}

// Collect first adds the time since the last scrape, so that a long job does not arrive in one step.
func (u *usageCounters) Collect(out chan<- prometheus.Metric) {
	u.mu.Lock()
	now := u.now()
	for _, admissions := range u.open {
		for i := range admissions {
			u.accrue(&admissions[i], now)
		}
	}
	u.mu.Unlock()
	u.held.Collect(out)
	u.preempted.Collect(out)
}

func (*usageCounters) DescribeGauges(chan<- *prometheus.Desc)                    {}
func (*usageCounters) CollectGauges([]*kueue.Workload, chan<- prometheus.Metric) {}
