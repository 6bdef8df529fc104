package kueue

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/digest"
	"github.com/stoker-operator/stoker/internal/dryrun"
	"github.com/stoker-operator/stoker/internal/limits"
	"github.com/stoker-operator/stoker/internal/pods"
)

// sizedAnnotation identifies the pods whose dry runs a base Workload was sized from. It is absent if there were none.
const sizedAnnotation = stoker.Prefix + "sized-for"

const (
	// dryRunValidity is how long a dry run also answers for like pods.
	dryRunValidity = 10 * time.Second
	// Together these bound the memory that the answers take.
	maxRecentDryRuns      = 512
	maxRememberedPerEntry = 32
)

// recentDryRuns spares a backlog a request for each job. Losing it is safe.
type recentDryRuns struct {
	// sizes holds a podSize for each hash of a pod that was accepted.
	sizes *lru.Cache
	// confirmed holds, for each likeWorkloads, when one of them last proved to be still large enough.
	confirmed *lru.Cache
}

func newRecentDryRuns() recentDryRuns {
	return recentDryRuns{sizes: lru.New(maxRecentDryRuns), confirmed: lru.New(maxRecentDryRuns)}
}

// podSize is the footprint of a pod as the API server would create it. It is shared: never change it.
type podSize struct {
	spec corev1.PodSpec
	// managed says that Kueue's pod integration would gate the pod.
	managed bool
	at      time.Time
}

// sample stands for one pod set in a dry run.
type sample struct {
	set  *PodSet
	pod  dryrun.Pod
	hash string
}

// samples returns a stand-in for each pod set that can be tried, changed by edit, and a hash of them all.
func (c *Claim) samples(sets []PodSet, edit func(*corev1.Pod)) ([]sample, string, error) {
	var samples []sample
	var hashes []string
	for i := range sets {
		set := &sets[i]
		if set.Count == 0 || set.Name == stoker.RoleExecutor && !c.DryRunsExecutors() {
			continue
		}
		pod := dryrun.NewPod(c.Owner, set.Name, &set.Template)
		edit(pod.Pod)
		hash, err := pod.Hash()
		if err != nil {
			return nil, "", err
		}
		samples, hashes = append(samples, sample{set: set, pod: pod, hash: hash}), append(hashes, hash)
	}
	return samples, digest.Of(hashes...), nil
}

// withQuotaGate makes a sample acceptable to a policy that demands either the gate or what an admission adds.
func withQuotaGate(pod *corev1.Pod) { pods.AddGate(&pod.Spec, stoker.QuotaGate) }

