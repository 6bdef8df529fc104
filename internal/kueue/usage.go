package kueue

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/usage"
)

// cachedAdmissions returns those of the Workloads that match. Only what the cache shows is counted, since only
// the cache can tell when an admission's ID may be forgotten.
func (w *Workloads) cachedAdmissions(matches func(*kueueapi.Workload) bool) []usage.Admission {
	var found []usage.Admission
	for _, workload := range w.cached {
		if matches(workload) {
			found = append(found, usage.Admissions(workload)...)
		}
	}
	return found
}

func (w *Workloads) endAdmissions(admissions []usage.Admission) (changed bool) {
	if len(admissions) == 0 {
		return false
	}
	if w.Report.Usage == nil {
		w.Report.Usage = &stoker.Usage{}
	}
	return usage.End(&w.Report.Usage.Ended, admissions, w.Report.Now)
}

// countBeforeRelease saves the usage of Workloads whose quota is about to be given back, since that erases what they held.
// With set, it is only that pod set's. An API server that refuses status must not keep the quota, so that is no error.
func (w *Workloads) countBeforeRelease(ctx context.Context, set string, workloads ...*kueueapi.Workload) error {
	if w.SaveUsage == nil || len(workloads) == 0 {
		return nil
	}
	released := sets.New[types.UID]()
	for _, workload := range workloads {
		released.Insert(workload.UID)
	}
	// A finished base was counted while status named it.
	admissions := w.cachedAdmissions(func(workload *kueueapi.Workload) bool {
		return released.Has(workload.UID) && (!finished(workload) || isBurst(workload))
	})
	admissions = slices.DeleteFunc(admissions, func(admission usage.Admission) bool { return set != "" && admission.Set != set })
	if w.usageUnsaved = w.endAdmissions(admissions) || w.usageUnsaved; !w.usageUnsaved {
		return nil
	}
	w.UpdateUsage()
	err := w.SaveUsage(ctx)
	if err != nil && !apierror.Refused(err) {
		return err
	}
	w.usageUnsaved = false
	return nil
}

// countFinished adds the usage of the Workload if it is finished. It then still shows what it held, so this needs no write of its own.
func (w *Workloads) countFinished(workload *kueueapi.Workload) {
	if workload != nil && finished(workload) {
		w.endAdmissions(usage.Admissions(workload))
	}
}

// UpdateUsage brings status.usage up to now. Call it only if status is saved anyway.
func (w *Workloads) UpdateUsage() {
	shown := w.cachedAdmissions(func(*kueueapi.Workload) bool { return true })
	if !w.Unreadable() && (w.Report.Usage != nil || slices.ContainsFunc(shown, func(a usage.Admission) bool { return a.Until.IsZero() })) {
		w.Report.Usage = usage.Total(ptr.Deref(w.Report.Usage, stoker.Usage{}).Ended, shown, w.Report.Now)
	}
}
