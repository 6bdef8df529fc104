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
	"github.com/stoker-operator/stoker/internal/owner"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/report"
)

// Holder is the resource that a Claim works for, as one pass sees it.
type Holder struct {
	// Client reads from the cache, and Live from the API server.
	Client client.Client
	Live   client.Reader
	Owner  owner.Ref
	// Run points at the counter in status that names the next base Workload. Advance it only once
	// Yield, Finish or Release has succeeded.
	Run    *int32
	Report *report.Report
	Pods   *pods.Set
}

// Claim is one pass's view of a resource's Workloads. They are shared with the cache: never change them.
type Claim struct {
	Holder
	options Options
	view    *View
	recent  recentDryRuns

	base *kueueapi.Workload
	// uncached means that base came from a live read. The cache may yet show older versions of it, so
	// only what the informer delivers is mirrored into status.
	uncached bool
	// bursts are keyed by the UID of their pod.
	bursts map[types.UID]*kueueapi.Workload
	// askedForBurst says that this pass has created one, which bursts lacks.
	askedForBurst bool
	// spent are the base Workloads of earlier runs.
	spent []*kueueapi.Workload
	// foreign are the Workloads that Kueue's own Spark integration made.
	foreign []*metav1.PartialObjectMetadata
	// saved is the status that the pass began with.
	saved stoker.KueueStatus
}

// Workloads returns the cached Workloads that were made for any resource of this kind and name.
func (l *Link) Workloads(ctx context.Context, ref owner.Ref) ([]kueueapi.Workload, error) {
	view := l.view.Load()
	if view == nil {
		return nil, nil
	}
	var list kueueapi.WorkloadList
	if err := view.Own.List(ctx, &list, ref.Children()...); err != nil {
		return nil, fmt.Errorf("listing Workloads: %w", err)
	}
	return list.Items, nil
}

// Open picks the holder's Workloads from the candidates, and brings status and timeline up to date with the base.
func (l *Link) Open(ctx context.Context, holder Holder, candidates []kueueapi.Workload) (*Claim, error) {
	c := &Claim{Holder: holder, options: l.Options, view: l.view.Load(), recent: l.recent, bursts: map[types.UID]*kueueapi.Workload{}}
	if status := c.Report.Kueue; status != nil {
		c.saved = *status
	}
	for i := range candidates {
		switch workload := &candidates[i]; {
		case !c.owns(workload):
		case workload.Labels[stoker.GrantLabel] == stoker.GrantBurst:
			c.bursts[podUID(workload)] = workload
		case c.isBase(workload):
			c.base = workload
		default:
			c.spent = append(c.spent, workload)
		}
	}
	if c.base != nil && !c.open() {
		// Status does not name it. A lagging cache may show one that went, as did its successor of the same name.
		if live, err := c.liveBase(ctx); err != nil {
			return nil, err
		} else if live == nil {
			c.base = nil
		}
	}
	if c.base == nil && c.open() {
		if err := c.lookUp(ctx, c.saved.Workload); err != nil {
			return nil, err
		}
	}
	foreign, err := l.foreign(ctx, c.Owner)
	if err != nil {
		return nil, err
	}
	c.foreign = slices.DeleteFunc(foreign, func(workload *metav1.PartialObjectMetadata) bool {
		return !c.Owner.Controls(workload) || workload.UID == c.saved.WorkloadUID
	})
	if c.base != nil && !c.uncached {
		c.mirror()
		c.noticeSecondGate()
	}
	if c.Blind() {
		c.warn(notInstalled(workloadKind.Kind))
	}
	c.Pods.LimitGrace(c.quotaRevoked)
	return c, nil
}

func (c *Claim) owns(workload *kueueapi.Workload) bool {
	return c.Owner.Controls(workload) || (metav1.GetControllerOfNoCopy(workload) == nil && workload.Labels[stoker.OwnerUIDLabel] == string(c.Owner.UID))
}

