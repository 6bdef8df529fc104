package kueue

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// maxRememberedContainers bounds the memory that one remembered dry run takes.
const maxRememberedContainers = 32

type recentDryRuns struct {
	// sizes are keyed by the hash of a pod that was accepted, and confirmed by the likeWorkloads of which one proved large enough.
	sizes     dryrun.Recent[*podSize]
	confirmed dryrun.Recent[struct{}]
}

// podSize is the schedulingTemplate of a pod as the API server would create it. It is shared: never change it.
type podSize struct {
	spec corev1.PodSpec
	// managed says that Kueue's pod integration would gate the pod.
	managed bool
}

// sample stands for one pod set in a dry run.
type sample struct {
	set  *PodSet
	pod  dryrun.Pod
	hash string
}

// triable returns the pod sets that have pods, and that the operator may try.
func (w *Workloads) triable(sets []PodSet) []PodSet {
	return slices.DeleteFunc(slices.Clone(sets), func(set PodSet) bool {
		// A manager cluster need not have what the pods name, and its admission is not the one that they meet.
		return w.Side.Manager || set.Count == 0 || set.Name == stoker.RoleExecutor && !w.DryRunsExecutors()
	})
}

// samples returns a stand-in for each pod set that can be tried, and a hash of them all.
func (w *Workloads) samples(sets []PodSet) ([]sample, string, error) {
	sets = w.triable(sets)
	var samples []sample
	var hashes []string
	for i := range sets {
		set := &sets[i]
		pod := dryrun.NewPod(w.Owner, set.Name, &set.Template)
		// A policy may demand either the gate or what an admission adds.
		pods.AddGate(&pod.Spec, stoker.QuotaGate)
		hash, err := pod.Hash()
		if err != nil {
			return nil, "", err
		}
		if w.queuedByPolicy {
			hash += " unlabelled" // Kueue's webhook treats a pod by whether its owner has the queue label.
		}
		samples, hashes = append(samples, sample{set: set, pod: pod, hash: hash}), append(hashes, hash)
	}
	return samples, digest.Of(hashes...), nil
}

// measure tries a pod in a dry run, unless a like one has just been accepted. It returns nil if a full
// ResourceQuota hides the answer. That is checked last, so nothing else refuses the pod.
func (w *Workloads) measure(ctx context.Context, s sample) (*podSize, error) {
	if known, found := w.recent.sizes.Get(s.hash, w.Report.Now); found {
		return known, nil
	}
	created, err := s.pod.Create(ctx, w.Client)
	if apierror.QuotaFull(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	size := &podSize{schedulingTemplate(&created.ObjectMeta, &created.Spec).Spec, pods.HasGate(&created.Spec, podIntegrationGate)}
	if !size.managed && len(size.spec.Containers)+len(size.spec.InitContainers) <= maxRememberedContainers {
		w.recent.sizes.Add(s.hash, size, w.Report.Now)
	}
	return size, nil
}

// measureAll returns the sizes by pod set, without those that could not be told, or else what keeps the pods out of the queue.
func (w *Workloads) measureAll(ctx context.Context, samples []sample) (map[string]*corev1.PodSpec, *obstacle, error) {
	sizes := map[string]*corev1.PodSpec{}
	for _, s := range samples {
		switch size, err := w.measure(ctx, s); {
		case err != nil:
			return nil, nil, err
		case size == nil:
		case size.managed:
			w.probeAgain(stoker.ReasonPodsGatedTwice)
			return nil, w.secondGate(), nil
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
func (w *Workloads) resize(ctx context.Context, workload *kueueapi.Workload, samples []sample, hash string) (*obstacle, error) {
	sizes, blocked, err := w.measureAll(ctx, samples)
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
func (w *Workloads) confirmSize(ctx context.Context, samples []sample, hash string) (bool, error) {
	if _, found := w.recent.confirmed.Get(w.likeWorkloads(), w.Report.Now); found && w.base.Annotations[sizedAnnotation] == hash {
		return true, nil
	}
	sizes, blocked, err := w.measureAll(ctx, samples)
	switch {
	case err != nil:
		return false, err
	case blocked != nil:
		return false, w.block(ctx, blocked)
	}
	set := w.outgrown(sizes)
	if set == "" {
		if len(sizes) == len(samples) {
			w.recent.confirmed.Add(w.likeWorkloads(), struct{}{}, w.Report.Now)
		}
		return true, nil
	}
	w.recent.confirmed.Remove(w.likeWorkloads())
	name := w.base.Name
	released, err := w.deleteBase(ctx)
	if released {
		w.Report.Warning(stoker.EventQuotaTooSmall, fmt.Sprintf(
			"The %s pod would now request %s, which is more than Workload %s reserved. A larger Workload takes its place.",
			set, describeAmounts(podRequests(sizes[set])), name))
	}
	return false, err
}

// likeWorkloads names the Workloads of this namespace that ask for the same as the base.
func (w *Workloads) likeWorkloads() string { return w.Owner.Namespace + "/" + equivalenceKey(w.base) }

// outgrown returns a pod set whose pods are larger than the base Workload asks for, or "".
func (w *Workloads) outgrown(sizes map[string]*corev1.PodSpec) string {
	for _, set := range slices.Sorted(maps.Keys(sizes)) {
		if !w.covers(set, sizes[set]) {
			return set
		}
	}
	return ""
}

func (w *Workloads) covers(set string, spec *corev1.PodSpec) bool {
	slot, _ := w.slot(set)
	return slot.holds(spec)
}

// WarnIfUncovered reports a pod that was created on the base Workload, and came out larger than its dry run.
func (w *Workloads) WarnIfUncovered(set string, created *corev1.Pod) {
	if !w.running() || w.covers(set, &created.Spec) {
		return
	}
	w.recent.confirmed.Remove(w.likeWorkloads())
	w.Report.Warning(stoker.EventQuotaTooSmall, fmt.Sprintf(
		"Pod %s requests %s, which is more than a dry run showed and Workload %s reserves. "+
			"The difference runs without quota: declare in the spec what admission adds to the pod.",
		created.Name, describeAmounts(podRequests(&created.Spec)), w.base.Name))
}

// DryRunsExecutors reports whether the operator may try an executor in the driver's place.
func (w *Workloads) DryRunsExecutors() bool { return !w.options.SkipExecutorDryRun }
