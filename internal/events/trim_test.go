package events

import (
	"slices"
	"testing"

	"github.com/stoker-operator/stoker/api/stoker"
)

func TestTrimKeepsTheStandingStep(t *testing.T) {
	var steps []stoker.Step
	for sequence := range int64(15) {
		steps = append(steps, stoker.Step{Sequence: sequence + 1})
	}
	ledger := Ledger{published: 15, lasting: lastingEvent{sequence: 2}}
	var kept []int64
	for _, step := range ledger.Trim(steps) {
		kept = append(kept, step.Sequence)
	}
	if want := []int64{2, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}; !slices.Equal(kept, want) {
		t.Errorf("kept %v, want %v", kept, want)
	}
}
