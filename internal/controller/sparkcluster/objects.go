package sparkcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/dryrun"
	"github.com/stoker-operator/stoker/internal/spark"
)

// initWorkersAnnotation tells an edit of initWorkers, which resizes the cluster, from the autoscaler's own choice.
const initWorkersAnnotation = stoker.Prefix + "init-workers"

var roles = []string{apachev1.RoleMaster, apachev1.RoleWorker}

// ApplyPersistent implements serving.Server.
func (c *cluster) ApplyPersistent(ctx context.Context) error {
	c.resource.Status.MasterURL = c.plan.MasterURL
	return c.apply(ctx, c.plan.Persistent)
}

func (c *cluster) apply(ctx context.Context, objects []client.Object) error {
	for _, object := range objects {
		if err := c.Children.Apply(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// ApplyRun implements serving.Server.
func (c *cluster) ApplyRun(ctx context.Context) error {
	worker := c.plan.Worker.DeepCopy()
	metav1.SetMetaDataAnnotation(&worker.ObjectMeta, initWorkersAnnotation,
		strconv.Itoa(int(c.resource.Spec.ClusterTolerations.InstanceConfig.InitWorkers)))
	master, err := c.convergeSet(ctx, apachev1.RoleMaster, c.plan.Master.DeepCopy(), spark.WorkerBounds{Min: 1, Initial: 1, Max: 1})
	if err != nil {
		return err
	}
	if worker, err = c.convergeSet(ctx, apachev1.RoleWorker, worker, c.plan.Workers); err != nil {
		return err
	}
	unwanted := func(child metav1.Object) bool {
		return !slices.ContainsFunc(c.plan.PerRun, func(wanted client.Object) bool { return wanted.GetName() == child.GetName() })
	}
	return errors.Join(
		c.apply(ctx, c.plan.PerRun),
		c.Children.Sweep(ctx, unwanted, autoscalerKind, children.DisruptionBudget),
		c.roll(ctx, master, worker),
	)
}

// convergeSet returns the StatefulSet as the API server has it.
func (c *cluster) convergeSet(
	ctx context.Context, role string, wanted *appsv1.StatefulSet, bounds spark.WorkerBounds,
) (*appsv1.StatefulSet, error) {
	c.Workloads.Gate(role, &wanted.Spec.Template)
	if err := children.Mark(wanted); err != nil {
		return nil, err
	}
	existing, err := c.cachedSet(ctx, role)
	if err != nil {
		return nil, err
	}
	if existing != nil {
		running := ptr.Deref(existing.Spec.Replicas, 1)
		if existing.Annotations[initWorkersAnnotation] == wanted.Annotations[initWorkersAnnotation] {
			wanted.Spec.Replicas = new(min(max(running, bounds.Min), bounds.Max))
		}
		if c.Children.Current(existing, wanted) && running == *wanted.Spec.Replicas {
			return existing, nil
		}
		// The autoscaler may have moved on since the cached version.
		wanted.ResourceVersion = existing.ResourceVersion
	}
	if existing == nil || revision(&existing.Spec.Template) != revision(&wanted.Spec.Template) {
		// A pod that is refused shows only in the StatefulSet's events, and a roll would first delete a good one.
		if err := c.tryPod(ctx, role, wanted, existing == nil); err != nil {
			return nil, err
		}
	}
	if existing == nil {
		return wanted, c.Children.WriteIfStale(ctx, wanted)
	}
	return wanted, c.Children.Write(ctx, wanted)
}

func (c *cluster) tryPod(ctx context.Context, role string, set *appsv1.StatefulSet, first bool) error {
	_, err := dryrun.NewPod(c.Owner, role, &set.Spec.Template).Create(ctx, c.Client)
	// A replacement gets the room of the pod that it replaces.
	if *set.Spec.Replicas == 0 || (!first && apierror.QuotaFull(err)) {
		return nil
	}
	return err
}

func (c *cluster) setKey(role string) client.ObjectKey {
	return client.ObjectKey{Namespace: c.resource.Namespace, Name: c.resource.Name + "-" + role}
}

// cachedSet returns a role's StatefulSet, or nil. It is shared with the cache: never change it.
func (c *cluster) cachedSet(ctx context.Context, role string) (*appsv1.StatefulSet, error) {
	set := &appsv1.StatefulSet{}
	if err := c.Client.Get(ctx, c.setKey(role), set, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the %s's StatefulSet: %w", role, err)
	}
	if !c.Owner.Controls(set) {
		return nil, nil
	}
	return set, nil
}

// DeleteRunObjects implements serving.Server. The StatefulSets' claims stay, unless their own policy says otherwise.
func (c *cluster) DeleteRunObjects(ctx context.Context) error {
	for _, role := range roles {
		var set client.Object = &appsv1.StatefulSet{}
		reader := client.Reader(c.Client)
		if c.Runs.RunStartTime != nil {
			// The cache may not show yet a StatefulSet that this attempt has made.
			set, reader = children.Metadata(statefulSetKind), c.APIReader
		}
		if err := reader.Get(ctx, c.setKey(role), set); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading the %s's StatefulSet: %w", role, err)
		}
		if c.Owner.Controls(set) {
			if err := c.Children.Delete(ctx, set); err != nil {
				return err
			}
		}
	}
	return c.Children.Sweep(ctx, func(metav1.Object) bool { return true }, autoscalerKind, children.DisruptionBudget)
}
