package scheduledsparkapplication

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

func pileUp(w *world, runs int) (ticks []string) {
	for hour := 1; hour <= runs; hour++ {
		ticks = append(ticks, fmt.Sprintf("%02d:00", hour))
	}
	w.reconcileAt(ticks...)
	return ticks
}

func TestHistoryIsDeletedInBatches(t *testing.T) {
	w := newWorld(t, nil)
	w.end(v1beta2.StateCompleted, pileUp(w, 15)...)
	w.reconcileAt("15:10")
	w.Expect(w.existing()).To(HaveLen(5))
	w.reconcileAt("15:10")
	w.Expect(w.existing()).To(Equal([]string{"15:00"}))
}

func TestReplaceStartsTheRunAfterTheLastBatch(t *testing.T) {
	w := newWorld(t, nil)
	pileUp(w, 15)
	w.edit(withPolicy(v1beta2.ConcurrencyReplace))
	w.reconcileAt("16:00")
	w.Expect(w.existing()).To(And(HaveLen(5), Not(ContainElement("16:00"))))
	w.reconcileAt("16:00")
	w.Expect(w.existing()).To(Equal([]string{"16:00"}))
}
