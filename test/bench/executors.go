package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

// executors has one queued application hold many executors, and replace them again and again.
func executors(ctx context.Context, t *target) error {
	const wavesToFill, waves = 4, 20
	size := t.scaled(500)
	live := wavesToFill * size
	if err := t.createQueue(ctx, live+1); err != nil {
		return err
	}
	app := application(busy, "large", queue)
	app.Spec.Executor.Instances = new(int32(live))
	executor, err := t.runDriver(ctx, app)
	if err != nil {
		return err
	}
	writesBefore, began := t.seen.writesTo(busy+"/"+app.Name), time.Now()
	err = t.besideNeighbour(ctx, "meanwhile", func() error {
		for wave := range waves {
			if wave == waves/2 {
				go t.profile(ctx, "profile?seconds=10")
			}
			if err := t.replaceExecutors(ctx, executor, wave*size+1, size, live); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := until(ctx, func() (bool, error) {
		app.Status = v1beta2.SparkApplicationStatus{}
		err := t.Get(ctx, client.ObjectKeyFromObject(app), app)
		running := 0
		for _, state := range app.Status.ExecutorState {
			if state == v1beta2.ExecutorRunning {
				running++
			}
		}
		return running == live && app.Status.ExecutorState[executor(waves*size).Name] == v1beta2.ExecutorRunning, err
	}); err != nil {
		return err
	}
	stored, err := json.Marshal(app)
	if err != nil {
		return err
	}
	used, err := t.usage(ctx)
	result(fmt.Sprintf("%d live executors, %d in all", live, waves*size), fmt.Sprintf("%.0f s, %d status writes; the application is %d KiB",
		time.Since(began).Seconds(), t.seen.writesTo(busy+"/"+app.Name)-writesBefore, len(stored)>>10))
	result("  the operator in all", fmt.Sprintf("%.0f s of CPU, %.0f writes, %.0f reads, %.0f MiB resident",
		used.cpuSeconds, used.writes, used.reads, used.residentMiB))
	return err
}

// replaceExecutors runs count executors from the first ID on, each in the place of the one that is live IDs older.
func (t *target) replaceExecutors(ctx context.Context, executor func(id int) *corev1.Pod, first, count, live int) error {
	if err := atOnce(ctx, count, func(i int) error {
		if old := first + i - live; old > 0 {
			if err := t.Delete(ctx, executor(old)); err != nil {
				return err
			}
		}
		return t.Create(ctx, executor(first+i))
	}); err != nil {
		return err
	}
	if err := t.seen.await(ctx, released, busy+"/large-exec-", first+count-1); err != nil {
		return err
	}
	return atOnce(ctx, count, func(i int) error { return t.setPhase(ctx, executor(first+i).Name, corev1.PodRunning) })
}
