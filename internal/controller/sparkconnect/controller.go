// Package sparkconnect keeps a Spark Connect server running: one pod for each run, and the executors that it creates.
package sparkconnect

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/controller/serving"
	"github.com/stoker-operator/stoker/internal/crds"
	"github.com/stoker-operator/stoker/internal/digest"
	"github.com/stoker-operator/stoker/internal/metrics"
	"github.com/stoker-operator/stoker/internal/redact"
	"github.com/stoker-operator/stoker/internal/spark"
)

// +kubebuilder:rbac:groups=sparkoperator.k8s.io,resources=sparkconnects,verbs=get;list;watch
// +kubebuilder:rbac:groups=sparkoperator.k8s.io,resources=sparkconnects/status;sparkconnects/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=services,verbs=patch

// Setup starts the controller once its CRD is installed.
func Setup(ctx context.Context, mgr manager.Manager, env reconciler.Env, options serving.Options, routes spark.Options) error {
	return crds.WhenServed(mgr, func() error {
		kind := Kind(options, routes)
		_, err := reconciler.Setup(ctx, mgr, env, kind)
		return errors.Join(err, metrics.Track(mgr, env.Scope, kind.GVK.Kind, kind.New(), kind.Progress))
	}, v1alpha1.SparkConnectKind)
}

// Kind describes SparkConnect to the reconcile loop. Of the options in routes, only those of the Gateway count.
func Kind(options serving.Options, routes spark.Options) reconciler.Kind[*v1alpha1.SparkConnect] {
	return reconciler.Kind[*v1alpha1.SparkConnect]{
		GVK:      v1alpha1.SparkConnectKind,
		New:      func() *v1alpha1.SparkConnect { return &v1alpha1.SparkConnect{} },
		NewList:  func() client.ObjectList { return &v1alpha1.SparkConnectList{} },
		Progress: func(connect *v1alpha1.SparkConnect) *stoker.Progress { return &connect.Status.Progress },
		Run:      func(connect *v1alpha1.SparkConnect) *int32 { return &connect.Status.Run },
		SameStatus: func(saved, changed *v1alpha1.SparkConnect) bool {
			status := changed.Status
			status.LastUpdateTime = saved.Status.LastUpdateTime
			return equality.Semantic.DeepEqual(&saved.Status, &status)
		},
		PodLabel:       v1alpha1.NameLabel,
		LacksExecutors: lacksExecutors,
		Redact:         func(connect *v1alpha1.SparkConnect) func(string) string { return redact.New(&connect.Spec).Text },
		Adapt: func(c *reconciler.Context, connect *v1alpha1.SparkConnect) reconciler.Adapter {
			s := &server{connect: connect, routes: routes}
			s.Adapter = &serving.Adapter{
				Context: c, Runs: &connect.Status.Runs, Suspend: ptr.Deref(connect.Spec.Suspend, false), Options: options, Server: s,
			}
			return s
		},
	}
}

// server is one reconcile over one SparkConnect.
type server struct {
	*serving.Adapter
	connect *v1alpha1.SparkConnect
	routes  spark.Options
	// plan is nil for an invalid spec.
	plan *spark.ConnectPlan
}

// Resolve implements serving.Server.
func (s *server) Resolve(run spark.Run) (*serving.Plan, field.ErrorList) {
	plan, problems := spark.ResolveConnect(s.connect, run)
	if len(problems) > 0 {
		return nil, problems
	}
	restarting := s.connect.Spec
	restarting.Suspend, restarting.Server.Service, restarting.Executor.MaxRunning = nil, nil, nil
	restarting.SuspendPolicy = ""
	hash, err := digest.OfJSON(restarting)
	if err != nil {
		return nil, field.ErrorList{field.InternalError(field.NewPath("spec"), err)}
	}
	s.plan = plan
	return &serving.Plan{
		Warnings: plan.Warnings, PodSets: plan.PodSets(), Hash: lifecycle.SpecHash{hash}, KeepsShuffle: plan.KeepsShuffle,
		NeedsName: func(pod *corev1.Pod) bool { return pod.Name == plan.Driver.Name },
	}, nil
}
