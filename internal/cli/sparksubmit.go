package cli

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/stoker-operator/stoker/internal/convert/sparksubmit"
)

// commandLineSource stands where a document that was read from a file has the file's name.
const commandLineSource = "the command line"

func newSubmit(config *kubeconfig) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit [options] MAIN-FILE [arguments]",
		Short: "Run a spark-submit command line under a queue, print its log, and exit with its result",
		Long: `Run a spark-submit command line under a queue, print its log, and exit with its result.

It takes spark-submit's options, properties files and environment, and creates a new SparkApplication
each time. Local files of up to 1 MiB in all travel with the job, and are removed with it. Everything
after the main file goes to the program.

Only the driver's log goes to standard output. Ctrl-C stops following, and leaves the job running.`,
		Example: "  kubectl stoker submit --queue spark " +
			"--conf spark.kubernetes.container.image=spark:4.1.2 etl.py 2026-01-31",
		DisableFlagsInUseLine: true,
	}
	options := sparksubmit.BindFlags(cmd.Flags())
	timeout := cmd.Flags().Duration("timeout", 0, "Stop following after this long, and leave the job running; 0 is never")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		submission, err := convertCommandLine(config, sparksubmit.Command{Options: options, Args: args, NameSuffix: rand.String(8)})
		if err != nil {
			return usageError(cmd, err)
		}
		for _, warning := range submission.Warnings {
			(&progress{to: cmd.ErrOrStderr()}).warn(warning.String())
		}
		documents, err := documentsOf(submission.Job, commandLineSource)
		if err != nil {
			return err
		}
		config.master, config.overrides.CurrentContext = submission.Server, cmp.Or(config.overrides.CurrentContext, submission.Context)
		return runJob(cmd, config, documents, runOptions{timeout: *timeout, strict: true, follow: submission.Wait})
	}
	return cmd
}

func convertCommandLine(config *kubeconfig, command sparksubmit.Command) (*sparksubmit.Submission, error) {
	if args := command.Args; len(args) > 0 && slices.Contains(manifestExtensions(), strings.TrimPrefix(filepath.Ext(args[0]), ".")) {
		return nil, fmt.Errorf("%s is not a program; give a manifest to run -f or convert -f", args[0])
	}
	command.Namespace = config.overrides.Context.Namespace
	return sparksubmit.Convert(command, sparksubmit.Host{Files: localFiles{}, Getenv: os.Getenv})
}

// localFiles opens paths as users write them. os.DirFS takes neither absolute ones nor "..".
type localFiles struct{}

func (localFiles) Open(name string) (fs.File, error) { return os.Open(name) }
