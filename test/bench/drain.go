package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
)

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
		if len(ended) == count {
			return len(t.seen.reached(completed, busy+"/"+prefix)) == count, nil
		}
		var drivers corev1.PodList
		if err := t.seen.List(ctx, &drivers, client.InNamespace(busy), client.MatchingLabels{stoker.RoleLabel: stoker.RoleDriver},
			client.UnsafeDisableDeepCopy); err != nil {
			return false, err
		}
		var due []string
		for i := range drivers.Items {
			if driver := &drivers.Items[i]; driver.Status.Phase == corev1.PodPending && !ended.Has(driver.Name) {
				ended.Insert(driver.Name)
				due = append(due, driver.Name)
			}
		}
		return false, atOnce(ctx, len(due), func(i int) error { return t.setPhase(ctx, due[i], corev1.PodSucceeded) })
	})
}

// finished runs applications to their end, a twentieth at a time, and keeps them with their driver pods.
func finished(ctx context.Context, t *target) error {
	const waves = 20
	each := max(1, t.scaled(10_000)/waves)
	used, err := t.cost(ctx, func() error {
		for wave := range waves {
			prefix := fmt.Sprint("wave-", wave, "-")
			if err := t.submit(ctx, prefix, "", each); err != nil {
				return err
			}
			if err := t.seen.await(ctx, submitted, busy+"/"+prefix, each); err != nil {
				return err
			}
			if err := t.endDrivers(ctx, prefix, each); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		result(fmt.Sprintf("%d finished applications that are kept", waves*each),
			fmt.Sprintf("%s (at most %.0f resident)", used.memory(), t.local.peakMiB()))
		t.profile(ctx, "heap?gc=1")
	}
	return err
}
