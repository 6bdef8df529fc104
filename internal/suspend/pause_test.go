package suspend

import (
	"strings"
	"testing"
	"time"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/events"
)

func TestTheStagesOfAPause(t *testing.T) {
	for floor, want := range map[stoker.FloorState]struct{ wanted, cleared Stage }{
		"":                    {PauseAsked, ""},
		stoker.FloorReleasing: {PauseIncomplete, PauseIncomplete},
		stoker.FloorReleased:  {PauseComplete, PauseEnded},
		stoker.FloorPending:   {PauseAsked, AfterPause},
		stoker.FloorAdmitted:  {PauseAsked, AfterPause},
		stoker.FloorEvicted:   {PauseAsked, AfterPause},
	} {
		for hold, want := range map[Hold]Stage{
			{Floor: floor, Wanted: true, MayPause: true}: want.wanted,
			{Floor: floor, Wanted: true}:                 Asked,
			{Floor: floor, MayPause: true}:               want.cleared,
			{Floor: floor}:                               want.cleared,
		} {
			if got := hold.Stage(); got != want {
				t.Errorf("%+v: got %q, want %q", hold, got, want)
			}
		}
	}
}

func TestAPauseSaysWhatIsRecomputed(t *testing.T) {
	for keepsShuffle, want := range map[bool]string{false: "recomputes the stages", true: "is kept. Spark recomputes cached data"} {
		report := events.NewReport(&stoker.Progress{}, time.Now())
		AnnouncePause(report, children.Owner{}, Pause{Released: "cpu=2", Kept: "cpu=1", KeepsShuffle: keepsShuffle})
		if message := report.Timeline[0].Message; !strings.Contains(message, want) || !Announced(report) {
			t.Errorf("got %q, want %q in it", message, want)
		}
	}
}

func TestOnlyAPauseIsForgotten(t *testing.T) {
	report := events.NewReport(&stoker.Progress{}, time.Now())
	AnnouncePause(report, children.Owner{}, Pause{})
	if ForgetPause(report); Announced(report) {
		t.Error("an attempt that is over still counts as paused")
	}
	Announce(report, children.Owner{})
	if ForgetPause(report); !Announced(report) {
		t.Error("a hold was forgotten")
	}
}
