package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// elastic has one job grow into quota that has come free, and then hand half of it to a newcomer.
func elastic(ctx context.Context, t *target) error {
	// The driver and the one executor of the floor.
	const baseCPUs = 2
	count := t.scaled(1000)
	if err := t.createQueue(ctx, baseCPUs); err != nil {
		return err
	}
	app := application(busy, "growing", queue)
	app.Spec.DynamicAllocation = &v1beta2.DynamicAllocation{Enabled: true}
	executor, err := t.runDriver(ctx, app)
	if err != nil {
		return err
	}
	if err := atOnce(ctx, count+1, func(i int) error { return t.Create(ctx, executor(i+1)) }); err != nil {
		return err
	}
	baseline, err := t.bareRelease(ctx, executor, count)
	if err != nil {
		return err
	}
	result(fmt.Sprintf("%d gated pods released by the bare client", count), fmt.Sprintf("%.1f s", baseline.Seconds()))

	measure := func(what string, pods int, cause func() error, prefix string, awaited int) error {
		var took time.Duration
		used, err := t.cost(ctx, func() error {
			began := time.Now()
			if err := cause(); err != nil {
				return err
			}
			ended, err := t.seen.awaitLast(ctx, released, busy+"/"+prefix, awaited)
			took = ended.Sub(began)
			return err
		})
		if err == nil {
			each := float64(pods)
			result(what, fmt.Sprintf("%.1f s, %.2f times the bare client's", took.Seconds(), took.Seconds()/baseline.Seconds()))
			result("  per executor",
				fmt.Sprintf("%.1f ms of CPU, %.1f writes, %.1f reads", 1000*used.cpuSeconds/each, used.writes/each, used.reads/each))
		}
		return err
	}
	if err := measure(fmt.Sprintf("%d waiting executors released", count), count, func() error {
		go t.profile(ctx, "profile?seconds=10")
		return t.setQuota(ctx, baseCPUs+count)
	}, "growing-exec-", count+1); err != nil {
		return err
	}
	newcomer := application(busy, "newcomer", queue)
	newcomer.Spec.Executor.Instances = new(int32(max(1, count/2-1)))
	return measure("A newcomer takes half of that quota, until its driver exists", count/2,
		func() error { return t.Create(ctx, newcomer) }, "newcomer-driver", 1)
}

func (t *target) setQuota(ctx context.Context, cpus int) error {
	changed := &kueueapi.ClusterQueue{}
	if err := t.Get(ctx, client.ObjectKey{Name: queue}, changed); err != nil {
		return err
	}
	patch := client.MergeFrom(changed.DeepCopy())
	changed.Spec.ResourceGroups[0].Flavors[0].Resources[0].NominalQuota = *resource.NewQuantity(int64(cpus), resource.DecimalSI)
	return t.Patch(ctx, changed, patch)
}

// bareRelease returns how long the bare client takes to create a Workload for each of that many gated pods, and to lift each gate
// on admission. It removes the Workloads afterwards, since each one slows all of Kueue's admissions down.
func (t *target) bareRelease(ctx context.Context, executor func(id int) *corev1.Pod, count int) (time.Duration, error) {
	own := clusterQueue(count)
	own.Name = bare
	local := &kueueapi.LocalQueue{
		ObjectMeta: metav1.ObjectMeta{Namespace: bare, Name: bare}, Spec: kueueapi.LocalQueueSpec{ClusterQueue: bare},
	}
	if err := errors.Join(t.createOwn(ctx, own), t.Create(ctx, local)); err != nil {
		return 0, err
	}
	gated := make([]*corev1.Pod, count)
	if err := atOnce(ctx, count, func(i int) error {
		gated[i] = executor(i + 1)
		gated[i].Namespace, gated[i].OwnerReferences = bare, nil
		return t.Create(ctx, gated[i])
	}); err != nil {
		return 0, err
	}
	if _, err := t.usageAtRest(ctx); err != nil {
		return 0, err
	}

	began := time.Now()
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error {
		return atOnce(running, count, func(i int) error { return t.Create(running, bareWorkload(gated[i])) })
	})
	group.Go(func() error { return t.liftOnAdmission(running, gated) })
	if err := group.Wait(); err != nil {
		return 0, err
	}
	ended, err := t.seen.awaitLast(ctx, released, bare+"/", count)
	return ended.Sub(began), errors.Join(err, t.DeleteAllOf(ctx, &kueueapi.Workload{}, client.InNamespace(bare)))
}

func bareWorkload(pod *corev1.Pod) *kueueapi.Workload {
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: pod.Spec.Containers}}
	return &kueueapi.Workload{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: bare, Name: pod.Name, Annotations: map[string]string{stoker.Prefix + "pod": pod.Name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}},
		},
		Spec: kueueapi.WorkloadSpec{QueueName: bare, PodSets: []kueueapi.PodSet{{Name: stoker.RoleExecutor, Count: 1, Template: template}}},
	}
}

func (t *target) liftOnAdmission(ctx context.Context, gated []*corev1.Pod) error {
	lift, lifted := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"schedulingGates":null}}`)), sets.New[string]()
	return until(ctx, func() (bool, error) {
		var due []*corev1.Pod
		seen := t.seen.reached(admitted, bare+"/")
		for _, pod := range gated {
			if !seen[bare+"/"+pod.Name].IsZero() && !lifted.Has(pod.Name) {
				lifted.Insert(pod.Name)
				due = append(due, pod.DeepCopy())
			}
		}
		return len(lifted) == len(gated), atOnce(ctx, len(due), func(i int) error { return t.Patch(ctx, due[i], lift) })
	})
}
