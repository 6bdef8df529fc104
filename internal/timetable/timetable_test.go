package timetable

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/go-cmp/cmp"
)

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func mustParse(t *testing.T, schedule, zone string) *Timetable {
	t.Helper()
	table, err := Parse(schedule, zone)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestNext(t *testing.T) {
	for name, c := range map[string]struct{ schedule, zone, after, want string }{
		"the zone field":  {"0 3 * * *", "Australia/Sydney", "2026-01-10T00:00:00Z", "2026-01-11T03:00:00+11:00"},
		"a TZ prefix":     {"TZ=Australia/Sydney 0 3 * * *", "", "2026-01-10T00:00:00Z", "2026-01-11T03:00:00+11:00"},
		"the prefix wins": {" CRON_TZ=Asia/Kathmandu\t@daily ", "Nowhere", "2026-01-10T00:00:00Z", "2026-01-11T00:00:00+05:45"},
		"strictly after":  {"@hourly", "UTC", "2026-01-10T05:00:00Z", "2026-01-10T06:00:00Z"},
		"an interval":     {"@every 1m30s", "UTC", "2026-01-10T05:00:07.9Z", "2026-01-10T05:01:37Z 2026-01-10T05:03:07Z"},
		"a leap day": {"0 0 29 2 *", "Europe/Paris", "2026-01-01T00:00:00Z",
			"2028-02-29T00:00:00+01:00 2032-02-29T00:00:00+01:00"},
		"a leap year's end": {"0 12 * * *", "Europe/Paris", "2040-12-30T13:00:00Z",
			"2040-12-31T12:00:00+01:00 2041-01-01T12:00:00+01:00"},
		"a skipped time": {"30 2 * * *", "Europe/Paris", "2026-03-28T12:00:00Z",
			"2026-03-29T03:00:00+02:00 2026-03-30T02:30:00+02:00"},
		"many skipped times": {"0,30 2,3 * * *", "Europe/Paris", "2026-03-28T12:00:00Z",
			"2026-03-29T03:00:00+02:00 2026-03-29T03:30:00+02:00"},
		"just before the jump": {"30 2 * * *", "Europe/Paris", "2026-03-29T00:59:59Z", "2026-03-29T03:00:00+02:00"},
		"after the gap":        {"30 3 * * *", "Europe/Paris", "2026-03-28T12:00:00Z", "2026-03-29T03:30:00+02:00"},
		"a skipped midnight": {"@daily", "America/Santiago", "2026-09-05T12:00:00Z",
			"2026-09-06T01:00:00-03:00 2026-09-07T00:00:00-03:00"},
		"a half-hour jump": {"15 2 * * *", "Australia/Lord_Howe", "2026-10-03T00:00:00Z",
			"2026-10-04T02:30:00+11:00 2026-10-05T02:15:00+11:00"},
		"a repeated time": {"30 2 * * *", "Europe/Paris", "2026-10-24T12:00:00Z",
			"2026-10-25T02:30:00+02:00 2026-10-26T02:30:00+01:00"},
		"within the repeat": {"30 2 * * *", "Europe/Paris", "2026-10-25T02:10:00+01:00", "2026-10-26T02:30:00+01:00"},
		"after the repeat":  {"0 3 * * *", "Europe/Paris", "2026-10-24T12:00:00Z", "2026-10-25T03:00:00+01:00"},
		"hourly in spring": {"30 * * * *", "Europe/Paris", "2026-03-29T01:00:00+01:00",
			"2026-03-29T01:30:00+01:00 2026-03-29T03:30:00+02:00"},
		"hourly in autumn": {"30 * * * *", "Europe/Paris", "2026-10-25T02:00:00+02:00",
			"2026-10-25T02:30:00+02:00 2026-10-25T02:30:00+01:00 2026-10-25T03:30:00+01:00"},
		"an interval in autumn": {"@every 24h", "Europe/Paris", "2026-10-24T12:00:00+02:00", "2026-10-25T11:00:00+01:00"},
	} {
		t.Run(name, func(t *testing.T) {
			table, at, want := mustParse(t, c.schedule, c.zone), instant(t, c.after), strings.Fields(c.want)
			var got []string
			for range want {
				at = table.Next(at)
				got = append(got, table.Format(at))
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestADailyScheduleFiresOnceEveryDay(t *testing.T) {
	for _, zone := range []string{
		"Europe/Paris", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca", "Europe/Dublin",
	} {
		for _, schedule := range []string{"0 0 * * *", "30 1 * * *", "0 2 * * *", "15 2 * * *", "0 3 * * *", "30 23 * * *"} {
			table := mustParse(t, schedule, zone)
			at := table.Next(instant(t, "2027-01-01T00:00:00Z"))
			for range 2 * 366 {
				year, month, day := at.In(table.zone).Date()
				want := time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
				if at = table.Next(at); !strings.HasPrefix(table.Format(at), want) {
					t.Fatalf("%s: got %s, want a tick on %s", table, table.Format(at), want)
				}
			}
		}
	}
}

func TestLatest(t *testing.T) {
	for name, c := range map[string]struct{ schedule, passed, now, want string }{
		"none missed":     {"@hourly", "2026-01-01T05:00:00Z", "2026-01-01T05:59:59Z", "2026-01-01T05:00:00Z"},
		"on the tick":     {"@hourly", "2026-01-01T05:00:00Z", "2026-01-01T09:00:00Z", "2026-01-01T09:00:00Z"},
		"decades":         {"* * * * *", "1990-01-01T00:00:00Z", "2026-01-01T09:07:30Z", "2026-01-01T09:07:00Z"},
		"bunched ticks":   {"* * 1 1 *", "2020-01-01T00:00:00Z", "2026-07-01T00:00:00Z", "2026-01-01T23:59:00Z"},
		"keeps its phase": {"@every 3m", "2026-01-01T05:00:07Z", "2026-01-01T06:01:00Z", "2026-01-01T06:00:07Z"},
	} {
		t.Run(name, func(t *testing.T) {
			table := mustParse(t, c.schedule, "UTC")
			if got := table.Format(table.Latest(instant(t, c.passed), instant(t, c.now))); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

var invalid = []struct{ schedule, zone, field, says string }{
	{"", "", "spec.schedule", "five cron fields"},
	{"invalid-cron", "", "spec.schedule", "5 fields"},
	{"0 0 3 * * *", "", "spec.schedule", "5 fields"},
	{"61 * * * *", "", "spec.schedule", "above maximum"},
	{"0 0 30 2 *", "", "spec.schedule", "no date"},
	{", * * * *", "", "spec.schedule", "no date"},
	{"@every -5m", "", "spec.schedule", "at least 1s"},
	{"@every 1d", "", "spec.schedule", "unknown unit"},
	{"TZ=x", "", "spec.schedule", "time zone"},
	{"TZ=UTC", "", "spec.schedule", "five cron fields"},
	{"TZ= @daily", "", "spec.schedule", "time zone"},
	{"TZ=UTC TZ=UTC", "", "spec.schedule", "one time zone"},
	{strings.Repeat("1,", 600) + "1 * * * *", "", "spec.schedule", "Too long"},
	{"@daily", "Mars/Olympus", "spec.timeZone", "time zone"},
	{"@daily", "../zone.tab", "spec.timeZone", "time zone"},
	{"@daily", "Europe", "spec.timeZone", "time zone"},
}

func TestParseNamesTheField(t *testing.T) {
	for _, c := range invalid {
		if _, err := Parse(c.schedule, c.zone); err == nil || err.Field != c.field || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.40q in %q: got %v, want %s and %q", c.schedule, c.zone, err, c.field, c.says)
		}
	}
}

func FuzzTimetable(f *testing.F) {
	for _, c := range invalid {
		f.Add(c.schedule, c.zone, uint32(0))
	}
	f.Add("*/7 1-3 ? jan-nov SUN", "Europe/Paris", uint32(1774745999))
	f.Add("CRON_TZ=Pacific/Apia @daily", "", uint32(1325200000))
	f.Add("@every 90m", "UTC", uint32(1774745999))
	f.Fuzz(func(t *testing.T, schedule, zone string, seconds uint32) {
		table, err := Parse(schedule, zone)
		if err != nil {
			return
		}
		after := time.Unix(int64(seconds), 0)
		tick := table.Next(after)
		if tick.IsZero() {
			return // The leap days round 2100 are eight years apart.
		}
		if !tick.After(after) || !table.Allows(tick, after) {
			t.Fatalf("%s after %s gives %s", table, after, tick)
		}
		now := tick.Add(50 * time.Hour)
		latest := table.Latest(tick, now)
		if next := table.Next(latest); latest.Before(tick) || latest.After(now) || !next.IsZero() && !next.After(now) {
			t.Fatalf("%s: the latest tick up to %s is not %s", table, now, latest)
		}
	})
}