// open reports whether status names a Workload that we have neither finished nor released.
func (c *Claim) open() bool {
	status := c.Report.Kueue
	return status != nil && slices.Contains([]stoker.WorkloadState{stoker.WorkloadPending, stoker.WorkloadAdmitted, stoker.WorkloadEvicted}, status.State)
}

func (c *Claim) isBase(workload *kueueapi.Workload) bool {
	if c.open() {
		return workload.UID == c.Report.Kueue.WorkloadUID
	}
	// One that status does not name yet was made by a pass whose status write was lost.
	return workload.Name == baseName(c.Owner, *c.Run) && workload.UID != c.saved.WorkloadUID
}

// lookUp confirms the absence of the base Workload with a live read.
func (c *Claim) lookUp(ctx context.Context, name string) error {
	workload, err := c.get(ctx, name)
	if err != nil || workload == nil || !c.owns(workload) || !c.isBase(workload) {
		return err
	}
	c.base, c.uncached = workload, true
	if workload.Labels[stoker.OwnerKindLabel] != "" {
		return nil
	}
	// Somebody removed the label that the informer selects by.
	return c.patch(ctx, workload, func(workload *kueueapi.Workload) {
		for key, value := range c.Owner.Labels() {
			metav1.SetMetaDataLabel(&workload.ObjectMeta, key, value)
		}
	})
}

func (c *Claim) get(ctx context.Context, name string) (*kueueapi.Workload, error) {
	if c.view == nil {
		return nil, nil
	}
	workload := &kueueapi.Workload{}
	err := c.Live.Get(ctx, types.NamespacedName{Namespace: c.Owner.Namespace, Name: name}, workload)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, c.failed("reading", name, err)
	}
	return workload, nil
}

// liveBase reads the cached base Workload afresh. It returns nil if that is gone.
func (c *Claim) liveBase(ctx context.Context) (*kueueapi.Workload, error) {
	live, err := c.get(ctx, c.base.Name)
	if live == nil || live.UID != c.base.UID {
		return nil, err
	}
	return live, nil
}

// confirm makes sure that a base Workload whose status write was lost is not overlooked.
func (c *Claim) confirm(ctx context.Context) error {
	if c.base != nil || c.open() {
		return nil
	}
	if err := c.lookUp(ctx, baseName(c.Owner, *c.Run)); err != nil || c.base == nil {
		return err
	}
	c.enqueued(c.base)
	return nil
}

// Queued reports whether the resource has a base Workload, or had one that vanished unasked.
func (c *Claim) Queued() bool { return c.base != nil || c.open() }

// Blind reports whether status names a Workload that cannot be read, because the cluster did not serve that
// kind when the operator started. Nothing is concluded from that: the pods run on, and no new one is released.
func (c *Claim) Blind() bool { return c.view == nil && c.open() }

// quotaRevoked reports whether the pod stands between its Workload, or the base, and the return of their quota.
func (c *Claim) quotaRevoked(pod *corev1.Pod) bool {
	lost := func(workload *kueueapi.Workload) bool {
		return workload != nil && (revoked(workload) || over(workload))
	}
	spent := slices.ContainsFunc(c.spent, func(workload *kueueapi.Workload) bool { return workload.Name == boundTo(pod) && lost(workload) })
	return lost(c.base) || lost(c.bursts[pod.UID]) || spent || c.Revocation() != nil
}

// Revocation says why the pods that run on the base Workload must stop. It is nil if they need not, and
// for a resource that has no Workload.
func (c *Claim) Revocation() *Revocation {
	switch {
	case !c.Queued() || c.Blind():
		return nil
	case c.base == nil || over(c.base):
		return &Revocation{Reason: stoker.ReasonWorkloadDeleted, Message: fmt.Sprintf("Workload %s was deleted or finished by someone else", c.Report.Kueue.Workload)}
	case c.gatedTwice():
		return &Revocation{Reason: stoker.ReasonPodsGatedTwice, Message: c.secondGate().message}
	case c.Report.Kueue.State == stoker.WorkloadEvicted:
		return revocation(c.base, c.Report.Now)
	default:
		return nil
	}
}
