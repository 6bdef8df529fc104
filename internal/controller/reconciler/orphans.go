package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
)

const ownerDeleted = "OwnerDeleted"

// clearLeftovers cleans up after every resource that had this name, except the current one. Resources
// carry no finalizer, so this is all that frees a deleted one's quota and its driver's finalizer.
func (r *Reconciler[T]) clearLeftovers(ctx context.Context, current children.Owner, all family) (time.Time, error) {
	owners := sets.New[types.UID]()
	for i := range all.pods {
		// Only what needs us: the garbage collector sees to the rest.
		if pod := &all.pods[i]; pods.Live(pod) || slices.Contains(pod.Finalizers, stoker.OutcomeFinalizer) {
			owners.Insert(types.UID(pod.Labels[stoker.OwnerUIDLabel]))
		}
	}
	for i := range all.workloads {
		if workload := &all.workloads[i]; !kueue.AwaitsAdoption(workload) {
			owners.Insert(types.UID(workload.Labels[stoker.OwnerUIDLabel]))
		}
	}
	foreign, err := r.env.Kueue.ForeignOwners(ctx, current)
	if err != nil {
		return time.Time{}, err
	}
	if owners.Insert(foreign...).Delete("", current.UID); len(owners) == 0 {
		return time.Time{}, nil
	}

	live := children.Metadata(r.kind.GVK)
	if err := r.env.APIReader.Get(ctx, current.NamespacedName, live); client.IgnoreNotFound(err) != nil {
		return time.Time{}, fmt.Errorf("reading the %s: %w", r.kind.GVK.Kind, err)
	}
	report := events.NewReport(&stoker.Progress{}, r.env.Clock.Now())
	for _, uid := range sets.List(owners) {
		if uid == live.UID && (live.DeletionTimestamp == nil || slices.Contains(live.Finalizers, metav1.FinalizerOrphanDependents)) {
			continue // The cache lags, or the garbage collector is about to orphan the pods. Either triggers another reconcile.
		}
		gone := current
		gone.UID = uid
		requeueAt, err := r.clearAfter(ctx, gone, all, report.Now)
		if err != nil {
			return time.Time{}, err
		}
		report.RequeueAt(requeueAt)
	}
	return report.RequeueTime(), nil
}

func (r *Reconciler[T]) clearAfter(ctx context.Context, gone children.Owner, all family, now time.Time) (time.Time, error) {
	report := events.NewReport(&stoker.Progress{}, now)
	c, err := r.open(ctx, kueue.Resource{Client: r.env.Client, Owner: gone, Run: new(int32), Report: report}, all)
	if err != nil {
		return time.Time{}, err
	}
	// The cache may not show yet that the pods were orphaned.
	if len(c.Pods.Garbage()) > 0 {
		if err := c.Pods.Confirm(ctx); err != nil {
			return time.Time{}, err
		}
	}
	for _, pod := range c.Pods.All() {
		if err := c.Pods.RemoveFinalizer(ctx, pod); err != nil {
			return time.Time{}, err
		}
	}
	if err := stopPodsOfDeleted(ctx, c); err != nil {
		return time.Time{}, err
	}
	graceErr := c.Pods.ShortenGrace(ctx)
	_, err = c.Workloads.Release(events.WithReason(ctx, ownerDeleted), kueue.DeleteAll, "")
	err = errors.Join(graceErr, err, c.Pods.ReportRefusal(false))
	return report.RequeueTime(), errors.Join(err, r.env.Events.Notify(ctx, gone, report.Notices(), &events.Ledger{}, now))
}

// stopPodsOfDeleted deletes the pods that go with their resource, and the orphaned ones that have lost their quota.
func stopPodsOfDeleted(ctx context.Context, c *Context) error {
	// The pods that go anyway are deleted even if a Workload cannot be read.
	withoutQuota, err := c.Workloads.PodsWithoutQuota(ctx)
	stop := sets.New(c.Pods.Garbage()...).Insert(withoutQuota...)
	mode := pods.Terminate
	driverRunsOn := func(pod *corev1.Pod) bool {
		return pod.Labels[stoker.RoleLabel] != stoker.RoleExecutor && pods.Live(pod) && !stop.Has(pod)
	}
	if slices.ContainsFunc(c.Pods.All(), driverRunsOn) {
		mode = pods.Drain
	}
	return errors.Join(err, c.Pods.Stop(ctx, mode, ownerDeleted, c.Pods.Where(stop.Has)...))
}
