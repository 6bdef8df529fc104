// Package metrics derives Prometheus metrics from the objects in the manager's cache, so that no
// controller has to record anything.
//
// Gauges are computed from the current objects at each scrape. Counters and histograms follow the
// difference between an object's old and new status, so they count only what was saved, and count
// nothing again after a restart. Only the leader reports them.
package metrics

import (
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/scope"
	"github.com/stoker-operator/stoker/internal/version"
)

// Setup reports the build, and the metrics of SparkApplications and their executors.
func Setup(mgr manager.Manager, served scope.Scope, o Options) error {
	return errors.Join(
		registerBuildInfo(),
		watch(mgr, mgr.GetCache(), served, &v1beta2.SparkApplication{}, newApplications(o)),
		watch(mgr, mgr.GetCache(), served, &corev1.Pod{}, newExecutors(o)),
		Track(mgr, served, "SparkApplication", &v1beta2.SparkApplication{}, applicationProgress),
	)
}

// Track reports the queue metrics for one more kind. Call it once the kind's CRD is known to be
// installed, before or after the manager has started. The function progress must not change the object.
func Track[T client.Object](mgr manager.Manager, served scope.Scope, kind string, object T, progress func(T) *stoker.Progress) error {
	return watch(mgr, mgr.GetCache(), served, object, newQueues(kind, progress, time.Now))
}

// TrackUsage reports what Workloads have held, and the quota of each ClusterQueue. whenCached hands over the cache that has a kind.
func TrackUsage(mgr manager.Manager, served scope.Scope, whenCached func(kind string, use func(cache.Cache) error) error) error {
	return errors.Join(
		whenCached("Workload", func(from cache.Cache) error {
			return watch(mgr, from, served, &kueue.Workload{}, newUsageCounters(time.Now))
		}),
		whenCached("ClusterQueue", func(from cache.Cache) error {
			return watch(mgr, from, scope.Scope{}, &kueue.ClusterQueue{}, newShares())
		}),
	)
}

func applicationProgress(app *v1beta2.SparkApplication) *stoker.Progress { return &app.Status.Progress }

func registerBuildInfo() error {
	err := ctrlmetrics.Registry.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name:        "stoker_build_info",
		Help:        "Always 1. Every replica reports its version.",
		ConstLabels: prometheus.Labels{"version": version.String()},
	}, func() float64 { return 1 }))
	// The registry belongs to the process, which may run a second manager.
	if err != nil && !errors.As(err, &prometheus.AlreadyRegisteredError{}) {
		return fmt.Errorf("registering stoker_build_info: %w", err)
	}
	return nil
}
