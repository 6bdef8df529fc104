package pods

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/spark"
)

// +kubebuilder:rbac:groups="",resources=pods/resize,verbs=patch

// maxResizesPerReconcile keeps one large job from holding a worker. Each resize triggers the next reconcile.
const maxResizesPerReconcile = 100

// RaiseMemoryLimits gives the Spark container of each live pod at least this memory limit, and leaves its request alone.
// A pod that the API server refuses to resize keeps its limit, with a Warning.
func (s *Set) RaiseMemoryLimits(ctx context.Context, pods []*corev1.Pod, limit resource.Quantity) error {
	resized := 0
	for _, pod := range pods {
		name := spark.SparkContainer(pod)
		at := slices.IndexFunc(pod.Spec.Containers, func(container corev1.Container) bool { return container.Name == name })
		has, limited := pod.Spec.Containers[at].Resources.Limits[corev1.ResourceMemory]
		if !Live(pod) || !limited || has.Cmp(limit) >= 0 || pod.Annotations[stoker.ResizeRefusedAnnotation] != "" {
			continue
		}
		if resized++; resized > maxResizesPerReconcile {
			break
		}
		changed := pod.DeepCopy()
		changed.Spec.Containers[at].Resources.Limits[corev1.ResourceMemory] = limit
		events.Log(ctx, "Raising a pod's memory limit", pod)
		err := s.client.SubResource("resize").Patch(ctx, changed, client.StrategicMergeFrom(pod, client.MergeFromWithOptimisticLock{}))
		if apierror.Refused(err) {
			s.report.Notify(corev1.EventTypeWarning, stoker.EventResizeRefused, pod.Labels[stoker.SubmissionIDLabel], fmt.Sprintf(
				"Pod %s keeps a memory limit of %s, and not the %s of memoryLimit; use memoryOverhead if it needs more. "+
					"The API server refused to resize it: %v", pod.Name, has.String(), limit.String(), err))
		}
		switch {
		case err == nil:
			s.replace(pod, changed)
		case apierror.Permanent(err):
			_, err = s.annotate(ctx, pod, map[string]string{stoker.ResizeRefusedAnnotation: "true"})
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("raising the memory limit of pod %s: %w", pod.Name, err)
		}
	}
	return nil
}
