package kueue

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/events"
)

var now = time.Date(2030, 1, 1, 0, 1, 0, 0, time.UTC)

// workloadWith reads conditions that are a minute old from words like Evicted=True/Preempted, and the word inactive.
func workloadWith(words string) *kueueapi.Workload {
	workload := &kueueapi.Workload{}
	for word := range strings.FieldsSeq(words) {
		if word == "inactive" {
			workload.Spec.Active = new(false)
			continue
		}
		name, value, _ := strings.Cut(word, "=")
		status, reason, _ := strings.Cut(value, "/")
		workload.Status.Conditions = append(workload.Status.Conditions, metav1.Condition{
			Type: name, Status: metav1.ConditionStatus(status), Reason: reason, LastTransitionTime: metav1.NewTime(now.Add(-time.Minute)),
		})
	}
	if reserved(workload) {
		workload.Status.Admission = &kueueapi.Admission{}
	}
	return workload
}

const granted = "QuotaReserved=True Admitted=True "

func workloadsAt(at time.Time) *Workloads {
	return &Workloads{Resource: Resource{Report: events.NewReport(&stoker.Progress{Kueue: &stoker.KueueStatus{}}, at)}}
}

func TestStates(t *testing.T) {
	type state struct{ runnable, revoked, inQueue bool }
	for words, want := range map[string]state{
		"":                                 {inQueue: true},
		"QuotaReserved=True":               {inQueue: true},
		granted:                            {runnable: true, inQueue: true},
		granted + "Requeued=False":         {runnable: true, inQueue: true},
		granted + "Evicted=True":           {revoked: true},
		granted + "inactive":               {revoked: true},
		"inactive":                         {revoked: true},
		"QuotaReserved=False Evicted=True": {inQueue: true},
		"QuotaReserved=False Evicted=True Requeued=False":       {},
		"QuotaReserved=False/OnHold Evicted=True Requeued=True": {},
	} {
		workload := workloadWith(words)
		NewWithT(t).Expect(state{runnable(workload), revoked(workload), inQueue(workload)}).To(Equal(want), words)
	}
	NewWithT(t).Expect(runnable(workloadWith(granted + "Finished=True"))).To(BeFalse())
}

func TestRevocation(t *testing.T) {
	const outOfTime = "DeactivatedDueToMaximumExecutionTimeExceeded"
	for _, c := range []struct {
		words  string
		limit  int32
		reason string
		final  bool
	}{
		{"Evicted=True/Preempted", 600, "Preempted", false},
		{"inactive", 600, "Deactivated", false},
		{"inactive Evicted=True/Deactivated", 30, "Deactivated", false},
		{"inactive Evicted=True/Preempted", 600, "Deactivated", false},
		{"inactive Evicted=True/Preempted", 60, outOfTime, true},
		{"inactive DeactivationTarget=True/AdmissionCheck", 600, "DeactivatedDueToAdmissionCheck", true},
		{"inactive Evicted=True/" + outOfTime, 60, outOfTime, true},
		{"inactive Evicted=False/DeactivatedDueToAdmissionCheck", 600, "Deactivated", false},
	} {
		workload := workloadWith(granted + c.words)
		workload.Spec.MaximumExecutionTimeSeconds = &c.limit
		NewWithT(t).Expect(revocation(workload, now)).To(And(HaveField("Reason", c.reason), HaveField("Final", c.final)), c.words)
	}
}

func TestClearAdmission(t *testing.T) {
	for words, requeued := range map[string]string{
		"Evicted=True/Preempted":                      "True/Preempted",
		"Evicted=True/NodeFailures":                   "True/NodeFailures",
		"Evicted=True/PodsReadyTimeout":               "False/PodsReadyTimeout",
		"Evicted=True/AdmissionCheck":                 "False/AdmissionCheck",
		"Evicted=True/ClusterQueueStopped":            "False/ClusterQueueStopped",
		"Evicted=True/LocalQueueStopped":              "False/LocalQueueStopped",
		"Evicted=True/Preempted inactive":             "False/Deactivated",
		"Evicted=True/DeactivatedDueToAdmissionCheck": "False/Deactivated",
	} {
		t.Run(words, func(t *testing.T) {
			g := NewWithT(t)
			workload := workloadWith(granted + "PodsReady=True/Started " + words)
			workload.Status.AccumulatedPastExecutionTimeSeconds = new(int32(5))
			workloadsAt(now).clearAdmission(workload, pendingReason)
			shown := func(conditionType string) string {
				return string(condition(workload, conditionType).Status) + "/" + condition(workload, conditionType).Reason
			}
			g.Expect([]string{shown("Requeued"), shown("QuotaReserved"), shown("Admitted"), shown("PodsReady")}).
				To(HaveExactElements(requeued, "False/Pending", "False/NoReservation", "False/WaitForStart"))
			g.Expect(is(workload, kueueapi.WorkloadEvicted)).To(BeTrue())
			g.Expect(workload.Status.Admission).To(BeNil())
			g.Expect(workload.Status.AccumulatedPastExecutionTimeSeconds).To(HaveValue(BeEquivalentTo(65)))
		})
	}
}

func TestBurstBackoff(t *testing.T) {
	for name, c := range map[string]struct {
		losses     int32
		ended      time.Duration
		wantLosses int32
		wantDelay  time.Duration
	}{
		"the first loss":          {0, 0, 1, 5 * time.Second},
		"a loss during a backoff": {1, -2 * time.Second, 1, 2 * time.Second},
		"a loss soon after":       {2, time.Minute, 3, 20 * time.Second},
		"very many losses":        {100, time.Minute, 101, maxBurstDelay},
		"a loss long after":       {5, time.Hour, 1, 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			g, claim := NewWithT(t), workloadsAt(now)
			if c.losses > 0 {
				claim.Report.Kueue.BurstBackoff = &stoker.BurstBackoff{Losses: c.losses, Until: metav1.NewTime(now.Add(-c.ended))}
			}
			claim.backOff()
			g.Expect(claim.Report.Kueue.BurstBackoff.Losses).To(Equal(c.wantLosses))
			g.Expect(claim.mayBurst()).To(BeFalse())
			g.Expect(claim.Report.RequeueTime()).To(BeTemporally("==", now.Add(c.wantDelay)))
		})
	}
}
