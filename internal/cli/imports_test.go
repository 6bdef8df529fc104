package cli

import (
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestPluginImportsNoController(t *testing.T) {
	const module = "github.com/stoker-operator/stoker/"
	g := NewWithT(t)
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+"cmd/kubectl-stoker").CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), "%s", out)
	packages := strings.Fields(string(out))
	g.Expect(packages).To(ContainElement(module + "internal/cli"))
	g.Expect(packages).NotTo(ContainElement(MatchRegexp("^" + module + "internal/(controller|operator)(/|$)")))
}
