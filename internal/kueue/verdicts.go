package kueue

import (
	"context"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/digest"
)

// equivalenceIndex finds the base and floor Workloads that wait for quota by their equivalenceKey.
const equivalenceIndex = "stoker.equivalence"

func equivalenceIndexValues(object client.Object) []string {
	if workload := object.(*kueueapi.Workload); !isBurst(workload) && !reserved(workload) && !over(workload) {
		return []string{equivalenceKey(workload)}
	}
	return nil
}

func isBurst(workload *kueueapi.Workload) bool {
	return workload.Labels[stoker.GrantLabel] == stoker.GrantBurst
}

// equivalenceKey is the same for Workloads that a ClusterQueue treats alike. It has nothing that Kueue's own hash lacks,
// or a Workload that Kueue sets aside would not find the one that it was set aside for.
func equivalenceKey(workload *kueueapi.Workload) string {
	type podSet struct {
		Name      kueueapi.PodSetReference
		Count     int32
		Requests  corev1.ResourceList
		Placement corev1.PodSpec
		Topology  *kueueapi.PodSetTopologyRequest
	}
	var sets []podSet
	for i := range workload.Spec.PodSets {
		set := &workload.Spec.PodSets[i]
		spec := &set.Template.Spec
		sets = append(sets, podSet{set.Name, set.Count, podRequests(spec), corev1.PodSpec{
			NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations,
			RuntimeClassName: spec.RuntimeClassName,
		}, set.TopologyRequest})
	}
	shape, _ := digest.OfJSON(sets) // These types always encode.
	return fmt.Sprint(ptr.Deref(workload.Spec.Priority, 0), "/", shape)
}

// equivalenceClass is a group of Workloads of which Kueue tries only the first. It may span namespaces.
type equivalenceClass struct {
	queue kueueapi.ClusterQueueReference
	key   string
}

// verdict is what Kueue's scheduler wrote when it found no room for a Workload.
type verdict struct {
	message string
	// version is the resourceVersion of the Workload that it was seen on.
	version string
}

// isVerdict reports whether a message of Kueue's holds for a Workload's whole class. Such a message names only
// pod sets, resources and flavors, so it can be shown in any namespace.
func isVerdict(message string) bool {
	return strings.HasPrefix(message, noFlavorPrefix) && !strings.Contains(message, "workload(s)")
}

// verdicts keeps the latest verdict on each class. From 0.18 on, Kueue writes it on one Workload, and sets the others
// aside without a word. It goes on doing so after that one is deleted, so a verdict must outlive its Workload.
type verdicts struct {
	mu     sync.Mutex
	latest *lru.Cache
	// queues has the workQueue of each kind's controller.
	queues sync.Map
}

func newVerdicts() *verdicts {
	const classes = 4096
	return &verdicts{latest: lru.New(classes)}
}

// on returns the latest verdict on a class, or a zero one.
func (v *verdicts) on(class equivalenceClass) verdict {
	if v == nil {
		return verdict{}
	}
	found, _ := v.latest.Get(class)
	known, _ := found.(verdict)
	return known
}

// note takes in a Workload's QuotaReserved condition, and reports whether the rest of its class must be told. That is so
// only for the first verdict, and for one that changes whether they can ever fit. The words change whenever a job ends,
// and passing each change on would make draining a backlog quadratic.
func (v *verdicts) note(class equivalenceClass, workload *kueueapi.Workload) (news bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	known, message := v.on(class), currentMessage(workload)
	if order, err := resourceversion.CompareResourceVersion(workload.ResourceVersion, known.version); err == nil && order <= 0 {
		return false // An informer's first list comes in no particular order.
	}
	switch {
	case reserved(workload) && neverFits(known.message):
		v.latest.Remove(class)
	case !reserved(workload) && isVerdict(message):
		v.latest.Add(class, verdict{message, workload.ResourceVersion})
		return known.message == "" || neverFits(known.message) != neverFits(message)
	}
	return false
}

// noteVerdict records what Kueue has just written on a Workload, and returns the Workloads whose owners must be told.
func (v *Readers) noteVerdict(ctx context.Context, workload *kueueapi.Workload) ([]kueueapi.Workload, error) {
	if isBurst(workload) || over(workload) {
		return nil, nil
	}
	queue, err := v.localQueue(ctx, workload)
	if err != nil || queue == nil {
		return nil, err
	}
	class := equivalenceClass{queue.Spec.ClusterQueue, equivalenceKey(workload)}
	if !v.verdicts.note(class, workload) {
		return []kueueapi.Workload{*workload}, nil // Its owner's reconcile may have come before the note.
	}
	var alike kueueapi.WorkloadList
	if err := v.Own.List(ctx, &alike, client.MatchingFields{equivalenceIndex: class.key}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing equivalent Workloads: %w", err)
	}
	var members []kueueapi.Workload
	for i := range alike.Items {
		// If the queue cannot be read, a reconcile too many is better than one too few.
		if queue, err := v.localQueue(ctx, &alike.Items[i]); err != nil || queue != nil && queue.Spec.ClusterQueue == class.queue {
			members = append(members, alike.Items[i])
		}
	}
	return members, nil
}

// localQueue returns the cached LocalQueue that a Workload names, or nil if there is none.
func (v *Readers) localQueue(ctx context.Context, workload *kueueapi.Workload) (*kueueapi.LocalQueue, error) {
	return v.getLocalQueue(ctx, client.ObjectKey{Namespace: workload.Namespace, Name: string(workload.Spec.QueueName)})
}

func (v *Readers) getLocalQueue(ctx context.Context, key client.ObjectKey) (*kueueapi.LocalQueue, error) {
	queue := &kueueapi.LocalQueue{}
	if err := v.Own.Get(ctx, key, queue, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(fmt.Errorf("reading LocalQueue %s: %w", key.Name, err))
	}
	return queue, nil
}
