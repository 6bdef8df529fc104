package kueue

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
)

func TestExplainPending(t *testing.T) {
	const (
		driver   = "couldn't assign flavors to pod set driver: "
		executor = "couldn't assign flavors to pod set executor: "
		full     = "insufficient unused quota for cpu in flavor a, 2 more needed"
		tooLarge = "insufficient quota for cpu in flavor b, " +
			"previously considered podsets requests (1) + current podset request (9) > maximum capacity (4)"
	)
	for name, c := range map[string]struct {
		reason, message string
		noQueue         bool
		want            string
	}{
		"not looked at":                  {"", "", false, stoker.ReasonWaitingForQuota},
		"just yielded":                   {"Pending", requeuedMessage, false, stoker.ReasonWaitingForQuota},
		"full":                           {"Pending", driver + full, false, stoker.ReasonWaitingForQuota},
		"too large":                      {"Pending", executor + tooLarge, false, stoker.ReasonRequestNeverFits},
		"too large for one flavor only":  {"Pending", executor + full + ", " + tooLarge, false, stoker.ReasonWaitingForQuota},
		"too large for one pod set only": {"Pending", driver + full + "; " + executor + tooLarge, false, stoker.ReasonRequestNeverFits},
		"no such topology level": {"Pending", executor + `Flavor "a" does not contain the requested level`, false,
			stoker.ReasonRequestNeverFits},
		"one flavor has no nodes yet": {"Pending", executor + tooLarge + ", no topology domains at level: rack", false,
			stoker.ReasonWaitingForQuota},
		"wrong namespace": {"Pending", "Workload namespace doesn't match ClusterQueue selector", false,
			stoker.ReasonRequestNeverFits},
		"no queue":                      {"Inadmissible", "LocalQueue main doesn't exist", true, stoker.ReasonLocalQueueNotFound},
		"queue just created":            {"Inadmissible", "LocalQueue main doesn't exist", false, stoker.ReasonWaitingForQuota},
		"queue suspended":               {"Suspended", "LocalQueue main is inactive", false, stoker.ReasonQueueInactive},
		"no ClusterQueue":               {"Misconfigured", "ClusterQueue main doesn't exist", false, stoker.ReasonQueueInactive},
		"no queue, newer reason":        {"Misconfigured", "LocalQueue main doesn't exist", true, stoker.ReasonLocalQueueNotFound},
		"wrong namespace, newer reason": {"Misconfigured", "doesn't match ClusterQueue selector", false, stoker.ReasonRequestNeverFits},
		"too large, newer reason":       {"ExceedsMaxQuota", executor + tooLarge, false, stoker.ReasonRequestNeverFits},
		"like one that is too large":    {"ExceedsMaxQuota", "Bypassed scheduling evaluation", false, stoker.ReasonRequestNeverFits},
		"like one that waits":           {"WaitingForQuota", "Bypassed scheduling evaluation", false, stoker.ReasonWaitingForQuota},
		"queue stopped":                 {"Inadmissible", "ClusterQueue main is inactive", false, stoker.ReasonQueueInactive},
	} {
		t.Run(name, func(t *testing.T) {
			workload := workloadWith("QuotaReserved=False/" + c.reason)
			workload.Status.Conditions[0].Message = c.message
			reason, _ := explainPending(workload, !c.noQueue)
			NewWithT(t).Expect(reason).To(Equal(c.want))
		})
	}
}

func TestExplainAbsence(t *testing.T) {
	for words, want := range map[string]string{
		granted + "Evicted=True/Preempted":                                    stoker.ReasonEvicted,
		"inactive Evicted=True/Deactivated Requeued=False/Deactivated":        stoker.ReasonDeactivated,
		"Evicted=True/LocalQueueStopped Requeued=False/LocalQueueStopped":     stoker.ReasonQueueInactive,
		"Evicted=True/ClusterQueueStopped Requeued=False/ClusterQueueStopped": stoker.ReasonQueueInactive,
		"Evicted=True/PodsReadyTimeout Requeued=False/PodsReadyTimeout":       stoker.ReasonRequeueBackoff,
	} {
		workload := workloadWith(words)
		workload.Status.RequeueState = &kueueapi.RequeueState{RequeueAt: new(metav1.NewTime(now))}
		reason, _ := explainAbsence(workload, now)
		NewWithT(t).Expect(reason).To(Equal(want), words)
	}
}

func TestSameCause(t *testing.T) {
	const own, shown = "Requests cpu=2.", "Requests cpu=2. Kueue says: insufficient unused quota for cpu in flavor a, 2 more needed"
	for _, c := range []struct {
		own, kueue string
		want       bool
	}{
		{own, "insufficient unused quota for cpu in flavor a, 1500m more needed", true},
		{own, "insufficient unused quota for memory in flavor a, 2Gi more needed", false},
		{own, "insufficient unused quota for cpu in flavor b, 2 more needed", false},
		{"Requests cpu=3.", "insufficient unused quota for cpu in flavor a, 2 more needed", false},
	} {
		NewWithT(t).Expect(SameCause(shown, c.own+" Kueue says: "+c.kueue)).To(Equal(c.want), "%s %s", c.own, c.kueue)
	}
}
