// Package cli implements kubectl stoker. It reads, creates and patches resources, and leaves running them to the operator.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/stoker-operator/stoker/internal/events"
)

// The exit codes.
const (
	ExitOK = 0
	// ExitFailed is a job that failed, or a manifest that is invalid.
	ExitFailed = 1
	// ExitTrouble is a command that could not be carried out.
	ExitTrouble     = 2
	ExitInterrupted = 130
)

// completer is the name under which kubectl calls a plugin for completions.
const completer = "kubectl_complete-stoker"

// Streams are a command's input and output. Data goes to Out, and progress and errors to Err.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// failure is an error that exits with ExitFailed: the command worked, but the job failed or the manifest is invalid.
type failure struct{ error }

// Execute runs a command line, which begins with the program's name, and returns the exit code.
func Execute(ctx context.Context, commandLine []string, streams Streams) int {
	args := commandLine[1:]
	if strings.TrimSuffix(filepath.Base(commandLine[0]), ".exe") == completer {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	// Libraries print here too, such as the API server's warnings, which quote the manifest.
	streams.Err = &lockedWriter{to: events.EscapingWriter{To: streams.Err}}
	root := newRoot(streams)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return ExitOK
	case ctx.Err() != nil:
		return ExitInterrupted
	}
	note(streams.Err, "error: %v", err)
	if errors.As(err, &failure{}) {
		return ExitFailed
	}
	return ExitTrouble
}

func newRoot(streams Streams) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-stoker",
		Short: "Run Spark jobs under Kueue quota, and see what they are doing and why",
		Long: `Run Spark jobs under Kueue quota, and see what they are doing and why.

A bare NAME is a SparkApplication. Other kinds are schedule/NAME, connect/NAME and cluster/NAME.

The exit code is 0 for success, 1 for a failed job or an invalid manifest, and 2 if the command
could not be carried out.`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl stoker"},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	root.SetFlagErrorFunc(usageError)
	// List the many kubeconfig flags only in the top-level help, so that each command's own flags are easy to find.
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "Global Flags:\n{{.InheritedFlags.FlagUsages | trimTrailingWhitespaces}}",
		`Use "kubectl stoker --help" for -n and the other kubeconfig flags.`, 1))
	config := bindKubeconfig(root)
	root.AddCommand(
		newRun(config), newSubmit(config), newConvert(config), newLogs(config), newStatus(config), newQueue(config), newUsage(config),
		newSuspend(config), newResume(config), newRerun(config), newScale(config), newRender(config), newVersion(),
	)
	return root
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
}

func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usageError(cmd, fmt.Errorf("expected one NAME or KIND/NAME, and got %d", len(args)))
	}
	return nil
}

func onlyFiles(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError(cmd, fmt.Errorf("unexpected argument %q; name a file with -f", args[0]))
	}
	if !cmd.Flags().Changed("filename") {
		return usageError(cmd, errors.New("name a file with -f, or use -f - for standard input"))
	}
	return nil
}

// lockedWriter lets progress and warnings come from several goroutines.
type lockedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lockedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(data)
}
