package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// shares reports each ClusterQueue's own quota, to hold usage against. Kueue has such a metric too, but it is off by default.
type shares struct{ nominal *prometheus.Desc }

func newShares() shares {
	return shares{prometheus.NewDesc("stoker_nominal_quota", "A ClusterQueue's nominal quota, in cores, bytes or units.",
		[]string{"cluster_queue", "flavor", "resource"}, nil)}
}

func (shares) Count(_, _ *kueue.ClusterQueue)               {}
func (shares) Cumulative() []prometheus.Collector           { return nil }
func (s shares) DescribeGauges(out chan<- *prometheus.Desc) { out <- s.nominal }

func (s shares) CollectGauges(queues []*kueue.ClusterQueue, out chan<- prometheus.Metric) {
	nominal := tally{}
	for _, queue := range queues {
		for _, group := range queue.Spec.ResourceGroups {
			for _, flavor := range group.Flavors {
				for _, quota := range flavor.Resources {
					nominal.add(quota.NominalQuota.AsApproximateFloat64(), queue.Name, string(flavor.Name), string(quota.Name))
				}
			}
		}
	}
	nominal.send(s.nominal, out)
}
