package harness

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/api/stoker"
)

const dumpedLogLines = 60

// End makes the checks that every spec gets, and removes the Env. It runs by itself after the spec;
// a spec that makes many Envs can call it sooner.
func (e *Env) End() {
	if e.ended {
		return
	}
	e.ended = true
	defer e.remove()
	passed := false
	defer func() {
		if !passed {
			e.dump()
		}
	}()
	if CurrentSpecReport().Failed() {
		return
	}
	e.Proxy.Heal()
	Expect(e.Operator.crashes()).To(BeEmpty(), "the operator crashed")
	if e.Operator.starts > 0 && !slices.Contains(e.excused, QuotaComesBack) {
		e.expectRelease()
	}
	e.Operator.Kill()
	Expect(e.Operator.crashes()).To(BeEmpty(), "the operator crashed")
	Expect(e.Proxy.Denied()).To(BeEmpty(), "config/rbac/role.yaml lacks rights that the operator uses")
	Expect(e.BrokenPromises()).To(BeEmpty(), "the operator broke its promises")
	passed = true
}

// BrokenPromises lists what the operator has done so far that it must never do.
func (e *Env) BrokenPromises() []Breach {
	GinkgoHelper()
	breaches := append(CheckChanges(e.Journal.Changes()), CheckRequests(e.Proxy.Requests(), e.ownerKinds)...)
	return slices.DeleteFunc(breaches, func(b Breach) bool { return slices.Contains(e.root().excused, b.Promise) })
}

// expectRelease deletes every application in whatever state the spec left it, and stops its pods.
func (e *Env) expectRelease() {
	if !e.Operator.Running() {
		e.Operator.Restart()
	}
	Eventually(func() (held []string) {
		for _, namespace := range e.namespaces {
			in := &Env{Cluster: e.Cluster, Ctx: e.Ctx, Namespace: namespace}
			for _, kind := range append(slices.Clone(e.ownerKinds), appsv1.SchemeGroupVersion.WithKind("StatefulSet")) {
				Expect(e.deleteAll(kind, namespace)).To(Succeed())
			}
			for _, pod := range in.Pods() {
				Expect(client.IgnoreNotFound(e.Client.Delete(e.Ctx, &pod, client.GracePeriodSeconds(0)))).To(Succeed())
				if slices.Contains(pod.Finalizers, stoker.OutcomeFinalizer) {
					held = append(held, "finalizer of pod "+pod.Name)
				}
			}
			for _, workload := range in.Workloads(client.HasLabels{stoker.OwnerKindLabel}) {
				if len(workload.Finalizers) > 0 || e.HasControllerManager && HoldsQuota(&workload) {
					held = append(held, "Workload "+workload.Name)
				}
			}
		}
		return held
	}).Should(BeEmpty(), "%s: left behind after the applications were deleted and their pods had stopped", QuotaComesBack)
}

func (e *Env) deleteAll(kind schema.GroupVersionKind, namespace string) error {
	all := &unstructured.Unstructured{}
	all.SetGroupVersionKind(kind)
	return e.Client.DeleteAllOf(e.Ctx, all, client.InNamespace(namespace))
}

// remove takes away what could affect later specs. No controller here empties a deleted namespace.
func (e *Env) remove() {
	e.Operator.Kill()
	e.Proxy.close()
	e.Journal.stop()
	kinds := append(slices.Clone(e.ownerKinds), appsv1.SchemeGroupVersion.WithKind("StatefulSet"), podKind, workloadKind)
	for _, namespace := range e.namespaces {
		for _, kind := range kinds {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(kind)
			if err := e.Client.List(e.Ctx, list, client.InNamespace(namespace)); !meta.IsNoMatchError(err) {
				Expect(err).NotTo(HaveOccurred())
			}
			for _, object := range list.Items {
				if len(object.GetFinalizers()) > 0 {
					release := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
					Expect(client.IgnoreNotFound(e.Client.Patch(e.Ctx, &object, release))).To(Succeed())
				}
				Expect(client.IgnoreNotFound(e.Client.Delete(e.Ctx, &object, client.GracePeriodSeconds(0)))).To(Succeed())
			}
		}
	}
	for _, object := range slices.Backward(e.clusterScoped) {
		Expect(client.IgnoreNotFound(e.Client.Delete(e.Ctx, object))).To(Succeed())
	}
}

func (e *Env) dump() {
	out := GinkgoWriter
	out.Printf("\n===== What happened in %s\n", strings.Join(e.namespaces, ", "))
	last := map[types.UID]string{}
	latest := map[types.UID]client.Object{}
	for _, change := range e.Journal.snapshot() {
		uid := change.Object.GetUID()
		if line := change.String(); line != last[uid] {
			last[uid] = line
			out.Printf("%s %s\n", change.Seen.Format("15:04:05.000"), line)
		}
		latest[uid] = change.Object
		if change.Deleted() {
			delete(latest, uid)
		}
	}
	out.Println("===== Status at the end")
	for _, object := range latest {
		var status []byte
		var err error
		switch o := object.(type) {
		case *unstructured.Unstructured:
			status, err = yaml.Marshal(o.Object["status"])
		case *kueue.Workload:
			status, err = yaml.Marshal(o.Status.Conditions)
		case *corev1.Pod, *corev1.Event:
			continue
		}
		if err != nil {
			status = fmt.Appendln(nil, err)
		}
		out.Printf("--- %s\n%s", object.GetName(), status)
	}
	out.Println("===== The operator's latest failed requests")
	failed := e.Proxy.Requests(func(r Request) bool { return r.Status >= 400 || r.Injected })
	for _, request := range failed[max(0, len(failed)-20):] {
		out.Println(request)
	}
	lines := slices.DeleteFunc(strings.Split(e.Operator.Log(), "\n"), func(line string) bool {
		return strings.Contains(line, "Starting EventSource")
	})
	out.Printf("===== The end of the operator's log\n%s\n", strings.Join(lines[max(0, len(lines)-dumpedLogLines):], "\n"))
}
