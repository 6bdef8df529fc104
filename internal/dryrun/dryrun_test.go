package dryrun

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/spark"
)

func TestHashTellsApartOnlyWhatAdmissionMayTreatDifferently(t *testing.T) {
	type application = *v1beta2.SparkApplication
	hashes := func(name string, run int32, edit func(application)) (driver, executor string) {
		app := &v1beta2.SparkApplication{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID("uid-" + name)},
			Spec:       v1beta2.SparkApplicationSpec{Image: new("spark"), MainApplicationFile: new("local:///job.py")},
		}
		edit(app)
		g, ref := NewWithT(t), children.OwnerOf(v1beta2.SparkApplicationKind, app)
		plan, problems := spark.Resolve(app, spark.Options{}, spark.Run{Number: run, Queued: true})
		g.Expect(problems).To(BeEmpty())
		driver, err := NewPod(ref, "driver", &corev1.PodTemplateSpec{ObjectMeta: plan.Driver.ObjectMeta, Spec: plan.Driver.Spec}).Hash()
		g.Expect(err).NotTo(HaveOccurred())
		executor, err = NewPod(ref, "executor", &plan.Executor).Hash()
		g.Expect(err).NotTo(HaveOccurred())
		return driver, executor
	}
	driver, executor := hashes("first", 0, func(application) {})
	for name, c := range map[string]struct {
		edit    func(application)
		differs bool
	}{
		"only the name and run": {func(application) {}, false},
		"arguments":             {func(a application) { a.Spec.Arguments = []string{"2030-01-01"} }, false},
		"conf":                  {func(a application) { a.Spec.SparkConf = map[string]string{"spark.sql.shuffle.partitions": "8"} }, false},
		"namespace":             {func(a application) { a.Namespace = "other" }, true},
		"label":                 {func(a application) { a.Labels = map[string]string{"sidecar.istio.io/inject": "true"} }, true},
		"image":                 {func(a application) { a.Spec.Image = new("other") }, true},
		"account":               {func(a application) { a.Spec.Driver.ServiceAccount = new("other") }, true},
	} {
		otherDriver, otherExecutor := hashes("second", 1, c.edit)
		NewWithT(t).Expect([]bool{otherDriver != driver, otherExecutor != executor}).To(HaveEach(c.differs), name)
	}
}
