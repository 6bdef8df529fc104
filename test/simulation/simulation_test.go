package simulation

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/stoker-operator/stoker/api/v1beta2"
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
	"explained PolicyInvalid", "outcome PolicyViolated",
	"event " + v1beta2.EventRunCreated, "event " + v1beta2.EventRunSkipped, "event " + v1beta2.EventRunReplaced,
	"event " + v1beta2.EventTicksMissed,
}

func init() {
	log.SetLogger(logr.Discard())
	// A world is small and short-lived, so by default the garbage collector would run all the time.
	debug.SetGCPercent(2000)
}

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

// outcome is what one seed came to.
type outcome struct {
	seed    uint64
	world   *world
	failure string
}

// simulateAll runs the seeds on all processors, until there are no more or the context ends.
func simulateAll(ctx context.Context) <-chan outcome {
	var taken atomic.Uint64
	var workers sync.WaitGroup
	outcomes := make(chan outcome)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for count := taken.Add(1); count <= *seeds && ctx.Err() == nil; count = taken.Add(1) {
				o := outcome{seed: *firstSeed + count - 1}
				o.world, o.failure = simulate(o.seed)
				outcomes <- o
			}
		})
	}
	go func() { workers.Wait(); close(outcomes) }()
	return outcomes
}

func TestPromisesHold(t *testing.T) {
	if *oneSeed != 0 {
		*firstSeed, *seeds = *oneSeed, 1
	}
	ctx, stop := context.WithTimeout(t.Context(), cmp.Or(*budget, math.MaxInt64))
	defer stop()
	started, reached, ran, failures := time.Now(), sets.New[string](), 0, 0
	for o := range simulateAll(ctx) {
		ran++
		maps.Copy(reached, o.world.reached)
		if *oneSeed != 0 || o.failure != "" && failures == 0 {
			t.Log(strings.Join(o.world.history, "\n"))
		}
		if o.failure == "" {
			continue
		}
		t.Errorf("seed %d: %s\nRepeat it with: go test ./test/simulation -seed %[1]d", o.seed, o.failure)
		if failures++; *promise == 0 && failures == maxFailures || strings.HasPrefix(o.failure, fmt.Sprintf("promise %d:", *promise)) {
			stop()
		}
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

// These seeds each found a fault that the first few hundred miss. A change to the model gives them other histories.
func TestSeedsThatFoundRareFaults(t *testing.T) {
	for fault, seed := range map[string]uint64{
		"the usage of a Workload that the cache lacked was counted twice": 1808,
		"a run was replaced before status had recorded it":                2087,
		"a live read let an executor past a policy's limit":               2476,
		"a Workload that Stoker had discarded was reported as lost":       4058,
	} {
		if _, failure := simulate(seed); failure != "" {
			t.Errorf("%s: seed %d: %s", fault, seed, failure)
		}
	}
}
