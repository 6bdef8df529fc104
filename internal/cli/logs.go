package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

func newLogs(config *kubeconfig) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Print the driver's log, waiting for it if the job is queued",
		Long: `Print the driver's log, waiting for it if the job is queued.

With -f it follows the job through preemptions, retries and suspensions until the job has finished.
For a server or a cluster it prints the log of the server or the master, and for a schedule that of its latest run.`,
		Example:           "  kubectl stoker logs -f pi\n  kubectl stoker logs --tail 50 connect/notebooks",
		Args:              oneName,
		ValidArgsFunction: config.completeName,
	}
	var options logOptions
	cmd.Flags().BoolVarP(&options.follow, "follow", "f", false, "Keep printing until the job has finished")
	cmd.Flags().BoolVar(&options.timestamps, "timestamps", false, "Begin each line with its time")
	cmd.Flags().Int64Var(&options.tail, "tail", -1, "Begin with this many earlier lines; -1 is all")
	timeout := cmd.Flags().Duration("timeout", 0, "Give up after this long; 0 is never")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, cancel := withTimeout(cmd.Context(), *timeout)
		defer cancel()
		c, err := config.connect(cmd)
		if err != nil {
			return err
		}
		r, err := c.open(ctx, args[0])
		if schedule, isSchedule := r.Object.(*v1beta2.ScheduledSparkApplication); isSchedule {
			if schedule.Status.LastRunName == "" {
				return fmt.Errorf("%s has not started a run yet", r.target)
			}
			r, err = c.get(ctx, target{applicationKind(), schedule.Status.LastRunName})
		}
		if err != nil {
			return explainTimeout(ctx, err)
		}
		if app, isApp := r.Object.(*v1beta2.SparkApplication); isApp && app.Spec.Dispatched() {
			return logIsOnWorker(app)
		}
		f := &follower{cluster: c, progress: newProgress(cmd.ErrOrStderr(), r), out: cmd.OutOrStdout(), options: options}
		if r, err = f.follow(ctx, r); err == nil && f.streamed == "" {
			return fmt.Errorf("%s is %s, and has no %s pod with a log", r.target, r.Phase, r.leadRole())
		}
		return err
	}
	return cmd
}

// logIsOnWorker says how to reach the log of a job that MultiKueue runs.
func logIsOnWorker(app *v1beta2.SparkApplication) error {
	queue := app.Status.Kueue
	if !queue.HasWorkload() || queue.Cluster == "" {
		return fmt.Errorf("%s runs with MultiKueue and is on no cluster now; a driver's log lasts only as long as its attempt", app.Name)
	}
	return fmt.Errorf("%s runs on cluster %s; with your context for that cluster, run: kubectl stoker logs --context %[2]s -n %s %[1]s",
		app.Name, queue.Cluster, app.Namespace)
}
