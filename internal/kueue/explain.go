package kueue

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
)

const (
	noFlavorPrefix  = "couldn't assign flavors to pod set "
	quotePrefix     = "Kueue says: "
	neverFitsAdvice = "That can never be admitted here: ask for less, use another queue, or have the ClusterQueue changed. "
)

// explainWait says why the base Workload is not admitted, quoting Kueue.
func (w *Workloads) explainWait(ctx context.Context) error {
	if w.Report.Kueue.State == stoker.WorkloadEvicted {
		reason, message := explainAbsence(w.base, w.Report.Now)
		w.found(NotInQueue, reason, message)
		return nil
	}
	reason, detail, err := w.whyPending(ctx, w.base)
	if err == nil {
		w.Report.Kueue.Requests = Requests(w.base)
		w.foundPending(w.base, reason, detail)
	}
	return err
}

func (w *Workloads) foundPending(workload *kueueapi.Workload, reason, detail string) {
	request := pendingMessage(workload)
	w.results = append(w.results, Result{
		Finding: Pending, Floor: w.isFloor(workload), Reason: reason, Message: strings.TrimSpace(request + " " + detail), Request: request,
	})
}

var amounts = regexp.MustCompile(`[ (]\d[\w.]*`)

// SameCause reports whether two messages of Pending results blame the same thing.
// It ignores the amounts in Kueue's explanation, which change whenever any job in the queue starts or ends.
func SameCause(shown, message string) bool {
	return amounts.ReplaceAllString(shown, "") == amounts.ReplaceAllString(message, "")
}

// The reasons that replace Inadmissible under Kueue's feature gate UnadmittedWorkloadsObservability, and those that it
// gives to a Workload that can never fit. The API that Stoker builds with has no constants for them.
var (
	inadmissibleReasons = []string{kueueapi.WorkloadInadmissible, "Suspended", "Misconfigured"}
	neverFitsReasons    = []string{"ExceedsMaxQuota", "NoMatchingFlavor"}
)

// currentMessage returns why Kueue has not reserved quota for a Workload, or "" if it has not looked at it as it is now.
func currentMessage(workload *kueueapi.Workload) string {
	quota := condition(workload, kueueapi.WorkloadQuotaReserved)
	outdated := quota.ObservedGeneration < workload.Generation && !slices.Contains(inadmissibleReasons, quota.Reason)
	if outdated || quota.Message == requeuedMessage || quota.Reason == "PendingEvaluation" {
		return ""
	}
	return quota.Message
}

// explainPending goes by what Kueue has written on this very Workload.
func explainPending(workload *kueueapi.Workload, queueExists bool) (reason, detail string) {
	message, kueuesReason := currentMessage(workload), condition(workload, kueueapi.WorkloadQuotaReserved).Reason
	switch {
	case reserved(workload):
		return stoker.ReasonWaitingForChecks, "Quota is reserved. " + describeChecks(workload)
	case message == "":
		return stoker.ReasonWaitingForQuota, ""
	case kueuesReason != kueueapi.WorkloadInadmissible && neverFits(message),
		bypassed(message) && slices.Contains(neverFitsReasons, kueuesReason):
		return stoker.ReasonRequestNeverFits, neverFitsAdvice + quotePrefix + message
	case !queueExists:
		return stoker.ReasonLocalQueueNotFound, fmt.Sprintf(
			"That LocalQueue does not exist in namespace %s. Create it, or correct the label %s.",
			workload.Namespace, jobconstants.QueueLabel)
	case strings.HasPrefix(message, "LocalQueue") && strings.HasSuffix(message, "doesn't exist"):
		return stoker.ReasonWaitingForQuota, "" // It does now, and Kueue has not had its say since.
	case slices.Contains(inadmissibleReasons, kueuesReason):
		return stoker.ReasonQueueInactive, quotePrefix + message
	default:
		return stoker.ReasonWaitingForQuota, quotePrefix + message
	}
}

func explainVerdict(message string) (reason, detail string) {
	if neverFits(message) {
		return stoker.ReasonRequestNeverFits, neverFitsAdvice + quotePrefix + message
	}
	return stoker.ReasonWaitingForQuota, quotePrefix + message
}

// bypassed reports whether Kueue says only that it turned an equivalent Workload down.
func bypassed(message string) bool {
	return strings.HasPrefix(message, "Bypassed scheduling evaluation")
}

func describeChecks(workload *kueueapi.Workload) string {
	var waiting []string
	for _, check := range workload.Status.AdmissionChecks {
		if check.State != kueueapi.CheckStateReady {
			waiting = append(waiting,
				strings.TrimSuffix(fmt.Sprintf("Admission check %s is %s: %s", check.Name, check.State, check.Message), ": "))
		}
	}
	return strings.Join(waiting, "; ")
}

// Kueue has no reason code for a request that cannot fit, so this goes by its scheduler's words. If they
// change, the wait is still explained, as an ordinary one.
var (
	lastingCauses = []string{
		"> maximum capacity", "unavailable in ClusterQueue", "doesn't match node affinity", "untolerated taint",
		"doesn't match ClusterQueue selector", "didn't satisfy LimitRange", "resources validation failed",
		"does not support TopologyAwareScheduling", "supports only TopologyAwareScheduling", "does not contain the requested level",
	}
	passingCauses = []string{"insufficient unused quota", "Pending the preemption", "topology \"", "no topology domains",
		"missing in TAS cache"}
)

// neverFits reports whether some pod set is ruled out of every flavor by something that waiting will not change.
func neverFits(message string) bool {
	return slices.ContainsFunc(strings.Split(message, noFlavorPrefix), func(verdict string) bool {
		mentions := func(cause string) bool { return strings.Contains(verdict, cause) }
		return slices.ContainsFunc(lastingCauses, mentions) && !slices.ContainsFunc(passingCauses, mentions)
	})
}

// explainAbsence says why an evicted Workload is not back in the queue.
func explainAbsence(workload *kueueapi.Workload, now time.Time) (reason, message string) {
	evicted := evictedMessage(workload, revocation(workload, now))
	requeued := condition(workload, kueueapi.WorkloadRequeued)
	switch {
	case !active(workload):
		return stoker.ReasonDeactivated, fmt.Sprintf(
			"Workload %s was deactivated. An administrator can queue it again by setting its spec.active to true.", workload.Name)
	case reserved(workload) || requeued.Status != metav1.ConditionFalse:
		return stoker.ReasonEvicted, evicted
	case requeued.Reason == kueueapi.WorkloadEvictedByClusterQueueStopped || requeued.Reason == kueueapi.WorkloadEvictedByLocalQueueStopped:
		return stoker.ReasonQueueInactive, evicted + ". It is queued again when the queue resumes."
	case workload.Status.RequeueState != nil && workload.Status.RequeueState.RequeueAt != nil:
		return stoker.ReasonRequeueBackoff, fmt.Sprintf("%s. It is queued again at %s.", evicted,
			workload.Status.RequeueState.RequeueAt.UTC().Format(time.RFC3339))
	default:
		return stoker.ReasonEvicted, evicted
	}
}
