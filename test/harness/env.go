package harness

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// Env is one spec's corner of a cluster.
type Env struct {
	*Cluster
	// Ctx lasts until the spec has been cleaned up.
	Ctx       context.Context
	Namespace string
	// Queue is the LocalQueue that Queued applications name. It has room for 100 CPUs and 1Ti, on
	// one flavor, and preempts nothing. It is nil on a cluster that had no Kueue when the Env was made.
	Queue    *Queue
	Operator *Operator
	Proxy    *Proxy
	Kubelet  *Kubelet
	Journal  *Journal

	namespaces    []string
	clusterScoped []client.Object
	excused       []Promise
	ended         bool
}

// New makes an Env on the shared cluster. Its operator is not started yet.
func New() *Env {
	GinkgoHelper()
	return shared.New()
}

// Start makes an Env on the shared cluster and starts its operator with these flags.
func Start(flags ...string) *Env {
	GinkgoHelper()
	return shared.Start(flags...)
}

// Start makes an Env and starts its operator with these flags.
func (c *Cluster) Start(flags ...string) *Env {
	GinkgoHelper()
	e := c.New()
	e.Operator.Start(flags...)
	return e
}

// New makes an Env that ends with the spec. Its operator is not started yet.
func (c *Cluster) New() *Env {
	GinkgoHelper()
	return c.NewIn("spec-" + rand.String(6))
}

// NewIn is New with the namespace that an Env on another cluster has.
func (c *Cluster) NewIn(namespace string) *Env {
	GinkgoHelper()
	ctx, cancel := context.WithCancel(context.Background())
	DeferCleanup(cancel)
	e := &Env{Cluster: c, Ctx: ctx, Namespace: namespace}
	e.Journal = newJournal(ctx, c)
	e.Kubelet = &Kubelet{env: e, namespace: e.Namespace}
	e.Proxy = newProxy(c.Config)
	e.Operator = newOperator(e)
	DeferCleanup(e.End)

	e.addNamespace(e.Namespace)
	if _, err := c.Client.RESTMapper().RESTMapping(workloadKind.GroupKind()); !meta.IsNoMatchError(err) {
		e.Queue = e.CreateQueue(NewQueue(MainQueue).Quota("100", "1Ti"))
	}
	return e
}

// AddNamespace makes a further namespace, which the operator serves from its next start. It
// returns a view of the Env whose helpers act there, and that has no Queue.
func (e *Env) AddNamespace(name string) *Env {
	GinkgoHelper()
	view := &Env{Cluster: e.Cluster, Ctx: e.Ctx, Namespace: e.Unique(name), Operator: e.Operator, Proxy: e.Proxy, Journal: e.Journal}
	view.Kubelet = &Kubelet{env: view, namespace: view.Namespace}
	e.root().addNamespace(view.Namespace)
	return view
}

// root is the Env that this one is a view of, or this one.
func (e *Env) root() *Env { return e.Operator.env }

func (e *Env) addNamespace(name string) {
	GinkgoHelper()
	Expect(e.Client.Create(e.Ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})).To(Succeed())
	e.namespaces = append(e.namespaces, name)
	e.Journal.follow(name)
}

// Unique turns a name into one that no other spec uses, for cluster-scoped objects.
func (e *Env) Unique(name string) string { return e.root().Namespace + "-" + name }

// Add creates objects: in the Env's namespace, or cluster-wide until the spec ends.
func (e *Env) Add(objects ...client.Object) {
	GinkgoHelper()
	for _, object := range objects {
		namespaced, err := e.Client.IsObjectNamespaced(object)
		Expect(err).NotTo(HaveOccurred())
		if !namespaced {
			e.root().clusterScoped = append(e.root().clusterScoped, object)
		} else if object.GetNamespace() == "" {
			object.SetNamespace(e.Namespace)
		}
		Expect(e.Client.Create(e.Ctx, object)).To(Succeed())
	}
}

// Get reads the named object of the Env's namespace from the API server, and reports whether it exists.
func (e *Env) Get(name string, into client.Object) bool {
	GinkgoHelper()
	err := e.Client.Get(e.Ctx, client.ObjectKey{Namespace: e.Namespace, Name: name}, into)
	Expect(client.IgnoreNotFound(err)).To(Succeed())
	return err == nil
}

