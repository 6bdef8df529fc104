//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// apply applies a file, with each old text replaced by the new one that follows it, until the spec ends.
func (t *tenant) apply(ctx context.Context, path string, oldNew ...string) {
	GinkgoHelper()
	content, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	filled := filepath.Join(GinkgoT().TempDir(), filepath.Base(path))
	Expect(os.WriteFile(filled, []byte(strings.NewReplacer(oldNew...).Replace(string(content))), 0o600)).To(Succeed())
	t.kubectl(ctx, "apply", "--filename", filled)
	DeferCleanup(func(ctx SpecContext) { t.kubectl(ctx, "delete", "--wait=false", "--filename", filled) })
}

func (t *tenant) get(ctx context.Context, name, url string) string {
	GinkgoHelper()
	pod := clientPod(name, "python3", "/jobs/get.py", url)
	t.create(ctx, pod)
	return t.awaitOutput(ctx, pod)
}

var _ = Describe("The Spark UI", Label("ui", "chart"), slow, func() {
	It("opens through a gateway while the job runs, and through its history link afterwards", func(ctx SpecContext) {
		t := newTenant(ctx, "1")
		events := GinkgoT().TempDir()
		Expect(os.Chmod(events, 0o777)).To(Succeed())
		mustRunTool(ctx, "kubectl", "apply", "--server-side", "--filename", toolPath(ctx, "gateway-crds"))
		t.apply(ctx, "testdata/gateway.yaml",
			"NAMESPACE", t.namespace, "IMAGE", spark41, "TRAEFIK", toolPath(ctx, "traefik"), "EVENTS", events)
		t.apply(ctx, "../../examples/history/server.yaml", "spark:4.1.2", spark41)
		t.kubectl(ctx, "label", "namespace", t.namespace, "spark-history=enabled")

		gateway := "http://gateway." + t.namespace + ".svc:8000"
		operator.helm(ctx, "upgrade", operator.release, os.Getenv("STOKER_E2E_CHART"), "--reuse-values", "--set-json",
			`controller.routes={"gateway": "`+t.namespace+`/spark", "uiURLFormat": "`+gateway+`/{{$appNamespace}}/{{$appName}}"}`,
			"--set-literal", "controller.historyURLFormat=http://spark-history.{{$appNamespace}}.svc:18080/history/{{$appId}}")
		DeferCleanup(func(ctx SpecContext) {
			operator.helm(ctx, "rollback", operator.release)
			operator.awaitRollout(ctx)
		})
		operator.awaitRollout(ctx)
		Eventually(ctx, operator.pods).Should(HaveEach(HaveField("DeletionTimestamp", BeNil())))

		app := heldApp("etl")
		app.Spec.SparkConf["spark.ui.enabled"] = "true"
		t.create(ctx, app)
		t.awaitWork(ctx, app)
		Expect(k8s.Get(ctx, t.key(app.Name), app)).To(Succeed())
		prefix := "/" + t.namespace + "/etl"
		Expect(t.get(ctx, "live", app.Status.DriverInfo.WebUIIngressAddress)).To(And(
			ContainSubstring(gateway+prefix+"/jobs/ "), ContainSubstring(`href="`+prefix+`/stages/"`), ContainSubstring("Spark Jobs")))
		Expect(t.get(ctx, "script", gateway+prefix+"/static/webui.js")).To(ContainSubstring("function"))

		t.letFinish(ctx, app)
		t.awaitPhase(ctx, app, "COMPLETED")
		Expect(k8s.Get(ctx, t.key(app.Name), app)).To(Succeed())
		Expect(t.get(ctx, "history", app.Status.Attempts[0].HistoryURL)).To(ContainSubstring("Completed Jobs"))
		Expect(t.kubectl(ctx, "get", "httproutes", "--output", "name")).To(BeEmpty())
	})
})
