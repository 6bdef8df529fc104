package kueue

import (
	"context"
	"fmt"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/constants"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/policy"
)

// Request is what a resource needs in order to start.
type Request struct {
	// Resource is the owner, whose labels and annotations name the queue, the priority and more.
	Resource client.Object
	PodSets  []PodSet
	// Policies may have a default for the queue and the priority.
	Policies policy.Set
}

// Admit asks for quota, and reports whether pods may start: because the base Workload is admitted, or
// because the resource needs none. Otherwise the results say why not.
// Call it only while the resource has no pod; it keeps a waiting Workload in step with the request.
// It tries the pods in a dry run, and returns a *dryrun.Error if that fails.
func (w *Workloads) Admit(ctx context.Context, request Request) (bool, error) {
	if w.Queued() && w.readers != nil && (w.base == nil || over(w.base)) {
		if released, err := w.deleteBase(ctx); err != nil || !released {
			return false, err
		}
	}
	w.queuedByPolicy = QueueName(request.Resource) == ""
	switch unqueued := QueueFor(request.Resource, request.Policies) == ""; {
	case w.Side.Prebuilt != "":
		return w.admitPrebuilt(ctx, request.PodSets)
	case w.Side.Manager && unqueued:
		return false, w.block(ctx, managerNeedsQueue)
	case w.Side.Manager && len(w.spent) > 0:
		// Kueue deletes the job on the worker by its name, whichever of its Workloads has ended. So the last one goes first.
		return false, w.remove(ctx, w.spent...)
	case unqueued:
		w.queuedByPolicy = false
		return w.admitUnqueued(ctx, request.PodSets)
	}
	samples, hash, err := w.samples(request.PodSets)
	if err != nil {
		return false, err
	}
	wanted, blocked, err := w.wanted(ctx, request, samples, hash)
	switch {
	case err != nil:
		return false, err
	case blocked != nil:
		return false, w.block(ctx, blocked)
	case w.base == nil:
		return false, w.create(ctx, wanted)
	case w.uncached:
		return false, nil
	case wanted != nil:
		return false, w.update(ctx, wanted)
	case runnable(w.base):
		// An earlier reconcile may have deleted it and lost its status write. If so, the watch is about to tell.
		live, err := w.reread(ctx, w.base)
		if live == nil || !runnable(live) {
			return false, err
		}
		if hasReclaimed(live) {
			// The last attempt was paused, so this Workload has no floor to give the next.
			_, err := w.deleteBase(ctx)
			return false, err
		}
		return w.confirmSize(ctx, samples, hash)
	}
	if _, err := w.requeue(ctx); err != nil {
		return false, err
	}
	return false, w.explainWait(ctx)
}

// wanted returns the Workload that should exist, or nil if the base is just that, or what stands in its way.
func (w *Workloads) wanted(ctx context.Context, request Request, samples []sample, hash string) (*kueueapi.Workload, *obstacle, error) {
	if err := w.dropStaleForeign(ctx, request.Resource); err != nil {
		return nil, nil, err
	}
	if blocked := w.setupObstacle(); blocked != nil {
		return nil, blocked, nil
	}
	wanted, err := Build(WithDefaults(request.Resource, request.Policies, request.PodSets), w.Owner.Kind, *w.Run, request.PodSets)
	if err != nil {
		return nil, &obstacle{stoker.ReasonInvalidKueueLabel, fmt.Sprintf("Correct %v.", err)}, nil
	}
	if w.base != nil && w.base.Annotations[stoker.SpecHashAnnotation] == wanted.Annotations[stoker.SpecHashAnnotation] {
		switch sizedFor := w.base.Annotations[sizedAnnotation]; {
		case sizedFor == hash || reserved(w.base):
			return nil, nil, nil // It is checked when it is about to be used.
		case sizedFor == "":
			// Format 1 made it, or a full ResourceQuota hid the pods' size. It is rewritten only if it is too small.
			if sizes, blocked, err := w.measureAll(ctx, samples); blocked != nil || err != nil || w.outgrown(sizes) == "" {
				return nil, blocked, err
			}
		}
	}
	if blocked, err := w.resolvePriority(ctx, &wanted.Spec); blocked != nil || err != nil {
		return nil, blocked, err
	}
	blocked, err := w.resize(ctx, wanted, samples, hash)
	return wanted, blocked, err
}

func (w *Workloads) create(ctx context.Context, workload *kueueapi.Workload) error {
	err := w.Client.Create(ctx, workload)
	switch {
	case err == nil:
		w.base, w.uncached, w.createdBase = workload, true, true
		events.Log(ctx, "Created a Workload", workload)
		w.recordPending(workload, Enqueued)
		w.foundPending(workload, stoker.ReasonWaitingForQuota, "")
		return nil
	case apierrors.IsAlreadyExists(err):
		// Either the informer is about to deliver it, or its predecessor is about to go. Both trigger a reconcile.
		w.found(NotInQueue, stoker.ReasonWaitingForQuota, fmt.Sprintf("Waiting for Workload %s.", workload.Name))
		return w.confirm(ctx)
	case apierror.KindGone(err):
		// The informers stay silent about a CRD that comes back.
		w.probeAgain(stoker.ReasonKueueNotInstalled)
		return w.block(ctx, notInstalled(workloadKind.Kind))
	case apierror.Refused(err):
		w.found(NotInQueue, stoker.ReasonWorkloadRefused, refusedMessage(workload, err))
	}
	return w.failed("creating", workload.Name, err)
}

func refusedMessage(workload *kueueapi.Workload, err error) string {
	return fmt.Sprintf("The API server refused Workload %s: %v", workload.Name, err)
}

// update changes a waiting Workload in place, so that it keeps its place in the queue. A reservation
// freezes the spec, so then the Workload goes, and the next reconcile makes another.
func (w *Workloads) update(ctx context.Context, wanted *kueueapi.Workload) error {
	if revoked(w.base) && reserved(w.base) {
		_, err := w.requeue(ctx)
		return err
	}
	// Kueue lets nobody add an admission gate to an existing Workload.
	gatedBy := wanted.Annotations[constants.AdmissionGatedByAnnotation]
	if !reserved(w.base) && (gatedBy == "" || w.base.Annotations[constants.AdmissionGatedByAnnotation] != "") {
		changed := w.base.DeepCopy()
		wanted.Spec.Active, wanted.Spec.PreemptionGates = changed.Spec.Active, changed.Spec.PreemptionGates
		changed.Spec = wanted.Spec
		maps.DeleteFunc(changed.Annotations, func(key, _ string) bool {
			return key == constants.AdmissionGatedByAnnotation || key == sizedAnnotation ||
				strings.HasPrefix(key, jobconstants.ProvReqAnnotationPrefix)
		})
		for key, value := range wanted.Annotations {
			metav1.SetMetaDataAnnotation(&changed.ObjectMeta, key, value)
		}
		err := w.Client.Patch(ctx, changed, locked(w.base))
		if !apierror.Permanent(err) {
			return w.failed("updating", changed.Name, err)
		}
	}
	_, err := w.deleteBase(ctx)
	return err
}
