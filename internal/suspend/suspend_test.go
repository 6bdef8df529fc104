package suspend

import (
	"strings"
	"testing"
	"time"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/events"
)

func TestStage(t *testing.T) {
	for hold, want := range map[Hold]Stage{
		{PodsRemain: true, HasWorkload: true}: "",
		{Wanted: true}:                        Asked,
		{Wanted: true, Suspending: true}:      Incomplete,
		{Suspending: true}:                    Incomplete,
		{Wanted: true, Suspended: true}:       Incomplete,
		{Wanted: true, Suspended: true, Announced: true, PodsRemain: true}: Incomplete,
		{Suspended: true, Announced: true, HasWorkload: true}:              Incomplete,
		{Wanted: true, Suspended: true, Announced: true}:                   Complete,
		{Suspended: true, Announced: true}:                                 Resumed,
		{Suspended: true}:                                                  Resumed,
	} {
		if got := hold.Stage(); got != want {
			t.Errorf("%+v: got %q, want %q", hold, got, want)
		}
	}
}

func TestTheHoldIsAnnouncedOnceAndNamesOnlyADeletedWorkload(t *testing.T) {
	for status, named := range map[*stoker.KueueStatus]bool{
		nil:                              false,
		{State: stoker.WorkloadReleased}: false,
		{State: stoker.WorkloadFinished, Workload: "pi-1"}: false,
		{State: stoker.WorkloadReleased, Workload: "pi-1"}: true,
	} {
		report := events.NewReport(&stoker.Progress{Kueue: status}, time.Now())
		Announce(report, children.Owner{})
		ReportPodLeft(report, "late")
		Announce(report, children.Owner{})
		if len(report.Timeline) != 1 || !Announced(report) || strings.Contains(report.Timeline[0].Message, "was deleted") != named {
			t.Errorf("with %+v, the timeline is %+v", status, report.Timeline)
		}
	}
}