// measure tries a pod in a dry run, unless a like one has just been accepted. It returns nil if a full
// ResourceQuota hides the answer. That is checked last, so nothing else refuses the pod.
func (c *Claim) measure(ctx context.Context, s sample) (*podSize, error) {
	if known, found := c.recent.sizes.Get(s.hash); found && c.Report.Now.Sub(known.(*podSize).at) < dryRunValidity {
		return known.(*podSize), nil
	}
	created, err := s.pod.Create(ctx, c.Client)
	if apierror.QuotaFull(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	size := &podSize{
		spec: footprint(&created.ObjectMeta, &created.Spec).Spec, managed: pods.HasGate(&created.Spec, podIntegrationGate), at: c.Report.Now,
	}
	if !size.managed && len(size.spec.Containers)+len(size.spec.InitContainers) <= maxRememberedPerEntry {
		c.recent.sizes.Add(s.hash, size)
	}
	return size, nil
}

// measureAll returns the sizes by pod set, without those that could not be told, or else what keeps the pods out of the queue.
func (c *Claim) measureAll(ctx context.Context, samples []sample) (map[string]*corev1.PodSpec, *obstacle, error) {
	sizes := map[string]*corev1.PodSpec{}
	for _, s := range samples {
		switch size, err := c.measure(ctx, s); {
		case err != nil:
			return nil, nil, err
		case size == nil:
		case size.managed:
			c.probeAgain(stoker.ReasonPodsGatedTwice)
			return nil, c.secondGate(), nil
		default:
			if found := limits.CheckResources(&size.spec, s.set.Count); len(found) > 0 {
				return nil, nil, &dryrun.Error{Role: s.set.Name, Err: apierrors.NewBadRequest(found[0].String())}
			}
			sizes[s.set.Name] = &size.spec
		}
	}
	return sizes, nil, nil
}

// resize puts into a new Workload what its pods will really request.
func (c *Claim) resize(ctx context.Context, workload *kueueapi.Workload, samples []sample, hash string) (*obstacle, error) {
	sizes, blocked, err := c.measureAll(ctx, samples)
	if blocked != nil || err != nil {
		return blocked, err
	}
	for i := range workload.Spec.PodSets {
		set := &workload.Spec.PodSets[i]
		if size := sizes[string(set.Name)].DeepCopy(); size != nil {
			spec := &set.Template.Spec
			spec.Containers, spec.InitContainers, spec.Resources = size.Containers, size.InitContainers, size.Resources
			spec.ResourceClaims, spec.RuntimeClassName, spec.Overhead = size.ResourceClaims, size.RuntimeClassName, size.Overhead
		}
	}
	if len(sizes) == len(samples) {
		metav1.SetMetaDataAnnotation(&workload.ObjectMeta, sizedAnnotation, hash)
	}
	return nil, nil
}

// confirmSize reports whether the admitted base Workload covers the pods as they would be created now, and
// deletes it if it does not. A webhook or a LimitRange may have changed during the wait. If a like
// Workload has just proved large enough, there is no dry run: that spares a backlog in which each job has its own image.
func (c *Claim) confirmSize(ctx context.Context, samples []sample, hash string) (bool, error) {
	at, found := c.recent.confirmed.Get(c.likeWorkloads())
	if c.base.Annotations[sizedAnnotation] == hash && found && c.Report.Now.Sub(at.(time.Time)) < dryRunValidity {
		return true, nil
	}
	sizes, blocked, err := c.measureAll(ctx, samples)
	switch {
	case err != nil:
		return false, err
	case blocked != nil:
		return false, c.block(ctx, blocked)
	}
	set := c.outgrown(sizes)
	if set == "" {
		if len(sizes) == len(samples) {
			c.recent.confirmed.Add(c.likeWorkloads(), c.Report.Now)
		}
		return true, nil
	}
	c.recent.confirmed.Remove(c.likeWorkloads())
	name := c.base.Name
	released, err := c.Release(ctx)
	if released {
		c.Report.Warning(stoker.EventQuotaTooSmall, fmt.Sprintf(
			"The %s pod would now request %s, which is more than Workload %s reserved. A larger Workload takes its place.",
			set, describeAmounts(podRequests(sizes[set])), name))
	}
	return false, err
}

// likeWorkloads names the Workloads of this namespace that ask for the same as the base.
func (c *Claim) likeWorkloads() string { return c.Owner.Namespace + "/" + equivalenceKey(c.base) }

// outgrown returns a pod set whose pods are larger than the base Workload asks for, or "".
func (c *Claim) outgrown(sizes map[string]*corev1.PodSpec) string {
	for _, set := range slices.Sorted(maps.Keys(sizes)) {
		if !c.covers(set, sizes[set]) {
			return set
		}
	}
	return ""
}

func (c *Claim) covers(set string, spec *corev1.PodSpec) bool {
	slot, _ := c.slot(set)
	return slot.holds(spec)
}

// WarnIfUncovered reports a pod that was created on the base Workload, and came out larger than its dry run.
func (c *Claim) WarnIfUncovered(set string, created *corev1.Pod) {
	if !c.running() || c.covers(set, &created.Spec) {
		return
	}
	c.recent.confirmed.Remove(c.likeWorkloads())
	c.Report.Warning(stoker.EventQuotaTooSmall, fmt.Sprintf(
		"Pod %s requests %s, which is more than a dry run showed and Workload %s reserves. "+
			"The difference runs without quota: declare in the spec what admission adds to the pod.",
		created.Name, describeAmounts(podRequests(&created.Spec)), c.base.Name))
}

// DryRunsExecutors reports whether the operator may try an executor in the driver's place.
func (c *Claim) DryRunsExecutors() bool { return !c.options.SkipExecutorDryRun }
