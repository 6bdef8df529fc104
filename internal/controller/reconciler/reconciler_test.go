package reconciler

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestAReconcileThatTimedOutIsTriedAgain(t *testing.T) {
	late, stop := context.WithTimeout(t.Context(), 0)
	defer stop()
	if _, err := (Env{}).Result(late, time.Time{}, late.Err()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the error, which has the controller try again", err)
	}
	ending, stop := context.WithCancel(t.Context())
	stop()
	if _, err := (Env{}).Result(ending, time.Time{}, ending.Err()); err != nil {
		t.Errorf("got %v at shutdown, want no error", err)
	}
}
