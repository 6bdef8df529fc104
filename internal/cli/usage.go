package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
)

var (
	usageGroupings = []string{byNamespace, byQueue, byJob}
	usageFormats   = []string{"csv", string(formatJSON), string(formatYAML)}
)

func newUsage(config *kubeconfig) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Show how much CPU, memory and GPU time the jobs have held",
		Long: `Show how much CPU, memory and GPU time the jobs have held.

Usage is admitted quota times time, over all of a job's attempts until now. It is read from the status
of the jobs, servers and clusters that still exist. The operator's counters also have deleted ones.`,
		Example: "  kubectl stoker usage\n  kubectl stoker usage -A --by queue\n  kubectl stoker usage -A --by job -o csv > usage.csv",
		Args:    cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "Cover every namespace")
	by := cmd.Flags().String("by", "", "One row for each namespace, queue or job (default: job, or with -A namespace)")
	output := cmd.Flags().StringP("output", "o", "", "Print data as csv, json or yaml")
	completeFlag(cmd, "by", cobra.FixedCompletions(usageGroupings, cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "output", cobra.FixedCompletions(usageFormats, cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case *output != "" && !slices.Contains(usageFormats, *output):
			return usageError(cmd, errors.New("--output must be csv, json or yaml"))
		case *by == "" && *all:
			*by = byNamespace
		case *by == "":
			*by = byJob
		case !slices.Contains(usageGroupings, *by):
			return usageError(cmd, errors.New("--by must be namespace, queue or job"))
		}
		c, err := config.connect(cmd)
		if err != nil {
			return err
		}
		resources, notes, err := c.listForUsage(cmd.Context(), *all)
		if err != nil {
			return err
		}
		report := usageOf(resources, *by, time.Now())
		report.Notes = append(notes, report.Notes...)
		if *output != "csv" {
			return new(format(*output)).print(cmd.OutOrStdout(), report, report.write)
		}
		for _, text := range report.Notes {
			note(cmd.ErrOrStderr(), "%s", text)
		}
		return report.writeCSV(cmd.OutOrStdout())
	}
	return cmd
}

// listForUsage returns what the user may read, and notes on what is left out.
func (c *cluster) listForUsage(ctx context.Context, allNamespaces bool) (found []resource, notes []string, err error) {
	namespace := c.namespace
	if allNamespaces {
		namespace = ""
	}
	for _, k := range kinds() {
		if k.isSchedule() {
			continue // Its runs are applications.
		}
		listed, err := c.listIn(ctx, namespace, k)
		if apierrors.IsForbidden(err) && namespace == "" && k.isApplication() {
			notes = append(notes, fmt.Sprintf("You may not list jobs in all namespaces, so this covers only the namespace %s.",
				c.namespace))
			namespace = c.namespace
			listed, err = c.listIn(ctx, namespace, k)
		}
		switch {
		case err == nil:
			found = append(found, listed...)
		case k.isApplication():
			return nil, nil, explain(err, k.Kind)
		case apierrors.IsForbidden(err):
			notes = append(notes, fmt.Sprintf("You may not list %ss, so they are left out.", k.Kind))
		case !meta.IsNoMatchError(err):
			return nil, nil, explain(err, k.Kind)
		}
	}
	return found, notes, nil
}