// List reads objects of the Env's namespace from the API server.
func (e *Env) List(into client.ObjectList, opts ...client.ListOption) {
	GinkgoHelper()
	Expect(e.Client.List(e.Ctx, into, append(opts, client.InNamespace(e.Namespace))...)).To(Succeed())
}

var conflictBackoff = wait.Backoff{Steps: 50, Duration: pollInterval / 10, Jitter: 1}

// Update reads the object afresh, calls change and writes it back, again if someone wrote in between.
func (e *Env) Update(object client.Object, change func()) {
	GinkgoHelper()
	Expect(e.modify(object, change, func() error { return e.Client.Update(e.Ctx, object) })).To(Succeed())
}

// UpdateStatus is Update for the status subresource.
func (e *Env) UpdateStatus(object client.Object, change func()) {
	GinkgoHelper()
	Expect(e.modify(object, change, func() error { return e.Client.Status().Update(e.Ctx, object) })).To(Succeed())
}

func (e *Env) modify(object client.Object, change func(), write func() error) error {
	return retry.RetryOnConflict(conflictBackoff, func() error {
		if err := e.Client.Get(e.Ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		change()
		return write()
	})
}

// Patch applies a JSON merge patch, which can hold what the Go types cannot.
func (e *Env) Patch(object client.Object, patch string) {
	GinkgoHelper()
	Expect(e.Client.Patch(e.Ctx, object, client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
}

// Delete deletes an object as kubectl would. A bound pod stays until the Kubelet finishes it.
func (e *Env) Delete(object client.Object, opts ...client.DeleteOption) {
	GinkgoHelper()
	Expect(e.Client.Delete(e.Ctx, object, opts...)).To(Succeed())
}

// Pods lists the pods of the namespace.
func (e *Env) Pods(opts ...client.ListOption) []corev1.Pod {
	GinkgoHelper()
	var list corev1.PodList
	e.List(&list, opts...)
	return list.Items
}

// Pod reads a pod, and returns nil if there is none.
func (e *Env) Pod(name string) *corev1.Pod {
	GinkgoHelper()
	if pod := new(corev1.Pod); e.Get(name, pod) {
		return pod
	}
	return nil
}

// Workloads lists the Workloads of the namespace.
func (e *Env) Workloads(opts ...client.ListOption) []kueue.Workload {
	GinkgoHelper()
	var list kueue.WorkloadList
	err := e.Client.List(e.Ctx, &list, append(opts, client.InNamespace(e.Namespace))...)
	if !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		Expect(err).NotTo(HaveOccurred())
	}
	return list.Items
}

// Events lists the events about an object, oldest first: all, or those with one of these reasons.
func (e *Env) Events(about client.Object, reasons ...string) []corev1.Event {
	GinkgoHelper()
	var list corev1.EventList
	e.List(&list, client.MatchingFields{"involvedObject.uid": string(about.GetUID())})
	events := slices.DeleteFunc(list.Items, func(event corev1.Event) bool {
		return len(reasons) > 0 && !slices.Contains(reasons, event.Reason)
	})
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return a.FirstTimestamp.Compare(b.FirstTimestamp.Time) })
	return events
}

// WaitEvent waits until there is exactly one event about the object with this reason.
func (e *Env) WaitEvent(about client.Object, reason string) corev1.Event {
	GinkgoHelper()
	var events []corev1.Event
	Eventually(func() []corev1.Event {
		events = e.Events(about, reason)
		return events
	}).Should(HaveLen(1), "events with the reason %s", reason)
	return events[0]
}

// Excuse stops checking a promise in this spec, where the spec itself does what the promise
// forbids the operator, such as finishing a Workload under running pods.
func (e *Env) Excuse(promise Promise) { e.root().excused = append(e.root().excused, promise) }

// NeedControllerManager skips the spec, saying why, where kube-controller-manager is not at hand.
func (e *Env) NeedControllerManager() {
	if !e.HasControllerManager {
		Skip("the control plane's assets have no kube-controller-manager: " +
			"install micromamba, mamba or conda, or add it to KUBEBUILDER_ASSETS")
	}
}
