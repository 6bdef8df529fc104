package simulation

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/model"
)

// This file checks promises 5 and 10: what the operator takes for gone is gone, and what it takes for a failure is one.

// defaultFailureLimit is the least number of failed executors that Spark puts up with.
const defaultFailureLimit = 3

// causes is what has really gone wrong for one resource.
type causes struct {
	// outcomes has, by submission ID, the failures that would be true of that attempt.
	outcomes map[string]sets.Set[v1beta2.Outcome]
	// crashed counts, by submission ID, the executors that failed by themselves.
	crashed map[string]int32
	// faults counts the exits, failed pulls and refusals, each of which may cost one attempt or run.
	faults int32
	// refused says that a pod was refused, givenUp that Kueue gave up on a Workload, and lost that somebody deleted one.
	refused, givenUp, lost bool
}

func (c *causes) allow(pod *corev1.Pod, outcome v1beta2.Outcome) {
	id := pod.Labels[stoker.SubmissionIDLabel]
	if c.outcomes == nil {
		c.outcomes = map[string]sets.Set[v1beta2.Outcome]{}
	}
	c.outcomes[id] = c.outcomes[id].Union(sets.New(outcome))
	c.faults++
}

func (w *world) notePodCauses(before, after *corev1.Pod) {
	if before == nil && after.Labels[stoker.RoleLabel] == stoker.RoleExecutor && exceedsLimit(after) && w.hasPolicy {
		w.ledger(model.OwnerUID(after)).allow(after, v1beta2.OutcomePolicyViolated)
	}
	if before == nil || w.byOperator {
		return
	}
	causes, leads := &w.ledger(model.OwnerUID(before)).causes, isDriver(before) || inSet(before)
	unasked := before.DeletionTimestamp == nil
	switch {
	case after == nil || after.DeletionTimestamp != nil:
		if leads && unasked {
			causes.allow(before, v1beta2.OutcomeDeleted)
		}
		if after != nil && leads && cannotPull(after) {
			causes.allow(before, v1beta2.OutcomeDriverStuck)
		}
	case leads && cannotPull(after):
		causes.allow(before, v1beta2.OutcomeDriverStuck)
	case exited(before) || !exited(after):
	case leads:
		causes.allow(before, v1beta2.OutcomeError)
	case after.Status.ContainerStatuses[0].State.Terminated.ExitCode != 0:
		id := before.Labels[stoker.SubmissionIDLabel]
		if causes.crashed == nil {
			causes.crashed = map[string]int32{}
		}
		if causes.crashed[id]++; causes.crashed[id] > defaultFailureLimit {
			causes.allow(before, v1beta2.OutcomeExecutorFailures)
		}
	}
}

func cannotPull(pod *corev1.Pod) bool {
	return len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].State.Waiting != nil
}

func (w *world) noteWorkloadCauses(before, after *kueueapi.Workload) {
	if before == nil || w.byOperator || isBurst(before) {
		return
	}
	causes := &w.ledger(model.OwnerUID(before)).causes
	causes.lost = causes.lost || after == nil || after.DeletionTimestamp != nil
	causes.givenUp = causes.givenUp || after != nil && after.Labels[stoker.GrantLabel] == stoker.GrantBase &&
		conditionOf(after, kueueapi.WorkloadEvicted).Reason == givenUpReason
}

// checkAbsences holds each claim in a new status that something is gone against the store.
func (w *world) checkAbsences(before, after client.Object) {
	was, is := progressOf(before), progressOf(after)
	if kueue := is.Kueue; kueue != nil && kueue.State == stoker.WorkloadReleased {
		for _, workload := range w.workloads() {
			if workload.UID == kueue.WorkloadUID && workload.DeletionTimestamp == nil && !holds(workload, kueueapi.WorkloadFinished) {
				w.fail(5, "%s takes Workload %s for gone", after.GetName(), workload.Name)
			}
		}
	}
	for _, step := range is.Timeline {
		if len(was.Timeline) > 0 && step.Sequence <= was.Timeline[len(was.Timeline)-1].Sequence {
			continue
		}
		ownDriver := func(pod *corev1.Pod) bool {
			return isDriver(pod) && pod.UID == after.(*v1beta2.SparkApplication).Status.DriverUID
		}
		switch {
		case step.Reason == v1beta2.EventDriverNotFound && slices.ContainsFunc(w.pods(), ownDriver):
			w.fail(5, "%s takes its driver for gone", after.GetName())
		case step.Reason == stoker.EventWorkloadLost && !w.ledger(after.GetUID()).lost:
			w.fail(5, "%s reports a lost Workload, and nobody deleted one", after.GetName())
		}
	}
}

// checkFailures holds the attempts that an application has recorded, and the retries that it has spent, against their causes.
func (w *world) checkFailures(before, after *v1beta2.SparkApplication) {
	causes, status := &w.ledger(after.UID).causes, &after.Status
	if status.ExecutionAttempts > causes.faults+1 {
		w.fail(10, "%s counts %d attempts after %d faults", after.Name, status.ExecutionAttempts, causes.faults)
	}
	if crashed := causes.crashed[status.SubmissionID]; status.ExecutorFailures > crashed &&
		status.ExecutorFailures > before.Status.ExecutorFailures {
		w.fail(10, "%s counts %d failed executors, and %d crashed", after.Name, status.ExecutorFailures, crashed)
	}
	for _, attempt := range status.Attempts {
		if slices.ContainsFunc(before.Status.Attempts, func(known v1beta2.Attempt) bool {
			return known.Run == attempt.Run && known.Outcome == attempt.Outcome
		}) {
			continue
		}
		caused := attempt.Outcome.Interrupted() || causes.outcomes[attempt.SubmissionID].Has(attempt.Outcome)
		switch attempt.Outcome {
		case v1beta2.OutcomeSucceeded:
			caused = true // Promise 6 covers that.
		case v1beta2.OutcomeInvalidSpec:
			caused = ptr.Deref(after.Spec.Executor.Memory, "") == invalidSize
		case v1beta2.OutcomeSubmissionFailed:
			caused = causes.refused
		case v1beta2.OutcomeDeactivated:
			caused = causes.givenUp
		}
		if !caused {
			w.fail(10, "attempt %d of %s failed with %s, which had no cause: %s", attempt.Run, after.Name, attempt.Outcome, attempt.Message)
		}
	}
}

// checkFailedRuns is checkFailures for a server.
func (w *world) checkFailedRuns(before, after client.Object) {
	causes, was, is := &w.ledger(after.GetUID()).causes, runsOf(before), runsOf(after)
	if is.ConsecutiveFailures > was.ConsecutiveFailures {
		if causes.faults--; causes.faults < 0 {
			w.fail(10, "a run of %s failed with no cause: %s", after.GetName(), progressOf(after).Reason)
		}
	}
	if progressOf(after).Reason == stoker.ReasonDeactivatedByKueue && !causes.givenUp {
		w.fail(10, "%s failed, and Kueue has not given up on it", after.GetName())
	}
}
