// Package operator holds the operator's settings, and wires its controllers into a manager.
package operator

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/stoker-operator/stoker/internal/controller/sparkapplication"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/flags"
	"github.com/stoker-operator/stoker/internal/metrics"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/uninstall"
)

// Options are all the settings of the stoker command. BindFlags gives them their defaults.
type Options struct {
	PrintVersion      bool
	ReleaseFinalizers bool
	Uninstall         uninstall.Options
	Log               zap.Options

	Namespaces        []string
	NamespaceSelector string
	Workers           int
	CacheSyncTimeout  time.Duration
	QPS               float64
	Burst             int

	MetricsAddress, MetricsCertDir string
	SecureMetrics                  bool
	Metrics                        metrics.Options
	ProbeAddress, PprofAddress     string

	LeaderElect                               bool
	LeaseName, LeaseNamespace                 string
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration

	EventRefreshInterval time.Duration
	Pods                 pods.Options
	DryRunExecutors      bool
	ReadDriverLogs       bool
	RequireQueue         bool
	ExemptionsAccount    types.NamespacedName
	EnableSparkCluster   bool
	BurstPriority        int
	MaxPendingBursts     int
	Applications         sparkapplication.Options
}

// BindFlags registers every flag of the stoker command, except --kubeconfig.
func (o *Options) BindFlags(fs *flag.FlagSet) {
	fs.BoolVar(&o.PrintVersion, "version", false, "Print the version and exit.")
	fs.BoolVar(&o.ReleaseFinalizers, "release-finalizers", false,
		"Remove Stoker's finalizers from pods and Workloads, and exit. For uninstalling.")
	o.Uninstall.BindFlags(fs)
	o.Log.BindFlags(fs)
	o.Metrics.BindFlags(fs)
	o.bindManagerFlags(fs)
	o.bindQueueFlags(fs)
	o.bindApplicationFlags(fs)
}

func (o *Options) bindManagerFlags(fs *flag.FlagSet) {
	fs.Func("namespaces", "Comma-separated `names` of the namespaces to serve. With neither this nor a selector, all are served.",
		flags.List(&o.Namespaces))
	fs.StringVar(&o.NamespaceSelector, "namespace-selector", "", "Label selector for namespaces to serve, besides the listed ones.")
	fs.IntVar(&o.Workers, "controller-threads", 10, "Resources of each kind that are reconciled at a time.")
	fs.DurationVar(&o.CacheSyncTimeout, "cache-sync-timeout", 2*time.Minute, "How long to wait for the caches at start, before exiting.")
	fs.Float64Var(&o.QPS, "kube-api-qps", 0,
		"Requests a second to the API server, for each kind of object. 0 leaves it to the server's own flow control.")
	fs.IntVar(&o.Burst, "kube-api-burst", 100, "Requests that may exceed --kube-api-qps at once.")

	fs.StringVar(&o.MetricsAddress, "metrics-bind-address", "0", "Address of the metrics endpoint, such as :8443. 0 turns it off.")
	fs.BoolVar(&o.SecureMetrics, "metrics-secure", true, "Serve metrics over HTTPS, to authorized callers only.")
	fs.BoolVar(&o.SecureMetrics, "secure-metrics", true, "The same as --metrics-secure.")
	fs.StringVar(&o.MetricsCertDir, "metrics-cert-dir", "",
		"Directory with the metrics endpoint's tls.crt and tls.key. Without one, the certificate is self-signed.")
	fs.StringVar(&o.ProbeAddress, "health-probe-bind-address", ":8081", "Address of /healthz and /readyz. 0 turns them off.")
	fs.StringVar(&o.PprofAddress, "pprof-bind-address", "0", "Address of the profiling endpoint. 0 turns it off.")

	fs.BoolVar(&o.LeaderElect, "leader-elect", false, "Act only while holding the lease, so that several replicas can run.")
	fs.BoolVar(&o.LeaderElect, "leader-election", false, "The same as --leader-elect.")
	fs.StringVar(&o.LeaseName, "leader-election-lock-name", "stoker-controller", "Name of the lease.")
	fs.StringVar(&o.LeaseNamespace, "leader-election-lock-namespace", "",
		"Namespace of the lease. In a cluster, the operator's own by default.")
	fs.DurationVar(&o.LeaseDuration, "leader-election-lease-duration", 15*time.Second,
		"How long a standby waits before it takes an unrenewed lease.")
	fs.DurationVar(&o.RenewDeadline, "leader-election-renew-deadline", 10*time.Second,
		"How long the leader tries to renew its lease before it exits.")
	fs.DurationVar(&o.RetryPeriod, "leader-election-retry-period", 2*time.Second, "Pause between tries at the lease.")
}

