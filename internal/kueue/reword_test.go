package kueue

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/events"
)

func TestRewordingsThinOut(t *testing.T) {
	queued := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	progress := &stoker.Progress{Kueue: &stoker.KueueStatus{QueuedTime: new(metav1.NewTime(queued))}}
	var shownAt []int
	for minute := range 5 * 60 {
		claim := &Workloads{Resource: Resource{Report: events.NewReport(progress, queued.Add(time.Duration(minute)*time.Minute))}}
		if claim.mayReword(stoker.ReasonWaitingForQuota) {
			shownAt = append(shownAt, minute)
		}
	}
	if want := []int{0, 1, 2, 3, 60, 120, 240}; !slices.Equal(shownAt, want) {
		t.Errorf("a cause that changes every minute was shown at minutes %v, want %v", shownAt, want)
	}
}
