package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/stoker-operator/stoker/internal/version"
)

type buildInfo struct {
	Version   string `json:"version"`
	GoVersion string `json:"goVersion"`
	Platform  string `json:"platform"`
}

func newVersion() *cobra.Command {
	cmd := &cobra.Command{
		Use: "version", Short: "Print the plugin's version", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := bindFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		info := buildInfo{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		return output.print(cmd.OutOrStdout(), info, func(p *page) {
			p.line(fmt.Sprintf("kubectl stoker %s (%s, %s)", info.Version, info.GoVersion, info.Platform))
		})
	}
	return cmd
}
