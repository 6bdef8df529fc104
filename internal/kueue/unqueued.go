package kueue

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/dryrun"
)

// admitUnqueued lets a resource without a queue label start, unless the cluster wants it under quota.
func (w *Workloads) admitUnqueued(ctx context.Context, sets []PodSet) (bool, error) {
	why, err := w.whyQueueIsRequired(ctx, sets)
	switch {
	case err != nil:
		return false, err
	case why != "":
		return false, w.block(ctx, &obstacle{stoker.ReasonQueueRequired, fmt.Sprintf(
			"%s Add the label %s with the name of a LocalQueue in namespace %s.", why, jobconstants.QueueLabel, w.Owner.Namespace)})
	}
	if w.Queued() {
		if released, err := w.deleteBase(ctx); err != nil || !released {
			return false, err
		}
	}
	return true, nil
}

// whyQueueIsRequired returns "" if the resource may run without quota. Where Kueue queues whatever has no
// label, it may not: Kueue would charge at most its driver, and take the executors for covered by that.
func (w *Workloads) whyQueueIsRequired(ctx context.Context, sets []PodSet) (string, error) {
	if w.options.RequireQueue {
		return "This cluster runs Spark only under quota.", nil
	}
	if w.readers != nil && !slices.Contains(w.readers.unserved, "LocalQueue") {
		queue, err := w.readers.getLocalQueue(ctx,
			client.ObjectKey{Namespace: w.Owner.Namespace, Name: string(jobconstants.DefaultLocalQueueName)})
		if queue != nil || err != nil {
			return "This namespace has a LocalQueue named default, so Kueue expects everything in it to run under quota.", err
		}
	}
	// One pod shows what Kueue does. Executors are the ones to try, since nobody else would report their refusal.
	sets = w.triable(sets)
	set := &sets[len(sets)-1]
	pod := dryrun.NewPod(w.Owner, set.Name, &set.Template)
	// Kueue's webhook leaves alone the pods whose controller is of a kind in its externalFrameworks.
	pod.OwnerReferences[0].Controller = nil
	// No Workload is sized from the answer, so it stands for all sizes. An executor that is refused for its size is reported later.
	hash, err := pod.HashOfAnySize()
	if err != nil {
		return "", err
	}
	size, err := w.measure(ctx, sample{set: set, pod: pod, hash: hash})
	if err != nil || size == nil || !size.managed {
		return "", err
	}
	w.probeAgain(stoker.ReasonQueueRequired)
	return "Kueue has manageJobsWithoutQueueName on for this namespace, so nothing runs in it without quota.", nil
}
