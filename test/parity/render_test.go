package parity

import (
	"encoding/json"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/spark"
)

// render returns how Stoker launches the case outside any queue, and the objects as it would create them.
func render(t *testing.T, c testCase) (*launch, []client.Object) {
	t.Helper()
	app := &v1beta2.SparkApplication{ObjectMeta: metav1.ObjectMeta{Name: appName, Namespace: namespace}}
	must(t, yaml.UnmarshalStrict(c.Spec, &app.Spec))
	return renderApplication(t, app)
}

func renderApplication(t *testing.T, app *v1beta2.SparkApplication) (*launch, []client.Object) {
	t.Helper()
	app.UID = "0a0a0a0a-0a0a-4a0a-8a0a-0a0a0a0a0a0a"
	plan, errs := spark.Resolve(app, spark.Options{}, spark.Run{})
	must(t, errs.ToAggregate())
	rendered, err := plan.Render(nil)
	must(t, err)
	objects := append(append(rendered.Before, rendered.Driver), rendered.After...)

	l := launch{Executor: footprint(plan.Executor.Spec)}
	for _, object := range objects {
		kind, err := apiutil.GVKForObject(object, scheme.Scheme)
		must(t, err)
		text, err := json.Marshal(object)
		must(t, err)
		must(t, l.add(kind.Kind, text))
	}
	return l.normalise(t), objects
}
