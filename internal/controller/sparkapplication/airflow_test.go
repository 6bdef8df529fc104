package sparkapplication

import (
	"maps"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

func TestIsLaterAirflowTry(t *testing.T) {
	try := func(after time.Duration, labels map[string]string) *v1beta2.SparkApplication {
		app := &v1beta2.SparkApplication{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(noon.Add(after))}}
		app.Spec.Driver.Labels = map[string]string{
			airflowOperatorLabel: "True", "dag_id": "d", "task_id": "t", "run_id": "r", airflowTryLabel: "10",
		}
		maps.Copy(app.Spec.Driver.Labels, labels)
		return app
	}
	ninth := try(0, map[string]string{airflowTryLabel: "9"})
	for name, c := range map[string]struct {
		other *v1beta2.SparkApplication
		want  bool
	}{
		"the next try":              {try(time.Minute, nil), true},
		"itself":                    {ninth, false},
		"an earlier try":            {try(time.Minute, map[string]string{airflowTryLabel: "8"}), false},
		"a try of a deleted run":    {try(-time.Minute, nil), false},
		"no number":                 {try(time.Minute, map[string]string{airflowTryLabel: ""}), false},
		"another DAG":               {try(time.Minute, map[string]string{"dag_id": "x"}), false},
		"another task":              {try(time.Minute, map[string]string{"task_id": "x"}), false},
		"another run":               {try(time.Minute, map[string]string{"run_id": "x"}), false},
		"another of a mapped task":  {try(time.Minute, map[string]string{"map_index": "1"}), false},
		"not of Airflow's operator": {try(time.Minute, map[string]string{airflowOperatorLabel: ""}), false},
	} {
		if got := isLaterAirflowTry(c.other, ninth); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
