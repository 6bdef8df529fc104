// Package sparkapplication adapts SparkApplication to the lifecycle. Kubeflow's states are a projection of its states: see state.go.
package sparkapplication

import (
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/redact"
	"github.com/stoker-operator/stoker/internal/spark"
)

// +kubebuilder:rbac:groups=sparkoperator.k8s.io,resources=sparkapplications,verbs=get;list;watch;delete
// +kubebuilder:rbac:groups=sparkoperator.k8s.io,resources=sparkapplications/status;sparkapplications/finalizers,verbs=update
// +kubebuilder:rbac:groups=scheduling.volcano.sh;scheduling.x-k8s.io,resources=podgroups,verbs=get;create;delete
// +kubebuilder:rbac:groups=gateway.networking.k8s.io,resources=httproutes,verbs=get;create;delete

// Options are the operator's settings for applications.
type Options struct {
	Spark spark.Options
	// MissingDriverGrace is how long after its creation a driver may be absent before the attempt fails.
	MissingDriverGrace time.Duration
	// StuckDriverTimeout is how long a driver's container may be unable to start. Zero is for ever.
	StuckDriverTimeout time.Duration
	// MaxRetryBackoff caps the delay before a retry.
	MaxRetryBackoff time.Duration
	// MaxTrackedExecutors caps the entries of status.executorState.
	MaxTrackedExecutors int
	// DefaultTimeToLiveSeconds applies where the spec sets none. Zero keeps applications.
	DefaultTimeToLiveSeconds int64
	// WorkerTimeout is how long a manager waits for a worker's pods to stop, before it goes on without its word.
	WorkerTimeout time.Duration
	// ReadLog is nil if logs are not to be read.
	ReadLog pods.LogTail
}

// Kind describes SparkApplication to the reconcile loop.
func Kind(options Options) reconciler.Kind[*v1beta2.SparkApplication] {
	return reconciler.Kind[*v1beta2.SparkApplication]{
		GVK:            v1beta2.SparkApplicationKind,
		New:            func() *v1beta2.SparkApplication { return &v1beta2.SparkApplication{} },
		NewList:        func() client.ObjectList { return &v1beta2.SparkApplicationList{} },
		Progress:       func(app *v1beta2.SparkApplication) *stoker.Progress { return &app.Status.Progress },
		Run:            func(app *v1beta2.SparkApplication) *int32 { return &app.Status.Run },
		SameStatus:     func(a, b *v1beta2.SparkApplication) bool { return equality.Semantic.DeepEqual(&a.Status, &b.Status) },
		PodLabel:       stoker.AppNameLabel,
		LacksExecutors: lacksExecutors,
		Redact:         func(app *v1beta2.SparkApplication) func(string) string { return redact.New(&app.Spec).Text },
		DelayEvent:     v1beta2.EventLaunchDelayed,
		MultiKueue: &reconciler.MultiKueue[*v1beta2.SparkApplication]{
			Dispatched: func(app *v1beta2.SparkApplication) bool { return app.Spec.Dispatched() },
			Encode:     encodeStatus, Restore: restoreStatus,
		},
		Adapt: func(c *reconciler.Context, app *v1beta2.SparkApplication) reconciler.Adapter {
			local := &adapter{Context: c, app: app, status: &app.Status, options: options, saved: app.Status.AppState.State}
			switch side := c.Workloads.Side; {
			case side.Manager:
				return manager{local}
			case side.Prebuilt != "":
				return worker{local}
			}
			return local
		},
	}
}
