package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/spark"
)

// scale is the wish for a number of executors.
type scale struct {
	executors int32
	noLimit   bool
}

func newScale(config *kubeconfig) *cobra.Command {
	s := &scale{}
	cmd := change{plan: s.plan, done: s.done}.bind(config, &cobra.Command{
		Use:   "scale (NAME... | -l SELECTOR | --all) (--executors N | --no-limit)",
		Short: "Change how many executors a queued job or server runs, with no restart",
		Long: `Change how many executors a queued job or server runs, with no restart.

This sets spec.executor.maxRunning. A job cannot grow beyond the instances or maxExecutors that it was started with.`,
		Example: "  kubectl stoker scale etl --executors 4 --wait\n  kubectl stoker scale connect/notebooks --no-limit",
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case cmd.Flags().Changed("executors") == s.noLimit:
				return usageError(cmd, errors.New("give one of: --executors N, or --no-limit"))
			case !s.noLimit && s.executors < 1:
				return usageError(cmd, errors.New("--executors must be at least 1; to run none, use suspend --keep-driver"))
			default:
				return nil
			}
		},
	})
	cmd.Flags().Int32Var(&s.executors, "executors", 0, "The most executors that may run")
	cmd.Flags().BoolVar(&s.noLimit, "no-limit", false, "Remove the limit")
	return cmd
}

func (s *scale) plan(r resource) (patch, outcome string, err error) {
	allocation, scalable := allocationOf(r)
	when := ""
	if r.dispatched() {
		when = " once it is next sent to a worker cluster"
	}
	switch {
	case !scalable:
		return "", "", fmt.Errorf("%s cannot be scaled; only a SparkApplication or a SparkConnect can", r.target)
	case s.noLimit:
		return `{"spec":{"executor":{"maxRunning":null}}}`, "has no limit on running executors" + when, nil
	case r.kind.isApplication() && r.finished() && r.current():
		return "", "has finished, so there is nothing to scale", nil
	case !r.queued():
		return "", "", fmt.Errorf("%s is in no queue, so its executors cannot be held back; an edit of its spec restarts it", r.target)
	}
	outcome = fmt.Sprintf("is limited to %d running executors", s.executors)
	if s.executors == 1 {
		outcome = "is limited to 1 running executor"
	}
	outcome += when
	switch {
	case allocation == nil:
	case s.executors > allocation.MaxExecutors:
		outcome += fmt.Sprintf(", but its spec lets Spark ask for only %d", allocation.MaxExecutors)
	case s.executors < allocation.Floor:
		outcome += fmt.Sprintf(", but keeps the quota for its floor of %d", allocation.Floor)
	}
	return fmt.Sprintf(`{"spec":{"executor":{"maxRunning":%d}}}`, s.executors), outcome, nil
}

// allocationOf returns no allocation for an invalid spec.
func allocationOf(r resource) (allocation *spark.Allocation, scalable bool) {
	switch o := r.Object.(type) {
	case *v1beta2.SparkApplication:
		if plan, problems := spark.Resolve(o, spark.Options{}, spark.Run{Queued: true, Policies: r.Policies}); len(problems) == 0 {
			allocation = &plan.Allocation
		}
	case *v1alpha1.SparkConnect:
		if plan, problems := spark.ResolveConnect(o, spark.Run{Queued: true, Policies: r.Policies}); len(problems) == 0 {
			allocation = &plan.Allocation
		}
	default:
		return nil, false
	}
	return allocation, true
}

// done does not wait for growth, which depends on Spark's demand and on quota, nor for a job's next attempt.
func (s *scale) done(r resource) bool {
	if s.noLimit || r.finished() || r.dispatched() || r.Kueue == nil || r.Kueue.Grants == nil {
		return true
	}
	return r.Kueue.Grants.Floor+r.Kueue.Grants.Burst <= s.executors
}
