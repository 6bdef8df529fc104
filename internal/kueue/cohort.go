package kueue

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// cohort is the ClusterQueue that admitted a job, and the others with the same cohortName.
type cohort struct {
	own    *kueueapi.ClusterQueue
	others []*kueueapi.ClusterQueue
}

// readCohort returns nil if the ClusterQueue cannot be read.
func (v *Readers) readCohort(ctx context.Context, name kueueapi.ClusterQueueReference) (*cohort, error) {
	if slices.Contains(v.unserved, "ClusterQueue") {
		return nil, nil
	}
	found := &cohort{own: &kueueapi.ClusterQueue{}}
	if err := v.Own.Get(ctx, client.ObjectKey{Name: string(name)}, found.own, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(fmt.Errorf("reading ClusterQueue %s: %w", name, err))
	}
	if found.own.Spec.CohortName == "" {
		return found, nil
	}
	var queues kueueapi.ClusterQueueList
	if err := v.Own.List(ctx, &queues, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing ClusterQueues: %w", err)
	}
	for i := range queues.Items {
		if other := &queues.Items[i]; other.Spec.CohortName == found.own.Spec.CohortName && other.Name != found.own.Name {
			found.others = append(found.others, other)
		}
	}
	slices.SortFunc(found.others, func(a, b *kueueapi.ClusterQueue) int { return strings.Compare(a.Name, b.Name) })
	return found, nil
}

// quotas yields a ClusterQueue's quota for each flavor and resource.
func quotas(queue *kueueapi.ClusterQueue) iter.Seq2[kueueapi.ResourceFlavorReference, kueueapi.ResourceQuota] {
	return func(yield func(kueueapi.ResourceFlavorReference, kueueapi.ResourceQuota) bool) {
		for _, group := range queue.Spec.ResourceGroups {
			for _, flavor := range group.Flavors {
				for _, quota := range flavor.Resources {
					if !yield(flavor.Name, quota) {
						return
					}
				}
			}
		}
	}
}

func nominalQuota(queues ...*kueueapi.ClusterQueue) corev1.ResourceList {
	total := corev1.ResourceList{}
	for _, queue := range queues {
		for _, quota := range quotas(queue) {
			addTo(total, corev1.ResourceList{quota.Name: quota.NominalQuota})
		}
	}
	return total
}

// quota is what shares are measured against: the queue's nominal quota, or the cohort's for a resource that the queue only borrows.
func (c *cohort) quota() corev1.ResourceList {
	if c == nil {
		return nil
	}
	total := nominalQuota(c.own)
	for name, amount := range total {
		if amount.IsZero() {
			total[name] = nominalQuota(c.others...)[name]
		}
	}
	return total
}

// borrowsFrom reports whether the own queue's Workloads can run on the other's nominal quota.
func (c *cohort) borrowsFrom(other *kueueapi.ClusterQueue) bool {
	allows := func(limit *resource.Quantity) bool { return limit == nil || !limit.IsZero() }
	for flavor, own := range quotas(c.own) {
		for lentFlavor, lent := range quotas(other) {
			same := flavor == lentFlavor && own.Name == lent.Name
			if same && allows(own.BorrowingLimit) && allows(lent.LendingLimit) && !lent.NominalQuota.IsZero() {
				return true
			}
		}
	}
	return false
}

// lender returns the first ClusterQueue that lends to the own one and reclaims by this policy, or nil.
func (c *cohort) lender(policy kueueapi.PreemptionPolicy) *kueueapi.ClusterQueue {
	for _, other := range c.others {
		if preemptionOf(other).ReclaimWithinCohort == policy && c.borrowsFrom(other) {
			return other
		}
	}
	return nil
}

func preemptionOf(queue *kueueapi.ClusterQueue) kueueapi.ClusterQueuePreemption {
	policies := ptr.Deref(queue.Spec.Preemption, kueueapi.ClusterQueuePreemption{})
	policies.WithinClusterQueue = cmp.Or(policies.WithinClusterQueue, kueueapi.PreemptionPolicyNever)
	policies.ReclaimWithinCohort = cmp.Or(policies.ReclaimWithinCohort, kueueapi.PreemptionPolicyNever)
	return policies
}

// reclaimable reports whether Kueue takes burst quota back for a job that waits, before it evicts any whole job. The message says why.
func (c *cohort) reclaimable() (bool, string) {
	name := c.own.Name
	if preemptionOf(c.own).WithinClusterQueue == kueueapi.PreemptionPolicyNever {
		return false, fmt.Sprintf("ClusterQueue %s cannot take burst quota back, so this job can starve waiting ones. "+
			"Set its spec.preemption.withinClusterQueue to LowerPriority.", name)
	}
	if lender := c.lender(kueueapi.PreemptionPolicyNever); lender != nil {
		return false, fmt.Sprintf("ClusterQueue %s cannot take back the quota that it lends to %s, "+
			"so this job can starve its waiting ones. Set its spec.preemption.reclaimWithinCohort to Any.", lender.Name, name)
	}
	if scope := c.own.Spec.AdmissionScope; scope != nil && scope.AdmissionMode == kueueapi.UsageBasedAdmissionFairSharing {
		return false, fmt.Sprintf("ClusterQueue %s uses admission fair sharing, which ranks LocalQueues before priorities. "+
			"So Kueue can evict a whole job of another LocalQueue while this job's bursts run on. "+
			"Remove its spec.admissionScope, or give each team a ClusterQueue in a cohort.", name)
	}
	message := fmt.Sprintf("ClusterQueue %s can take burst quota back for waiting jobs.", name)
	if lender := c.lender(kueueapi.PreemptionPolicyLowerPriority); lender != nil {
		message += fmt.Sprintf(" So can %s, which lends to it, but its running jobs may not grow to its nominal quota "+
			"unless its spec.preemption.reclaimWithinCohort is Any.", lender.Name)
	}
	return true, message
}
