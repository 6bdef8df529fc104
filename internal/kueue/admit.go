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
)

// Request is what a resource needs in order to start.
type Request struct {
	// Resource is the owner, whose labels and annotations name the queue, the priority and more.
	Resource client.Object
	PodSets  []PodSet
}

// Admit asks for quota, and reports whether pods may start: because the base Workload is admitted, or
// because the resource needs none. Otherwise the Admitted and Ready conditions say why not.
// Call it only while the resource has no pod; it keeps a waiting Workload in step with the request.
// It tries the pods in a dry run, and returns a *dryrun.Error if that fails.
func (c *Claim) Admit(ctx context.Context, request Request) (bool, error) {
	if c.Queued() && c.view != nil && (c.base == nil || over(c.base)) {
		if released, err := c.Release(ctx); err != nil || !released {
			return false, err
		}
	}
	if QueueName(request.Resource) == "" {
		return c.admitUnqueued(ctx, request.PodSets)
	}
	samples, hash, err := c.samples(request.PodSets, withQuotaGate)
	if err != nil {
		return false, err
	}
	wanted, blocked, err := c.wanted(ctx, request, samples, hash)
	switch {
	case err != nil:
		return false, err
	case blocked != nil:
		return false, c.block(ctx, blocked)
	case c.base == nil:
		return false, c.create(ctx, wanted)
	case c.uncached:
		return false, nil
	case wanted != nil:
		return false, c.update(ctx, wanted)
	case runnable(c.base):
		// An earlier pass may have deleted it and lost its status write. If so, the watch is about to tell.
		if live, err := c.liveBase(ctx); live == nil || !runnable(live) {
			return false, err
		}
		return c.confirmSize(ctx, samples, hash)
	}
	if _, err := c.Yield(ctx); err != nil {
		return false, err
	}
	return false, c.explainWait(ctx)
}

// wanted returns the Workload that should exist, or nil if the base is just that, or what stands in its way.
func (c *Claim) wanted(ctx context.Context, request Request, samples []sample, hash string) (*kueueapi.Workload, *obstacle, error) {
	if err := c.dropStaleForeign(ctx, request.Resource); err != nil {
		return nil, nil, err
	}
	if blocked := c.setupObstacle(); blocked != nil {
		return nil, blocked, nil
	}
	wanted, err := Build(request.Resource, c.Owner.Kind, *c.Run, request.PodSets)
	if err != nil {
		return nil, &obstacle{stoker.ReasonInvalidKueueLabel, fmt.Sprintf("Correct %v.", err)}, nil
	}
	if c.base != nil && c.base.Annotations[stoker.SpecHashAnnotation] == wanted.Annotations[stoker.SpecHashAnnotation] {
		switch sizedFor := c.base.Annotations[sizedAnnotation]; {
		case sizedFor == hash || reserved(c.base):
			return nil, nil, nil // It is checked when it is about to be used.
		case sizedFor == "":
			// Format 1 made it, or a full ResourceQuota hid the pods' size. It is rewritten only if it is too small.
			if sizes, blocked, err := c.measureAll(ctx, samples); blocked != nil || err != nil || c.outgrown(sizes) == "" {
				return nil, blocked, err
			}
		}
	}
	if blocked, err := c.resolvePriority(ctx, &wanted.Spec); blocked != nil || err != nil {
		return nil, blocked, err
	}
	blocked, err := c.resize(ctx, wanted, samples, hash)
	return wanted, blocked, err
}

func (c *Claim) create(ctx context.Context, workload *kueueapi.Workload) error {
	err := c.Client.Create(ctx, workload)
	switch {
	case err == nil:
		c.base, c.uncached = workload, true
		c.enqueued(workload)
		c.repeatInReady()
		return nil
	case apierrors.IsAlreadyExists(err):
		// Either the informer is about to deliver it, or its predecessor is about to go. Both wake us.
		c.Report.NotReady(stoker.ReasonWaitingForQuota, fmt.Sprintf("Waiting for Workload %s.", workload.Name))
		return c.confirm(ctx)
	case apierror.KindGone(err):
		// The informers stay silent about a CRD that comes back.
		c.probeAgain(stoker.ReasonKueueNotInstalled)
		return c.block(ctx, notInstalled(workloadKind.Kind))
	case apierror.Refused(err):
		c.wait(stoker.ReasonWorkloadRefused, fmt.Sprintf("The API server refused Workload %s: %v", workload.Name, err))
	}
	return c.failed("creating", workload.Name, err)
}

// update changes a waiting Workload in place, so that it keeps its place in the queue. A reservation
// freezes the spec, so then the Workload goes, and the next pass makes another.
func (c *Claim) update(ctx context.Context, wanted *kueueapi.Workload) error {
	if revoked(c.base) && reserved(c.base) {
		_, err := c.Yield(ctx)
		return err
	}
	// Kueue lets nobody add an admission gate to an existing Workload.
	gatedBy := wanted.Annotations[constants.AdmissionGatedByAnnotation]
	if !reserved(c.base) && (gatedBy == "" || c.base.Annotations[constants.AdmissionGatedByAnnotation] != "") {
		changed := c.base.DeepCopy()
		wanted.Spec.Active, wanted.Spec.PreemptionGates = changed.Spec.Active, changed.Spec.PreemptionGates
		changed.Spec = wanted.Spec
		maps.DeleteFunc(changed.Annotations, func(key, _ string) bool {
			return key == constants.AdmissionGatedByAnnotation || key == sizedAnnotation || strings.HasPrefix(key, jobconstants.ProvReqAnnotationPrefix)
		})
		for key, value := range wanted.Annotations {
			metav1.SetMetaDataAnnotation(&changed.ObjectMeta, key, value)
		}
		err := c.Client.Patch(ctx, changed, locked(c.base))
		if !apierror.Permanent(err) {
			return c.failed("updating", changed.Name, err)
		}
	}
	_, err := c.Release(ctx)
	return err
}

// wait says why the resource has no quota.
func (c *Claim) wait(reason, message string) {
	c.Report.Set(stoker.ConditionAdmitted, false, reason, message)
	c.repeatInReady()
}

func (c *Claim) repeatInReady() {
	why := c.Report.Condition(stoker.ConditionAdmitted)
	c.Report.NotReady(why.Reason, why.Message)
}
