package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

const idleTime = 30 * time.Second

// backlog fills a queue whose quota one job holds, first with a tenth of the applications. Then it deletes them.
func backlog(ctx context.Context, t *target) error {
	if err := t.createQueue(ctx, 2); err != nil {
		return err
	}
	if _, err := t.runDriver(ctx, application(busy, "holder", queue)); err != nil {
		return err
	}
	atFirst, err := t.usageAtRest(ctx)
	if err != nil {
		return err
	}
	result("Before the backlog", atFirst.memory())
	tenth, total := t.scaled(1000), t.scaled(10_000)
	if err := errors.Join(t.enqueue(ctx, 0, tenth), t.enqueue(ctx, tenth, total)); err != nil {
		return err
	}
	idle, err := t.cost(ctx, func() error { time.Sleep(idleTime); return nil })
	if err != nil {
		return err
	}
	result(fmt.Sprintf("  in the next %s", idleTime), fmt.Sprintf("%.0f writes, %.0f reads; %s", idle.writes, idle.reads, idle.memory()))
	t.profile(ctx, "heap?gc=1")
	t.profile(ctx, "allocs")
	if t.local == nil {
		return nil
	}
	if err := t.restart(ctx); err != nil {
		return err
	}
	return t.deleteBacklog(ctx, total)
}

// backlogged returns an application with an image and a conf of its own.
func backlogged(i int) *v1beta2.SparkApplication {
	app := application(busy, fmt.Sprint("job-", i), queue)
	app.Spec.Executor.Memory = new(fmt.Sprint(1+i%sizes, "g"))
	app.Spec.Image = new(fmt.Sprintf("registry.example.com/jobs/%s:4.1.2", app.Name))
	app.Spec.SparkConf = map[string]string{
		"spark.sql.shuffle.partitions": fmt.Sprint(1 + i),
		"spark.sql.warehouse.dir":      "s3a://warehouse/" + app.Name,
		"spark.example.input":          "s3a://landing/" + app.Name,
	}
	return app
}

// enqueue grows the backlog from one length to another.
func (t *target) enqueue(ctx context.Context, from, to int) error {
	triedBefore, err := t.dryRuns(ctx)
	if err != nil {
		return err
	}
	var took time.Duration
	used, err := t.cost(ctx, func() error {
		began := time.Now()
		if err := atOnce(ctx, to-from, func(i int) error { return t.Create(ctx, backlogged(from+i)) }); err != nil {
			return err
		}
		ended, err := t.seen.awaitLast(ctx, explained, busy+"/job-", to)
		took = ended.Sub(began)
		return err
	})
	if err != nil {
		return err
	}
	tried, err := t.dryRuns(ctx)
	each, dryRuns := float64(max(1, to-from)), tried-triedBefore
	result(fmt.Sprintf("From %d to %d queued applications, with Kueue's reason", from, to),
		fmt.Sprintf("%.0f s; each %.1f writes, %.1f dry runs, %.1f reads, %.1f ms of CPU",
			took.Seconds(), (used.writes-dryRuns)/each, dryRuns/each, used.reads/each, 1000*used.cpuSeconds/each))
	result("  memory", fmt.Sprintf("%s (at most %.0f resident)", used.memory(), t.local.peakMiB()))
	return err
}

// restart shows what a new process, or a new leader, does with a backlog that it finds.
func (t *target) restart(ctx context.Context) error {
	app := application(quiet, "after-restart", "")
	launch, err := t.time(ctx, submitted, app, func() error { return errors.Join(t.local.restart(), t.Create(ctx, app)) })
	if err != nil {
		return err
	}
	began := time.Now().Add(-launch)
	used, err := t.usageAtRest(ctx)
	result("  after a restart, with one launch",
		fmt.Sprintf("launched in %.1f s, at rest in %.0f s; %.0f writes, %.0f reads, %s (at most %.0f resident)",
			launch.Seconds(), time.Since(began).Seconds(), used.writes, used.reads, used.memory(), t.local.peakMiB()))
	return err
}

// deleteBacklog shows whether the operator gives its memory back.
func (t *target) deleteBacklog(ctx context.Context, count int) error {
	used, err := t.cost(ctx, func() error {
		if err := atOnce(ctx, count, func(i int) error { return t.Delete(ctx, backlogged(i)) }); err != nil {
			return err
		}
		if err := until(ctx, func() (bool, error) {
			var left kueueapi.WorkloadList
			err := t.seen.List(ctx, &left, client.InNamespace(busy), client.Limit(2), client.UnsafeDisableDeepCopy)
			return len(left.Items) == 1, err // The holder's.
		}); err != nil {
			return err
		}
		// An idle Go program collects its garbage every two minutes. This spares the wait.
		_, err := fetch(ctx, "http://"+t.local.pprof+"/debug/pprof/heap?gc=1")
		time.Sleep(idleTime)
		return err
	})
	if err == nil {
		result(fmt.Sprintf("  %s after the backlog was deleted", idleTime), used.memory())
	}
	return err
}
