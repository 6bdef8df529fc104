package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/internal/manifest"
)

func newRun(config *kubeconfig) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run -f FILE",
		Short: "Submit a job, follow it through the queue, print its log, and exit with its result",
		Long: `Submit a job, follow it through the queue, print its log, and exit with its result.

The files hold one SparkApplication. Any other objects in them, such as a ConfigMap with the job's
script, are applied first. An application that exists gets the file's spec: it runs again if it had
finished or the spec differs, and is only followed otherwise. One of Apache's operator
(spark.apache.org) is converted first.

Only the driver's log goes to standard output. Ctrl-C stops following, and leaves the job running.`,
		Example: "  kubectl stoker run -f examples/pi.yaml",
	}
	paths := bindFiles(cmd)
	timeout := cmd.Flags().Duration("timeout", 0, "Stop following after this long, and leave the job running; 0 is never")
	strict := cmd.Flags().Bool("validate", true, "Refuse unknown fields; if false, they are dropped with a warning")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		documents, err := readFiles(cmd, *paths)
		if err != nil {
			return err
		}
		if documents, err = convertApacheApplications(documents, *strict, cmd.ErrOrStderr()); err != nil {
			return err
		}
		return runJob(cmd, config, documents, runOptions{timeout: *timeout, strict: *strict, follow: true})
	}
	return cmd
}

type runOptions struct {
	timeout        time.Duration
	strict, follow bool
}

// runJob stores the one application among the documents together with the rest, and follows it to its end.
func runJob(cmd *cobra.Command, config *kubeconfig, documents []manifest.Document, options runOptions) error {
	job, companions, err := splitJob(documents)
	if err != nil {
		return err
	}
	c, err := config.connect(cmd)
	if err != nil {
		return err
	}
	if stated := job.GetNamespace(); c.namespaceGiven && stated != "" && stated != c.namespace {
		return fmt.Errorf("%s names the namespace %s, and -n names %s", job.Source, stated, c.namespace)
	}
	c.namespace = cmp.Or(job.GetNamespace(), c.namespace)
	job.SetNamespace(c.namespace)

	ctx, cancel := withTimeout(cmd.Context(), options.timeout)
	defer cancel()
	s := submission{cluster: c, job: job, validation: metav1.FieldValidationWarn, progress: &progress{to: cmd.ErrOrStderr()}}
	if options.strict {
		s.validation = metav1.FieldValidationStrict
	}
	for _, document := range documents {
		warnOfDroppedText(s.progress, document)
	}
	r, err := s.submit(ctx, companions)
	if err != nil {
		return explainTimeout(ctx, err)
	}
	if !options.follow {
		s.progress.detach(r)
		return nil
	}
	f := &follower{
		cluster: c, progress: newProgress(cmd.ErrOrStderr(), r), out: cmd.OutOrStdout(),
		options: logOptions{follow: true, tail: -1}, logsOptional: true,
	}
	switch r, err = f.follow(ctx, r); {
	case err != nil && ctx.Err() != nil && !f.noMoreLogs():
		f.progress.detach(r)
	case err == nil && !r.succeeded():
		err = failure{fmt.Errorf("%s failed (%s)", r.target, r.Reason)}
	}
	return err
}

func splitJob(documents []manifest.Document) (job manifest.Document, companions []manifest.Document, err error) {
	var jobs []manifest.Document
	for _, document := range documents {
		switch k, ours, err := kindOf(document); {
		case err != nil:
			return job, nil, err
		case !ours:
			companions = append(companions, document)
		case !k.isApplication():
			return job, nil, fmt.Errorf("%s: a %s never finishes; create it with kubectl apply", document.Source, k.Kind)
		default:
			jobs = append(jobs, document)
		}
	}
	if len(jobs) != 1 {
		return job, nil, fmt.Errorf("run takes exactly one SparkApplication, and found %d", len(jobs))
	}
	return jobs[0], companions, nil
}
