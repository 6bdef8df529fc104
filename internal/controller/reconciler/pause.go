package reconciler

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/suspend"
)

// drainExecutors leaves the gated ones, which hold no quota. Spark would only make them again.
func (m *machine) drainExecutors(ctx context.Context) error {
	released := slices.DeleteFunc(m.Pods.WithRole(stoker.RoleExecutor), func(pod *corev1.Pod) bool {
		return !pods.Live(pod) || pods.AwaitsQuota(pod)
	})
	return m.Pods.Stop(ctx, pods.Drain, stoker.ReasonPaused, released...)
}

func (m *machine) announcePause() {
	released, kept := m.Workloads.CompletePause()
	suspend.AnnouncePause(m.Report, m.Owner, suspend.Pause{Released: released, Kept: kept, KeepsShuffle: m.adapter.KeepsShuffle()})
}

func (m *machine) keepFloor(ctx context.Context) error {
	withoutQuota, err := m.Workloads.KeepFloor(ctx)
	return errors.Join(err, m.Pods.Stop(ctx, pods.Drain, stoker.ReasonEvicted, withoutQuota...))
}

// warnIfCannotPause leaves out a driver that has lost its quota, or has to be replaced. Those have events of their own.
func (m *machine) warnIfCannotPause() {
	if s := m.snapshot; s.KeepDriver && !s.GatesExecutors && m.Workloads.Revocation() == nil {
		suspend.ReportCannotPause(m.Report, s.HasWorkload)
	}
}
