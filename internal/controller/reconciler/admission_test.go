package reconciler

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/kueue"
)

func TestRewordingsThinOut(t *testing.T) {
	queued := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	progress := &stoker.Progress{Kueue: &stoker.KueueStatus{State: stoker.WorkloadPending, QueuedTime: new(metav1.NewTime(queued))}}
	var shownAt []int
	for minute := range 5 * 60 {
		report := events.NewReport(progress, queued.Add(time.Duration(minute)*time.Minute))
		if mayReword(report, stoker.ReasonWaitingForQuota) {
			shownAt = append(shownAt, minute)
		}
	}
	if want := []int{0, 1, 2, 3, 60, 120, 240}; !slices.Equal(shownAt, want) {
		t.Errorf("a cause that changes every minute was shown at minutes %v, want %v", shownAt, want)
	}
}

func TestNewAmountsAreNotShownWhenTheQueuesNameIsASecret(t *testing.T) {
	report := events.NewReport(&stoker.Progress{Kueue: &stoker.KueueStatus{}}, time.Now())
	report.Redact = strings.NewReplacer("spark", "***").Replace
	const request = "Waiting in LocalQueue spark: Workload w requests cpu 4."
	for needed := 2; needed < 5; needed++ {
		message := fmt.Sprintf("%s Kueue says: insufficient unused quota for cpu, %d more needed", request, needed)
		reportPending(report,
			kueue.Result{Finding: kueue.Pending, Reason: stoker.ReasonWaitingForQuota, Message: message, Request: request})
		if shown := report.Condition(stoker.ConditionAdmitted).Message; !strings.HasSuffix(shown, "2 more needed") {
			t.Errorf("with %d more needed, the message became %q", needed, shown)
		}
	}
}
