package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// survey is as much of Kueue's state as the user may read.
type survey struct {
	// onlyNamespace is set if the LocalQueues and Workloads are those of one namespace.
	onlyNamespace string
	localQueues   []kueueapi.LocalQueue
	workloads     []kueueapi.Workload
	// shown names the ClusterQueues to report on. clusterQueues has those that could be read.
	shown         []string
	clusterQueues map[string]*kueueapi.ClusterQueue
	// quotaHidden is true if reading a ClusterQueue was forbidden, so a missing one may still exist.
	quotaHidden bool
}

// surveyQueues reads the queues that the namespace can use, or all. A name picks one LocalQueue or ClusterQueue.
func (c *cluster) surveyQueues(ctx context.Context, name string, all bool) (*survey, error) {
	s := &survey{clusterQueues: map[string]*kueueapi.ClusterQueue{}}
	err := s.readNamespace(ctx, c, "")
	if apierrors.IsForbidden(err) {
		if all {
			return nil, fmt.Errorf("%w; leave out -A to see the queues of the namespace %s", err, c.namespace)
		}
		err = s.readNamespace(ctx, c, c.namespace)
	}
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("this cluster has no Kueue that serves %s", kueueapi.SchemeGroupVersion)
	}
	if err != nil {
		return nil, explain(err, "LocalQueue")
	}

	shown := map[string]bool{}
	for _, local := range s.localQueues {
		parent := string(local.Spec.ClusterQueue)
		if name == parent || (all || local.Namespace == c.namespace) && (name == "" || name == local.Name) {
			shown[parent] = true
		}
	}
	var parents kueueapi.ClusterQueueList
	if err := c.List(ctx, &parents); err != nil && !apierrors.IsForbidden(err) {
		return nil, explain(err, "ClusterQueue")
	}
	for i, parent := range parents.Items {
		s.clusterQueues[parent.Name] = &parents.Items[i]
		if name == parent.Name || all && name == "" {
			shown[parent.Name] = true
		}
	}
	s.shown = slices.Sorted(maps.Keys(shown))
	// A tenant may be allowed to read its own ClusterQueue by name.
	for _, parent := range s.shown {
		if s.clusterQueues[parent] != nil {
			continue
		}
		queue := &kueueapi.ClusterQueue{}
		switch err := c.Get(ctx, client.ObjectKey{Name: parent}, queue); {
		case err == nil:
			s.clusterQueues[parent] = queue
		case apierrors.IsForbidden(err):
			s.quotaHidden = true
		case !apierrors.IsNotFound(err):
			return nil, explain(err, "ClusterQueue")
		}
	}
	return s, nil
}

func (s *survey) readNamespace(ctx context.Context, c *cluster, namespace string) error {
	var locals kueueapi.LocalQueueList
	var workloads kueueapi.WorkloadList
	for _, list := range []client.ObjectList{&locals, &workloads} {
		if err := c.List(ctx, list, client.InNamespace(namespace)); err != nil {
			return err
		}
	}
	s.onlyNamespace, s.localQueues, s.workloads = namespace, locals.Items, workloads.Items
	return nil
}

// clusterQueueOf names the ClusterQueue in which a Workload runs or waits, or "" if its LocalQueue does not exist.
func (s *survey) clusterQueueOf(workload *kueueapi.Workload) string {
	var parent kueueapi.ClusterQueueReference
	if admission := workload.Status.Admission; admission != nil {
		parent = admission.ClusterQueue
	}
	for i := range s.localQueues {
		if local := &s.localQueues[i]; local.Namespace == workload.Namespace && local.Name == string(workload.Spec.QueueName) {
			parent = cmp.Or(parent, local.Spec.ClusterQueue)
		}
	}
	return string(parent)
}
