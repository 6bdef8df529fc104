package v1beta2

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestOneBadObjectDoesNotBreakAList(t *testing.T) {
	const bad = `{"image":"spark","volumes":[{"emptyDir":{"sizeLimit":"1e-999999999"},"name":"a"}],
		"driver":{"template":{"spec":{"containers":7}}},"executor":{"cores":2,"instances":99999999999}}`
	var list SparkApplicationList
	if err := json.Unmarshal([]byte(`{"items":[{"spec":`+bad+`},{"spec":{"image":"good"}}]}`), &list); err != nil {
		t.Fatal(err)
	}
	spec := list.Items[0].Spec
	if *spec.Image != "spark" || *spec.Executor.Cores != 2 || *list.Items[1].Spec.Image != "good" || list.Items[1].Spec.BadValues != nil {
		t.Errorf("the good values were lost: %+v", list.Items)
	}

	// A copy that is written back, as a schedule's run is, must be just as invalid.
	written, err := json.Marshal(spec.DeepCopy())
	if err != nil {
		t.Fatal(err)
	}
	var again SparkApplicationSpec
	if err := json.Unmarshal(written, &again); err != nil {
		t.Fatal(err)
	}
	for _, spec := range []SparkApplicationSpec{spec, again} {
		var got []string
		for _, value := range spec.BadValues {
			got = append(got, value.Field+"="+value.Raw)
		}
		if want := []string{"executor.instances=99999999999", `volumes[0].emptyDir.sizeLimit="1e-999999999"`}; !slices.Equal(got, want) {
			t.Errorf("bad values are %v, want %v", got, want)
		}
		if got := string(spec.Driver.Template.Raw); got != `{"spec":{"containers":7}}` {
			t.Errorf("the template became %s", got)
		}
	}
}

func TestEmptyStatusIsLeftOut(t *testing.T) {
	written, err := json.Marshal(SparkApplication{})
	if err != nil || strings.Contains(string(written), "status") {
		t.Errorf("got %s, %v", written, err)
	}
}

func FuzzSpecDecoding(f *testing.F) {
	for _, seed := range []string{
		`{}`, `7`, `{"driver":[]}`, `{"arguments":[1,"a",null]}`, `{"sparkConf":{"a":true}}`, `{"Image":1,"suspend":"yes"}`,
		`{"batchSchedulerOptions":{"resources":{"cpu":1e999999999}}}`,
		`{"driver":{"lifecycle":{"preStop":{"httpGet":{"port":99999999999}}}}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if !json.Valid(data) {
			return
		}
		var first, second SparkApplicationSpec
		if err := json.Unmarshal(data, &first); err != nil {
			t.Fatal(err)
		}
		written, err := json.Marshal(first)
		if err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(written, &second); err != nil {
			t.Fatal(err)
		}
		if len(first.BadValues) != len(second.BadValues) {
			t.Errorf("bad values changed from %v to %v", first.BadValues, second.BadValues)
		}
	})
}
