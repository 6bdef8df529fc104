package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/internal/apischeme"
	"github.com/stoker-operator/stoker/test/controlplane"
)

// The namespaces of the tenant under load, of another tenant, and of the baselines.
const (
	busy  = "stoker-bench"
	quiet = "stoker-bench-other"
	bare  = "stoker-bench-bare"

	queue = "stoker-bench"
	// scheduler does not exist, so that on a cluster with nodes no pod ever runs.
	scheduler = "stoker-bench"
)

// target is the cluster and the operator that one scenario measures.
type target struct {
	settings
	client.Client
	scenario string
	config   *rest.Config
	seen     *observer
	// local is the operator's process, unless it runs in a cluster of its own.
	local *localOperator
	// queues says that the operator queues applications itself, as Stoker does.
	queues bool
	// created are the cluster-scoped objects to remove from a cluster that outlives the run.
	created []client.Object
}

func withTarget(ctx context.Context, s settings, scenario string, run func(context.Context, *target) error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	t := &target{settings: s, scenario: scenario}
	stop := t.removeCreated
	defer func() {
		cancel()
		err = errors.Join(err, stop())
	}()
	if s.kubeconfig == "" {
		plane, err := controlplane.Start(ctx, controlplane.Options{CRDs: []string{controlplane.RepoPath("config", "crd")}})
		if err != nil {
			return err
		}
		stop = plane.Stop
		if t.local, err = startOperator(s.operator, plane); err != nil {
			return err
		}
		t.kubeconfig, t.metricsURL = plane.Kubeconfig, "http://"+t.local.metrics+"/metrics"
		stop = func() error { t.local.Kill(); return plane.Stop() }
	}
	if err := t.connect(ctx); err != nil {
		return err
	}
	return run(ctx, t)
}

func (t *target) connect(ctx context.Context) error {
	scheme, err := apischeme.New()
	if err != nil {
		return err
	}
	if t.config, err = clientcmd.BuildConfigFromFlags("", t.kubeconfig); err != nil {
		return err
	}
	t.config.QPS, t.config.WarningHandler = -1, rest.NoWarnings{}
	if t.Client, err = client.New(t.config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	for _, name := range []string{busy, quiet, bare} {
		if err := t.createOwn(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
			return err
		}
	}
	if t.seen, err = observe(ctx, t.config, scheme); err != nil {
		return err
	}
	// One launch shows that the operator is up, and warms it.
	warmUp := application(quiet, "warm-up", "")
	if err := t.Create(ctx, warmUp); err != nil {
		return err
	}
	if err := t.seen.await(ctx, submitted, quiet+"/warm-up", 1); err != nil {
		return err
	}
	err = t.Get(ctx, client.ObjectKeyFromObject(warmUp), warmUp)
	t.queues = warmUp.Status.Phase != ""
	return err
}

func (t *target) createOwn(ctx context.Context, object client.Object) error {
	if err := t.Create(ctx, object); err != nil {
		return err
	}
	t.created = append(t.created, object)
	return nil
}

func (t *target) removeCreated() error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Minute)
	defer cancel()
	for _, object := range t.created {
		if err := client.IgnoreNotFound(t.Delete(ctx, object)); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "Waiting for %s to go\n", object.GetName())
		if err := until(ctx, func() (bool, error) {
			err := t.Get(ctx, client.ObjectKeyFromObject(object), object)
			return err != nil, client.IgnoreNotFound(err)
		}); err != nil {
			return err
		}
	}
	return nil
}

func clusterQueue(cpus int) *kueueapi.ClusterQueue {
	return &kueueapi.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: queue}, Spec: kueueapi.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		Preemption:        &kueueapi.ClusterQueuePreemption{WithinClusterQueue: kueueapi.PreemptionPolicyLowerPriority},
		ResourceGroups: []kueueapi.ResourceGroup{{
			CoveredResources: []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory},
			Flavors: []kueueapi.FlavorQuotas{{Name: queue, Resources: []kueueapi.ResourceQuota{
				{Name: corev1.ResourceCPU, NominalQuota: *resource.NewQuantity(int64(cpus), resource.DecimalSI)},
				{Name: corev1.ResourceMemory, NominalQuota: resource.MustParse("1Pi")},
			}}},
		}},
	}}
}

var errNoQueues = errors.New("skipped: this operator does not queue applications itself")

// createQueue gives the busy tenant that many CPUs. Every pod asks for one.
func (t *target) createQueue(ctx context.Context, cpus int) error {
	if !t.queues {
		return errNoQueues
	}
	return errors.Join(
		t.createOwn(ctx, clusterQueue(cpus)),
		t.createOwn(ctx, &kueueapi.ResourceFlavor{ObjectMeta: metav1.ObjectMeta{Name: queue}}),
		t.Create(ctx, &kueueapi.LocalQueue{
			ObjectMeta: metav1.ObjectMeta{Namespace: busy, Name: queue}, Spec: kueueapi.LocalQueueSpec{ClusterQueue: queue},
		}),
	)
}
