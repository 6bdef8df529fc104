package pass

import (
	"testing"
	"time"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/report"
)

func TestWarnIfStalled(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	unschedulable := func(out *report.Report) { out.NotReady("Unschedulable", "no node") }
	for name, c := range map[string]struct {
		status          func(*report.Report)
		after           time.Duration
		warns, requeues bool
	}{
		"not yet":      {unschedulable, time.Minute, false, true},
		"for too long": {unschedulable, stalledAfter, true, false},
		"in the queue": {func(out *report.Report) { out.NotReady(stoker.ReasonWaitingForQuota, "") }, time.Hour, false, false},
		"running":      {func(out *report.Report) { out.Set(stoker.ConditionReady, true, stoker.ReasonRunning, "") }, time.Hour, false, false},
		"failed":       {func(out *report.Report) { unschedulable(out); out.Set(stoker.ConditionFailed, true, "Error", "") }, time.Hour, false, false},
		"warned":       {func(out *report.Report) { unschedulable(out); out.Warning("Unschedulable", "") }, time.Hour, false, false},
		"warned of something else": {
			func(out *report.Report) { unschedulable(out); out.Warning(stoker.EventFieldIgnored, "") }, time.Hour, true, false,
		},
	} {
		progress := &stoker.Progress{}
		c.status(report.New(progress, noon))
		out := report.New(progress, noon.Add(c.after))
		warnIfStalled(out)
		if warns, requeues := len(out.Notices()) == 1, !out.Wake().IsZero(); warns != c.warns || requeues != c.requeues {
			t.Errorf("%s: warns is %t, and requeues is %t", name, warns, requeues)
		}
	}
}
