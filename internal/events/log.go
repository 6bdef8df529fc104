package events

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
)

// The verbosity of the log's lines. Nothing that happens to every job is logged by default.
const (
	// PerAttempt is for transitions, drivers and base Workloads.
	PerAttempt = 1
	// PerPod is for executors, workers and burst Workloads.
	PerPod = 2
)

type reasonKey struct{}

// WithReason gives the reason that Log states for whatever is done with the returned context.
func WithReason(ctx context.Context, reason string) context.Context {
	return context.WithValue(ctx, reasonKey{}, reason)
}

// Log records something that Stoker has done to a pod or a Workload.
func Log(ctx context.Context, what string, object metav1.Object) {
	level, labels := PerAttempt, object.GetLabels()
	role := labels[stoker.RoleLabel]
	if role == stoker.RoleExecutor || role == apachev1.RoleWorker || labels[stoker.GrantLabel] == stoker.GrantBurst {
		level = PerPod
	}
	if logger := log.FromContext(ctx).V(level); logger.Enabled() {
		reason, _ := ctx.Value(reasonKey{}).(string)
		logger.Info(what, "object", object.GetName(), "reason", reason)
	}
}
