package cli

import (
	"testing"

	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

func TestScaleSaysWhenALimitApplies(t *testing.T) {
	const limited = "is limited to 2 running executors"
	for managedBy, want := range map[string]struct {
		says  string
		waits bool
	}{
		v1beta2.ManagedByOperator:   {limited, true},
		v1beta2.ManagedByMultiKueue: {limited + " once it is next sent to a worker cluster", false},
	} {
		app := &v1beta2.SparkApplication{}
		app.Labels, app.Spec.ManagedBy = map[string]string{jobconstants.QueueLabel: "main"}, &managedBy
		app.Status.Phase, app.Status.Kueue = stoker.PhaseRunning, &stoker.KueueStatus{Grants: &stoker.Grants{Floor: 1, Burst: 3}}
		r, s := resourceOf(applicationKind(), app), &scale{executors: 2}

		if _, says, err := s.plan(r); err != nil || says != want.says {
			t.Errorf("%s: got %q and %v, want %q", managedBy, says, err, want.says)
		}
		if waits := !s.done(r); waits != want.waits {
			t.Errorf("%s: waits for four executors to become two: got %t, want %t", managedBy, waits, want.waits)
		}
	}
}
