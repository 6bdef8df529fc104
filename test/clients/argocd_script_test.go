package clients

import (
	"encoding/json"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

const patchPath = "../../config/argocd/argocd-cm.yaml"

func assess(t *testing.T, served []byte) Health {
	t.Helper()
	checks, err := LoadHealthChecks(patchPath)
	if err != nil {
		t.Fatal(err)
	}
	health, err := checks.Assess(served)
	if err != nil {
		t.Fatal(err)
	}
	return health
}

// progress is a status at generation 2 whose Ready condition has the reason, as do the conditions that hold.
func progress(phase, reason string, holding ...string) *stoker.Progress {
	p := &stoker.Progress{Phase: phase, Reason: reason, ObservedGeneration: 2}
	for _, name := range []string{stoker.ConditionReady, stoker.ConditionSuspended, stoker.ConditionComplete, stoker.ConditionFailed} {
		condition := metav1.Condition{Type: name, Status: metav1.ConditionFalse, Reason: reason, Message: "says " + name}
		for _, held := range holding {
			if held == name {
				condition.Status = metav1.ConditionTrue
			}
		}
		p.Conditions = append(p.Conditions, condition)
	}
	return p
}

func TestHealthFromSharedStatus(t *testing.T) {
	type testCase struct {
		status *stoker.Progress
		want   Health
	}
	unseen := Health{Progressing, "Waiting for Stoker to act on the latest spec"}
	stale := progress(stoker.PhaseRunning, stoker.ReasonRunning, stoker.ConditionReady)
	stale.ObservedGeneration = 1
	cases := map[string]testCase{
		"no status":          {nil, unseen},
		"another operator's": {&stoker.Progress{}, unseen},
		"an earlier spec's":  {stale, unseen},
		"no conditions":      {&stoker.Progress{ObservedGeneration: 2}, Health{Progressing, ""}},
		"running": {
			progress(stoker.PhaseRunning, stoker.ReasonRunning, stoker.ConditionReady), Health{Healthy, "Running: says Ready"},
		},
		"completed": {progress(string(v1beta2.StateCompleted), stoker.ReasonSucceeded, stoker.ConditionComplete),
			Health{Healthy, "Succeeded: says Complete"}},
		"failed": {
			progress(stoker.PhaseFailed, stoker.ReasonInvalidSpec, stoker.ConditionFailed), Health{Degraded, "InvalidSpec: says Failed"},
		},
		"suspending": {
			progress(stoker.PhaseSuspending, stoker.ReasonSuspending), Health{Progressing, "Suspending: says Ready"},
		},
		"suspended": {progress(stoker.PhaseSuspended, stoker.ReasonSuspended, stoker.ConditionSuspended),
			Health{Suspended, "Suspended: says Suspended"}},
		"running with no executor": {progress(stoker.PhaseRunning, stoker.ReasonExecutorCannotStart, stoker.ConditionReady),
			Health{Degraded, "ExecutorCannotStart: says Ready"}},
	}
	cases["pausing"] = testCase{progress(stoker.PhasePausing, stoker.ReasonPausing), Health{Progressing, "Pausing: says Ready"}}
	cases["paused"] = testCase{
		progress(stoker.PhasePaused, stoker.ReasonPaused, stoker.ConditionSuspended), Health{Suspended, "Paused: says Suspended"},
	}
	cases["waiting for the floor"] = testCase{
		progress(stoker.PhaseResuming, stoker.ReasonWaitingForQuota), Health{Progressing, "WaitingForQuota: says Ready"},
	}
	for _, phase := range []string{stoker.PhaseDegraded, string(v1beta2.StateFailing), string(v1beta2.StateSubmissionFailed)} {
		cases[phase] = testCase{progress(phase, "Any"), Health{Degraded, "Any: says Ready"}}
	}
	for verdict, reasons := range map[Verdict][]string{
		Progressing: {
			stoker.ReasonWaitingForQuota, stoker.ReasonWaitingForChecks, stoker.ReasonRequeueBackoff, stoker.ReasonQueueInactive,
			stoker.ReasonEvicted, stoker.ReasonWaitingForOldPods, stoker.ReasonStarting, stoker.ReasonResourceQuotaFull, "Unschedulable",
		},
		Suspended: {stoker.ReasonDeactivated},
		Degraded: {
			stoker.ReasonQueueRequired, stoker.ReasonKueueNotInstalled, stoker.ReasonLocalQueueNotFound, stoker.ReasonPriorityClassNotFound,
			stoker.ReasonRequestNeverFits, stoker.ReasonKueueIntegrationEnabled, stoker.ReasonPodsGatedTwice,
			stoker.ReasonInvalidKueueLabel, stoker.ReasonPolicyInvalid, stoker.ReasonPoliciesUnreadable,
			stoker.ReasonExecutorsWaitingForQuota, stoker.ReasonNoExecutors, stoker.ReasonPodDeletionRefused,
			stoker.ReasonWorkloadRefused, stoker.ReasonRetryBackoff, "ImagePullBackOff", "CreateContainerConfigError", "FailedMount",
		},
	} {
		for _, reason := range reasons {
			cases[reason] = testCase{progress(stoker.PhaseQueued, reason), Health{verdict, reason + ": says Ready"}}
		}
	}

	for _, kind := range []metav1.TypeMeta{
		{APIVersion: "sparkoperator.k8s.io/v1beta2", Kind: "SparkApplication"},
		{APIVersion: "sparkoperator.k8s.io/v1alpha1", Kind: "SparkConnect"},
		{APIVersion: "spark.apache.org/v1", Kind: "SparkCluster"},
	} {
		for name, c := range cases {
			served, err := json.Marshal(struct {
				metav1.PartialObjectMetadata
				Status *stoker.Progress `json:"status,omitempty"`
			}{metav1.PartialObjectMetadata{TypeMeta: kind, ObjectMeta: metav1.ObjectMeta{Generation: 2}}, c.status})
			if err != nil {
				t.Fatal(err)
			}
			if got := assess(t, served); got != c.want {
				t.Errorf("%s, %s: got %+v, want %+v", kind.Kind, name, got, c.want)
			}
		}
	}
}

func TestHealthOfASchedule(t *testing.T) {
	const head = "apiVersion: sparkoperator.k8s.io/v1beta2\nkind: ScheduledSparkApplication\nmetadata: {generation: 2}\n"
	for _, c := range []struct {
		spec, status string
		want         Health
	}{
		{`{}`, `{observedGeneration: 1, scheduleState: FailedValidation}`,
			Health{Progressing, "Waiting for Stoker to act on the latest spec"}},
		{`{}`, `{observedGeneration: 2, scheduleState: Scheduled, nextRun: "2030-01-01T00:00:00Z"}`,
			Health{Healthy, "The next run is at 2030-01-01T00:00:00Z"}},
		{`{suspend: false}`, `{observedGeneration: 2, scheduleState: Scheduled, pastFailedRunNames: [a]}`, Health{Healthy, ""}},
		{`{suspend: true}`, `{observedGeneration: 2, conditions: [{type: Ready, status: "False"}]}`,
			Health{Suspended, "The schedule starts no runs"}},
		{`{}`, `{observedGeneration: 2, scheduleState: FailedValidation, reason: bad zone}`, Health{Degraded, "bad zone"}},
		{`{}`, `{observedGeneration: 2, conditions: [{type: Ready, status: "False", reason: Refused, message: why}]}`,
			Health{Degraded, "Refused: why"}},
	} {
		if got := assess(t, toJSON(t, head+"spec: "+c.spec+"\nstatus: "+c.status)); got != c.want {
			t.Errorf("spec %s, status %s: got %+v, want %+v", c.spec, c.status, got, c.want)
		}
	}
}

func TestScriptsGetNoStringLibrary(t *testing.T) {
	checks := HealthChecks{"resource.customizations.health.example.org_Thing": `return {status = string.upper("x")}`}
	_, err := checks.Assess([]byte(`{"apiVersion": "example.org/v1", "kind": "Thing"}`))
	if err == nil || !strings.Contains(err.Error(), "upper") {
		t.Errorf("got %v, want an error about string.upper", err)
	}
}
