package reconciler

import (
	"testing"
	"time"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/events"
)

func TestWarnIfStalled(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	unschedulable := func(out *events.Report) { out.NotReady("Unschedulable", "no node") }
	for name, c := range map[string]struct {
		status          func(*events.Report)
		after           time.Duration
		warns, requeues bool
	}{
		"not yet":      {unschedulable, time.Minute, false, true},
		"for too long": {unschedulable, stalledAfter, true, false},
		"in the queue": {func(out *events.Report) { out.NotReady(stoker.ReasonWaitingForQuota, "") }, time.Hour, false, false},
		"running":      {func(out *events.Report) { out.Set(stoker.ConditionReady, true, stoker.ReasonRunning, "") }, time.Hour, false, false},
		"failed":       {func(out *events.Report) { unschedulable(out); out.Set(stoker.ConditionFailed, true, "Error", "") }, time.Hour, false, false},
		"warned":       {func(out *events.Report) { unschedulable(out); out.Warning("Unschedulable", "") }, time.Hour, false, false},
		"warned of something else": {
			func(out *events.Report) { unschedulable(out); out.Warning(stoker.EventFieldIgnored, "") }, time.Hour, true, false,
		},
	} {
		progress := &stoker.Progress{}
		c.status(events.NewReport(progress, noon))
		out := events.NewReport(progress, noon.Add(c.after))
		warnIfStalled(out)
		if warns, requeues := len(out.Notices()) == 1, !out.RequeueTime().IsZero(); warns != c.warns || requeues != c.requeues {
			t.Errorf("%s: warns is %t, and requeues is %t", name, warns, requeues)
		}
	}
}
