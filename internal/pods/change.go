package pods

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/events"
)

// NoteStop records on a driver that is being deleted, or is about to be, since when. Only that tells an
// exit with 0 on the signal from a success. It returns the pod's latest version.
func (s *Set) NoteStop(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	return s.annotate(ctx, pod, s.stopNote(pod))
}

func (s *Set) stopNote(pod *corev1.Pod) map[string]string {
	_, noted := notedStop(pod)
	if noted || Stopped(pod) || pod.Spec.NodeName == "" || !slices.Contains(pod.Finalizers, stoker.OutcomeFinalizer) {
		return nil
	}
	at := s.report.Now
	if Deleted(pod) {
		at = DeletionRequested(pod)
	}
	return map[string]string{stoker.ToldToStopAnnotation: at.UTC().Format(time.RFC3339)}
}

// MarkStopped records on a pod why Stoker is about to delete it, so that however it exits, that is not taken
// for its own doing. It returns the pod's latest version.
func (s *Set) MarkStopped(ctx context.Context, pod *corev1.Pod, reason string) (*corev1.Pod, error) {
	if _, marked := pod.Annotations[stoker.StoppedAnnotation]; marked || !Live(pod) {
		return pod, nil
	}
	return s.annotate(ctx, pod, labels.Merge(s.stopNote(pod), labels.Set{stoker.StoppedAnnotation: reason}))
}

func (s *Set) annotate(ctx context.Context, pod *corev1.Pod, annotations map[string]string) (*corev1.Pod, error) {
	if len(annotations) == 0 {
		return pod, nil
	}
	changed := pod
	err := s.Patch(ctx, pod, func(pod *corev1.Pod) { pod.Annotations, changed = labels.Merge(pod.Annotations, annotations), pod })
	if apierror.Refused(err) && !apierror.Denied(err) {
		return pod, nil // A webhook that is down must not keep the pod running.
	}
	return changed, err
}

// SidecarsOverdue reports whether a container has outlived Spark, which ended at the given time, by SidecarGrace.
func (s *Set) SidecarsOverdue(pod *corev1.Pod, sparkEnded time.Time) bool {
	lingers := slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool {
		return ContainerState(pod, container.Name).Terminated == nil
	})
	return lingers && s.report.DueOrRequeue(sparkEnded.Add(s.source.SidecarGrace))
}

// stopSidecars sets a deadline that has passed. Unlike deleting the pod, that keeps the logs.
func (s *Set) stopSidecars(ctx context.Context, pod *corev1.Pod) error {
	if !Live(pod) || sidecarsStopping(pod) {
		return nil
	}
	events.Log(ctx, "Stopping a pod's sidecars", pod)
	return s.Patch(ctx, pod, func(pod *corev1.Pod) { pod.Spec.ActiveDeadlineSeconds = new(int64(1)) })
}

func sidecarsStopping(pod *corev1.Pod) bool { return ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0) == 1 }

// RemoveFinalizer removes the finalizer that kept a driver until its outcome was saved.
func (s *Set) RemoveFinalizer(ctx context.Context, pod *corev1.Pod) error {
	if !slices.Contains(pod.Finalizers, stoker.OutcomeFinalizer) {
		return nil
	}
	return s.Patch(ctx, pod, func(pod *corev1.Pod) { controllerutil.RemoveFinalizer(pod, stoker.OutcomeFinalizer) })
}

// Relabel gives a pod the labels that bring it into the cache and lead back to its owner, and any further ones, if
// another operator made it or somebody removed them. A driver that is not deleted yet may also get the outcome finalizer.
func (s *Set) Relabel(ctx context.Context, pod *corev1.Pod, further labels.Set, protect bool) error {
	wanted := labels.Merge(s.owner.Labels(), labels.Merge(further, labels.Set{stoker.LaunchedLabel: "true"}))
	protect = protect && !Deleted(pod) && !slices.Contains(pod.Finalizers, stoker.OutcomeFinalizer)
	if !protect && labels.ValidatedSetSelector(wanted).Matches(labels.Set(pod.Labels)) {
		return nil
	}
	return s.Patch(ctx, pod, func(pod *corev1.Pod) {
		if pod.Labels = labels.Merge(pod.Labels, wanted); protect {
			pod.Finalizers = append(pod.Finalizers, stoker.OutcomeFinalizer)
		}
	})
}

// Patch changes a pod, provided that it is still as this reconcile saw it. The Set then holds the result.
func (s *Set) Patch(ctx context.Context, pod *corev1.Pod, change func(*corev1.Pod)) error {
	changed := pod.DeepCopy()
	change(changed)
	if err := s.client.Patch(ctx, changed, client.MergeFromWithOptions(pod, client.MergeFromWithOptimisticLock{})); err != nil {
		if client.IgnoreNotFound(err) == nil {
			return nil
		}
		return fmt.Errorf("patching pod %s: %w", pod.Name, err)
	}
	s.replace(pod, changed)
	return nil
}

func (s *Set) replace(pod, changed *corev1.Pod) {
	s.patching.Lock()
	defer s.patching.Unlock()
	if i := slices.Index(s.items, pod); i >= 0 {
		s.items[i] = changed
	}
}
