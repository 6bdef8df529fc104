package lifecycle

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

func TestRevisionOf(t *testing.T) {
	accepted := Revision{Generation: 3, Rerun: "monday"}
	for name, c := range map[string]struct {
		generation int64
		rerun      string
		changed    bool
	}{
		"untouched":          {3, "monday", false},
		"annotation removed": {3, "", false},
		"a rerun":            {3, "tuesday", true},
		"an edit":            {4, "monday", true},
	} {
		resource := &metav1.ObjectMeta{Generation: c.generation, Annotations: map[string]string{stoker.RerunAnnotation: c.rerun}}
		if changed := RevisionOf(resource, accepted) != accepted; changed != c.changed {
			t.Errorf("%s: changed is %t", name, changed)
		}
	}
}

func TestAHashOfAnEarlierVersionStillMatches(t *testing.T) {
	if hash := (SpecHash{"first", "second"}); !hash.Matches("first") || hash.Matches("other") || hash.Latest() != "second" {
		t.Errorf("%v should match its first version, and store its second", hash)
	}
}
