// Package sparkcluster keeps a standalone cluster running: a StatefulSet for the master and one for the
// workers, which exist only during a run. Under a queue all their pods are born gated, so that none that a
// StatefulSet makes by itself can run without quota.
package sparkcluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/controller/serving"
	"github.com/stoker-operator/stoker/internal/crds"
	"github.com/stoker-operator/stoker/internal/digest"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/metrics"
	"github.com/stoker-operator/stoker/internal/redact"
	"github.com/stoker-operator/stoker/internal/spark"
)

// +kubebuilder:rbac:groups=spark.apache.org,resources=sparkclusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=spark.apache.org,resources=sparkclusters/status;sparkclusters/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=networking.k8s.io,resources=networkpolicies,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=patch
// +kubebuilder:rbac:groups="",resources=configmaps;services,verbs=patch

var (
	statefulSetKind = appsv1.SchemeGroupVersion.WithKind("StatefulSet")
	autoscalerKind  = autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler")
	policyKind      = networkingv1.SchemeGroupVersion.WithKind("NetworkPolicy")
)

// Setup starts the controller once Stoker's CRD is installed. With the Apache operator's own CRD it stays
// off, since the clusters are then that operator's.
func Setup(ctx context.Context, mgr manager.Manager, env reconciler.Env, options serving.Options) error {
	return crds.WhenOurs(mgr, func() error {
		kind := Kind(options)
		err := mgr.GetFieldIndexer().IndexField(ctx, children.Metadata(autoscalerKind), children.OwnerIndex, children.OwnerIndexValues)
		if err != nil {
			return fmt.Errorf("indexing autoscalers: %w", err)
		}
		controller, err := reconciler.Setup(ctx, mgr, env, kind)
		if err != nil {
			return err
		}
		for _, child := range []client.Object{&appsv1.StatefulSet{}, children.Metadata(autoscalerKind), children.Metadata(policyKind)} {
			err = errors.Join(err, controller.Watch(source.Kind(mgr.GetCache(), child, children.EnqueueOwner(kind.GVK.Kind))))
		}
		return errors.Join(err, metrics.Track(mgr, env.Scope, kind.GVK.Kind, kind.New(), kind.Progress))
	}, apachev1.SparkClusterKind)
}

// Kind describes SparkCluster to the reconcile loop.
func Kind(options serving.Options) reconciler.Kind[*apachev1.SparkCluster] {
	return reconciler.Kind[*apachev1.SparkCluster]{
		GVK:        apachev1.SparkClusterKind,
		New:        func() *apachev1.SparkCluster { return &apachev1.SparkCluster{} },
		NewList:    func() client.ObjectList { return &apachev1.SparkClusterList{} },
		Progress:   func(resource *apachev1.SparkCluster) *stoker.Progress { return &resource.Status.Progress },
		Run:        func(resource *apachev1.SparkCluster) *int32 { return &resource.Status.Run },
		SameStatus: func(a, b *apachev1.SparkCluster) bool { return equality.Semantic.DeepEqual(&a.Status, &b.Status) },
		Redact:     func(cluster *apachev1.SparkCluster) func(string) string { return redact.New(&cluster.Spec).Text },
		Adapt: func(shared *reconciler.Context, resource *apachev1.SparkCluster) reconciler.Adapter {
			c := &cluster{resource: resource}
			c.Adapter = &serving.Adapter{
				Context: shared, Runs: &resource.Status.Runs, Suspend: ptr.Deref(resource.Spec.Suspend, false), Options: options, Server: c,
			}
			return c
		},
	}
}

// cluster is one reconcile over one SparkCluster.
type cluster struct {
	*serving.Adapter
	resource *apachev1.SparkCluster
	// plan is nil for an invalid spec.
	plan *spark.ClusterPlan
}

// Resolve implements serving.Server.
func (c *cluster) Resolve(run spark.Run) (*serving.Plan, field.ErrorList) {
	plan, problems := spark.ResolveCluster(c.resource, run)
	if len(problems) > 0 {
		return nil, problems
	}
	hash, err := runHash(plan, run.Queued)
	if err != nil {
		return nil, field.ErrorList{field.InternalError(field.NewPath("spec"), err)}
	}
	c.plan = plan
	return &serving.Plan{Warnings: plan.Warnings, PodSets: plan.PodSets(), NeedsName: c.essential, Hash: lifecycle.SpecHash{hash}}, nil
}

// essential reports whether a pod is the master, or a worker of the floor.
func (c *cluster) essential(pod *corev1.Pod) bool {
	index, _ := strconv.Atoi(pod.Labels[appsv1.PodIndexLabel])
	return pod.Labels[stoker.RoleLabel] == apachev1.RoleMaster || c.plan != nil && index < int(c.plan.Workers.Floor)
}

// runHash covers what cannot be rolled out pod by pod: a StatefulSet's claim templates, and what a Workload reserves.
func runHash(plan *spark.ClusterPlan, queued bool) (string, error) {
	claims, err := digest.OfJSON(
		[][]corev1.PersistentVolumeClaim{plan.Master.Spec.VolumeClaimTemplates, plan.Worker.Spec.VolumeClaimTemplates})
	if err != nil || !queued {
		return claims, err
	}
	shape, err := kueue.Shape(plan.PodSets())
	return digest.Of(claims, shape), err
}
