package kueue

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/pods"
)

// Resource is the owner of some Workloads, as one reconcile sees it.
type Resource struct {
	// Client reads from the cache, and APIReader from the API server.
	Client    client.Client
	APIReader client.Reader
	Owner     children.Owner
	// Run points at the counter that names the next base Workload. It advances only after Release is done.
	Run    *int32
	Report *events.Report
	Pods   *pods.Set
	Side   Side
	// SaveUsage writes status.usage, and nothing else, at once. It is nil for a resource that is gone.
	SaveUsage func(context.Context) error
}

// Workloads is one reconcile's view of a resource's Workloads. They are shared with the cache: never change them.
type Workloads struct {
	Resource
	options Options
	readers *Readers
	recent  recentDryRuns

	// cached are all of the resource's Workloads as the reconcile found them.
	cached []*kueueapi.Workload
	base   *kueueapi.Workload
	// uncached means that base came from a live read. The cache may yet show older versions of it, so
	// only what the informer delivers is put into status.
	uncached    bool
	createdBase bool
	// floor is the floor Workload that saved status names, and spentFloors are any others.
	floor       *kueueapi.Workload
	spentFloors []*kueueapi.Workload
	// bursts are keyed by the UID of their pod.
	bursts map[types.UID]*kueueapi.Workload
	// askedForBurst says that this reconcile has created one, which bursts lacks.
	askedForBurst bool
	// spent are the base Workloads of earlier runs.
	spent []*kueueapi.Workload
	// foreign are the Workloads that Kueue's own Spark integration made.
	foreign []*metav1.PartialObjectMetadata
	// saved is the status that the reconcile began with.
	saved stoker.KueueStatus
	// usageUnsaved says that this reconcile has counted an admission as ended, and could not save that yet.
	usageUnsaved bool
	// queuedByPolicy says that the queue is a policy's default, which Kueue cannot see on the resource.
	queuedByPolicy bool
	results        []Result
}

// List returns the cached Workloads that were made for any resource of this kind and name.
func (k *Client) List(ctx context.Context, ref children.Owner) ([]kueueapi.Workload, error) {
	readers := k.readers.Load()
	if readers == nil {
		return nil, nil
	}
	var list kueueapi.WorkloadList
	if err := readers.Own.List(ctx, &list, ref.Children()...); err != nil {
		return nil, fmt.Errorf("listing Workloads: %w", err)
	}
	return list.Items, nil
}

// Open picks the resource's Workloads from the candidates, and brings status and timeline up to date with the base.
func (k *Client) Open(ctx context.Context, resource Resource, candidates []kueueapi.Workload) (*Workloads, error) {
	w := &Workloads{Resource: resource, options: k.Options, readers: k.readers.Load(), recent: k.recent,
		bursts: map[types.UID]*kueueapi.Workload{}}
	if status := w.Report.Kueue; status != nil {
		w.saved = *status
		w.saved.Floor = status.Floor.DeepCopy()
	}
	for i := range candidates {
		workload := &candidates[i]
		if w.mayAdopt(workload) {
			var err error
			if workload, err = w.adopt(ctx, workload); err != nil {
				return nil, err
			}
		}
		if !w.owns(workload) {
			continue
		}
		switch w.cached = append(w.cached, workload); {
		case isBurst(workload):
			w.bursts[podUID(workload)] = workload
		case w.isFloor(workload):
			w.floor = workload
		case workload.Labels[stoker.GrantLabel] == stoker.GrantFloor:
			w.spentFloors = append(w.spentFloors, workload)
		case w.isBase(workload):
			w.base = workload
		default:
			w.spent = append(w.spent, workload)
		}
	}
	if w.base != nil && !w.baseInStatus() {
		// Status does not record this Workload, and the cache may still hold a deleted one. Check before adopting it.
		if live, err := w.reread(ctx, w.base); err != nil {
			return nil, err
		} else if live == nil {
			w.base = nil
		}
	}
	if w.base == nil && w.baseInStatus() {
		if err := w.lookUp(ctx, w.saved.Workload); err != nil {
			return nil, err
		}
	}
	foreign, err := k.foreign(ctx, w.Owner)
	if err != nil {
		return nil, err
	}
	w.foreign = slices.DeleteFunc(foreign, func(workload *metav1.PartialObjectMetadata) bool {
		return !w.Owner.Controls(workload) || workload.UID == w.saved.WorkloadUID
	})
	if w.base != nil && !w.uncached {
		w.syncStatus()
		w.noticeSecondGate()
		w.countFinished(w.base)
	}
	w.countFinished(w.floor)
	if w.Unreadable() {
		w.warn(notInstalled(workloadKind.Kind))
	}
	w.Pods.LimitGrace(w.quotaRevoked)
	return w, w.countPreemptions(ctx)
}

func (w *Workloads) owns(workload *kueueapi.Workload) bool {
	return w.Owner.Controls(workload) ||
		(metav1.GetControllerOfNoCopy(workload) == nil && workload.Labels[stoker.OwnerUIDLabel] == string(w.Owner.UID))
}

