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
	"github.com/stoker-operator/stoker/internal/parallel"
	"github.com/stoker-operator/stoker/internal/usage"
)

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
	// Only what the cache shows is counted, since only the cache can tell when an admission's ID may be forgotten.
	// A finished base was counted while status named it.
	cached := slices.DeleteFunc(slices.Clone(w.cached), func(workload *kueueapi.Workload) bool {
		return !released.Has(workload.UID) || finished(workload) && !isBurst(workload)
	})
	admissions := make([][]usage.Admission, len(cached))
	if err := parallel.Each(w.options.ParallelWrites, cached, func(i int, workload *kueueapi.Workload) (err error) {
		admissions[i], err = w.admissionsToEnd(ctx, set, workload)
		return err
	}); err != nil {
		return err
	}
	if w.usageUnsaved = w.endAdmissions(slices.Concat(admissions...)) || w.usageUnsaved; !w.usageUnsaved {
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

// admissionsToEnd returns those of a cached Workload. If one was counted before, then either its release failed or the cache
// is behind. Only the first adds time, and only a live read tells them apart.
func (w *Workloads) admissionsToEnd(ctx context.Context, set string, cached *kueueapi.Workload) ([]usage.Admission, error) {
	admissions := slices.DeleteFunc(usage.Admissions(cached), func(a usage.Admission) bool { return set != "" && a.Set != set })
	ended := ptr.Deref(w.Report.Usage, stoker.Usage{}).Ended
	if !slices.ContainsFunc(admissions, func(a usage.Admission) bool { return a.Outlasts(ended, w.Report.Now) }) {
		return admissions, nil
	}
	live, err := w.reread(ctx, cached)
	if apierror.Refused(err) {
		return nil, nil
	}
	if live == nil {
		return nil, err
	}
	return slices.DeleteFunc(usage.Admissions(live), func(held usage.Admission) bool {
		return !slices.ContainsFunc(admissions, func(a usage.Admission) bool { return a.ID == held.ID })
	}), nil
}

// countFinished adds the usage of the Workload if it is finished. It then still shows what it held, so this needs no write of its own.
func (w *Workloads) countFinished(workload *kueueapi.Workload) {
	if workload != nil && finished(workload) {
		w.endAdmissions(usage.Admissions(workload))
	}
}

// UpdateUsage brings status.usage up to now. Call it only if status is saved anyway.
func (w *Workloads) UpdateUsage() {
	var shown []usage.Admission
	for _, workload := range w.cached {
		shown = append(shown, usage.Admissions(workload)...)
	}
	if !w.Unreadable() && (w.Report.Usage != nil || slices.ContainsFunc(shown, func(a usage.Admission) bool { return a.Until.IsZero() })) {
		w.Report.Usage = usage.Total(ptr.Deref(w.Report.Usage, stoker.Usage{}).Ended, shown, w.Report.Now)
	}
}
