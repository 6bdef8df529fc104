package simulation

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	defaultSeeds = 300
	// maxFailures lets a long run show several faults. Only the first prints its history.
	maxFailures = 10
)

var (
	oneSeed   = flag.Uint64("seed", 0, "run only this seed, and print its history")
	firstSeed = flag.Uint64("first", 1, "the first seed")
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many seeds to run")
	promise   = flag.Int("promise", 0, "stop at the first seed that breaks this promise")
	budget    = flag.Duration("for", 0, "stop after this long, if not 0")
)

// mustReach keeps the model honest: a run that never gets to these checks little.
var mustReach = []string{
	"usage of bursts false", "usage of bursts true",
	"state COMPLETED", "state FAILED", "state SUSPENDED", "state RESUMING", "state INVALIDATING",
	"state PENDING_RERUN", "state SUBMISSION_FAILED",
	"outcome Preempted", "outcome QuotaRevoked", "outcome DeactivatedByKueue", "outcome Deleted", "outcome InvalidSpec",
	"phase RUNNING", "phase DEGRADED", "phase RESTARTING", "phase SUSPENDED", "phase FAILED", "phase UPDATING",
	"phase PAUSED", "phase RESUMING", "floor Released", "floor Admitted", "floor Evicted", "grant executor floor", "event CannotPause",
	"grant connect-server base", "grant master base", "grant worker base", "grant worker burst",
	"grant driver base", "grant executor base", "grant executor burst", "event KueueWorkloadLost", "event PodStuckTerminating",
	"explained ExecutorsWaitingForQuota", "explained ExecutorCannotStart", "explained PodDeletionRefused", "explained Unschedulable",
}

func init() { log.SetLogger(logr.Discard()) }

func simulate(seed uint64) (w *world, failure string) {
	w = newWorld(seed)
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			failure = string(cause)
		default:
			failure = fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	w.run()
	return w, ""
}

func TestPromisesHold(t *testing.T) {
	if *oneSeed != 0 {
		*firstSeed, *seeds = *oneSeed, 1
	}
	started, reached, ran := time.Now(), sets.New[string](), uint64(0)
	for failures := 0; failures < maxFailures && ran < *seeds && (*budget == 0 || time.Since(started) < *budget); ran++ {
		seed := *firstSeed + ran
		w, failure := simulate(seed)
		if failure != "" {
			history := ""
			if failures++; failures == 1 {
				history = strings.Join(w.history, "\n")
			}
			t.Errorf("%s\n\nseed %d: %s\nRepeat it with: go test ./test/simulation -seed %[2]d", history, seed, failure)
			if strings.HasPrefix(failure, fmt.Sprintf("promise %d:", *promise)) {
				return
			}
			continue
		}
		if *oneSeed != 0 {
			t.Log(strings.Join(w.history, "\n"))
		}
		reached = reached.Union(w.reached)
	}
	t.Logf("%d seeds from %d in %s", ran, *firstSeed, time.Since(started).Round(time.Second))
	if missed := sets.New(mustReach...).Difference(reached); ran >= defaultSeeds && len(missed) > 0 {
		t.Errorf("no seed reached: %v", sets.List(missed))
	}
}

func TestSeedRepeatsItsHistory(t *testing.T) {
	for seed := range uint64(10) {
		first, _ := simulate(seed)
		if second, _ := simulate(seed); !slices.Equal(first.history, second.history) {
			t.Errorf("seed %d took two courses", seed)
		}
	}
}
