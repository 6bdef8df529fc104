package kueue

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
)

const (
	maxPreemptors = 5
	// countedUIDLength keeps status small when thousands of bursts are preempted at once.
	countedUIDLength = 8
)

var (
	preemptorJobUID = regexp.MustCompile(`JobUID: ([0-9a-f-]+)\)`)
	// The path leads through the cohorts to the ClusterQueue.
	preemptorPath = regexp.MustCompile(`preemptor path: [^;\s]*/([^;\s/]+)`)
)

// readPreemptor takes from the message of an Evicted condition, the only place where Kueue says so, the UID of the job
// that the quota goes to and its ClusterQueue. Either may be "".
func readPreemptor(message string) (jobUID, clusterQueue string) {
	if match := preemptorJobUID.FindStringSubmatch(message); match != nil {
		jobUID = match[1]
	}
	if match := preemptorPath.FindStringSubmatch(message); match != nil {
		clusterQueue = match[1]
	}
	return jobUID, clusterQueue
}

// countPreemptions adds the bursts that Kueue has preempted to status, each once. A preempted burst stays until its pod
// has stopped, so a reconcile whose status write is lost leaves it for the next.
func (w *Workloads) countPreemptions(ctx context.Context) error {
	status := w.Report.Kueue
	if status == nil {
		return nil
	}
	tally := ptr.Deref(status.BurstPreemptions.DeepCopy(), stoker.BurstPreemptions{})
	counted := sets.New(tally.Counted...)
	preempted := w.preemptedBursts()
	jobs := map[string]metav1.OwnerReference{}
	var present []string
	for _, burst := range preempted {
		id := string(burst.UID[:min(len(burst.UID), countedUIDLength)])
		present = append(present, id)
		if counted.Has(id) {
			continue
		}
		evicted := condition(burst, kueueapi.WorkloadEvicted)
		jobUID, clusterQueue := readPreemptor(evicted.Message)
		job, known := jobs[jobUID]
		if !known {
			var err error
			if job, err = w.jobInNamespace(ctx, jobUID); err != nil {
				return err
			}
			jobs[jobUID] = job
		}
		addPreemption(&tally, stoker.Preemptor{Kind: job.Kind, Name: job.Name, ClusterQueue: clusterQueue}, evicted.LastTransitionTime)
	}
	// The list shrinks only with a new preemption or once all have gone, or each burst would cost another status write.
	if len(jobs) > 0 || len(present) == 0 && len(counted) > 0 {
		tally.Counted = present
		status.BurstPreemptions = &tally
	}
	return nil
}

// preemptedBursts returns them in the order of their eviction.
func (w *Workloads) preemptedBursts() []*kueueapi.Workload {
	var preempted []*kueueapi.Workload
	for _, burst := range w.bursts {
		if is(burst, kueueapi.WorkloadEvicted) &&
			condition(burst, kueueapi.WorkloadEvicted).Reason == kueueapi.WorkloadEvictedByPreemption {
			preempted = append(preempted, burst)
		}
	}
	slices.SortFunc(preempted, func(a, b *kueueapi.Workload) int {
		first, second := condition(a, kueueapi.WorkloadEvicted), condition(b, kueueapi.WorkloadEvicted)
		return cmp.Or(first.LastTransitionTime.Compare(second.LastTransitionTime.Time), cmp.Compare(a.Name, b.Name))
	})
	return preempted
}

func addPreemption(tally *stoker.BurstPreemptions, preemptor stoker.Preemptor, at metav1.Time) {
	tally.Count++
	if i := slices.IndexFunc(tally.Preemptors, func(other stoker.Preemptor) bool {
		return other.Kind == preemptor.Kind && other.Name == preemptor.Name && other.ClusterQueue == preemptor.ClusterQueue
	}); i >= 0 {
		preemptor = tally.Preemptors[i]
		tally.Preemptors = slices.Delete(tally.Preemptors, i, i+1)
	}
	preemptor.Count++
	preemptor.LastTime = at
	tally.Preemptors = slices.Insert(tally.Preemptors[:min(len(tally.Preemptors), maxPreemptors-1)], 0, preemptor)
}

// jobInNamespace finds a job by its Workloads, or returns a zero reference. It looks only in the resource's own
// namespace, since the names in another are not this tenant's to see.
func (w *Workloads) jobInNamespace(ctx context.Context, uid string) (metav1.OwnerReference, error) {
	ofJob := []client.ListOption{
		client.InNamespace(w.Owner.Namespace), client.MatchingLabels{jobconstants.JobUIDLabel: uid}, client.Limit(1),
	}
	var own kueueapi.WorkloadList
	var foreign metav1.PartialObjectMetadataList
	foreign.SetGroupVersionKind(kueueapi.SchemeGroupVersion.WithKind("WorkloadList"))
	if err := cmp.Or(w.readers.Own.List(ctx, &own, ofJob...), w.readers.Foreign.List(ctx, &foreign, ofJob...)); err != nil {
		return metav1.OwnerReference{}, fmt.Errorf("looking for the job that preempted a burst: %w", err)
	}
	var job *metav1.OwnerReference
	switch {
	case len(own.Items) > 0:
		job = metav1.GetControllerOfNoCopy(&own.Items[0])
	case len(foreign.Items) > 0:
		job = metav1.GetControllerOfNoCopy(&foreign.Items[0])
	}
	return ptr.Deref(job, metav1.OwnerReference{}), nil
}
