package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/parallel"
)

// One call deletes at most this many pods, so that a large job does not hold a worker. Gated pods hold no
// quota, so they come last, and in smaller numbers: a preemptor waits for the call to return.
const (
	maxDeletions      = 256
	maxGatedDeletions = 16
)

// Mode is how Stop stops pods.
type Mode int

const (
	// Terminate deletes the pods, with their grace period. An executor that would only drain in that time gets a short one.
	Terminate Mode = iota
	// Drain deletes executors whose driver runs on. They are marked first, so that their exit does not count as a failure.
	Drain
	// KeepLogs has the kubelet stop the containers that are left, and keeps the pods.
	KeepLogs
)

// Stop is the one way to stop pods. It never forces, and may leave some for the next reconcile, which it asks for.
// A deletion that the API server refuses holds up no other and is no error here: see ReportRefusal.
func (s *Set) Stop(ctx context.Context, mode Mode, reason string, pods ...*corev1.Pod) error {
	if len(pods) == 0 {
		return nil
	}
	ctx = events.WithReason(ctx, reason)
	if mode == KeepLogs {
		return parallel.Each(s.source.ParallelWrites, pods, func(_ int, pod *corev1.Pod) error { return s.stopSidecars(ctx, pod) })
	}
	marked := make([]*corev1.Pod, len(pods))
	markErr := parallel.Each(s.source.ParallelWrites, pods, func(i int, pod *corev1.Pod) (err error) {
		if mode == Drain {
			pod, err = s.MarkStopped(ctx, pod, reason)
		} else {
			pod, err = s.NoteStop(ctx, pod)
		}
		if err == nil {
			marked[i] = pod
		}
		return err
	})
	var released, gated []*corev1.Pod
	for _, pod := range marked {
		switch {
		case pod == nil:
		case Deleted(pod) && !s.graceTooLong(pod):
		case AwaitsQuota(pod):
			gated = append(gated, pod)
		default:
			released = append(released, pod)
		}
	}
	return errors.Join(markErr, s.deleteUpTo(ctx, mode, maxDeletions, released), s.deleteUpTo(ctx, mode, maxGatedDeletions, gated))
}

func (s *Set) deleteUpTo(ctx context.Context, mode Mode, most int, pods []*corev1.Pod) error {
	var failure error
	for batch := range slices.Chunk(pods, max(1, s.source.ParallelWrites)) {
		if most <= 0 {
			s.report.RequeueAt(s.report.Now.Add(time.Second))
			break
		}
		for _, err := range s.deleteAtOnce(ctx, mode, batch) {
			// A lasting refusal is not counted, or the same pods would use up every call.
			if !apierror.Permanent(err) {
				most--
			}
			if !apierror.Refused(err) {
				failure = cmp.Or(failure, err)
			} else {
				s.refusal = cmp.Or(s.refusal, err)
			}
		}
	}
	return cmp.Or(failure, ctx.Err())
}

func (s *Set) deleteAtOnce(ctx context.Context, mode Mode, pods []*corev1.Pod) []error {
	errs := make([]error, len(pods))
	_ = parallel.Each(len(pods), pods, func(i int, pod *corev1.Pod) error { // errs has every error.
		errs[i] = s.deleteOne(ctx, mode, pod)
		return nil
	})
	return errs
}

func (s *Set) deleteOne(ctx context.Context, mode Mode, pod *corev1.Pod) error {
	options := &client.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}
	if slices.Contains(pod.Finalizers, stoker.OutcomeFinalizer) {
		// Once the pod is deleted, an exit with 0 on SIGTERM looks the same as a success that came just before.
		options.Preconditions.ResourceVersion = &pod.ResourceVersion
	}
	if s.graceTooLong(pod) {
		options.GracePeriodSeconds = new(s.maxGraceSeconds())
	}
	if mode == Terminate && onlyDrains(pod) {
		grace := cmp.Or(options.GracePeriodSeconds, pod.Spec.TerminationGracePeriodSeconds, new(int64(undrainedGraceSeconds)))
		options.GracePeriodSeconds = new(min(*grace, undrainedGraceSeconds))
	}
	if err := s.client.Delete(ctx, pod, options); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting pod %s: %w", pod.Name, err)
	}
	events.Log(ctx, "Deleted a pod", pod)
	return nil
}

