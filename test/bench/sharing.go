package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

// burstsEach is a job's fair share of the burst quota. Each asks for twice that.
const burstsEach = 20

// elasticJob plays a driver that keeps asking for the same number of executors.
type elasticJob struct {
	prefix   string
	executor func(id int) *corev1.Pod
	created  int
}

// sharing lets half of some elastic jobs take all the burst quota. Then the other half ask for theirs.
func sharing(ctx context.Context, t *target) error {
	count := 2 * t.scaled(25)
	if err := t.createQueue(ctx, count*(2+burstsEach)); err != nil {
		return err
	}
	jobs := make([]*elasticJob, count)
	if err := atOnce(ctx, count, func(i int) (err error) {
		app := application(busy, fmt.Sprintf("job-%04d", i), queue)
		app.Spec.DynamicAllocation = &v1beta2.DynamicAllocation{Enabled: true}
		jobs[i] = &elasticJob{prefix: busy + "/" + app.Name + "-exec-"}
		jobs[i].executor, err = t.runDriver(ctx, app)
		return err
	}); err != nil {
		return err
	}
	if err := t.playUntilEachHas(ctx, jobs[:count/2], 2*burstsEach); err != nil {
		return err
	}
	var took time.Duration
	used, err := t.cost(ctx, func() error {
		go t.profile(ctx, "profile?seconds=20")
		defer func(began time.Time) { took = time.Since(began) }(time.Now())
		return t.playUntilEachHas(ctx, jobs, burstsEach)
	})
	if err != nil {
		return err
	}
	moved := float64(count / 2 * burstsEach)
	result(fmt.Sprintf("%d elastic jobs even out over %d executors' quota", count, count*burstsEach),
		fmt.Sprintf("%.0f s; for each executor that changed hands %.1f writes, %.1f ms of CPU",
			took.Seconds(), used.writes/moved, 1000*used.cpuSeconds/moved))

	playFor := func(duration time.Duration) error {
		began := time.Now()
		return until(ctx, func() (bool, error) { return time.Since(began) > duration, t.topUp(ctx, jobs) })
	}
	// The last executors have yet to change hands, and their drivers to replace them.
	if err := playFor(idleTime / 3); err != nil {
		return err
	}
	idle, err := t.cost(ctx, func() error { return playFor(idleTime) })
	shares := t.burstsOf(jobs)
	result(fmt.Sprintf("  in %s at rest", idleTime),
		fmt.Sprintf("%.0f writes; the jobs have from %d to %d bursts", idle.writes, slices.Min(shares), slices.Max(shares)))
	return err
}

// playUntilEachHas plays the drivers until every job has that many burst executors, give or take one.
func (t *target) playUntilEachHas(ctx context.Context, jobs []*elasticJob, bursts int) error {
	return until(ctx, func() (bool, error) {
		shares := t.burstsOf(jobs)
		return slices.Min(shares) >= bursts-1 && slices.Max(shares) <= bursts+1, t.topUp(ctx, jobs)
	})
}

// burstsOf returns how many released executors each job has beyond the one of its floor.
func (t *target) burstsOf(jobs []*elasticJob) []int {
	var shares []int
	for _, job := range jobs {
		running := t.seen.reached(released, job.prefix)
		for gone := range t.seen.reached(deleted, job.prefix) {
			delete(running, gone)
		}
		shares = append(shares, len(running)-1)
	}
	return shares
}

// topUp creates those that each job lacks, in turns, as drivers that run side by side would.
func (t *target) topUp(ctx context.Context, jobs []*elasticJob) error {
	var missing []*corev1.Pod
	lost := make([]int, len(jobs))
	for i, job := range jobs {
		lost[i] = len(t.seen.reached(deleted, job.prefix))
	}
	for range 1 + 2*burstsEach {
		for i, job := range jobs {
			if job.created-lost[i] <= 2*burstsEach {
				job.created++
				missing = append(missing, job.executor(job.created))
			}
		}
	}
	return atOnce(ctx, len(missing), func(i int) error { return t.Create(ctx, missing[i]) })
}
