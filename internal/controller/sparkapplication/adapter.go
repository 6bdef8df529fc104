package sparkapplication

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/cause"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/spark"
	"github.com/stoker-operator/stoker/internal/suspend"
)

// adapter implements reconciler.Adapter for one reconcile of one application.
type adapter struct {
	*reconciler.Context
	app     *v1beta2.SparkApplication
	status  *v1beta2.SparkApplicationStatus
	options Options

	hash     lifecycle.SpecHash
	resolved *resolution
	// saved is the state that the reconcile began with.
	saved v1beta2.ApplicationStateType
	// launched holds the objects of a driver that this reconcile has created.
	launched *spark.Objects
	// exception is nil unless this reconcile has tried to read a failed driver's log.
	exception *cause.Exception
}

func (a *adapter) Sync(ctx context.Context) (goOn bool, err error) {
	a.Pods.Expect(a.status.DriverInfo.PodName, spark.DriverPodName(a.app))
	a.trackAirflowTask() // The saved state may be another operator's, or an earlier release's.
	hash, err := hashSpec(a.app.Spec, a.revision().Rerun)
	if err != nil {
		return false, err
	}
	if a.hash = (lifecycle.SpecHash{hash}); a.status.SpecHash == "" {
		if a.initStatus(); a.appState() != v1beta2.StateNew && !a.attemptLive() {
			return false, nil
		}
	}
	// A driver keeps its finalizer until all that it can tell has been saved.
	a.identifyDriver()
	if _, exited := a.driverExit(); exited || a.unrecordedDriver() != nil {
		return true, nil
	}
	if a.revision() == a.accepted() {
		// Another release of the operator or of the CRD may hash the same spec differently.
		a.status.SpecHash = a.hash.Latest()
	}
	if a.noticeAirflowCleanup() {
		return false, nil
	}
	return true, a.removeDriverFinalizers(ctx)
}

func (a *adapter) Observe(ctx context.Context, s *lifecycle.Snapshot) error {
	a.identifyDriver() // A live read may have found it.
	s.Suspend = ptr.Deref(a.app.Spec.Suspend, false)
	s.AddIf(a.unrecordedDriver() != nil, lifecycle.DriverFound)
	if end, exited := a.driverExit(); exited {
		a.readException(ctx, end)
		s.Add(end.as(lifecycle.DriverExited))
	}
	a.observeEdit(s)
	switch s.State {
	case lifecycle.Waiting:
		if resolved := a.resolve(); len(resolved.problems) > 0 {
			s.Add(lifecycle.Invalidity(resolved.problems))
		} else {
			a.ObserveName(s, func(pod *corev1.Pod) bool { return pod.Name == resolved.plan.Driver.Name })
		}
	case lifecycle.Active:
		a.observeDriver(s)
		s.KeepDriver = a.Pinned().KeepsDriver(a.app.Spec.SuspendPolicy) && a.driverRuns()
	case lifecycle.Ended:
		s.AddIf(!a.runsAgain(), lifecycle.NoRetry)
		s.RetryAt = a.retryAt()
	case lifecycle.Suspending:
		s.AddIf(a.attemptEnded() && !a.lastAttempt().Outcome.Interrupted(), lifecycle.EndedByItself)
	default:
	}
	return a.observeAirflow(ctx, s)
}

func (a *adapter) Conclude(ctx context.Context) (err error) {
	switch state := a.State(); {
	case a.launched != nil:
		err = a.expose(ctx, a.launched)
	case a.appState() != a.saved: // Nothing is deleted for a state that is not saved yet.
	case state == lifecycle.Ended:
		a.reportBackoff()
		err = errors.Join(a.stopSidecars(ctx), a.sweep(ctx))
	case state == lifecycle.Finished:
		err = errors.Join(a.stopSidecars(ctx), a.expire(ctx), a.sweep(ctx))
	default:
		err = a.sweep(ctx)
	}
	a.trackAirflowTask()
	if a.driverMisleadsFlyte() {
		a.status.DriverInfo.PodName = "" // Other applications keep the name, by which clients find the logs.
	}
	if a.status.SpecHash != "" {
		a.status.Phase = cmp.Or(string(a.appState()), stoker.PhaseQueued)
	}
	if a.attemptLive() {
		a.status.Phase = cmp.Or(suspend.PausePhase(a.Report), a.status.Phase)
	}
	return err
}

// An application has no object that outlasts an attempt, and none that would bring a pod back.
func (*adapter) EnsureObjects(context.Context) error    { return nil }
func (*adapter) DeleteRunObjects(context.Context) error { return nil }

type resolution struct {
	plan     *spark.Plan
	problems field.ErrorList
}

// resolve turns the spec into the current run's plan, at most once per reconcile.
func (a *adapter) resolve() *resolution {
	if a.resolved == nil {
		plan, problems := spark.Resolve(a.app, a.options.Spark, a.Run(a.attemptLive()))
		a.resolved = &resolution{plan: plan, problems: problems}
	}
	return a.resolved
}

func (a *adapter) KeepsShuffle() bool {
	plan := a.resolve().plan
	return plan != nil && plan.KeepsShuffle
}

func (a *adapter) warnOfIgnoredFields() {
	if resolved := a.resolve(); len(resolved.problems) == 0 {
		a.Report.WarnOfIgnoredFields(resolved.plan.Warnings)
	}
}

// driver returns the latest attempt's driver, or nil.
func (a *adapter) driver() *corev1.Pod {
	for _, pod := range a.Pods.All() {
		if pod.UID == a.status.DriverUID {
			return pod
		}
	}
	return nil
}

func (a *adapter) drivers() []*corev1.Pod {
	return a.Pods.Where(func(pod *corev1.Pod) bool { return a.Owner.Controls(pod) })
}
