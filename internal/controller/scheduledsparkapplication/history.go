package scheduledsparkapplication

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/children"
)

const (
	defaultHistoryLimit = 1
	// maxListed bounds each list of names in status, where runs pile up in a queue that does not move.
	maxListed = 500
)

// runResult is all that a schedule cares about in a run's state.
type runResult int

const (
	unfinished runResult = iota
	succeeded
	failed
	leaving
)

func resultOf(run *v1beta2.SparkApplication) runResult {
	switch {
	case run.DeletionTimestamp != nil:
		return leaving
	case run.Status.AppState.State == v1beta2.StateCompleted:
		return succeeded
	case run.Status.AppState.State == v1beta2.StateFailed:
		return failed
	default:
		return unfinished
	}
}

// listRuns returns the applications that carry a schedule's name, newest first. They must not be changed.
func listRuns(ctx context.Context, reader client.Reader, schedule types.NamespacedName) ([]*v1beta2.SparkApplication, error) {
	if len(schedule.Name) > validation.LabelValueMaxLength {
		return nil, nil
	}
	var list v1beta2.SparkApplicationList
	named := client.MatchingLabels{v1beta2.ScheduledAppNameLabel: schedule.Name}
	if err := reader.List(ctx, &list, client.InNamespace(schedule.Namespace), named, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the schedule's runs: %w", err)
	}
	var runs []*v1beta2.SparkApplication
	for i := range list.Items {
		runs = append(runs, &list.Items[i])
	}
	slices.SortFunc(runs, func(a, b *v1beta2.SparkApplication) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name))
	})
	return runs, nil
}

func (d *decision) runsThatAre(wanted runResult) []*v1beta2.SparkApplication {
	return slices.DeleteFunc(slices.Clone(d.runs), func(run *v1beta2.SparkApplication) bool { return resultOf(run) != wanted })
}

// listHistory writes the runs into status, and sets aside the finished ones beyond the limits.
func (d *decision) listHistory() {
	d.surplus = nil
	keep := func(runs []*v1beta2.SparkApplication, limit *int32) []string {
		if n := int(ptr.Deref(limit, defaultHistoryLimit)); n >= 0 && n < len(runs) {
			d.surplus, runs = append(d.surplus, runs[n:]...), runs[:n]
		}
		return names(runs)
	}
	d.status.ActiveRunNames = names(d.runsThatAre(unfinished))
	d.status.PastSuccessfulRunNames = keep(d.runsThatAre(succeeded), d.saved.Spec.SuccessfulRunHistoryLimit)
	d.status.PastFailedRunNames = keep(d.runsThatAre(failed), d.saved.Spec.FailedRunHistoryLimit)
}

func names(runs []*v1beta2.SparkApplication) []string {
	var listed []string
	for _, run := range runs[:min(len(runs), maxListed)] {
		listed = append(listed, run.Name)
	}
	return listed
}

func batchOf(runs []*v1beta2.SparkApplication) []*v1beta2.SparkApplication {
	return runs[:min(len(runs), children.BatchSize)]
}

// deleteRuns spares a run that has changed since it was read: it may have just finished, or been rerun.
func deleteRuns(ctx context.Context, writer client.Writer, runs []*v1beta2.SparkApplication) error {
	for _, run := range runs {
		asRead := client.Preconditions{UID: &run.UID, ResourceVersion: &run.ResourceVersion}
		err := writer.Delete(ctx, run, asRead, client.PropagationPolicy(metav1.DeletePropagationBackground))
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting the run %s: %w", run.Name, err)
		}
	}
	return nil
}