// undrainedGraceSeconds lets an executor exit in good order when its driver tells it to. It cannot be 0, which reads as stopped.
const undrainedGraceSeconds = 5

// onlyDrains reports whether a pod would spend its grace period on nothing but draining. A sidecar may need it for something else.
func onlyDrains(pod *corev1.Pod) bool {
	nativeSidecar := func(container corev1.Container) bool { return container.RestartPolicy != nil }
	return pod.Annotations[stoker.DrainsAnnotation] != "" && Live(pod) &&
		len(pod.Spec.Containers) == 1 && !slices.ContainsFunc(pod.Spec.InitContainers, nativeSidecar)
}

// CapGrace lowers the grace period of a pod that will run under quota to MaxGrace. That must happen before anybody
// deletes the pod: a kubelet that has begun to stop it does not heed a shorter one.
func (s *Set) CapGrace(spec *corev1.PodSpec) {
	if s.exceedsMaxGrace(spec.TerminationGracePeriodSeconds) {
		spec.TerminationGracePeriodSeconds = new(s.maxGraceSeconds())
		s.report.Notify(corev1.EventTypeWarning, stoker.EventFieldIgnored, "grace", fmt.Sprintf(
			"terminationGracePeriodSeconds: a pod under quota gets at most %s to stop", s.source.MaxGrace))
	}
}

// LimitGrace tells which pods have had their quota revoked.
func (s *Set) LimitGrace(revoked func(*corev1.Pod) bool) { s.revoked = revoked }

// ShortenGrace applies MaxGrace to the pods that were already stopping, with a longer grace period, when their quota was revoked.
func (s *Set) ShortenGrace(ctx context.Context) error {
	return s.Stop(ctx, Terminate, "GracePeriodTooLong", s.Where(func(pod *corev1.Pod) bool {
		return (Deleted(pod) || sidecarsStopping(pod)) && s.graceTooLong(pod) && s.revoked(pod)
	})...)
}

func (s *Set) maxGraceSeconds() int64 { return int64(math.Ceil(s.source.MaxGrace.Seconds())) }

func (s *Set) exceedsMaxGrace(seconds *int64) bool {
	return s.source.MaxGrace > 0 && ptr.Deref(seconds, 0) > s.maxGraceSeconds()
}

// graceTooLong reports whether a deletion must lower the grace period of a pod that CapGrace did not reach.
func (s *Set) graceTooLong(pod *corev1.Pod) bool {
	if !s.exceedsMaxGrace(cmp.Or(pod.DeletionGracePeriodSeconds, pod.Spec.TerminationGracePeriodSeconds)) || Stopped(pod) {
		return false
	}
	return !Deleted(pod) && pod.Annotations[stoker.WorkloadAnnotation] != "" || s.revoked(pod)
}

// ReportRefusal puts into status whether a deletion was refused in this reconcile, and returns that refusal so
// that it is retried. A reconcile that did not run to its end cannot tell that an earlier refusal has passed.
func (s *Set) ReportRefusal(ranToEnd bool) error {
	out := s.report
	if s.refusal == nil {
		if ranToEnd {
			out.Drop(stoker.ConditionDeletionRefused)
		}
		return nil
	}
	// The first message is kept: it can differ on each retry, and every status write triggers another reconcile.
	if !out.Is(stoker.ConditionDeletionRefused) {
		message := fmt.Sprintf("A pod cannot be stopped, and keeps any quota that it holds. The API server refused %v", s.refusal)
		out.Set(stoker.ConditionDeletionRefused, true, stoker.ReasonPodDeletionRefused, message)
		out.Warning(stoker.ReasonPodDeletionRefused, message)
	}
	if !out.Is(stoker.ConditionReady) && !out.Is(stoker.ConditionComplete) && !out.Is(stoker.ConditionFailed) &&
		out.Phase != stoker.PhaseDegraded {
		out.NotReady(stoker.ReasonPodDeletionRefused, out.Condition(stoker.ConditionDeletionRefused).Message)
	}
	return s.refusal
}
