package compatibility

import (
	"bytes"
	"flag"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/stoker-operator/stoker/internal/cli"
	"github.com/stoker-operator/stoker/internal/operator"
)

func operatorFlags() (lines []string) {
	flags := flag.NewFlagSet("stoker", flag.ContinueOnError)
	new(operator.Options).BindFlags(flags)
	config.RegisterFlags(flags)
	flags.VisitAll(func(f *flag.Flag) { lines = append(lines, "flag --"+f.Name) })
	return lines
}

// pluginCommands lists the plugin's commands and flags, as it offers them to a shell.
func pluginCommands(t *testing.T) (lines []string) {
	global := complete(t, "-")
	for _, name := range global {
		lines = append(lines, "plugin "+name)
	}
	for _, command := range complete(t, "") {
		lines = append(lines, "plugin "+command)
		for _, name := range complete(t, command, "-") {
			if !slices.Contains(global, name) {
				lines = append(lines, "plugin "+command+" "+name)
			}
		}
	}
	return lines
}

func complete(t *testing.T, words ...string) []string {
	var out bytes.Buffer
	commandLine := append([]string{"kubectl-stoker", cobra.ShellCompNoDescRequestCmd}, words...)
	if code := cli.Execute(t.Context(), commandLine, cli.Streams{Out: &out, Err: io.Discard}); code != cli.ExitOK {
		t.Fatalf("%q exited with %d", commandLine, code)
	}
	// The last line is a directive to the shell.
	offered := strings.Fields(out.String())
	return offered[:len(offered)-1]
}
