package operator

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/stoker-operator/stoker/internal/apischeme"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/controller/sparkpolicy"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/scope"
	"github.com/stoker-operator/stoker/internal/version"
)

// passTimeout frees a worker whose request never gets an answer.
const passTimeout = 2 * time.Minute

// parallelWrites is how many of one resource's pods or Workloads are written at once.
const parallelWrites = 16

// Run runs the operator until the context ends.
func Run(ctx context.Context, cfg *rest.Config, o Options) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	go paceCollector(ctx)
	namespaces, err := readableNamespaces(ctx, cfg, o, abort)
	if err != nil {
		return err
	}
	served, err := scope.New(namespaces, o.NamespaceSelector)
	if err != nil {
		return err
	}
	mgr, err := newManager(cfg, o, served)
	if err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	if o.Applications.Spark.NoPodResize, err = lacksPodResize(mgr); err != nil {
		return err
	}
	if err := indexCache(ctx, mgr); err != nil {
		return err
	}
	link, err := kueue.Connect(ctx, mgr, kueue.Options{
		ParallelWrites: parallelWrites,
		RequireQueue:   o.RequireQueue, BurstPriority: int32(o.BurstPriority), MaxPendingBursts: o.MaxPendingBursts,
		SkipExecutorDryRun: !o.DryRunExecutors,
	}, cacheOptions(served))
	if err != nil {
		return err
	}
	policies, err := sparkpolicy.Setup(ctx, mgr)
	if err != nil {
		return err
	}
	o.Pods.ParallelWrites = parallelWrites
	env := reconciler.Env{
		Client: mgr.GetClient(), APIReader: mgr.GetAPIReader(), Kueue: link, Clock: clock.RealClock{}, Scope: served, Pods: o.Pods,
		Policies: policies,
		Events:   &events.Publisher{Writer: mgr.GetClient(), APIReader: mgr.GetAPIReader(), RefreshInterval: o.EventRefreshInterval},
	}
	if err := addKinds(ctx, mgr, env, o); err != nil {
		return err
	}
	mgr.GetLogger().Info("Starting Stoker", "version", version.String())
	err = start(ctx, mgr, o.CacheSyncTimeout)
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return cmp.Or(cause, err)
	}
	return err
}

func newManager(cfg *rest.Config, o Options, served scope.Scope) (manager.Manager, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.UserAgent, cfg.QPS, cfg.Burst = "stoker/"+version.String(), float32(o.QPS), o.Burst
	if o.QPS == 0 {
		cfg.QPS = -1
	}
	// A warning is about one tenant's object, quotes it, and comes again with every write of its status.
	cfg.WarningHandlerWithContext = rest.NoWarnings{}
	scheme, err := apischeme.New()
	if err != nil {
		return nil, err
	}
	metrics := metricsserver.Options{BindAddress: o.MetricsAddress, SecureServing: o.SecureMetrics, CertDir: o.MetricsCertDir}
	if o.SecureMetrics {
		metrics.FilterProvider = filters.WithAuthenticationAndAuthorization
		// HTTP/2 lets an unauthenticated client make the server do a lot of work.
		metrics.TLSOpts = []func(*tls.Config){func(c *tls.Config) { c.NextProtos = []string{"http/1.1"} }}
	}
	caches := cacheOptions(served)
	caches.ByObject = cacheSelectors()
	return manager.New(cfg, manager.Options{
		Scheme: scheme, Cache: caches, Metrics: metrics,
		HealthProbeBindAddress: o.ProbeAddress, PprofBindAddress: o.PprofAddress,
		LeaderElection:                o.LeaderElect,
		LeaderElectionID:              o.LeaseName,
		LeaderElectionNamespace:       o.LeaseNamespace,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 &o.LeaseDuration,
		RenewDeadline:                 &o.RenewDeadline,
		RetryPeriod:                   &o.RetryPeriod,
		Controller: config.Controller{
			MaxConcurrentReconciles: o.Workers, CacheSyncTimeout: o.CacheSyncTimeout, ReconciliationTimeout: passTimeout,
		},
	})
}
