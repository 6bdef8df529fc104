package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/stoker-operator/stoker/internal/manifest"
)

const apacheManifest = `
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata: {name: pi, labels: {kueue.x-k8s.io/queue-name: spark}}
spec:
  runtimeVersions: {sparkVersion: 4.1.2}
  pyFiles: local:///pi.py
  sparkConf: {spark.kubernetes.container.image: "spark:{{SPARK_VERSION}}"}
  configMapSpecs: [{name: extra, data: {a: b}}]
`

// inScratchDirectory runs a test beside a main.py, and away from any Spark that is installed.
func inScratchDirectory(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	NewWithT(t).Expect(os.WriteFile("main.py", []byte("print('hello')\n"), 0o600)).To(Succeed())
	for _, name := range []string{"SPARK_HOME", "SPARK_CONF_DIR", "HADOOP_CONF_DIR", "MASTER", "SPARK_REMOTE"} {
		t.Setenv(name, "")
	}
}

func TestConvertPrintsAManifestForACommandLine(t *testing.T) {
	g := NewWithT(t)
	inScratchDirectory(t)
	absolute, err := filepath.Abs("main.py")
	g.Expect(err).NotTo(HaveOccurred())
	code, out, notes := execute(t, "", "-n", "ads", "convert", "--queue", "spark", "--supervise",
		"--py-files", filepath.Dir(absolute)+"/*.py",
		"-c", "spark.kubernetes.container.image=spark", "-c", "spark.kubernetes.namespace=other",
		"./main.py", "-f", "x", "-n", "y", "--help")
	g.Expect(code).To(Equal(ExitOK), notes)
	g.Expect(notes).To(And(ContainSubstring("warning:  --supervise: is ignored"), ContainSubstring("each, for 2 pods")))
	documents, err := manifest.Read("out", strings.NewReader(out))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(documents).To(HaveExactElements(
		And(HaveField("GetName()", "main-files"), HaveField("GetNamespace()", "ads")),
		And(HaveField("GetName()", "main"), HaveField("GetNamespace()", "ads"),
			HaveField("Object",
				HaveKeyWithValue("spec", HaveKeyWithValue("arguments", HaveExactElements("-f", "x", "-n", "y", "--help")))))))

	code, _, notes = execute(t, out, "render", "--strict", "-q", "-f", "-")
	g.Expect(code).To(Equal(ExitOK), notes)
}

func TestAnApacheApplicationRendersAsItsConversionDoes(t *testing.T) {
	g := NewWithT(t)
	code, converted, notes := execute(t, "{apiVersion: v1, kind: Namespace, metadata: {name: kept}}\n---"+apacheManifest,
		"convert", "-f", "-")
	g.Expect(code).To(Equal(ExitOK), notes)
	g.Expect(manifest.Read("out", strings.NewReader(converted))).To(HaveExactElements(
		HaveField("GetName()", "kept"), HaveField("GetName()", "extra"), HaveField("GetAPIVersion()", "sparkoperator.k8s.io/v1beta2")))

	code, direct, notes := execute(t, apacheManifest, "render", "--strict", "-f", "-")
	g.Expect(code).To(Equal(ExitOK), notes)
	g.Expect(direct).To(And(ContainSubstring("image: spark:4.1.2"), ContainSubstring("kind: Workload")))
	_, indirect, _ := execute(t, converted, "render", "-f", "-")
	g.Expect(direct).To(Equal(indirect))
}

func TestConversionFindings(t *testing.T) {
	inScratchDirectory(t)
	const (
		nodeName = "  driverSpec: {podTemplateSpec: {spec: {nodeName: a}}}"
		retain   = "  applicationTolerations: {resourceRetainPolicy: Never}"
	)
	for _, c := range []struct {
		commandLine, added string
		code               int
		says               string
	}{
		{"render -q -f -", retain, ExitOK, "warning:  spec.applicationTolerations.resourceRetainPolicy: has no equivalent"},
		{"render -q --strict -f -", retain, ExitFailed, "is invalid"},
		{"render -q -f -", nodeName, ExitFailed, "error:    spec.driverSpec.podTemplateSpec.spec.nodeName: "},
		{"convert -f -", "  deploymentMode: ClientMode", ExitFailed, "error:    spec.deploymentMode: "},
		{"convert -f -", "  jar: a", ExitOK, "warning:  spec.jar: is not a field"},
		{"convert -f -", "  pyFiles: local:///e.py", ExitOK, "warning:  spec.pyFiles: is set on line"},
		{"run -f -", "  jar: a", ExitFailed, "spec.jar: is not a field"},
		{"run -f -", "  deploymentMode: ClientMode", ExitFailed, "spec.deploymentMode: "},
		{"run -f -", retain, ExitTrouble, "resourceRetainPolicy: has no equivalent"},
		{"convert -f - --queue a", "", ExitTrouble, "--queue belongs to a spark-submit command line"},
		{"convert -f - -n ads", "", ExitOK, "is valid"},
		{"convert job.yaml", "", ExitTrouble, "give a manifest to run -f or convert -f"},
		{"convert", "", ExitTrouble, "name the main file"},
		{"convert main.py", "", ExitFailed, "error:    spec.image: "},
		{"submit --executor-mem 2g main.py", "", ExitTrouble, "unknown flag: --executor-mem"},
		{"submit gone.py", "", ExitTrouble, "gone.py does not exist"},
	} {
		g := NewWithT(t)
		code, _, notes := execute(t, apacheManifest+c.added, strings.Fields(c.commandLine)...)
		g.Expect(notes).To(ContainSubstring(c.says), c.commandLine)
		g.Expect(code).To(Equal(c.code), c.commandLine)
	}
}

func TestSubmitGoesToTheMasterAndNotToTheCurrentContext(t *testing.T) {
	inScratchDirectory(t)
	for name, c := range map[string]struct {
		start                  func(http.Handler) *httptest.Server
		options, authorization string
	}{
		"https":           {httptest.NewTLSServer, "", "Bearer current"},
		"another context": {httptest.NewTLSServer, "-c spark.kubernetes.context=b", "Bearer other"},
		"clear text":      {httptest.NewServer, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			g, seen := NewWithT(t), make(chan string, 1)
			current := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				t.Error("reached the context's server")
			}))
			defer current.Close()
			master := c.start(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				select {
				case seen <- request.Header.Get("Authorization"):
				default:
				}
				w.WriteHeader(http.StatusForbidden)
			}))
			defer master.Close()
			g.Expect(clientcmd.WriteToFile(clientcmdapi.Config{
				Clusters:  map[string]*clientcmdapi.Cluster{"a": {Server: current.URL, InsecureSkipTLSVerify: true}},
				AuthInfos: map[string]*clientcmdapi.AuthInfo{"current": {Token: "current"}, "other": {Token: "other"}},
				Contexts: map[string]*clientcmdapi.Context{
					"a": {Cluster: "a", AuthInfo: "current"}, "b": {Cluster: "a", AuthInfo: "other"},
				},
				CurrentContext: "a",
			}, "kubeconfig")).To(Succeed())

			code, _, _ := execute(t, "",
				strings.Fields("submit --kubeconfig kubeconfig --master k8s://"+master.URL+" "+c.options+" main.py")...)
			g.Expect(code).To(Equal(ExitTrouble))
			g.Expect(seen).To(Receive(Equal(c.authorization)))
		})
	}
}
