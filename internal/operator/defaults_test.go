package operator

import (
	"flag"
	"testing"
	"time"
)

// The API server drops an Event after an hour, and the Event of a lasting wait must be refreshed well before that.
func TestEventsAreRefreshedEveryHalfHourByDefault(t *testing.T) {
	var options Options
	options.BindFlags(flag.NewFlagSet("stoker", flag.ContinueOnError))
	if options.EventRefreshInterval != 30*time.Minute {
		t.Errorf("--event-refresh-interval defaults to %s", options.EventRefreshInterval)
	}
}
