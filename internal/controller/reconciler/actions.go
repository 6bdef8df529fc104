package reconciler

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/dryrun"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/suspend"
)

// apply carries out one action, and reports whether it is done.
func (m *machine) apply(ctx context.Context, action lifecycle.Action, cause lifecycle.Cause, reason string) (done bool, err error) {
	switch action {
	case lifecycle.AcceptEdit:
		m.adapter.AcceptEdit()

	case lifecycle.EnsureObjects:
		err := m.adapter.EnsureObjects(ctx)
		return err == nil, m.launchFailed(err)
	case lifecycle.Admit:
		return m.admit(ctx)
	case lifecycle.Launch:
		done, err := m.adapter.Launch(ctx)
		return done, m.launchFailed(err)
	case lifecycle.Supervise:
		m.found, err = m.adapter.Supervise(ctx)
		m.putOff(err)
		return m.found.Fact == "", nil

	case lifecycle.MarkDriver:
		for _, driver := range m.Pods.Where(func(pod *corev1.Pod) bool { return m.Owner.Controls(pod) }) {
			_, markErr := m.Pods.MarkStopped(ctx, driver, cause.Reason)
			err = errors.Join(err, markErr)
		}
	case lifecycle.ReportEviction:
		m.reportEviction(cause)
	case lifecycle.StopPods, lifecycle.StopLeftovers:
		if err = m.adapter.DeleteRunObjects(ctx); err == nil {
			unwanted := func(pod *corev1.Pod) bool { return action == lifecycle.StopPods || !m.adapter.Keeps(pod) }
			err = m.Pods.Stop(ctx, pods.Terminate, reason, m.Pods.Where(unwanted)...)
		}
	case lifecycle.AwaitPodsGone:
		return m.awaitPodsGone(ctx)
	case lifecycle.AwaitPodName:
		m.adapter.ShowQueued()
		m.Report.NotReady(stoker.ReasonWaitingForOldPods, cause.Message)
		return false, m.withdraw(ctx)
	case lifecycle.AwaitPolicies:
		return false, m.awaitPolicies(ctx, cause)

	case lifecycle.RequeueWorkload:
		return m.Workloads.Release(ctx, kueue.Requeue, "")
	case lifecycle.FinishWorkload:
		succeeded, message := m.adapter.Outcome()
		if succeeded {
			return m.Workloads.Release(ctx, kueue.Succeeded, message)
		}
		return m.Workloads.Release(ctx, kueue.Failed, message)
	case lifecycle.DeleteWorkload:
		return m.Workloads.Release(ctx, kueue.Delete, "")
	case lifecycle.DiscardWorkload:
		return m.Workloads.Release(ctx, kueue.Discard, "")

	case lifecycle.BeginHold:
		if err = m.Workloads.ForgetBaseIfGone(ctx); err == nil {
			suspend.ReportBegun(m.Report)
			m.warnIfCannotPause()
		}
	case lifecycle.AnnounceHold:
		return m.announceHold(ctx)
	case lifecycle.KeepHold:
		err = m.keepHold(ctx)
	case lifecycle.EndHold:
		suspend.ReportResumed(m.Report)

	case lifecycle.BeginPause:
		m.Workloads.BeginPause()
		suspend.ReportPauseBegun(m.Report)
	case lifecycle.DrainExecutors:
		m.putOff(m.drainExecutors(ctx))
	case lifecycle.ReleaseFloor:
		return m.Workloads.ReleaseFloor(ctx)
	case lifecycle.AnnouncePause:
		m.announcePause()
	case lifecycle.EndPause:
		m.Workloads.EndPause()
		suspend.ReportResumed(m.Report)
	case lifecycle.KeepFloor:
		m.putOff(m.keepFloor(ctx))
	}
	return true, err
}

func (m *machine) admit(ctx context.Context) (bool, error) {
	admitted, err := m.Workloads.Admit(ctx, kueue.Request{Resource: m.Resource, PodSets: m.adapter.PodSets(), Policies: m.nextPolicies()})
	m.reportResults()
	switch _, inDryRun := errors.AsType[*dryrun.Error](err); {
	case inDryRun, errors.Is(err, kueue.ErrNotCovered):
		return false, m.launchFailed(err)
	case admitted && !m.Workloads.Queued():
		m.Report.Drop(stoker.ConditionAdmitted)
	case !admitted && (err == nil || apierror.Refused(err)):
		m.adapter.ShowQueued()
	}
	return admitted, err
}

// launchFailed turns an error that will last into a cause, and reports any other as a delay.
func (m *machine) launchFailed(err error) error {
	if Refused(err) {
		m.found = lifecycle.Cause{Fact: lifecycle.Refused, Reason: stoker.ReasonObjectRefused, Message: err.Error(), Err: err}
		return nil
	}
	if err != nil {
		m.adapter.ShowQueued()
	}
	return m.Delay(err)
}

func (m *machine) awaitPodsGone(ctx context.Context) (bool, error) {
	if gone, err := m.Pods.AllGone(ctx); err != nil || gone {
		return gone, err
	}
	remaining := m.Pods.Remaining()
	m.WaitForOldPod(remaining[0].Name)
	// Quota that was kept for the next attempt would lie idle while a pod on a lost node keeps that from starting.
	lost := func(pod *corev1.Pod) bool { return !pods.Stopped(pod) && m.Pods.FreedQuota(pod) }
	if m.Workloads.MayCreatePods() && slices.ContainsFunc(remaining, lost) {
		return false, m.withdraw(ctx)
	}
	return false, nil
}

// withdraw deletes the Workload, if there is one, of a resource that cannot start for now.
func (m *machine) withdraw(ctx context.Context) (err error) {
	// The manager would only dispatch a prebuilt one again.
	if m.Workloads.Queued() && m.Workloads.Side.Prebuilt == "" {
		_, err = m.Workloads.Release(ctx, kueue.Delete, "")
	}
	return err
}

func (m *machine) announceHold(ctx context.Context) (bool, error) {
	gone, err := m.Pods.AllGone(ctx)
	switch {
	case gone && m.Workloads.Side.Manager:
		suspend.AnnounceOnManager(m.Report, m.Owner)
	case gone:
		suspend.Announce(m.Report, m.Owner)
	case err == nil:
		suspend.ReportPodLeft(m.Report, m.Pods.Remaining()[0].Name)
	}
	return gone, err
}

func (m *machine) keepHold(ctx context.Context) error {
	objectErr := m.adapter.EnsureObjects(ctx)
	if Refused(objectErr) || apierror.QuotaFull(objectErr) {
		objectErr = nil // It is reported on resuming.
	}
	sound, err := m.Workloads.CheckSetup(ctx, m.Resource)
	if sound {
		m.DropAdmitted()
	}
	return errors.Join(objectErr, err)
}
