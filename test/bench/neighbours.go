package main

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

// besideNeighbour runs a load while another tenant launches and suspends one application after another.
func (t *target) besideNeighbour(ctx context.Context, when string, load func() error) error {
	done := make(chan error, 1)
	go func() { done <- load() }()
	var launches, suspensions spread
	for {
		app := application(quiet, fmt.Sprintf("probe-%d-x", time.Now().UnixNano()), "")
		launch, err := t.time(ctx, submitted, app, func() error { return t.Create(ctx, app) })
		if err != nil {
			return err
		}
		suspension, err := t.time(ctx, suspended, app, func() error {
			return t.Patch(ctx, app, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"suspend":true}}`)))
		})
		if err != nil {
			return err
		}
		launches, suspensions = append(launches, launch), append(suspensions, suspension)
		select {
		case err := <-done:
			result("  another tenant's launch "+when, launches.String())
			result("  another tenant's suspend "+when, suspensions.String())
			return err
		case <-time.After(time.Second):
		}
	}
}

func (t *target) time(ctx context.Context, goal milestone, app *v1beta2.SparkApplication, request func() error) (time.Duration, error) {
	began := time.Now()
	if err := request(); err != nil {
		return 0, err
	}
	ended, err := t.seen.awaitLast(ctx, goal, quiet+"/"+app.Name, 1)
	return ended.Sub(began), err
}

// fairness has one tenant submit far more than the operator can launch at once.
func fairness(ctx context.Context, t *target) error {
	if err := t.besideNeighbour(ctx, "when idle", func() error { time.Sleep(5 * time.Second); return nil }); err != nil {
		return err
	}
	count := t.scaled(5000)
	return t.besideNeighbour(ctx, "meanwhile", func() error {
		began := time.Now()
		if err := t.submit(ctx, "job-", "", count); err != nil {
			return err
		}
		accepted, waiting := time.Since(began), count-len(t.seen.reached(submitted, busy+"/"))
		ended, err := t.seen.awaitLast(ctx, submitted, busy+"/", count)
		result(fmt.Sprintf("One tenant submits %d", count), fmt.Sprintf("created in %.0f s, with %d still to launch; launched in %.0f s",
			accepted.Seconds(), waiting, ended.Sub(began).Seconds()))
		return err
	})
}
