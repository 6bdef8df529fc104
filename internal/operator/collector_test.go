package operator

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestGarbageIsAFixedAmountUntilTheHeapIsLarge(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 200, 32: 100, 64: 50, 400: 20} {
		NewWithT(t).Expect(garbagePercent(liveMiB<<20)).To(Equal(want), "%d MiB", liveMiB)
	}
}
