package operator

import (
	"context"
	"errors"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/exemptions"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/controller/scheduledsparkapplication"
	"github.com/stoker-operator/stoker/internal/controller/serving"
	"github.com/stoker-operator/stoker/internal/controller/sparkapplication"
	"github.com/stoker-operator/stoker/internal/controller/sparkcluster"
	"github.com/stoker-operator/stoker/internal/controller/sparkconnect"
	"github.com/stoker-operator/stoker/internal/crds"
	"github.com/stoker-operator/stoker/internal/metrics"
	"github.com/stoker-operator/stoker/internal/pods"
)

// addKinds starts each kind's controller once its CRD is installed.
func addKinds(ctx context.Context, mgr manager.Manager, env reconciler.Env, o Options) error {
	servers := serving.Options{MaxRetryBackoff: o.Applications.MaxRetryBackoff, StuckTimeout: o.Applications.StuckDriverTimeout}
	if o.EnableSparkCluster {
		if err := sparkcluster.Setup(ctx, mgr, env, servers); err != nil {
			return err
		}
	}
	if o.ReadDriverLogs {
		api, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
		if err != nil {
			return err
		}
		o.Applications.ReadLog = pods.NewLogTail(api)
	}
	if o.ExemptionsAccount.Name != "" {
		if err := exemptions.Setup(mgr, o.ExemptionsAccount); err != nil {
			return err
		}
	}
	return errors.Join(
		metrics.TrackUsage(mgr, env.Scope, env.Kueue.WhenCached),
		sparkconnect.Setup(ctx, mgr, env, servers, o.Applications.Spark),
		crds.WhenServed(mgr, func() error {
			_, err := reconciler.Setup(ctx, mgr, env, sparkapplication.Kind(o.Applications))
			return errors.Join(err, metrics.Setup(mgr, env.Scope, o.Metrics))
		}, v1beta2.SparkApplicationKind),
		crds.WhenServed(mgr, func() error {
			return scheduledsparkapplication.Setup(mgr, env, o.Applications.Spark)
		}, v1beta2.ScheduledSparkApplicationKind, v1beta2.SparkApplicationKind),
	)
}
