//go:build e2e

package e2e

import (
	"context"
	"encoding/base64"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

const (
	driverContainer = "spark-kubernetes-driver"
	// missingImage is on loopback, so the kubelet's attempt to pull it is refused at once and leaves no node.
	missingImage = "localhost/spark:missing"
	// sumOfSquares is the answer of every job in testdata: the sum of the squares of 1 to 1000.
	sumOfSquares = "333833500"
)

// quickConf makes a small job start soon and quietly.
func quickConf() map[string]string {
	return map[string]string{
		"spark.ui.enabled":                "false",
		"spark.sql.shuffle.partitions":    "2",
		"spark.sql.catalogImplementation": "in-memory",
	}
}

// smallPod requests 100m of CPU, and has the test jobs in /jobs.
func smallPod() v1beta2.SparkPodSpec {
	return v1beta2.SparkPodSpec{
		CoreRequest:    new("100m"),
		Memory:         new("512m"),
		ServiceAccount: new(serviceAccount),
		VolumeMounts:   []corev1.VolumeMount{{Name: jobsConfigMap, MountPath: "/jobs"}},
	}
}

func jobsVolume() corev1.Volume {
	return corev1.Volume{Name: jobsConfigMap, VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: jobsConfigMap}},
	}}
}

// pythonApp is a queued application that runs a script of testdata on Spark 4.1. With its one executor it needs 200m of CPU.
func pythonApp(name, script string) *v1beta2.SparkApplication {
	return &v1beta2.SparkApplication{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{kueueconstants.QueueLabel: queueName}},
		Spec: v1beta2.SparkApplicationSpec{
			Type:                v1beta2.SparkApplicationTypePython,
			Mode:                v1beta2.DeployModeCluster,
			Image:               new(spark41),
			MainApplicationFile: new("local:///jobs/" + script),
			SparkConf:           quickConf(),
			Volumes:             []corev1.Volume{jobsVolume()},
			Driver:              v1beta2.DriverSpec{SparkPodSpec: smallPod()},
			Executor:            v1beta2.ExecutorSpec{SparkPodSpec: smallPod(), Instances: new(int32(1))},
		},
	}
}

// heldApp works until letFinish is called.
func heldApp(name string) *v1beta2.SparkApplication { return pythonApp(name, "held.py") }

// stuckApp takes its quota and starts no JVM, since its image cannot be pulled.
func stuckApp(name string) *v1beta2.SparkApplication {
	app := heldApp(name)
	app.Spec.Image = new(missingImage)
	return app
}

func driverName(app *v1beta2.SparkApplication) string { return app.Name + "-driver" }

// status reads an application's status for Eventually(ctx, ...), and ends the wait if the application has failed.
func (t *tenant) status(app *v1beta2.SparkApplication) func(context.Context) (v1beta2.SparkApplicationStatus, error) {
	return func(ctx context.Context) (v1beta2.SparkApplicationStatus, error) {
		var current v1beta2.SparkApplication
		err := k8s.Get(ctx, t.key(app.Name), &current)
		if state := current.Status.AppState; state.State == v1beta2.StateFailed {
			err = StopTrying(app.Name + " failed: " + state.ErrorMessage)
		}
		return current.Status, err
	}
}

func (t *tenant) awaitPhase(ctx context.Context, app *v1beta2.SparkApplication, phase string) {
	GinkgoHelper()
	Eventually(ctx, t.status(app)).Should(HaveField("Phase", phase), "the phase of %s", app.Name)
}

// awaitWork waits until an executor of a held application has computed something.
func (t *tenant) awaitWork(ctx context.Context, app *v1beta2.SparkApplication) {
	GinkgoHelper()
	Eventually(ctx, func(ctx context.Context) (string, error) {
		if _, err := t.status(app)(ctx); err != nil {
			return "", err
		}
		return t.logs(driverName(app), driverContainer)(ctx)
	}).Should(ContainSubstring("WORKING"))
	t.awaitPhase(ctx, app, "RUNNING")
}

func (t *tenant) letFinish(ctx context.Context, app *v1beta2.SparkApplication) {
	GinkgoHelper()
	t.kubectl(ctx, "exec", driverName(app), "--container", driverContainer, "--", "touch", "/tmp/finish")
}

var reportLine = regexp.MustCompile(`(?m)^REPORT (\S+) (\S*)$`)

// awaitReport waits for an application to complete, and returns what its driver reported. A job
// prints each fact as "REPORT key base64", so that no text is changed on the way out.
func (t *tenant) awaitReport(ctx context.Context, app *v1beta2.SparkApplication) map[string]string {
	GinkgoHelper()
	t.awaitPhase(ctx, app, "COMPLETED")
	log, err := t.logs(driverName(app), driverContainer)(ctx)
	Expect(err).NotTo(HaveOccurred())
	return reportIn(log)
}

func reportIn(log string) map[string]string {
	GinkgoHelper()
	report := map[string]string{}
	for _, match := range reportLine.FindAllStringSubmatch(log, -1) {
		value, err := base64.StdEncoding.DecodeString(match[2])
		Expect(err).NotTo(HaveOccurred())
		report[match[1]] = string(value)
	}
	return report
}
