//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// runTool runs the pinned kubectl or helm against the cluster, and returns its standard output.
func runTool(ctx context.Context, name string, args ...string) (string, error) {
	return outputOf(exec.CommandContext(ctx, toolPath(ctx, name), append([]string{"--kubeconfig", kubeconfig}, args...)...))
}

func toolPath(ctx context.Context, name string) string {
	GinkgoHelper()
	path, err := outputOf(exec.CommandContext(ctx, "../../hack/tool", name))
	Expect(err).NotTo(HaveOccurred())
	return strings.TrimSpace(path)
}

func outputOf(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("running %s: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout), nil
}

func mustRunTool(ctx context.Context, name string, args ...string) string {
	GinkgoHelper()
	output, err := runTool(ctx, name, args...)
	Expect(err).NotTo(HaveOccurred())
	return output
}
