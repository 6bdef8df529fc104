//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// apacheManifest takes an image. Its script needs an executor, which shows that Apache's authentication and encryption work.
const apacheManifest = `
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: apache
  labels: {kueue.x-k8s.io/queue-name: spark}
spec:
  runtimeVersions: {sparkVersion: 4.1.2}
  pyFiles: local:///script/main.py
  sparkConf:
    spark.kubernetes.container.image: %q
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.kubernetes.driver.request.cores: 100m
    spark.kubernetes.executor.request.cores: 100m
    spark.driver.memory: 512m
    spark.executor.memory: 512m
    spark.executor.instances: "1"
    spark.ui.enabled: "false"
  driverSpec:
    podTemplateSpec:
      spec:
        containers: [{volumeMounts: [{name: script, mountPath: /script}]}]
        volumes: [{name: script, configMap: {name: script}}]
  configMapSpecs:
    - name: script
      data:
        main.py: |
          from pyspark import SparkContext
          print("ANSWER", SparkContext().parallelize(range(1, 1001), 2).map(lambda n: n * n).sum())
`

const sparkDefaults = `
spark.kubernetes.authenticate.driver.serviceAccountName  spark
spark.kubernetes.driver.request.cores                    100m
spark.kubernetes.executor.request.cores                  100m
spark.ui.enabled                                         false
`

const log4jConf = `
rootLogger.level = info
rootLogger.appenderRef.out.ref = out
appender.out.type = Console
appender.out.name = out
appender.out.layout.type = PatternLayout
appender.out.layout.pattern = OWN-LAYOUT %m%n
`

var _ = Describe("Jobs written for other launchers", Label("launchers"), func() {
	It("runs a spark-submit command line and a manifest of Apache's operator under a queue", func(specCtx SpecContext) {
		t, plugin, confDir := newTenant(specCtx, "400m"), buildPlugin(specCtx), GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(confDir, "spark-defaults.conf"), []byte(sparkDefaults), 0o600)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(confDir, "log4j2.properties"), []byte(log4jConf), 0o600)).To(Succeed())
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		ctx, cancel := context.WithTimeout(specCtx, patience)
		defer cancel()

		submit := exec.CommandContext(ctx, plugin, "submit",
			"--master", "k8s://"+config.Host, "--deploy-mode", "cluster", "--name", "Daily report", "--queue", queueName,
			"--conf", "spark.kubernetes.namespace="+t.namespace, "--conf", "spark.kubernetes.container.image="+spark41,
			"--driver-memory", "512m", "--executor-memory", "512m", "--num-executors", "1",
			"--py-files", "testdata/squares.py", "testdata/report.py", "--day", "two words")
		submit.Env = []string{
			"KUBECONFIG=" + kubeconfig, "SPARK_CONF_DIR=" + confDir, "PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"),
		}
		run := exec.CommandContext(ctx, plugin, "run", "--kubeconfig", kubeconfig, "--namespace", t.namespace, "-f", "-")
		run.Stdin = strings.NewReader(fmt.Sprintf(apacheManifest, spark41))
		var submitLog, runLog string
		var both errgroup.Group
		both.Go(func() (err error) { submitLog, err = outputOf(submit); return err })
		both.Go(func() (err error) { runLog, err = outputOf(run); return err })
		Expect(both.Wait()).To(Succeed())

		Expect(reportIn(submitLog)).To(And(
			HaveKeyWithValue("answer", sumOfSquares), HaveKeyWithValue("argument-0", "--day"), HaveKeyWithValue("argument-1", "two words")))
		Expect(submitLog).To(ContainSubstring("OWN-LAYOUT"))
		Expect(runLog).To(And(ContainSubstring("ANSWER "+sumOfSquares), ContainSubstring("authentication enabled")))

		By("removing each job's files with it")
		var apps v1beta2.SparkApplicationList
		Expect(k8s.List(ctx, &apps, client.InNamespace(t.namespace))).To(Succeed())
		Expect(apps.Items).To(HaveExactElements(HaveField("Name", "apache"), HaveField("Name", HavePrefix("daily-report-"))))
		for i, files := range []string{"script", apps.Items[1].Name + "-files"} {
			app := &apps.Items[i]
			Expect(app.Status.Timeline).To(ContainElement(HaveField("Reason", stoker.EventAdmitted)))
			exists := func(ctx context.Context) error { return k8s.Get(ctx, t.key(files), &corev1.ConfigMap{}) }
			Expect(exists(ctx)).To(Succeed())
			Expect(k8s.Delete(ctx, app)).To(Succeed())
			Eventually(specCtx, exists).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
		}
	})
})
