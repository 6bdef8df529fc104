package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

var (
	podKind      = corev1.SchemeGroupVersion.WithKind("Pod")
	eventKind    = corev1.SchemeGroupVersion.WithKind("Event")
	workloadKind = kueue.SchemeGroupVersion.WithKind("Workload")
)

// Change is one write to an object.
type Change struct {
	Type watch.EventType
	// Object is a *corev1.Pod, a *corev1.Event, a *kueue.Workload or, for Stoker's own kinds,
	// an *unstructured.Unstructured, which keeps the JSON as clients see it. Do not modify it.
	Object client.Object
	// Revision orders all changes: with one etcd, resource versions count writes across kinds.
	Revision int64
	Seen     time.Time
}

// Deleted reports whether this change removed the object.
func (c Change) Deleted() bool { return c.Type == watch.Deleted }

func (c Change) String() string {
	var line string
	switch o := c.Object.(type) {
	case *corev1.Pod:
		line = fmt.Sprintf("Pod %s %s node=%q gates=%v finalizers=%v",
			o.Name, o.Status.Phase, o.Spec.NodeName, o.Spec.SchedulingGates, o.Finalizers)
	case *corev1.Event:
		line = fmt.Sprintf("  Event %s %s x%d: %s", o.InvolvedObject.Name, o.Reason, o.Count, o.Message)
	case *kueue.Workload:
		line = "Workload " + o.Name
		for _, condition := range o.Status.Conditions {
			line += fmt.Sprintf(" %s=%s/%s", condition.Type, condition.Status, condition.Reason)
		}
	case *unstructured.Unstructured:
		line = fmt.Sprintf("%s %s generation=%d %s/%s",
			o.GetKind(), o.GetName(), o.GetGeneration(), text(o, "status", "phase"), text(o, "status", "reason"))
	}
	if c.Deleted() {
		return line + " DELETED"
	}
	if c.Object.GetDeletionTimestamp() != nil {
		return line + " terminating"
	}
	return line
}

func text(o *unstructured.Unstructured, fields ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, fields...) // Absent and mistyped both read as empty.
	return value
}

// Journal records every change of the pods, Workloads, events and Stoker's own kinds in an Env.
type Journal struct {
	ctx     context.Context
	stop    context.CancelFunc
	cluster *Cluster
	sources []source

	mu      sync.Mutex
	changes []Change
}

func newJournal(ctx context.Context, cluster *Cluster) *Journal {
	j := &Journal{cluster: cluster}
	j.ctx, j.stop = context.WithCancel(ctx)
	return j
}

// follow starts recording a namespace that is still empty.
func (j *Journal) follow(namespace string) {
	for _, kind := range append([]schema.GroupVersionKind{podKind, eventKind, workloadKind}, j.cluster.ownerKinds...) {
		s := source{kind, namespace}
		j.sources = append(j.sources, s)
		r := &recorder{journal: j, source: s, version: "0", latest: map[types.UID]Change{}}
		// The first watch opens here, so that no change comes before it.
		go r.run(r.open())
	}
}

func revision(version string) int64 {
	n, err := strconv.ParseInt(version, 10, 64)
	if err != nil {
		panic(fmt.Sprintf("resource version %q is no etcd revision", version))
	}
	return n
}

func (j *Journal) snapshot() []Change {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(j.changes), func(a, b Change) int { return cmp.Compare(a.Revision, b.Revision) })
}

// Changes lists every change up to now, in the order in which they happened.
func (j *Journal) Changes() []Change {
	GinkgoHelper()
	var now int64
	live := map[types.UID]int64{}
	for _, s := range j.sources {
		list := s.newList()
		err := j.cluster.Client.List(j.ctx, list, client.InNamespace(s.namespace))
		if meta.IsNoMatchError(err) {
			continue
		}
		Expect(err).NotTo(HaveOccurred())
		now = cmp.Or(now, revision(list.GetResourceVersion()))
		Expect(meta.EachListItem(list, func(item runtime.Object) error {
			object := item.(client.Object)
			live[object.GetUID()] = revision(object.GetResourceVersion())
			return nil
		})).To(Succeed())
	}
	var changes []Change
	Eventually(func() bool {
		changes = j.snapshot()
		return caughtUp(changes, live, now)
	}).Should(BeTrue(), "the journal's watches fell behind")
	return slices.DeleteFunc(changes, func(c Change) bool { return c.Revision > now })
}

// caughtUp reports whether the changes lead to the live objects, which were listed from a revision on.
func caughtUp(changes []Change, live map[types.UID]int64, listedFrom int64) bool {
	latest := map[types.UID]Change{}
	for _, change := range changes {
		latest[change.Object.GetUID()] = change
	}
	for uid, revision := range live {
		if latest[uid].Revision < revision {
			return false
		}
	}
	for uid, change := range latest {
		if _, ok := live[uid]; !ok && !change.Deleted() && change.Revision <= listedFrom {
			return false
		}
	}
	return true
}

// Versions lists every version of one of Stoker's own objects, as the JSON that clients read.
func (j *Journal) Versions(of client.Object) []json.RawMessage {
	GinkgoHelper()
	var versions []json.RawMessage
	for _, change := range j.Changes() {
		if change.Object.GetUID() == of.GetUID() && !change.Deleted() {
			version, err := json.Marshal(change.Object)
			Expect(err).NotTo(HaveOccurred())
			versions = append(versions, version)
		}
	}
	return versions
}

// Created lists the objects of a type that ever existed, each as it was created, oldest first.
func Created[T client.Object](j *Journal, labels map[string]string) []T {
	GinkgoHelper()
	var objects []T
	for _, change := range j.Changes() {
		if object, ok := change.Object.(T); ok && change.Type == watch.Added && hasLabels(object, labels) {
			objects = append(objects, object)
		}
	}
	return objects
}

func hasLabels(object client.Object, labels map[string]string) bool {
	for key, value := range labels {
		if object.GetLabels()[key] != value {
			return false
		}
	}
	return true
}

// since returns the changes after the first n, in the order of their arrival.
func (j *Journal) since(n int) []Change {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.changes[n:])
}
