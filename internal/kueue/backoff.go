package kueue

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

const (
	firstBurstDelay = 5 * time.Second
	maxBurstDelay   = 5 * time.Minute
)

// backOff delays new bursts: whatever cost this one, such as a check or a timeout, would cost the next.
func (w *Workloads) backOff() {
	status := w.Report.Kueue
	losses := int32(1)
	if before := status.BurstBackoff; before != nil {
		if w.Report.Now.Before(before.Until.Time) {
			return // Losses that come together count once.
		}
		if w.Report.Now.Before(before.Until.Add(2 * maxBurstDelay)) {
			losses += before.Losses
		}
	}
	delay := min(firstBurstDelay<<min(losses-1, 10), maxBurstDelay)
	status.BurstBackoff = &stoker.BurstBackoff{Losses: losses, Until: metav1.NewTime(w.Report.Stamp().Add(delay))}
}

func (w *Workloads) mayBurst() bool {
	backoff := w.Report.Kueue.BurstBackoff
	return backoff == nil || w.Report.DueOrRequeue(backoff.Until.Time)
}
