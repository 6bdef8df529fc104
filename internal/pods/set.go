// Package pods observes and stops the pods of one resource.
package pods

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/events"
)

// Options are the operator's settings for stopping pods.
type Options struct {
	// LostAfter is how long past its grace period a terminating pod holds quota.
	LostAfter time.Duration
	// MaxGrace caps the grace period of a pod under quota. Zero is no cap.
	MaxGrace time.Duration
	// SidecarGrace is how long sidecars may outlive the Spark container.
	SidecarGrace time.Duration
	// ParallelWrites is how many pods are changed or deleted at once.
	ParallelWrites int
}

// Source is where a Set comes from.
type Source struct {
	Options
	// Client reads from the cache, and APIReader from the API server.
	Client    client.Client
	APIReader client.Reader
	// Selector finds the owner's pods in a live list.
	Selector client.MatchingLabels
}

// Set is one reconcile's view of a resource's pods. The pods are shared with the cache: never change them.
type Set struct {
	client client.Client
	source Source
	owner  children.Owner
	report *events.Report
	items  []*corev1.Pod
	// patching lets Patch be called in parallel.
	patching sync.Mutex
	// named are the cached pods of any resource that had the owner's name.
	named     []corev1.Pod
	expected  []string
	confirmed bool
	// revoked tells the pods whose quota Kueue has taken back.
	revoked func(*corev1.Pod) bool
	// refusal is the first deletion that the API server refused.
	refusal error
}

// NewSet picks the owner's pods from those that carry its name.
func NewSet(source Source, ref children.Owner, out *events.Report, candidates []corev1.Pod) *Set {
	return &Set{
		client: source.Client, source: source, owner: ref, report: out, items: members(ref, candidates), named: candidates,
		revoked: func(*corev1.Pod) bool { return false },
	}
}

// All returns the pods, oldest first.
func (s *Set) All() []*corev1.Pod { return s.items }

// Where returns the pods that match, oldest first.
func (s *Set) Where(matches func(*corev1.Pod) bool) []*corev1.Pod {
	var found []*corev1.Pod
	for _, pod := range s.items {
		if matches(pod) {
			found = append(found, pod)
		}
	}
	return found
}

// WithRole returns the pods whose spark-role label has that value, oldest first.
func (s *Set) WithRole(role string) []*corev1.Pod {
	return s.Where(func(pod *corev1.Pod) bool { return pod.Labels[stoker.RoleLabel] == role })
}

// Expect names pods that Confirm also looks up one by one, so that one that lost its labels is still found.
func (s *Set) Expect(names ...string) { s.expected = append(s.expected, names...) }

// Confirm replaces the cached view with a live one, once per reconcile. Call it before acting on a pod's absence.
func (s *Set) Confirm(ctx context.Context) error {
	if s.confirmed {
		return nil
	}
	var live corev1.PodList
	if err := s.source.APIReader.List(ctx, &live, client.InNamespace(s.owner.Namespace), s.source.Selector); err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	for _, name := range sets.List(sets.New(s.expected...).Delete("")) {
		if slices.ContainsFunc(live.Items, func(pod corev1.Pod) bool { return pod.Name == name }) {
			continue
		}
		pod, err := s.Lookup(ctx, name)
		if err != nil {
			return err
		}
		if pod != nil {
			live.Items = append(live.Items, *pod)
		}
	}
	s.items, s.confirmed = members(s.owner, live.Items), true
	return nil
}

// Confirmed reports whether the pods were read from the API server.
func (s *Set) Confirmed() bool { return s.confirmed }

// Lookup reads one pod of the owner's namespace live. It returns nil if there is none.
func (s *Set) Lookup(ctx context.Context, name string) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	err := s.source.APIReader.Get(ctx, types.NamespacedName{Namespace: s.owner.Namespace, Name: name}, pod)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading pod %s: %w", name, err)
	}
	return pod, nil
}

// FreedQuota reports whether a pod no longer holds quota: it has stopped, or is stuck terminating on a lost node.
func (s *Set) FreedQuota(pod *corev1.Pod) bool {
	if Stopped(pod) {
		return true
	}
	if !s.lost(pod) {
		return false
	}
	s.report.Notify(corev1.EventTypeWarning, stoker.EventPodLost, string(pod.UID), fmt.Sprintf(
		"Pod %s is still terminating on node %s, %s past its grace period, and no longer holds quota. "+
			"If the node is gone, delete the Node or force-delete the pod.",
		pod.Name, pod.Spec.NodeName, s.source.LostAfter))
	return true
}

// AllFreedQuota reports whether no pod holds quota any more. A yes is confirmed by a live read.
// Gated pods do not count, so the caller must not lift a gate afterwards.
func (s *Set) AllFreedQuota(ctx context.Context) (bool, error) {
	return s.TheseFreedQuota(ctx, func(*corev1.Pod) bool { return true })
}

// TheseFreedQuota is AllFreedQuota for the pods that match.
func (s *Set) TheseFreedQuota(ctx context.Context, matches func(*corev1.Pod) bool) (bool, error) {
	return s.confirmedThat(ctx, func() bool {
		return !slices.ContainsFunc(s.items, func(pod *corev1.Pod) bool { return matches(pod) && !s.FreedQuota(pod) && !AwaitsQuota(pod) })
	})
}

// Remaining returns the pods that stand in the way of a new start. That is all of them, except executors
// stuck terminating: their names are never used again, and without their driver they do no work.
func (s *Set) Remaining() []*corev1.Pod {
	return s.Where(func(pod *corev1.Pod) bool {
		return pod.Labels[stoker.RoleLabel] != stoker.RoleExecutor || !s.lost(pod)
	})
}

// LeftoverWithName returns a pod that a deleted resource of the same name has left, and whose name a new start needs.
func (s *Set) LeftoverWithName(nameNeeded func(*corev1.Pod) bool) *corev1.Pod {
	for i := range s.named {
		pod := &s.named[i]
		going := Deleted(pod) || metav1.GetControllerOfNoCopy(pod) != nil
		if uid := pod.Labels[stoker.OwnerUIDLabel]; uid != "" && uid != string(s.owner.UID) && going && nameNeeded(pod) {
			return pod
		}
	}
	return nil
}

// AllGone reports whether no pod is Remaining. A yes is confirmed by a live read.
func (s *Set) AllGone(ctx context.Context) (bool, error) {
	return s.confirmedThat(ctx, func() bool { return len(s.Remaining()) == 0 })
}

func (s *Set) lost(pod *corev1.Pod) bool {
	// A grace period of centuries overflows in the API server, and can give a deletion timestamp in the past.
	return Deleted(pod) && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) <= math.MaxInt32 &&
		s.report.DueOrRequeue(pod.DeletionTimestamp.Add(s.source.LostAfter))
}

// confirmedThat reports whether something holds of the pods. A yes is confirmed by a live read.
func (s *Set) confirmedThat(ctx context.Context, holds func() bool) (bool, error) {
	if !holds() {
		return false, nil
	}
	if err := s.Confirm(ctx); err != nil {
		return false, err
	}
	return holds(), nil
}
