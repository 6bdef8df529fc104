// Package driver holds the rules that an application's driver and a Spark Connect server share: both create
// their own executors, which Stoker only releases and watches.
package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/spark"
)

// These are the errors of package children, for the driver itself.
var (
	ErrPodNameTaken = fmt.Errorf("%w", children.ErrNameTaken)
	ErrOldPod       = fmt.Errorf("%w", children.ErrAwaitsCollection)
)

// Create creates a driver on the admitted Workload, after the objects that it mounts. Their names derive from the run, so
// repeating this is harmless. It reports whether the resource has a pod of that name now. Only a new one gets a UID in objects.
func Create(ctx context.Context, c *reconciler.Context, podSet string, objects *spark.Objects) (exists bool, err error) {
	pod := objects.Driver
	pod.Finalizers = append(pod.Finalizers, stoker.OutcomeFinalizer)
	if err := c.Workloads.Place(ctx, podSet, &pod.ObjectMeta, &pod.Spec); err != nil {
		return false, err
	}
	switch err := c.Children.EnsureBeforePod(ctx, objects.Before, c.Pods.AllGone); {
	case errors.Is(err, children.ErrNotReadyForPod):
		return false, nil // A change of a child or a pod triggers the next reconcile.
	case meta.IsNoMatchError(err):
		return false, fmt.Errorf("%w: spec.batchScheduler: the scheduler is not installed: %w", reconciler.ErrUnusable, err)
	case err != nil:
		return false, err
	}
	if err = c.Client.Create(ctx, pod); err == nil {
		events.Log(ctx, "Created a pod", pod)
		c.Workloads.WarnIfUncovered(podSet, pod)
		return true, nil
	}
	if apierrors.IsAlreadyExists(err) {
		exists, err = checkTakenName(ctx, c, pod.Name)
	}
	if err != nil {
		return false, fmt.Errorf("creating %s pod %s: %w", podSet, pod.Name, err)
	}
	return exists, nil
}

// checkTakenName reports whether the pod that has the name is the resource's own.
func checkTakenName(ctx context.Context, c *reconciler.Context, name string) (bool, error) {
	existing, err := c.Pods.Lookup(ctx, name)
	if err != nil || existing == nil {
		return false, cmp.Or(err, errors.New("a pod of that name has only just gone"))
	}
	switch err := c.Children.CheckOwner(existing); {
	case errors.Is(err, children.ErrAwaitsCollection):
		return false, ErrOldPod
	case err != nil:
		return false, ErrPodNameTaken
	}
	return !pods.Deleted(existing), nil
}
