package events

import (
	"testing"
	"time"

	"github.com/stoker-operator/stoker/api/stoker"
)

func TestWarnIfStalled(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	unschedulable := func(out *Report) { out.NotReady("Unschedulable", "no node") }
	for name, c := range map[string]struct {
		status          func(*Report)
		after           time.Duration
		warns, requeues bool
	}{
		"not yet":      {unschedulable, time.Minute, false, true},
		"for too long": {unschedulable, stalledAfter, true, false},
		"in the queue": {func(out *Report) { out.NotReady(stoker.ReasonWaitingForQuota, "") }, time.Hour, false, false},
		"running":      {func(out *Report) { out.Set(stoker.ConditionReady, true, stoker.ReasonRunning, "") }, time.Hour, false, false},
		"failed": {
			func(out *Report) { unschedulable(out); out.Set(stoker.ConditionFailed, true, "Error", "") }, time.Hour, false, false,
		},
		"warned": {func(out *Report) { unschedulable(out); out.Warning("Unschedulable", "") }, time.Hour, false, false},
		"warned of something else": {
			func(out *Report) { unschedulable(out); out.Warning(stoker.EventFieldIgnored, "") }, time.Hour, true, false,
		},
	} {
		progress := &stoker.Progress{}
		c.status(NewReport(progress, noon))
		out := NewReport(progress, noon.Add(c.after))
		out.WarnIfStalled()
		if warns, requeues := len(out.Notices()) == 1, !out.RequeueTime().IsZero(); warns != c.warns || requeues != c.requeues {
			t.Errorf("%s: warns is %t, and requeues is %t", name, warns, requeues)
		}
	}
}
