package sparkcluster

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/pods"
)

func revision(of metav1.Object) string { return of.GetAnnotations()[stoker.SpecHashAnnotation] }

// group is the pods of one StatefulSet, oldest first.
type group struct {
	pods     []*corev1.Pod
	replicas int32
	// floor is how many of them the base Workload covers.
	floor    int32
	revision string
	// starved says that the queue has no burst quota to give.
	starved bool
}

// roll replaces the pods of an earlier spec. The StatefulSet's own rolling update would wait for ever on a
// pod that has no quota.
func (c *cluster) roll(ctx context.Context, master, worker *appsv1.StatefulSet) error {
	// Until its controller has seen the new template, it would make the same pod again.
	seen := func(set *appsv1.StatefulSet) bool {
		return set.Generation > 0 && set.Status.ObservedGeneration == set.Generation
	}
	if !seen(master) || !seen(worker) {
		return nil
	}
	next := func() []*corev1.Pod {
		return toReplace(c.group(apachev1.RoleMaster, master, 1), c.group(apachev1.RoleWorker, worker, c.plan.Workers.Floor))
	}
	if len(next()) == 0 {
		return nil
	}
	// The cache may not show yet the pod that the last reconcile deleted.
	if err := c.Pods.Confirm(ctx); err != nil {
		return err
	}
	return c.Pods.Stop(ctx, pods.Terminate, stoker.EventUpdating, next()...)
}

func (c *cluster) group(role string, set *appsv1.StatefulSet, floor int32) group {
	return group{
		pods: c.Pods.WithRole(role), replicas: ptr.Deref(set.Spec.Replicas, 1), floor: floor,
		revision: revision(&set.Spec.Template), starved: c.Workloads.BurstsStarved(),
	}
}

// toReplace picks every outdated pod that serves nobody. Of those that do serve it picks one, the master
// first, and only while no earlier replacement is under way. So a bad edit stops at its first pod.
func toReplace(master, workers group) []*corev1.Pod {
	var idle, serving []*corev1.Pod
	for _, g := range []group{master, workers} {
		for _, pod := range g.pods {
			switch {
			case !pods.Live(pod) || revision(pod) == g.revision:
			case pods.Ready(pod):
				serving = append(serving, pod)
			default:
				idle = append(idle, pod)
			}
		}
	}
	switch {
	case len(idle) > 0 || len(serving) == 0:
		return idle
	case !master.settled() || (serving[0].Labels[stoker.RoleLabel] == apachev1.RoleWorker && !workers.settled()):
		return nil
	default:
		return serving[:1]
	}
}

// settled reports whether every pod is there and ready, but for those that wait for burst quota.
func (g group) settled() bool {
	if int32(len(g.pods)) != g.replicas {
		return false
	}
	held := pods.Count(g.pods, func(pod *corev1.Pod) bool { return pod.Labels[stoker.GrantLabel] == stoker.GrantBase })
	return !slices.ContainsFunc(g.pods, func(pod *corev1.Pod) bool {
		// While the base has a free slot, a gated pod is about to get it.
		waitsForBurst := pods.HasGate(&pod.Spec, stoker.QuotaGate) && held >= g.floor && g.starved
		return !pods.Live(pod) || (!pods.Ready(pod) && !waitsForBurst)
	})
}
