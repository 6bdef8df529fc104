package sparkapplication

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/spark"
)

// turn is one reconcile over one application. It makes at most one change of state before status is saved,
// and acts on a state only once it has been saved.
type turn struct {
	*reconciler.Context
	app     *v1beta2.SparkApplication
	status  *v1beta2.SparkApplicationStatus
	options Options

	resolved *resolution
}

func (t *turn) step(ctx context.Context) error {
	t.Pods.Expect(t.status.DriverInfo.PodName, spark.DriverPodName(t.app))
	before := t.state()
	t.trackAirflowTask() // The saved state may be another operator's, or an earlier release's.
	err := t.advance(ctx)
	t.trackAirflowTask()
	t.hideDriverFromFlyte()
	if t.state() == before {
		err = errors.Join(err, t.sweep(ctx))
	}
	if t.status.SpecHash != "" {
		t.status.Phase = cmp.Or(string(t.state()), stoker.PhaseQueued)
	}
	return err
}

// advance applies the rules in their order of precedence: what the driver did, what the user asked for, and then the state's own.
func (t *turn) advance(ctx context.Context) error {
	hash, err := t.specHash()
	if err != nil {
		return err
	}
	// An attempt is about to be stopped, so it must not be overlooked, nor its outcome.
	if t.suspendAsked() || (t.status.SpecHash != "" && hash != t.status.SpecHash) {
		if err := t.Pods.Confirm(ctx); err != nil {
			return err
		}
	}
	if t.status.SpecHash == "" {
		if t.takeOn(hash); t.state() != v1beta2.StateNew && !t.attemptLive() {
			return nil
		}
	}
	if t.adoptDriver() || t.noticeOwnEnd() || t.noticeAirflowCleanup() {
		return nil
	}
	if err := t.letDriversGoAfterAirflow(ctx); err != nil {
		return err
	}
	before := t.state()
	if t.acceptSpec(hash); t.state() != before {
		return nil
	}
	if abandoned, err := t.endIfAbandoned(ctx); abandoned || err != nil {
		return err
	}
	if t.suspendAsked() {
		return t.beginSuspension(ctx)
	}
	switch t.state() {
	case v1beta2.StateSubmitted, v1beta2.StateRunning, v1beta2.StateUnknown:
		return t.supervise(ctx)
	case v1beta2.StateSucceeding, v1beta2.StateFailing:
		return t.conclude(ctx)
	case v1beta2.StateSubmissionFailed:
		if t.attemptEnded() {
			return t.conclude(ctx)
		}
		return t.start(ctx)
	case v1beta2.StateCompleted, v1beta2.StateFailed:
		return t.retire(ctx)
	case v1beta2.StateInvalidating:
		return t.invalidate(ctx)
	case v1beta2.StateSuspending:
		return t.suspend(ctx)
	case v1beta2.StateSuspended:
		return t.staySuspended(ctx)
	default:
		return t.start(ctx)
	}
}

func (t *turn) state() v1beta2.ApplicationStateType { return t.status.AppState.State }

func (t *turn) enter(state v1beta2.ApplicationStateType) { t.status.AppState.State = state }

// attemptLive reports whether a driver was created whose end is not recorded yet.
func (t *turn) attemptLive() bool {
	state := t.state()
	return state == v1beta2.StateSubmitted || state == v1beta2.StateRunning || state == v1beta2.StateUnknown
}

// driver returns the latest attempt's driver, or nil.
func (t *turn) driver() *corev1.Pod {
	for _, pod := range t.Pods.All() {
		if pod.UID == t.status.DriverUID {
			return pod
		}
	}
	return nil
}

func (t *turn) drivers() []*corev1.Pod {
	return t.Pods.Where(func(pod *corev1.Pod) bool { return t.Owner.Controls(pod) })
}
