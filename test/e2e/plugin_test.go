//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

func buildPlugin(ctx context.Context) string {
	GinkgoHelper()
	plugin := filepath.Join(GinkgoT().TempDir(), "kubectl-stoker")
	Expect(outputOf(exec.CommandContext(ctx, "go", "build", "-o", plugin, "../../cmd/kubectl-stoker"))).Error().NotTo(HaveOccurred())
	return plugin
}

// runWithPlugin submits an application with `kubectl stoker run`, expects it to succeed, and returns the streamed log.
func (t *tenant) runWithPlugin(ctx context.Context, app *v1beta2.SparkApplication) string {
	GinkgoHelper()
	plugin := buildPlugin(ctx)
	app.SetGroupVersionKind(v1beta2.SparkApplicationKind)
	manifest, err := json.Marshal(app)
	Expect(err).NotTo(HaveOccurred())
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	run := exec.CommandContext(ctx, plugin, "run", "--kubeconfig", kubeconfig, "--namespace", t.namespace, "-f", "-")
	run.Stdin = bytes.NewReader(manifest)
	log, err := outputOf(run)
	Expect(err).NotTo(HaveOccurred())
	Expect(k8s.Get(ctx, t.key(app.Name), app)).To(Succeed())
	return log
}
