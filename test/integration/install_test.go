package integration

import (
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = It("The CRDs are small enough for a plain kubectl apply -k config/crd", func() {
	assets, err := controlplane.Tool("control-plane")
	Expect(err).NotTo(HaveOccurred())
	out, err := exec.Command(filepath.Join(assets, "kubectl"), "--kubeconfig", harness.New().Kubeconfig,
		"apply", "--dry-run=server", "-k", controlplane.RepoPath("config", "crd")).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", out)
	Expect(strings.Count(string(out), "configured (server dry run)")).To(Equal(5), "%s", out)
})
