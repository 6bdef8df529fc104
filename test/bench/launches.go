package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
)

// burst submits many applications at once, and a tenth as many to show how that scales.
func burst(ctx context.Context, t *target) error {
	var rate float64
	for _, count := range []int{t.scaled(100), t.scaled(1000)} {
		// A fuller cluster is a slower one, so the bare client goes both before and after the operator.
		prefix := fmt.Sprint("of-", count, "-")
		before, err := t.bareBurst(ctx, prefix+"a-", count)
		if err != nil {
			return err
		}
		var took time.Duration
		used, err := t.cost(ctx, func() error {
			if count > t.scaled(100) {
				go t.profile(ctx, "profile?seconds=20")
			}
			began := time.Now()
			if err := t.submit(ctx, prefix, "", count); err != nil {
				return err
			}
			ended, err := t.seen.awaitLast(ctx, submitted, busy+"/"+prefix, count)
			took = ended.Sub(began)
			return err
		})
		if err != nil {
			return err
		}
		after, err := t.bareBurst(ctx, prefix+"b-", count)
		if err != nil {
			return err
		}
		each, bareTook := float64(count), (before+after)/2
		rate = each / took.Minutes()
		result(fmt.Sprintf("%d launches by the bare client", count),
			fmt.Sprintf("%.1f s and %.1f s, %.0f a minute", before.Seconds(), after.Seconds(), each/bareTook.Minutes()))
		result(fmt.Sprintf("%d launches by the operator", count), fmt.Sprintf("%.1f s, %.0f a minute, %.0f%% of the bare client's rate",
			took.Seconds(), rate, 100*bareTook.Seconds()/took.Seconds()))
		result("  per launch", fmt.Sprintf("%.1f ms of CPU, %.1f writes, %.1f reads; %.0f MiB resident",
			1000*used.cpuSeconds/each, used.writes/each, used.reads/each, used.residentMiB))
	}
	if t.against != "" {
		return nil // spark-submit says nothing about how two operators differ.
	}
	submitRate, err := t.sparkSubmitRate(ctx)
	if err == nil {
		result("spark-submit", fmt.Sprintf("%.1f a minute; the operator is %.0f times as fast", submitRate, rate/submitRate))
	}
	return err
}

const admissionInterval = 200 * time.Millisecond

// stopwatch notes when the bare client began each of its writes.
type stopwatch struct {
	mu     sync.Mutex
	starts map[string]time.Time
}

func (s *stopwatch) start(key string, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.starts == nil {
		s.starts = map[string]time.Time{}
	}
	s.starts[key] = at
}

// latency times the two steps that follow an admission: creating a driver, and lifting an executor's gate.
func latency(ctx context.Context, t *target) error {
	count := t.scaled(200)
	if err := t.createQueue(ctx, 4*count); err != nil {
		return err
	}
	var drivers, gates stopwatch
	if err := paced(ctx, count, admissionInterval, func(i int) error {
		began, err := t.bareLaunch(ctx, fmt.Sprint("job-", i))
		drivers.start(fmt.Sprint(bare, "/job-", i, "-driver"), began)
		return err
	}); err != nil {
		return err
	}
	if err := paced(ctx, count, admissionInterval, func(i int) error {
		return t.Create(ctx, application(busy, fmt.Sprint("job-", i), queue))
	}); err != nil {
		return err
	}
	if err := t.compare(ctx, "Admission to driver pod", "job-", count, drivers.starts); err != nil {
		return err
	}

	executor, err := t.runDriver(ctx, application(busy, "elastic", queue))
	if err != nil {
		return err
	}
	if err := paced(ctx, count, admissionInterval, func(i int) error {
		pod := executor(i + 1)
		pod.Namespace, pod.OwnerReferences, pod.Spec.SchedulingGates = bare, nil, []corev1.PodSchedulingGate{{Name: stoker.QuotaGate}}
		if err := t.Create(ctx, pod); err != nil {
			return err
		}
		gates.start(bare+"/"+pod.Name, time.Now())
		return t.Patch(ctx, pod, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"schedulingGates":null}}`)))
	}); err != nil {
		return err
	}
	// The first executor takes the floor's one slot, and every other one bursts.
	return errors.Join(
		paced(ctx, count, admissionInterval, func(i int) error { return t.Create(ctx, executor(i+1)) }),
		t.compare(ctx, "An executor's grant to its lifted gate", "elastic-exec-", count, gates.starts),
	)
}

func (t *target) compare(ctx context.Context, measure, prefix string, count int, bareStarts map[string]time.Time) error {
	if err := errors.Join(t.seen.await(ctx, released, busy+"/"+prefix, count),
		t.seen.await(ctx, released, bare+"/"+prefix, count)); err != nil {
		return err
	}
	ends := t.seen.reached(released, "")
	baseline, measured := between(bareStarts, ends), between(t.seen.reached(admitted, busy+"/"+prefix), ends)
	result(measure,
		fmt.Sprintf("%s; p99 is %.1f times the bare client's", measured, float64(measured.percentile(99))/float64(baseline.percentile(99))))
	result("  the same writes by the bare client", baseline.String())
	return nil
}
