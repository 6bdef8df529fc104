package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
)

const fieldManager = "kubectl-stoker"

// change is a command that patches resources and leaves the rest to the operator.
type change struct {
	// plan returns the merge patch, which is empty if nothing needs doing, and what to tell the user.
	plan func(resource) (patch, outcome string, err error)
	// done reports whether the operator has carried the change out.
	done func(resource) bool
}

func newRerun(config *kubeconfig) *cobra.Command {
	return change{planRerun, func(resource) bool { return true }}.bind(config, &cobra.Command{
		Use:   "rerun (NAME... | -l SELECTOR | --all)",
		Short: "Run a job again from the start, or restart a server or cluster",
		Long: `Run a job again from the start, or restart a server or cluster.

What is running is stopped first. What waits in a queue keeps its place.`,
		Example: "  kubectl stoker rerun pi && kubectl stoker logs -f pi",
	})
}

func planRerun(r resource) (patch, outcome string, err error) {
	patch = fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, stoker.RerunAnnotation, rerunToken())
	switch {
	case r.kind.isSchedule():
		return "", "", fmt.Errorf("%s cannot be rerun; rerun one of its runs, which 'kubectl stoker status %[1]s' lists", r.target)
	case r.suspend:
		return patch, "will run again once it is resumed", nil
	default:
		return patch, "will run again", nil
	}
}

func rerunToken() string { return time.Now().UTC().Format(time.RFC3339Nano) }

// selection is which resources a change is for.
type selection struct {
	selector, kind string
	all            bool
}

func (ch change) bind(config *kubeconfig, cmd *cobra.Command) *cobra.Command {
	var chosen selection
	flags := cmd.Flags()
	flags.StringVarP(&chosen.selector, "selector", "l", "", "Pick resources by label")
	flags.BoolVar(&chosen.all, "all", false, "Pick every resource of the kind in the namespace")
	flags.StringVar(&chosen.kind, "kind", "app", "Kind of what -l, --all and bare names pick: app, schedule, connect or cluster")
	completeFlag(cmd, "kind", cobra.FixedCompletions([]string{"app", "schedule", "connect", "cluster"}, cobra.ShellCompDirectiveNoFileComp))
	wait := flags.Bool("wait", false, "Return only when the operator has acted")
	timeout := flags.Duration("timeout", 5*time.Minute, "How long --wait waits; 0 is for ever")
	cmd.ValidArgsFunction = config.completeNames
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if bulk := chosen.all || chosen.selector != ""; bulk == (len(args) > 0) || chosen.all && chosen.selector != "" {
			return usageError(cmd, errors.New("give one of: names, -l SELECTOR, or --all"))
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := config.connect(cmd)
		if err != nil {
			return err
		}
		// One resource that fails does not hold back the others.
		picked, err := chosen.pick(cmd.Context(), c, args)
		if err == nil && len(picked) == 0 {
			note(cmd.ErrOrStderr(), "Nothing matches in the namespace %s.", c.namespace)
		}
		var changed []resource
		for _, r := range picked {
			outcome, applyErr := ch.apply(cmd.Context(), c, r)
			if err = errors.Join(err, applyErr); applyErr == nil {
				note(cmd.OutOrStdout(), "%s %s", r.target, outcome)
				changed = append(changed, r)
			}
		}
		if *wait {
			err = errors.Join(err, ch.await(cmd.Context(), c, changed, *timeout))
		}
		return err
	}
	return cmd
}

func (s selection) pick(ctx context.Context, c *cluster, args []string) ([]resource, error) {
	k, err := parseKind(s.kind)
	if err != nil {
		return nil, err
	}
	if len(args) == 0 {
		selector, err := labels.Parse(s.selector)
		if err != nil {
			return nil, fmt.Errorf("--selector: %w", err)
		}
		if selector.Empty() && !s.all {
			return nil, errors.New("--selector is blank; use --all to pick everything")
		}
		return c.list(ctx, k, client.MatchingLabelsSelector{Selector: selector})
	}
	var picked []resource
	var errs []error
	for _, arg := range args {
		t, err := parseTarget(arg, k)
		var r resource
		if err == nil {
			r, err = c.get(ctx, t)
		}
		if errs = append(errs, err); err == nil {
			picked = append(picked, r)
		}
	}
	return picked, errors.Join(errs...)
}

func (ch change) apply(ctx context.Context, c *cluster, r resource) (string, error) {
	patch, outcome, err := ch.plan(r)
	if patch != "" {
		err = explain(c.Patch(ctx, r.Object, client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner(fieldManager)),
			r.kind.Kind)
	}
	return outcome, err
}

func (ch change) await(ctx context.Context, c *cluster, changed []resource, timeout time.Duration) error {
	ctx, cancel := withTimeout(ctx, timeout)
	defer cancel()
	for _, r := range changed {
		last := r
		for seen := range c.watchResource(ctx, r) {
			if seen.err != nil {
				return seen.err
			}
			if last = seen.resource; last.current() && ch.done(last) {
				break
			}
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %s is still %s", context.Cause(ctx), r.target, last.Phase)
		}
	}
	return nil
}