// baseInStatus reports whether status names a Workload that we have neither finished nor released.
func (w *Workloads) baseInStatus() bool { return w.Report.Kueue.HasWorkload() }

func (w *Workloads) isBase(workload *kueueapi.Workload) bool {
	if w.baseInStatus() {
		return workload.UID == w.Report.Kueue.WorkloadUID
	}
	// One that status does not name yet was made by a reconcile whose status write was lost.
	return workload.Name == w.nextBaseName() && workload.UID != w.saved.WorkloadUID
}

// lookUp confirms the absence of the base Workload with a live read.
func (w *Workloads) lookUp(ctx context.Context, name string) error {
	workload, err := w.get(ctx, name)
	if err != nil || workload == nil || !w.owns(workload) || !w.isBase(workload) {
		return err
	}
	w.base, w.uncached = workload, true
	return w.restoreLabels(ctx, workload)
}

// restoreLabels brings a Workload back into the cache if somebody removed the label that the informer selects by.
func (w *Workloads) restoreLabels(ctx context.Context, workload *kueueapi.Workload) error {
	if workload.Labels[stoker.OwnerKindLabel] != "" {
		return nil
	}
	return w.patch(ctx, workload, func(workload *kueueapi.Workload) {
		for key, value := range w.Owner.Labels() {
			metav1.SetMetaDataLabel(&workload.ObjectMeta, key, value)
		}
	})
}

func (w *Workloads) get(ctx context.Context, name string) (*kueueapi.Workload, error) {
	if w.readers == nil {
		return nil, nil
	}
	workload := &kueueapi.Workload{}
	err := w.APIReader.Get(ctx, types.NamespacedName{Namespace: w.Owner.Namespace, Name: name}, workload)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, w.failed("reading", name, err)
	}
	return workload, nil
}

// reread reads a cached Workload afresh. It returns nil if that is gone.
func (w *Workloads) reread(ctx context.Context, cached *kueueapi.Workload) (*kueueapi.Workload, error) {
	live, err := w.get(ctx, cached.Name)
	if live == nil || live.UID != cached.UID {
		return nil, err
	}
	return live, nil
}

// confirm makes sure that a base Workload whose status write was lost is not overlooked.
func (w *Workloads) confirm(ctx context.Context) error {
	if w.base != nil || w.baseInStatus() {
		return nil
	}
	if err := w.lookUp(ctx, w.nextBaseName()); err != nil || w.base == nil {
		return err
	}
	w.recordPending(w.base, Enqueued)
	return nil
}

// Queued reports whether the resource has a base Workload, or had one that vanished unasked.
func (w *Workloads) Queued() bool { return w.base != nil || w.baseInStatus() }

// CreatedBase reports whether this reconcile has created the base Workload.
func (w *Workloads) CreatedBase() bool { return w.createdBase }

// Stray reports whether status names a waiting base Workload that no pod was ever released on. It may be gone already.
func (w *Workloads) Stray() bool {
	bound := slices.ContainsFunc(w.Pods.All(), func(pod *corev1.Pod) bool { return boundTo(pod) != "" })
	return w.Queued() && w.Report.Kueue.State == stoker.WorkloadPending && !w.Report.Kueue.PodsGatedTwice && !bound
}

// MayCreatePods reports whether Place and Gate can be relied on: the resource needs no quota, or its base Workload is admitted.
func (w *Workloads) MayCreatePods() bool { return !w.Queued() || w.running() }

// Unreadable reports whether status names a Workload that cannot be read, because the cluster did not serve that
// kind when the operator started. Nothing is concluded from that: the pods run on, and no new one is released.
func (w *Workloads) Unreadable() bool { return w.readers == nil && w.baseInStatus() }

// quotaRevoked reports whether the pod stands between its Workload, or the base, and the return of their quota.
func (w *Workloads) quotaRevoked(pod *corev1.Pod) bool {
	lost := func(workload *kueueapi.Workload) bool {
		return workload != nil && (revoked(workload) || over(workload))
	}
	spent := slices.ContainsFunc(w.spent, func(workload *kueueapi.Workload) bool { return workload.Name == boundTo(pod) && lost(workload) })
	floor := lost(w.floor) && boundTo(pod) == w.floor.Name
	return lost(w.base) || lost(w.bursts[pod.UID]) || spent || floor || w.Revocation() != nil
}

// Revocation says why the pods that run on the base Workload must stop. It is nil if they need not, and
// for a resource that has no Workload.
func (w *Workloads) Revocation() *Revocation {
	switch {
	case !w.Queued() || w.Unreadable():
		return nil
	case w.base == nil || over(w.base):
		return &Revocation{Reason: stoker.ReasonWorkloadDeleted,
			Message: fmt.Sprintf("Workload %s was deleted or finished by someone else", w.Report.Kueue.Workload)}
	case w.Report.Kueue.PodsGatedTwice:
		return &Revocation{Reason: stoker.ReasonPodsGatedTwice, Message: w.secondGate().message}
	case w.Report.Kueue.State == stoker.WorkloadEvicted:
		return revocation(w.base, w.Report.Now).withAdvice(w.base)
	default:
		return nil
	}
}
