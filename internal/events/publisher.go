package events

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/children"
)

// recoveryWindow is how old a step may be for its missing Event to count as never written, and not as expired.
const recoveryWindow = 55 * time.Minute

// maxRemembered bounds the notices remembered per resource. Forgetting one costs a refused create.
const maxRemembered = 256

// Publisher writes Events.
type Publisher struct {
	Writer client.Writer
	// APIReader reads from the API server: Events are too many to cache.
	APIReader client.Reader
	// RefreshInterval is how often the Event of a lasting wait is refreshed. Zero is never.
	RefreshInterval time.Duration
}

// Ledger is what this process knows about one resource's Events. It only saves requests: a new
// process starts from the zero value and finds out the rest.
type Ledger struct {
	// inherited is the last step that an earlier process may or may not have published.
	inherited int64
	published int64
	notices   sets.Set[string]
	unsent    []Notice
	lasting   lastingEvent
}

// NewLedger starts the ledger of a resource from the status that it had when it was first seen.
func NewLedger(found *stoker.Progress) Ledger {
	if len(found.Timeline) == 0 {
		return Ledger{}
	}
	return Ledger{inherited: found.Timeline[len(found.Timeline)-1].Sequence}
}

// Trim drops the oldest steps of a status that is about to be saved. Steps that may lack their Event are
// kept well beyond the usual length, so that a spell of failing requests loses none.
func (l *Ledger) Trim(steps []stoker.Step) []stoker.Step {
	const usualSteps, maxSteps = 12, 64
	for len(steps) > usualSteps {
		oldest := 0
		if steps[0].Sequence == l.lasting.sequence {
			oldest = 1 // The refresh still needs that one.
		}
		if len(steps) <= maxSteps && steps[oldest].Sequence > l.published {
			break
		}
		steps = slices.Delete(steps, oldest, oldest+1)
	}
	return steps
}

// Publish creates the Events of a saved status that are still missing, and keeps the Event of a lasting
// wait alive. It returns when to call it again at the latest, or the zero time.
func (p *Publisher) Publish(
	ctx context.Context, ref children.Owner, saved *stoker.Progress, ledger *Ledger, now time.Time,
) (time.Time, error) {
	if err := p.recover(ctx, ref, saved.Timeline, ledger, now); err != nil {
		return time.Time{}, err
	}
	lasting, waits := lastingStep(saved)
	for _, step := range saved.Timeline {
		if step.Sequence <= ledger.published {
			continue
		}
		event := forStep(ref, step)
		if err := p.create(ctx, event); err != nil {
			return time.Time{}, err
		}
		ledger.published = step.Sequence
		if waits && step.Sequence == lasting.Sequence && event.UID != "" {
			ledger.lasting = remember(step, event)
		}
	}
	if !waits {
		ledger.lasting = lastingEvent{}
		return time.Time{}, nil
	}
	return p.keepAlive(ctx, ref, lasting, &ledger.lasting, now)
}

// recover finds how far an earlier process got. Steps are published in order, so the newest one that has an Event tells.
func (p *Publisher) recover(ctx context.Context, ref children.Owner, timeline []stoker.Step, ledger *Ledger, now time.Time) error {
	if ledger.inherited == 0 {
		return nil
	}
	for _, step := range slices.Backward(timeline) {
		if step.Sequence > ledger.inherited {
			continue
		}
		if now.Sub(step.Time.Time) <= recoveryWindow {
			event, err := p.find(ctx, ref, step)
			if err != nil {
				return err
			}
			if event == nil {
				continue
			}
			ledger.lasting = remember(step, event)
		}
		ledger.published = step.Sequence
		break
	}
	ledger.inherited = 0
	return nil
}

// Notify creates the Events of notices, unless they exist. Those that it fails to create are tried again by the next call.
func (p *Publisher) Notify(ctx context.Context, ref children.Owner, notices []Notice, ledger *Ledger, now time.Time) error {
	ledger.unsent = append(ledger.unsent, notices[:min(len(notices), maxRemembered-len(ledger.unsent))]...)
	for ; len(ledger.unsent) > 0; ledger.unsent = ledger.unsent[1:] {
		if err := p.notify(ctx, ref, ledger.unsent[0], ledger, now); err != nil {
			return err
		}
	}
	ledger.unsent = nil
	return nil
}

func (p *Publisher) notify(ctx context.Context, ref children.Owner, notice Notice, ledger *Ledger, now time.Time) error {
	event := forNotice(ref, notice, now)
	if ledger.notices.Has(event.Name) {
		return nil
	}
	if err := p.create(ctx, event); err != nil {
		return err
	}
	if ledger.notices == nil || len(ledger.notices) >= maxRemembered {
		ledger.notices = sets.New[string]()
	}
	ledger.notices.Insert(event.Name)
	return nil
}

func (p *Publisher) find(ctx context.Context, ref children.Owner, step stoker.Step) (*corev1.Event, error) {
	event := &corev1.Event{}
	err := p.APIReader.Get(ctx, client.ObjectKeyFromObject(forStep(ref, step)), event)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the %s event: %w", step.Reason, err)
	}
	return event, nil
}

func (p *Publisher) create(ctx context.Context, event *corev1.Event) error {
	err := p.Writer.Create(ctx, event)
	switch {
	case err == nil, apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err),
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil
	case apierror.Permanent(err):
		// Trying again would not help, and would hold up the events after this one.
		log.FromContext(ctx).Error(err, "The API server refused an event", "reason", event.Reason)
		return nil
	default:
		return fmt.Errorf("creating the %s event: %w", event.Reason, err)
	}
}
