package operator

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// minGarbage is how much garbage may always gather between two collections.
const minGarbage = 32 << 20

// paceCollector fits the garbage collector to a heap that is mostly caches, unless GOGC is set. Go's default lets the heap
// double, so a small operator collects all the time, and a large one needs twice the memory of its caches.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var percent int
	var peak uint64
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(live)
		bytes := live[0].Value.Uint64()
		if peak = max(peak, bytes); peak > minGarbage && bytes < peak/2 {
			debug.FreeOSMemory() // A backlog has gone, and Go would keep some of its memory for the next.
			peak = bytes
		}
		// Setting it stops the world.
		if wanted := garbagePercent(bytes); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}, time.Second)
}

// garbagePercent returns the GOGC for a live heap of that many bytes.
func garbagePercent(live uint64) int {
	const least, most = 20, 200
	return int(min(max(100*minGarbage/max(live, 1), least), most))
}
