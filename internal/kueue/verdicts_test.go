package kueue

import (
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
)

const (
	queueFull    = noFlavorPrefix + "driver: insufficient unused quota for cpu in flavor a, 2 more needed"
	queueTooTiny = noFlavorPrefix + "driver: request (9) > maximum capacity (4)"
)

func turnedDown(version int, message string) *kueueapi.Workload {
	workload := workloadWith("QuotaReserved=False/Pending")
	workload.ResourceVersion, workload.Status.Conditions[0].Message = strconv.Itoa(version), message
	workload.Spec.QueueName = "spark"
	return workload
}

func viewOf(t *testing.T, objects ...client.Object) *Readers {
	t.Helper()
	scheme := runtime.NewScheme()
	NewWithT(t).Expect(kueueapi.AddToScheme(scheme)).To(Succeed())
	return &Readers{Own: fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).Build(), verdicts: newVerdicts()}
}

// waitingWorkloads is for a Workload that has just entered an active LocalQueue.
func waitingWorkloads(t *testing.T, workload *kueueapi.Workload) *Workloads {
	t.Helper()
	queue := &kueueapi.LocalQueue{ObjectMeta: metav1.ObjectMeta{Name: "spark"}}
	meta.SetStatusCondition(&queue.Status.Conditions, metav1.Condition{Type: kueueapi.LocalQueueActive, Status: metav1.ConditionTrue})
	workloads := workloadsAt(now)
	workloads.readers, workloads.base = viewOf(t, queue), workload
	workload.CreationTimestamp = metav1.NewTime(now)
	workloads.recordPending(workload, Enqueued)
	return workloads
}

func TestADrainingBacklogIsToldOnce(t *testing.T) {
	g, known, class, told := NewWithT(t), newVerdicts(), equivalenceClass{}, 0
	for job := 1; job <= 1000; job++ {
		admitted := workloadWith(granted)
		admitted.ResourceVersion = strconv.Itoa(2 * job)
		blamed := []string{"cpu", "memory"}[job%2]
		for _, workload := range []*kueueapi.Workload{admitted, turnedDown(2*job+1, strings.ReplaceAll(queueFull, "cpu", blamed))} {
			if known.note(class, workload) {
				told++
			}
		}
	}
	g.Expect(told).To(Equal(1))
	g.Expect(known.note(class, turnedDown(5000, queueTooTiny))).To(BeTrue())
	g.Expect(known.note(class, turnedDown(4000, queueFull))).To(BeFalse(), "it is older")
	g.Expect(known.on(class).message).To(Equal(queueTooTiny))

	admitted := workloadWith(granted)
	admitted.ResourceVersion = "6000"
	known.note(class, admitted)
	g.Expect(known.on(class)).To(BeZero(), "one of them did fit")
}

func TestWhatConcernsOneWorkloadOrNamespaceIsNotShared(t *testing.T) {
	for _, message := range []string{
		"LocalQueue secret-project is inactive",
		"Workload namespace doesn't match ClusterQueue selector",
		"resources didn't satisfy LimitRange constraints: requests must not be above the limitRange max",
		queueFull + ". Pending the preemption of 2 workload(s)",
	} {
		known := newVerdicts()
		known.note(equivalenceClass{}, turnedDown(1, message))
		NewWithT(t).Expect(known.on(equivalenceClass{})).To(BeZero(), message)
	}
}

func TestASilentWorkloadIsExplainedInTime(t *testing.T) {
	g, workloads := NewWithT(t), waitingWorkloads(t, turnedDown(1, ""))
	shownAfter := func(waited time.Duration) string {
		workloads.Report.Now = now.Add(waited)
		g.Expect(workloads.explainWait(t.Context())).To(Succeed())
		results := workloads.TakeResults()
		last := results[len(results)-1]
		workloads.Report.Set(stoker.ConditionAdmitted, false, last.Reason, last.Message)
		return last.Message
	}
	g.Expect(shownAfter(AnswerTime)).To(Equal(pendingMessage(workloads.base)))
	g.Expect(workloads.Report.RequeueTime()).To(BeTemporally("==", now.Add(silenceTime)))
	g.Expect(shownAfter(silenceTime)).To(ContainSubstring("Kueue has given no reason"))

	workloads = waitingWorkloads(t, turnedDown(1, ""))
	workloads.readers.verdicts.note(equivalenceClass{key: equivalenceKey(workloads.base)}, turnedDown(2, queueTooTiny))
	g.Expect(shownAfter(0)).To(Equal(pendingMessage(workloads.base)), "Kueue may be about to admit it")
	g.Expect(shownAfter(AnswerTime)).To(HaveSuffix(queueTooTiny))
	workloads.readers.verdicts = newVerdicts()
	g.Expect(shownAfter(time.Hour)).To(HaveSuffix(queueTooTiny), "a restart forgets verdicts")
}
