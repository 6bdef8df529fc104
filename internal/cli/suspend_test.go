package cli

import (
	"strings"
	"testing"

	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

func TestWhatSuspendDoes(t *testing.T) {
	const (
		keep, stop = stoker.SuspendKeepDriver, stoker.SuspendStopAll
		plain      = `{"spec":{"suspend":true}}`
		keeping    = `{"spec":{"suspend":true,"suspendPolicy":"KeepDriver"}}`
		stopping   = `{"spec":{"suspend":true,"suspendPolicy":"StopAll"}}`
	)
	job := func(phase string, quota stoker.WorkloadState, policy stoker.SuspendPolicy) resource {
		app := &v1beta2.SparkApplication{}
		app.Spec.Suspend, app.Spec.SuspendPolicy = new(phase == stoker.PhasePaused || phase == stoker.PhaseSuspended), policy
		if app.Status.Phase = phase; quota != "" {
			app.Labels, app.Status.Kueue = map[string]string{jobconstants.QueueLabel: "main"}, &stoker.KueueStatus{State: quota}
		}
		return resourceOf(applicationKind(), app)
	}
	onWorker := func(policy stoker.SuspendPolicy) resource {
		r := job(stoker.PhaseRunning, stoker.WorkloadAdmitted, policy)
		r.Object.(*v1beta2.SparkApplication).Spec.ManagedBy = new(v1beta2.ManagedByMultiKueue)
		return r
	}
	for name, c := range map[string]struct {
		given       resource
		asked       stoker.SuspendPolicy
		patch, says string
	}{
		"by default":            {job(stoker.PhaseRunning, stoker.WorkloadAdmitted, ""), "", plain, "suspended"},
		"with the flag":         {job(stoker.PhaseRunning, stoker.WorkloadAdmitted, ""), keep, keeping, "paused"},
		"by the spec's policy":  {job(stoker.PhaseRunning, stoker.WorkloadAdmitted, keep), "", plain, "paused"},
		"while it waits":        {job(stoker.PhaseQueued, stoker.WorkloadPending, ""), keep, keeping, "no running driver to keep"},
		"twice":                 {job(stoker.PhasePaused, stoker.WorkloadAdmitted, keep), keep, "", "is already paused"},
		"a paused driver too":   {job(stoker.PhasePaused, stoker.WorkloadAdmitted, keep), stop, stopping, "suspended"},
		"nothing more to stop":  {job(stoker.PhaseSuspended, stoker.WorkloadReleased, ""), stop, "", "is already suspended"},
		"without a queue":       {job(stoker.PhaseRunning, "", ""), keep, "", "does not run under a queue"},
		"queued only next time": {job(stoker.PhaseRunning, stoker.WorkloadFinished, ""), keep, "", "does not run under a queue"},
		"on a worker cluster":   {onWorker(""), keep, "", "sends no edit to a worker cluster"},
		"a worker's policy":     {onWorker(keep), "", plain, "suspended"},
		"a standalone cluster":  {resourceOf(kind{}, &apachev1.SparkCluster{}), keep, "", "only a SparkApplication or a SparkConnect"},
	} {
		patch, says, err := (&suspension{c.asked}).plan(c.given)
		if err != nil {
			says = err.Error()
		}
		if patch != c.patch || !strings.Contains(says, c.says) {
			t.Errorf("%s: got %s and %q, want %s and %q", name, patch, says, c.patch, c.says)
		}
	}
}
