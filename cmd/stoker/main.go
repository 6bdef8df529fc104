// Command stoker is the operator.
package main

import (
	"flag"
	"fmt"
	"os"
	_ "time/tzdata" // Schedules name time zones, and the image has no zone files to rely on.

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/operator"
	"github.com/stoker-operator/stoker/internal/version"
)

func main() {
	var options operator.Options
	options.BindFlags(flag.CommandLine)
	flag.Parse()
	if err := run(options); err != nil {
		fmt.Fprintln(os.Stderr, "stoker:", err)
		os.Exit(1)
	}
}

func run(options operator.Options) error {
	if options.PrintVersion {
		fmt.Println("stoker", version.String())
		return nil
	}
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: stoker takes only flags", flag.Arg(0))
	}
	if err := options.Validate(); err != nil {
		return err
	}
	logger := zap.New(zap.UseFlagOptions(&options.Log), zap.WriteTo(events.EscapingWriter{To: os.Stderr}))
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)

	cfg, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("finding the cluster: %w", err)
	}
	ctx := ctrl.SetupSignalHandler()
	if options.ReleaseFinalizers {
		return options.Uninstall.Release(ctx, cfg, options.Namespaces, options.NamespaceSelector)
	}
	return operator.Run(ctx, cfg, options)
}
