//go:build e2e

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/stoker-operator/stoker/test/controlplane"
)

const guideDir = "../../examples/multikueue/"

// startManager runs a control plane with no node, Kueue and this checkout's operator. It returns a kubectl for it.
func startManager(ctx context.Context) func(stdin string, args ...string) string {
	GinkgoHelper()
	settings, err := controlplane.MultiKueueManager()
	Expect(err).NotTo(HaveOccurred())
	plane, err := controlplane.Start(ctx, controlplane.Options{
		CRDs: []string{controlplane.RepoPath("config", "crd")}, Kueue: []controlplane.KueueOption{settings},
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
	binary := filepath.Join(plane.Dir, "stoker")
	Expect(outputOf(exec.CommandContext(ctx, "go", "build", "-o", binary, "../../cmd/stoker"))).Error().NotTo(HaveOccurred())
	process, err := controlplane.StartProcess(binary+".log", []string{"KUBECONFIG=" + plane.Kubeconfig}, binary,
		"--health-probe-bind-address=0")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(process.Kill)
	return func(stdin string, args ...string) string {
		GinkgoHelper()
		kubectl := exec.CommandContext(ctx, toolPath(ctx, "kubectl"), append([]string{"--kubeconfig", plane.Kubeconfig}, args...)...)
		kubectl.Stdin = strings.NewReader(stdin)
		output, err := outputOf(kubectl)
		Expect(err).NotTo(HaveOccurred())
		return output
	}
}

var _ = Describe("A job that is submitted to a manager", Label("multikueue", "chart"), slow, func() {
	It("runs on this cluster, is suspended and resumed from there, and ends there with no quota held", func(ctx SpecContext) {
		worker := &tenant{namespace: "default"}
		operator.helm(ctx, "upgrade", operator.release, os.Getenv("STOKER_E2E_CHART"), "--reset-then-reuse-values",
			"--set", "multiKueue.worker.enabled=true")
		DeferCleanup(func(ctx SpecContext) { operator.helm(ctx, "rollback", operator.release) })
		worker.apply(ctx, guideDir+"worker.yaml")
		script := exec.CommandContext(ctx, guideDir+"worker-kubeconfig", "--kubeconfig", kubeconfig)
		script.Env = append(os.Environ(), "PATH="+filepath.Dir(toolPath(ctx, "kubectl"))+":"+os.Getenv("PATH"))
		access, err := outputOf(script)
		Expect(err).NotTo(HaveOccurred())

		manager := startManager(ctx)
		wait := func(object, condition string) {
			GinkgoHelper()
			manager("", "wait", object, "--for", condition, "--timeout", patience.String())
		}
		manager(access, "create", "secret", "generic", "east", "-n", "kueue-system", "--from-file", "kubeconfig=/dev/stdin")
		manager("", "apply", "-f", guideDir+"manager.yaml")
		wait("clusterqueue/fleet", "condition=Active")
		job, err := os.ReadFile(guideDir + "job.yaml")
		Expect(err).NotTo(HaveOccurred())
		manager(strings.ReplaceAll(string(job), "spark:4.1.2", spark41), "apply", "-f", "-")

		onWorker := func() string {
			return worker.kubectl(ctx, "get", "sparkapplications,pods,workloads", "--output", "name")
		}
		wait("sparkapplication/pi", "jsonpath={.status.phase}=RUNNING")
		Expect(onWorker()).To(ContainSubstring("pod/pi-driver"))
		manager("", "patch", "sparkapplication/pi", "--type", "merge", "--patch", suspend)
		wait("sparkapplication/pi", "condition=Suspended")
		Eventually(ctx, onWorker).Should(BeEmpty())
		manager("", "patch", "sparkapplication/pi", "--type", "merge", "--patch", resume)
		wait("sparkapplication/pi", "condition=Complete")

		Expect(manager("", "get", "sparkapplication/pi", "--output",
			"jsonpath={.status.phase} {.status.attempts[*]['outcome','cluster']}")).
			To(Equal("COMPLETED Suspended Succeeded east east"))
		wait("clusterqueue/fleet", "jsonpath={.status.reservingWorkloads}=0")
		Eventually(ctx, onWorker).Should(BeEmpty())
		Expect(manager("", "get", "pods", "--all-namespaces", "--output", "name")).To(BeEmpty())
		AddReportEntry("events", manager("", "get", "events", "--field-selector", "involvedObject.kind=SparkApplication"))
	})
})
