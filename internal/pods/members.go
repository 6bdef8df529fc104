package pods

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
)

// members keeps the pods that belong to the owner by UID, oldest first: directly, through a driver, or through a StatefulSet.
func members(ref children.Owner, candidates []corev1.Pod) []*corev1.Pod {
	ours, owners := sets.New(ref.UID), sets.New[types.UID]()
	for i := range candidates {
		if ref.Controls(&candidates[i]) {
			ours.Insert(candidates[i].UID)
		}
		for _, reference := range candidates[i].OwnerReferences {
			owners.Insert(reference.UID)
		}
	}
	var found []*corev1.Pod
	for i := range candidates {
		pod := &candidates[i]
		owned := slices.ContainsFunc(pod.OwnerReferences, func(r metav1.OwnerReference) bool { return ours.Has(r.UID) })
		// The label covers an executor whose driver is gone, and a pod that was orphaned but still uses quota.
		labelled := pod.Labels[stoker.OwnerUIDLabel] == string(ref.UID) && (owners.Has(pod.UID) || !IsCopy(&pod.ObjectMeta))
		if owned || labelled {
			found = append(found, pod)
		}
	}
	slices.SortFunc(found, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(len(a.Name), len(b.Name)),
			cmp.Compare(a.Name, b.Name))
	})
	return found
}

// IsCopy reports whether a pod with Stoker's labels only took them from another, as with `kubectl debug --copy-to`.
// A copy has no owner reference. Nor has an orphan, but that still has the name that its labels were written for.
func IsCopy(pod *metav1.ObjectMeta) bool {
	if len(pod.OwnerReferences) > 0 {
		return false
	}
	if name := cmp.Or(pod.Annotations[stoker.PodNameAnnotation], pod.Labels[appsv1.StatefulSetPodNameLabel]); name != "" {
		return pod.Name != name
	}
	if pod.Labels[stoker.RoleLabel] == stoker.RoleExecutor {
		return !strings.HasSuffix(pod.Name, "-exec-"+pod.Labels[stoker.ExecutorIDLabel])
	}
	resource := pod.Labels[stoker.OwnerNameLabel]
	return pod.Name != resource+"-driver" && pod.Name != resource+"-server"
}

// Garbage returns the pods that the garbage collector would delete with their resource, one level of ownership at a time.
// Deleting them at once frees the quota sooner. A driver that was orphaned is spared, with its executors.
func (s *Set) Garbage() []*corev1.Pod {
	orphans := sets.New[types.UID]()
	for _, pod := range s.All() {
		if len(pod.OwnerReferences) == 0 {
			orphans.Insert(pod.UID)
		}
	}
	return s.Where(func(pod *corev1.Pod) bool {
		controller := metav1.GetControllerOfNoCopy(pod)
		return !Deleted(pod) && controller != nil &&
			(controller.UID == s.owner.UID || controller.Kind == "Pod" && !orphans.Has(controller.UID))
	})
}
