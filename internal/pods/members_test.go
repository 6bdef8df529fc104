package pods

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
)

func TestMembersTellAnOrphanFromACopy(t *testing.T) {
	ref := children.Owner{NamespacedName: types.NamespacedName{Name: "pi"}, UID: "pi-uid"}
	executor := labels.Set{stoker.RoleLabel: stoker.RoleExecutor, stoker.ExecutorIDLabel: "1"}
	worker := labels.Set{appsv1.StatefulSetPodNameLabel: "pi-worker-0"}
	custom := labels.Set{stoker.PodNameAnnotation: "custom"}
	for _, c := range []struct {
		name                string
		labels, annotations labels.Set
		ownsExecutor, want  bool
	}{
		{name: "pi-driver", want: true},
		{name: "pi-server", want: true},
		{name: "pi-driver-debug"},
		{name: "custom", annotations: custom, want: true},
		{name: "custom-debug", annotations: custom},
		{name: "custom-without-the-annotation", ownsExecutor: true, want: true},
		{name: "pi-exec-1", labels: executor, want: true},
		{name: "pi-exec-1-debug", labels: executor},
		{name: "pi-worker-0", labels: worker, want: true},
		{name: "pi-worker-0-debug", labels: worker},
	} {
		candidates := []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{
			Name: c.name, UID: "pod-uid", Labels: labels.Merge(ref.Labels(), c.labels), Annotations: c.annotations,
		}}}
		if c.ownsExecutor {
			candidates = append(candidates,
				corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{UID: "pod-uid"}}}})
		}
		if got := len(members(ref, candidates)) == 1; got != c.want {
			t.Errorf("%s: member is %t, want %t", c.name, got, c.want)
		}
	}
}