func (o *Options) bindQueueFlags(fs *flag.FlagSet) {
	fs.DurationVar(&o.EventRefreshInterval, "event-refresh-interval", events.DefaultRefreshInterval,
		"How often the event of a suspended or pending resource is refreshed, so that it does not expire. 0 turns that off.")
	fs.DurationVar(&o.Pods.MaxGrace, "max-termination-grace", 5*time.Minute,
		"Cap on the grace period of a pod under quota.")
	fs.BoolVar(&o.DryRunExecutors, "dry-run-executors", true,
		"Try an executor in a dry run, to size its quota and to report its refusal. "+
			"Turn it off if a policy lets only drivers create executors.")
	fs.DurationVar(&o.Pods.LostAfter, "lost-pod-timeout", 5*time.Minute,
		"How long past its grace period a pod that is stuck terminating holds quota.")
	fs.BoolVar(&o.RequireQueue, "require-queue", false, "Hold resources that get no queue from their label or from a SparkPolicy.")
	fs.Func("exemptions-account", "The ServiceAccount, as `namespace/name`, on which to list the drivers that run without a queue. "+
		"The chart's enforceQuota reads that list.", func(value string) (err error) {
		account := &o.ExemptionsAccount
		if account.Namespace, account.Name, _ = strings.Cut(value, "/"); account.Namespace == "" || account.Name == "" {
			err = errors.New("must be namespace/name")
		}
		return err
	})
	fs.BoolVar(&o.EnableSparkCluster, "enable-spark-cluster", true, "Serve SparkClusters once Stoker's CRD for them is installed.")
	fs.IntVar(&o.BurstPriority, "burst-priority", -1_000_000, "Burst Workloads have priorities below this. Keep it below every job's.")
	fs.IntVar(&o.MaxPendingBursts, "max-pending-bursts", 4, "Burst Workloads of one resource and one size that may wait in a full queue.")
}

func (o *Options) bindApplicationFlags(fs *flag.FlagSet) {
	app := &o.Applications
	fs.DurationVar(&app.MissingDriverGrace, "driver-pod-creation-grace-period", 10*time.Second,
		"How long after a launch the driver pod may be missing before the attempt fails.")
	fs.DurationVar(&app.StuckDriverTimeout, "stuck-driver-timeout", 5*time.Minute,
		"How long a driver, a Connect server or a starting cluster's pod may be unable to start before the attempt fails. "+
			"0 waits for ever.")
	fs.DurationVar(&o.Pods.SidecarGrace, "sidecar-grace-period", 10*time.Second,
		"How long the sidecars of a driver or an executor may outlive Spark before they are stopped.")
	fs.DurationVar(&app.MaxRetryBackoff, "max-retry-backoff", 5*time.Minute,
		"Cap on the growing delay before a retry. An attempt that lasts twice as long resets the delay.")
	fs.IntVar(&app.MaxTrackedExecutors, "max-tracked-executor-per-app", 5000,
		"Cap on the entries of status.executorState, live executors first.")
	fs.Int64Var(&app.DefaultTimeToLiveSeconds, "default-time-to-live-seconds", 0,
		"Time to live of finished applications that set none. 0 keeps them.")
	fs.DurationVar(&app.WorkerTimeout, "worker-stop-timeout", time.Minute,
		"With MultiKueue, how long the manager keeps quota for pods that a worker has not reported as stopped.")
	fs.BoolVar(&o.ReadDriverLogs, "read-driver-logs", true,
		"Read the end of a failed driver's log, to put its exception in status and events.")

	app.Spark.BindFlags(fs)
}

// Validate names every flag whose value cannot work.
func (o *Options) Validate() error {
	var errs []error
	require := func(holds bool, name, rule string) {
		if !holds {
			errs = append(errs, fmt.Errorf("--%s must be %s", name, rule))
		}
	}
	app := &o.Applications
	for _, name := range o.Namespaces {
		require(len(validation.IsDNS1123Label(name)) == 0, "namespaces", fmt.Sprintf("names of namespaces, which %q is not", name))
	}
	require(o.CacheSyncTimeout > 0, "cache-sync-timeout", "more than 0")
	require(o.Workers > 0, "controller-threads", "at least 1")
	require(o.QPS >= 0, "kube-api-qps", "0 or more")
	require(o.Burst > 0, "kube-api-burst", "at least 1")
	require(o.EventRefreshInterval >= 0, "event-refresh-interval", "0 or more")
	require(o.Pods.MaxGrace >= time.Second, "max-termination-grace", "at least 1s")
	require(o.Pods.LostAfter >= 0, "lost-pod-timeout", "0 or more")
	require(o.BurstPriority >= math.MinInt32 && o.BurstPriority <= math.MaxInt32, "burst-priority", "a 32-bit integer")
	require(o.MaxPendingBursts > 0, "max-pending-bursts", "at least 1")
	require(app.MissingDriverGrace >= 0, "driver-pod-creation-grace-period", "0 or more")
	require(app.StuckDriverTimeout >= 0, "stuck-driver-timeout", "0 or more")
	require(o.Pods.SidecarGrace >= 0, "sidecar-grace-period", "0 or more")
	require(app.WorkerTimeout >= 0, "worker-stop-timeout", "0 or more")
	require(app.MaxRetryBackoff > 0, "max-retry-backoff", "more than 0")
	require(app.MaxTrackedExecutors >= 0, "max-tracked-executor-per-app", "0 or more")
	require(app.DefaultTimeToLiveSeconds >= 0, "default-time-to-live-seconds", "0 or more")
	return errors.Join(append(errs, o.Metrics.Validate(), app.Spark.Validate())...)
}
