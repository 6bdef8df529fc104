package kueue

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
)

const (
	// AnswerTime is how long Kueue gets to look at a Workload before it is taken to be set aside. The verdict on its class may
	// date from before the queue emptied or grew, and showing that to a job about to be admitted would be false, and cost a write.
	AnswerTime = 3 * time.Second
	// silenceTime is how long it takes until Kueue's silence is itself reported.
	silenceTime = 30 * time.Second
)

// Answered reports whether Kueue has written on one of the Workloads.
func Answered(workloads []kueueapi.Workload) bool {
	for i := range workloads {
		if reserved(&workloads[i]) || revoked(&workloads[i]) || currentMessage(&workloads[i]) != "" {
			return true
		}
	}
	return false
}

var blamesQueue = regexp.MustCompile(`^(Local|Cluster)Queue \S+ (is inactive|doesn't exist|not found)$`)

func queueActive(queue *kueueapi.LocalQueue) bool {
	return meta.IsStatusConditionTrue(queue.Status.Conditions, kueueapi.LocalQueueActive)
}

// whyPending says why a base or floor Workload waits. Kueue does not look at every waiting Workload: under StrictFIFO only at the
// first in the queue, and otherwise only at the first of each equivalenceClass. What it wrote on the others is old, if anything.
func (w *Workloads) whyPending(ctx context.Context, workload *kueueapi.Workload) (reason, detail string, err error) {
	queue, err := w.readers.localQueue(ctx, workload)
	if err != nil {
		return "", "", err
	}
	reason, detail = explainPending(workload, queue != nil)
	if reserved(workload) || queue == nil || !queueActive(queue) {
		return reason, detail, nil
	}
	own := currentMessage(workload)
	if blamesQueue.MatchString(own) {
		own, reason, detail = "", stoker.ReasonWaitingForQuota, "" // The queue has been created or resumed since.
	}
	if own != "" && !isVerdict(own) && !bypassed(own) || !w.queuedFor(AnswerTime) {
		return reason, detail, nil
	}

	var clusterQueue kueueapi.ClusterQueue
	err = w.readers.Own.Get(ctx, client.ObjectKey{Name: string(queue.Spec.ClusterQueue)}, &clusterQueue, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return "", "", fmt.Errorf("reading ClusterQueue %s: %w", queue.Spec.ClusterQueue, err)
	}
	inOrder := clusterQueue.Spec.QueueingStrategy == kueueapi.StrictFIFO
	latest := w.readers.verdicts.on(equivalenceClass{queue.Spec.ClusterQueue, equivalenceKey(workload)}).message
	switch {
	case inOrder && own == "":
		return reason, fmt.Sprintf("ClusterQueue %s admits in order (StrictFIFO), and Kueue has not reached it yet.",
			clusterQueue.Name), nil
	case !inOrder && latest != "":
		reason, detail = explainVerdict(latest)
	case own == "":
		reason, detail = w.explainSilence(workload)
	}
	return reason, detail, nil
}

func (w *Workloads) queuedFor(duration time.Duration) bool {
	_, since := w.Report.Kueue.Waiting()
	return since == nil || w.Report.DueOrRequeue(since.Add(duration))
}

// explainSilence is for a Workload with no verdict on itself or its class. The operator may have known one before it restarted.
func (w *Workloads) explainSilence(workload *kueueapi.Workload) (reason, detail string) {
	shown := w.Report.Condition(Result{Floor: w.isFloor(workload)}.Condition()).Message
	_, quoted, _ := strings.Cut(shown, quotePrefix)
	if isVerdict(quoted) && strings.HasPrefix(shown, w.Report.Clean(pendingMessage(workload))) {
		return explainVerdict(quoted)
	}
	if !w.queuedFor(silenceTime) {
		return stoker.ReasonWaitingForQuota, ""
	}
	return stoker.ReasonWaitingForQuota,
		"Kueue has given no reason: it found no room for an earlier Workload like this one, or is not keeping up."
}
