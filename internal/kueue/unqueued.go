package kueue

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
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
	// Kueue's webhook leaves alone the pods whose controller is of a kind in its externalFrameworks.
	samples, _, err := w.samples(sets, func(pod *corev1.Pod) { pod.OwnerReferences[0].Controller = nil })
	if err != nil {
		return "", err
	}
	// One pod shows what Kueue does. Executors are the ones to try, since nobody else would report their refusal.
	size, err := w.measure(ctx, samples[len(samples)-1])
	if err != nil || size == nil || !size.managed {
		return "", err
	}
	w.probeAgain(stoker.ReasonQueueRequired)
	return "Kueue has manageJobsWithoutQueueName on for this namespace, so nothing runs in it without quota.", nil
}
