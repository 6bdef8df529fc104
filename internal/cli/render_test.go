package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/stoker-operator/stoker/internal/manifest"
)

// execute runs a command line where no cluster is configured.
func execute(t *testing.T, stdin string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	var out, err strings.Builder
	code = Execute(t.Context(), append([]string{"kubectl-stoker"}, args...), Streams{In: strings.NewReader(stdin), Out: &out, Err: &err})
	return code, out.String(), err.String()
}

func example(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("..", "..", "examples", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestEveryExampleRendersWithoutAWarning(t *testing.T) {
	g := NewWithT(t)
	code, out, findings := execute(t, "", "render", "--strict", "-f", "../../examples", "-o", "json")
	g.Expect(code).To(Equal(ExitOK), findings)
	var report renderReport
	g.Expect(json.Unmarshal([]byte(out), &report)).To(Succeed())
	objects := map[string][]string{}
	for _, resource := range report.Resources {
		for _, object := range resource.Objects {
			objects[resource.Kind] = append(objects[resource.Kind], object.GetKind())
		}
	}
	g.Expect(objects).To(And(
		HaveKeyWithValue("SparkApplication", ContainElements("ConfigMap", "Service", "Pod", "Workload")),
		HaveKeyWithValue("ScheduledSparkApplication", ContainElements("SparkApplication", "Pod", "Workload")),
		HaveKeyWithValue("SparkConnect", ContainElements("Service", "Pod", "Workload")),
		HaveKeyWithValue("SparkCluster", ContainElements("StatefulSet", "Workload"))))
}

func TestRenderPrintsTheObjectsAsYAML(t *testing.T) {
	g := NewWithT(t)
	code, out, findings := execute(t, example(t, "pi.yaml"), "render", "-f", "-", "-n", "ads", "--enable-ui-service=false")
	g.Expect(code).To(Equal(ExitOK))
	g.Expect(findings).To(ContainSubstring("0.2 cpu, 1.8Gi memory from the queue spark"))
	g.Expect(out).To(And(ContainSubstring("\n    spark.kubernetes.namespace=ads\n"),
		ContainSubstring(`"name": "stoker-operator.github.io/quota"`)))
	documents, err := manifest.Read("out", strings.NewReader(out))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(documents).To(HaveExactElements(
		HaveField("GetKind()", "ConfigMap"), HaveField("GetKind()", "Service"), HaveField("GetName()", "pi-driver"),
		HaveField("GetKind()", "Workload")))
}

func TestRenderFindings(t *testing.T) {
	sidecars := "memory: 512m\n%ssidecars: [" + strings.Repeat("{}, ", 1001) + "]"
	for name, c := range map[string]struct {
		file, old, new, flag string
		code                 int
		says                 string
	}{
		"an unknown field":    {"pi.yaml", "instances:", "instancse:", "-q", ExitOK, "spec.executor.instancse: is not a known field"},
		"and with --strict":   {"pi.yaml", "instances:", "instancse:", "--strict", ExitFailed, "pi is invalid"},
		"a repeated key":      {"pi.yaml", "type: Python", "type: R\n  type: Python", "-q", ExitOK, "spec.type: is set on line"},
		"unknown metadata":    {"pi.yaml", "  labels:", "  lables:", "-q", ExitOK, "metadata.lables: is not a known field"},
		"a generated name":    {"pi.yaml", "name: pi", "generateName: pi-", "-q", ExitOK, "pi-xxxxx is valid"},
		"no name":             {"pi.yaml", "name: pi", "", "-q", ExitFailed, "metadata.name: Required"},
		"a number as a label": {"pi.yaml", "queue-name: spark", "queue-name: 5", "-q", ExitFailed, "in quotes"},
		"a number as a string": {"pi.yaml", `["10"]`, "[10]", "-q", ExitFailed,
			"spec.arguments[0]: Invalid value: must be a string; put it in quotes"},
		"an enum":                {"pi.yaml", "type: Python", "type: python", "-q", ExitFailed, `spec.type: Unsupported value: "python"`},
		"a rule of the CRD":      {"pi.yaml", "type: Python", "type: Python\n  mode: client", "-q", ExitFailed, "spec.mode: "},
		"a rule of the operator": {"pi.yaml", "memory: 512m", "memory: 100m", "-q", ExitFailed, "spec.driver.memory: "},
		"a bad Kueue label": {"pi.yaml", "queue-name: spark", "queue-name: spark\n    kueue.x-k8s.io/max-exec-time-seconds: soon", "-q",
			ExitFailed, "max-exec-time-seconds"},
		"another version": {"pi.yaml", "v1beta2", "v1beta1", "-q", ExitFailed, "Stoker serves apiVersion sparkoperator.k8s.io/v1beta2"},
		"a misspelt kind": {"pi.yaml", "kind: SparkApplication", "kind: SparkApp", "-q", ExitFailed, "has no kind SparkApp"},
		"a bad schedule":  {"nightly.yaml", "30 2 * * *", "TZ=x", "-q", ExitFailed, "spec.schedule: "},
		"a bad template":  {"nightly.yaml", "memory: 512m", "memory: 100m", "-q", ExitFailed, "spec.template.driver.memory: "},

		"a long list": {"pi.yaml", "memory: 512m", fmt.Sprintf(sidecars, "    "), "-q", ExitFailed,
			"spec.driver.sidecars: Invalid value: must have"},
		"in a schedule": {
			"nightly.yaml", "memory: 512m", fmt.Sprintf(sidecars, "      "), "-q", ExitFailed, "spec.template.driver.sidecars: ",
		},
		"too much memory": {"pi.yaml", "memory: 512m", "memory: 1p", "-q", ExitFailed, "spec.driver.memory: "},
		"a hidden letter": {"pi.yaml", "instances:", `"a\e\u202e":`, "-q", ExitOK, `spec.executor.a\u001b\u202e: is not`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			code, _, findings := execute(t, strings.Replace(example(t, c.file), c.old, c.new, 1), "render", "-f", "-", c.flag)
			g.Expect(findings).To(ContainSubstring(c.says))
			g.Expect(code).To(Equal(c.code))
		})
	}
}

const secretive = `
apiVersion: sparkoperator.k8s.io/v1beta2
kind: ScheduledSparkApplication
metadata: {name: job, labels: {kueue.x-k8s.io/queue-name: spark}}
spec:
  schedule: "@daily"
  template:
    type: Python
    sparkVersion: 4.1.2
    image: spark:4.1.2
    mainApplicationFile: https://me:hunter1@example.com/job.py
    arguments: [--db-password, hunter2, --token=hunter3, --table, orders]
    hadoopConf: {fs.s3a.secret.key: "hunter4 and more"}
    sparkConf: {spark.db.password: spark, spark.executorEnv.API_KEY: hunter5, spark.copy: "hunter4 and more"}
    driver:
      javaOptions: -Dtrust.password=hunter6
      env: [{name: AWS_SECRET_ACCESS_KEY, value: hunter7}]
      secrets: [{name: db-login, path: /etc/db, secretType: Generic}]
      sidecars: [{name: proxy, image: proxy, env: [{name: TOKEN, value: hunter8}]}]
    executor:
      template: {spec: {containers: [{name: spark-kubernetes-executor, env: [{name: PASSWORD, value: hunter9}]}]}}
---
apiVersion: spark.apache.org/v1
kind: SparkCluster
metadata: {name: shared}
spec:
  runtimeVersions: {sparkVersion: 4.1.2}
  sparkConf: {spark.authenticate.secret: hunter0, spark.kubernetes.container.image: "spark:4.1.2"}
`

func TestRenderHidesSecretsAndNothingElse(t *testing.T) {
	g := NewWithT(t)
	for _, format := range []string{"--quiet=false", "-ojson"} {
		code, out, findings := execute(t, secretive, "render", "-f", "-", format)
		g.Expect(code).To(Equal(ExitOK), findings)
		g.Expect(out + findings).NotTo(ContainSubstring("hunter"))
		for _, kept := range []string{"spark.db.password=[redacted]", "spark:4.1.2", "db-login", "orders", "@example.com/job.py"} {
			g.Expect(out).To(ContainSubstring(kept))
		}
	}
	_, out, _ := execute(t, secretive, "render", "-f", "-", "--show-secrets")
	for _, digit := range "0123456789" {
		g.Expect(out).To(ContainSubstring("hunter" + string(digit)))
	}
}
