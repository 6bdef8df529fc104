//go:build e2e

package e2e

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

func failingApp(image, how string) *v1beta2.SparkApplication {
	app := pythonApp(how, "fail.py")
	app.Spec.Image, app.Spec.Arguments = &image, []string{how}
	app.Spec.SparkConf["spark.task.maxFailures"] = "1"
	return app
}

// expectCause waits for an application to fail, and checks each place that says why.
func (t *tenant) expectCause(ctx context.Context, app *v1beta2.SparkApplication, cause string) {
	GinkgoHelper()
	Eventually(ctx, reread(app)).Should(HaveField("Status.AppState.State", Satisfy(v1beta2.ApplicationStateType.Terminal)))
	message := app.Status.AppState.ErrorMessage
	AddReportEntry(app.Name, message)
	Expect(message).To(And(HavePrefix("driver container failed with ExitCode: "), ContainSubstring(cause)))
	Expect(meta.FindStatusCondition(app.Status.Conditions, stoker.ConditionFailed)).To(HaveField("Message", message))
	Eventually(ctx, t.events(app, v1beta2.EventFailed)).Should(ConsistOf(HaveField("Message", ContainSubstring(cause))))
}

var _ = DescribeTable("A failed job says why", Label("causes"), slow,
	func(ctx SpecContext, image *string) {
		t := newTenant(ctx, "1")
		python, task, heap := failingApp(*image, "python"), failingApp(*image, "task"), failingApp(*image, "heap")
		worker, jvm := failingApp(*image, "worker"), failingApp(*image, "jvm")
		worker.Spec.SparkConf["spark.executor.pyspark.memory"] = "700m"
		// One of Spark's own main classes, which throws if it has no argument.
		jvm.Spec.Type, jvm.Spec.MainClass = v1beta2.SparkApplicationTypeJava, new("org.apache.spark.deploy.PythonRunner")
		jvm.Spec.MainApplicationFile, jvm.Spec.Arguments = new("spark-internal"), nil
		t.create(ctx, python, jvm, task, heap, worker)

		t.expectCause(ctx, python, "ValueError: cannot read jdbc:postgresql://etl:[redacted]@db/sales")
		t.expectCause(ctx, jvm, "java.lang.ArrayIndexOutOfBoundsException: Index 0 out of bounds")
		t.expectCause(ctx, task, "ZeroDivisionError: division by zero")
		t.expectCause(ctx, heap, "raise spec.executor.memory")
		t.expectCause(ctx, worker, "raise spark.executor.pyspark.memory")
	},
	Entry("on Spark 4.1", &spark41),
	Entry("on Spark 3.5", &spark35),
)
