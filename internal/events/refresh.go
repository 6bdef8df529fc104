package events

import (
	"context"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
)

// lastingEvent is the last known state of the Event that explains a lasting wait.
type lastingEvent struct {
	sequence int64
	message  string
	count    int32
	last     time.Time
}

func remember(step stoker.Step, event *corev1.Event) lastingEvent {
	return lastingEvent{sequence: step.Sequence, message: event.Message, count: event.Count, last: event.LastTimestamp.Time}
}

// lastingStep returns the step that is still true: the hold of a suspended resource, or the request of a pending one.
func lastingStep(progress *stoker.Progress) (stoker.Step, bool) {
	var reason string
	switch {
	case meta.IsStatusConditionTrue(progress.Conditions, stoker.ConditionSuspended):
		reason = stoker.EventSuspendHeld
	case progress.Kueue != nil && progress.Kueue.State == stoker.WorkloadPending && progress.Phase != stoker.PhaseSuspending,
		progress.Phase == stoker.PhaseResuming && progress.Kueue.FloorState() == stoker.FloorPending &&
			progress.Kueue.Floor.WorkloadUID != "":
		reason = stoker.EventAdmissionPending
	default:
		return stoker.Step{}, false
	}
	for _, step := range slices.Backward(progress.Timeline) {
		if step.Reason == reason {
			return step, true
		}
	}
	return stoker.Step{}, false
}

// keepAlive updates the step's Event in place when its message has changed or a refresh is due, and restores it if it has expired.
func (p *Publisher) keepAlive(
	ctx context.Context, ref children.Owner, step stoker.Step, known *lastingEvent, now time.Time,
) (time.Time, error) {
	if known.sequence != step.Sequence {
		event, err := p.find(ctx, ref, step)
		if err != nil {
			return time.Time{}, err
		}
		if event == nil {
			event = forStep(ref, step)
		}
		*known = remember(step, event)
	}
	due := p.RefreshInterval > 0 && !now.Before(p.nextRefresh(ref, known.last))
	if due || known.message != step.Message {
		next := *known
		next.message, next.last = step.Message, now
		if due {
			next.count++
		}
		if err := p.rewrite(ctx, forStep(ref, step), next); err != nil {
			return time.Time{}, err
		}
		*known = next
	}
	if p.RefreshInterval <= 0 {
		return time.Time{}, nil
	}
	return p.nextRefresh(ref, known.last), nil
}

// nextRefresh comes up to a fifth early, by a share fixed per resource, so that a backlog that arrived at once is not refreshed at once.
func (p *Publisher) nextRefresh(ref children.Owner, last time.Time) time.Time {
	share := float64(crc32.ChecksumIEEE([]byte(ref.UID))) / math.MaxUint32
	return last.Add(p.RefreshInterval - time.Duration(share*float64(p.RefreshInterval)/5))
}

func (p *Publisher) rewrite(ctx context.Context, event *corev1.Event, to lastingEvent) error {
	blank := event.DeepCopy()
	blank.Message, blank.Count, blank.LastTimestamp = "", 0, metav1.Time{}
	event.Message, event.Count, event.LastTimestamp = to.message, to.count, metav1.NewTime(to.last)
	err := p.Writer.Patch(ctx, event, client.MergeFrom(blank))
	if apierrors.IsNotFound(err) {
		return p.create(ctx, event)
	}
	if err != nil {
		return fmt.Errorf("refreshing the %s event: %w", event.Reason, err)
	}
	return nil
}
