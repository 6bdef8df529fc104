package sparkapplication

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

func TestRunsAgain(t *testing.T) {
	always := v1beta2.RestartPolicy{Type: v1beta2.RestartPolicyAlways, OnFailureRetries: new(int32(0))}
	onFailure := v1beta2.RestartPolicy{Type: v1beta2.RestartPolicyOnFailure, OnFailureRetries: new(int32(2)),
		OnSubmissionFailureRetries: new(int32(1))}
	for name, c := range map[string]struct {
		policy                  v1beta2.RestartPolicy
		outcome                 v1beta2.Outcome
		executions, submissions int32
		want                    bool
	}{
		"no policy":                   {v1beta2.RestartPolicy{}, v1beta2.OutcomeError, 1, 1, false},
		"OnFailure without a limit":   {v1beta2.RestartPolicy{Type: v1beta2.RestartPolicyOnFailure}, v1beta2.OutcomeError, 1, 1, false},
		"OnFailure after success":     {onFailure, v1beta2.OutcomeSucceeded, 1, 1, false},
		"the last retry":              {onFailure, v1beta2.OutcomeOutOfMemory, 2, 1, true},
		"retries used up":             {onFailure, v1beta2.OutcomeError, 3, 1, false},
		"a submission has its own":    {onFailure, v1beta2.OutcomeSubmissionFailed, 9, 1, true},
		"submission retries used up":  {onFailure, v1beta2.OutcomeSubmissionFailed, 0, 2, false},
		"Always ignores the limit":    {always, v1beta2.OutcomeError, 9, 1, true},
		"Always after success":        {always, v1beta2.OutcomeSucceeded, 1, 1, true},
		"never after an invalid spec": {always, v1beta2.OutcomeInvalidSpec, 0, 0, false},
		"never after Kueue gave up":   {always, v1beta2.OutcomeDeactivated, 1, 1, false},
	} {
		status := &v1beta2.SparkApplicationStatus{ExecutionAttempts: c.executions, SubmissionAttempts: c.submissions}
		if got := runsAgain(c.policy, status, c.outcome); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestRetryDelay(t *testing.T) {
	every := func(seconds int64) v1beta2.RestartPolicy {
		return v1beta2.RestartPolicy{OnFailureRetryInterval: &seconds}
	}
	for name, c := range map[string]struct {
		policy   v1beta2.RestartPolicy
		outcome  v1beta2.Outcome
		failures int32
		want     time.Duration
	}{
		"the default":               {v1beta2.RestartPolicy{}, v1beta2.OutcomeError, 1, 5 * time.Second},
		"grows":                     {every(10), v1beta2.OutcomeError, 3, 30 * time.Second},
		"is capped":                 {every(10), v1beta2.OutcomeError, 1000, 5 * time.Minute},
		"keeps a long interval":     {every(3600), v1beta2.OutcomeError, 4, time.Hour},
		"none after a success":      {every(10), v1beta2.OutcomeSucceeded, 0, 0},
		"a submission has its own":  {every(60), v1beta2.OutcomeSubmissionFailed, 2, 10 * time.Second},
		"does not overflow to zero": {every(math.MaxInt64), v1beta2.OutcomeError, math.MaxInt32, math.MaxInt32 * time.Second},
	} {
		if got := retryDelay(c.policy, c.outcome, c.failures, 5*time.Minute); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestFailuresInARow(t *testing.T) {
	for name, c := range map[string]struct {
		outcome v1beta2.Outcome
		lasted  time.Duration
		want    int32
	}{
		"a quick failure":            {v1beta2.OutcomeError, 9 * time.Minute, 5},
		"a stable attempt":           {v1beta2.OutcomeError, 10 * time.Minute, 1},
		"a long wait is not running": {v1beta2.OutcomeStartDeadlineExceeded, time.Hour, 5},
	} {
		attempt := v1beta2.Attempt{Outcome: c.outcome, StartTime: metav1.NewTime(noon), EndTime: metav1.NewTime(noon.Add(c.lasted))}
		if got := failuresInARow(4, attempt, 5*time.Minute); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestBoundedKeepsLiveExecutorsFirst(t *testing.T) {
	for limit, want := range map[int][]string{
		0: nil,
		1: {"e-10"},
		2: {"e-10", "e-2"},
		3: {"e-10", "e-11", "e-2"},
		4: {"e-10", "e-11", "e-12", "e-2"},
	} {
		kept := bounded(map[string]v1beta2.ExecutorState{
			"e-2": v1beta2.ExecutorRunning, "e-10": v1beta2.ExecutorRunning, "e-11": v1beta2.ExecutorPending,
			"e-9": v1beta2.ExecutorFailed, "e-12": v1beta2.ExecutorCompleted,
		}, limit)
		if got := slices.Sorted(maps.Keys(kept)); !slices.Equal(got, want) {
			t.Errorf("limit %d: got %v, want %v", limit, got, want)
		}
	}
}

// The hash is stored in users' clusters. If it changed, toggling spec.suspend would rerun a finished job.
func TestSpecHashIsStable(t *testing.T) {
	spec := v1beta2.SparkApplicationSpec{
		Type: v1beta2.SparkApplicationTypePython, Image: new("spark:4.1.2"), MainApplicationFile: new("local:///pi.py"),
		SparkConf: map[string]string{"spark.b": "2", "spark.a": "1"},
	}
	spec.Executor.Instances = new(int32(2))
	const stored = "bcd81395d4644b0d"
	inPlace := spec
	inPlace.Suspend, inPlace.TimeToLiveSeconds, inPlace.ActiveDeadlineSeconds = new(true), new(int64(1)), new(int64(1))
	inPlace.RestartPolicy.Type = v1beta2.RestartPolicyAlways
	edited := spec
	edited.Arguments = []string{"10"}
	for name, c := range map[string]struct {
		spec  v1beta2.SparkApplicationSpec
		rerun string
		same  bool
	}{
		"the spec": {spec, "", true}, "fields that restart nothing": {inPlace, "", true}, "an edit": {edited, "", false},
		"a rerun": {spec, "1", false},
	} {
		if hash, err := hashSpec(c.spec, c.rerun); err != nil || (hash == stored) != c.same {
			t.Errorf("%s: got %s, %v", name, hash, err)
		}
	}
}
