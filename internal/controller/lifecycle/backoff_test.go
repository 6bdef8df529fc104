package lifecycle

import (
	"testing"
	"time"
)

func TestFailuresInARow(t *testing.T) {
	for ranFor, want := range map[time.Duration]int32{0: 5, 2*time.Minute - time.Second: 5, 2 * time.Minute: 1} {
		if got := FailuresInARow(4, ranFor, time.Minute); got != want {
			t.Errorf("after an attempt that ran for %s, got %d, want %d", ranFor, got, want)
		}
	}
}
