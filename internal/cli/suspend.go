package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stoker-operator/stoker/api/stoker"
)

// suspension is the wish to suspend.
type suspension struct {
	// policy is empty if the spec's own is to stay.
	policy stoker.SuspendPolicy
}

func newSuspend(config *kubeconfig) *cobra.Command {
	s, keepDriver := &suspension{}, false
	stopped := func(r resource) bool { return r.held() || r.kind.isApplication() && r.finished() }
	cmd := change{s.plan, stopped}.bind(config, &cobra.Command{
		Use:   "suspend (NAME... | -l SELECTOR | --all)",
		Short: "Stop the pods and free the quota, or hold a schedule",
		Long: `Stop the pods and free the quota, or hold a schedule.

A job loses its progress, and runs from the start when it is resumed. A schedule's runs go on.

With --keep-driver, a queued job or server is paused instead: only its executors stop, and it goes on where it was.
The flag sets spec.suspendPolicy, which also applies to later suspensions.`,
		Example: "  kubectl stoker suspend pi connect/notebooks --wait\n  kubectl stoker suspend etl --keep-driver\n" +
			"  kubectl stoker suspend --kind schedule -l team=ads",
		PreRun: func(cmd *cobra.Command, _ []string) {
			switch {
			case keepDriver:
				s.policy = stoker.SuspendKeepDriver
			case cmd.Flags().Changed("keep-driver"):
				s.policy = stoker.SuspendStopAll
			}
		},
	})
	cmd.Flags().BoolVar(&keepDriver, "keep-driver", false, "Stop only the executors; --keep-driver=false stops a paused driver too")
	return cmd
}

func (s *suspension) plan(r resource) (patch, outcome string, err error) {
	if r.kind.isApplication() && r.finished() && r.current() {
		return "", "has finished, so there is nothing to suspend", nil
	}
	// The operator would stop the driver, which is what the user has asked to avoid.
	obstacle := whyNotPausable(r)
	if s.policy == stoker.SuspendKeepDriver && obstacle != "" {
		return "", "", fmt.Errorf("%s cannot be paused: %s; without --keep-driver it is suspended", r.target, obstacle)
	}
	keeps := r.suspendPolicy == stoker.SuspendKeepDriver
	patch = `{"spec":{"suspend":true}}`
	switch {
	case s.policy != "" && keeps != (s.policy == stoker.SuspendKeepDriver):
		patch, keeps = fmt.Sprintf(`{"spec":{"suspend":true,"suspendPolicy":%q}}`, s.policy), !keeps
	case r.suspend && r.pausing():
		return "", "is already paused", nil
	case r.suspend:
		return "", "is already suspended", nil
	}
	switch {
	case !keeps || obstacle != "":
		return patch, "suspended", nil
	case r.driverRuns():
		return patch, "paused", nil
	default:
		return patch, "suspended, since it has no running driver to keep", nil
	}
}

func whyNotPausable(r resource) string {
	switch allocation, hasExecutors := allocationOf(r); {
	case !hasExecutors:
		return "only a SparkApplication or a SparkConnect can"
	case allocation != nil && allocation.Floor == 0:
		return "it has no executors"
	case r.dispatched():
		return "Kueue sends no edit to a worker cluster"
	case !r.queued(), r.driverRuns() && (r.Kueue == nil || r.Kueue.State != stoker.WorkloadAdmitted):
		return "it does not run under a queue"
	default:
		return ""
	}
}

func (r resource) pausing() bool {
	return r.Phase == stoker.PhasePausing || r.Phase == stoker.PhasePaused
}

func (r resource) driverRuns() bool {
	return slices.Contains([]string{stoker.PhaseRunning, stoker.PhaseDegraded}, r.Phase) || r.pausing() ||
		r.Phase == stoker.PhaseResuming && r.Kueue.FloorState() != ""
}

func newResume(config *kubeconfig) *cobra.Command {
	resumed := func(r resource) bool { return !r.held() && r.Phase != stoker.PhaseSuspending && !r.pausing() }
	return change{planResume, resumed}.bind(config, &cobra.Command{
		Use:     "resume (NAME... | -l SELECTOR | --all)",
		Short:   "Put what was suspended or paused back in its queue, or on its schedule",
		Example: "  kubectl stoker resume pi\n  kubectl stoker resume -l team=ads",
	})
}

func planResume(r resource) (patch, outcome string, err error) {
	if !r.suspend {
		return "", "is not suspended", nil
	}
	return `{"spec":{"suspend":false}}`, "resumed", nil
}
