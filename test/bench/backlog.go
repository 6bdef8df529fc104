package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
)

const idleTime = 30 * time.Second

// backlog fills a queue whose quota one job holds, first with a tenth of the applications.
func backlog(ctx context.Context, t *target) error {
	if err := t.createQueue(ctx, 2); err != nil {
		return err
	}
	if _, err := t.runDriver(ctx, application(busy, "holder", queue)); err != nil {
		return err
	}
	queued, elapsed := 0, time.Duration(0)
	for _, total := range []int{t.scaled(1000), t.scaled(10_000)} {
		used, err := t.cost(ctx, func() error {
			began := time.Now()
			if err := t.submit(ctx, fmt.Sprint("job-", total, "-"), queue, total-queued); err != nil {
				return err
			}
			ended, err := t.seen.awaitLast(ctx, explained, busy+"/job-", total)
			elapsed += ended.Sub(began)
			return err
		})
		if err != nil {
			return err
		}
		each := float64(max(1, total-queued))
		result(fmt.Sprintf("%d queued applications of %d sizes, with Kueue's reason", total, sizes),
			fmt.Sprintf("%.0f s, %.0f MiB resident (at most %.0f); each %.1f writes, %.1f ms of CPU",
				elapsed.Seconds(), used.residentMiB, t.local.peakMiB(), used.writes/each, 1000*used.cpuSeconds/each))
		queued = total
	}
	idle, err := t.cost(ctx, func() error { time.Sleep(idleTime); return nil })
	result(fmt.Sprintf("  in the next %s", idleTime),
		fmt.Sprintf("%.0f writes, %.0f reads, %.0f MiB resident", idle.writes, idle.reads, idle.residentMiB))
	t.profile(ctx, "heap")
	t.profile(ctx, "allocs")
	if err != nil || t.local == nil {
		return err
	}
	return t.restart(ctx)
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
		fmt.Sprintf("launched in %.1f s, at rest in %.0f s; %.0f writes, %.0f reads, %.0f MiB resident (at most %.0f)",
			launch.Seconds(), time.Since(began).Seconds(), used.writes, used.reads, used.residentMiB, t.local.peakMiB()))
	return err
}

// drain runs backlogs of two lengths through the same quota, and ends each driver as it appears. The jobs
// differ in size, so the quota that is left differs after each, and with it Kueue's reason for all that wait.
func drain(ctx context.Context, t *target) error {
	const cpus = 60
	if err := t.createQueue(ctx, cpus); err != nil {
		return err
	}
	for _, count := range []int{t.scaled(100), t.scaled(1000)} {
		prefix, reasonsBefore := fmt.Sprint("of-", count, "-"), t.seen.reasons.Load()
		var took time.Duration
		used, err := t.cost(ctx, func() error {
			defer func(began time.Time) { took = time.Since(began) }(time.Now())
			if err := atOnce(ctx, count, func(i int) error {
				app := application(busy, fmt.Sprint(prefix, i), queue)
				app.Spec.Executor.Instances = new(int32(1 + i%5))
				return t.Create(ctx, app)
			}); err != nil {
				return err
			}
			if err := t.seen.await(ctx, explained, busy+"/"+prefix, count-cpus/2); err != nil {
				return err
			}
			return t.endDrivers(ctx, prefix, count)
		})
		if err != nil {
			return err
		}
		each := float64(count)
		result(fmt.Sprintf("A backlog of %d, from submission to completion", count),
			fmt.Sprintf("%.0f s; each %.1f writes, %.1f reads, %.1f ms of CPU, %.1f reasons from Kueue", took.Seconds(),
				used.writes/each, used.reads/each, 1000*used.cpuSeconds/each, float64(t.seen.reasons.Load()-reasonsBefore)/each))
	}
	return nil
}

func (t *target) endDrivers(ctx context.Context, prefix string, count int) error {
	ended := sets.New[string]()
	return until(ctx, func() (bool, error) {
		var drivers corev1.PodList
		if err := t.seen.List(ctx, &drivers, client.InNamespace(busy), client.MatchingLabels{stoker.RoleLabel: stoker.RoleDriver},
			client.UnsafeDisableDeepCopy); err != nil {
			return false, err
		}
		for i := range drivers.Items {
			if driver := &drivers.Items[i]; driver.Status.Phase == corev1.PodPending && !ended.Has(driver.Name) {
				ended.Insert(driver.Name)
				if err := t.setPhase(ctx, driver.Name, corev1.PodSucceeded); err != nil {
					return false, err
				}
			}
		}
		return len(t.seen.reached(completed, busy+"/"+prefix)) == count, nil
	})
}
