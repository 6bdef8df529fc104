package harness

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/test/controlplane"
)

// recording is a namespace and the queues that serve it, as the API server stored them at one time.
type recording struct {
	Time      time.Time                    `json:"time"`
	Namespace string                       `json:"namespace"`
	Objects   []*unstructured.Unstructured `json:"objects"`
}

// recordedKinds are the namespaced kinds of a recording, besides Stoker's own.
var recordedKinds = []schema.GroupVersionKind{
	workloadKind.GroupVersion().WithKind("LocalQueue"), workloadKind, podKind, eventKind,
	corev1.SchemeGroupVersion.WithKind("ConfigMap"), corev1.SchemeGroupVersion.WithKind("Service"),
	appsv1.SchemeGroupVersion.WithKind("StatefulSet"), appsv1.SchemeGroupVersion.WithKind("ControllerRevision"),
	autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"), policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"),
	networkingv1.SchemeGroupVersion.WithKind("NetworkPolicy"), networkingv1.SchemeGroupVersion.WithKind("Ingress"),
}

// Objects lists what Record would save of the Env's namespace.
func (e *Env) Objects() []*unstructured.Unstructured {
	GinkgoHelper()
	var objects []*unstructured.Unstructured
	for _, kind := range slices.Concat(e.ownerKinds, recordedKinds) {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind)
		e.List(list)
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
	return objects
}

// Record kills the operator, and saves the Env's objects in a file of gzipped JSON for Restore.
func (e *Env) Record(path string) {
	GinkgoHelper()
	e.Operator.Kill()
	saved := recording{Time: time.Now().Truncate(time.Second), Namespace: e.Namespace}
	namespace := &corev1.Namespace{}
	namespace.Name = e.Namespace
	for _, typed := range append([]client.Object{namespace}, e.clusterScoped...) {
		kind, err := e.Client.GroupVersionKindFor(typed)
		Expect(err).NotTo(HaveOccurred())
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(kind)
		Expect(e.Get(typed.GetName(), object)).To(BeTrue())
		saved.Objects = append(saved.Objects, object)
	}
	saved.Objects = append(saved.Objects, e.Objects()...)
	for _, object := range saved.Objects {
		object.SetResourceVersion("") // etcd supplies it.
	}

	Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
	file, err := os.Create(path)
	Expect(err).NotTo(HaveOccurred())
	defer file.Close()
	packed := gzip.NewWriter(file)
	Expect(json.NewEncoder(packed).Encode(saved)).To(Succeed())
	Expect(packed.Close()).To(Succeed())
}

// Restore starts a private cluster that has the objects of a recording, with their UIDs, and with every time moved
// on as if they had just been recorded. The Env acts in the recorded namespace. Its operator is not started yet.
func Restore(path string) *Env {
	GinkgoHelper()
	saved := readRecording(path)
	plane := startPlane(controlplane.Options{WithoutKueue: true})
	Expect(plane.Restore(context.Background(), saved.Objects, controlplane.GarbageCollector, controlplane.StatefulSet)).To(Succeed())
	e := join(access{plane.Kubeconfig, plane.HasControllerManager()}).New()
	e.Namespace, e.Kubelet.namespace, e.Queue = saved.Namespace, saved.Namespace, nil
	e.namespaces = append(e.namespaces, saved.Namespace)
	e.Journal.follow(saved.Namespace)

	// The journal lacks what led up to the recording, so the objects seem to break promises by appearing. Only later breaches count.
	inherited := len(CheckChanges(e.Journal.Changes()))
	e.excused = append(e.excused, NoPodWithoutQuota, OneDriverPerAttempt, EventsReportFacts)
	DeferCleanup(func() {
		Expect(CheckChanges(e.Journal.Changes())[inherited:]).To(BeEmpty(), "the operator broke its promises")
	})
	return e
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)

func readRecording(path string) recording {
	GinkgoHelper()
	file, err := os.Open(path)
	Expect(err).NotTo(HaveOccurred())
	defer file.Close()
	packed, err := gzip.NewReader(file)
	Expect(err).NotTo(HaveOccurred())
	content, err := io.ReadAll(packed)
	Expect(err).NotTo(HaveOccurred())

	var then, now recording
	Expect(json.Unmarshal(content, &then)).To(Succeed())
	age := time.Since(then.Time).Truncate(time.Second)
	// Going by the text also reaches the times in annotations and messages.
	content = timestamp.ReplaceAllFunc(content, func(text []byte) []byte {
		const layout = "2006-01-02T15:04:05"
		at, err := time.Parse(layout, string(text))
		Expect(err).NotTo(HaveOccurred())
		return at.Add(age).AppendFormat(nil, layout)
	})
	Expect(json.Unmarshal(content, &now)).To(Succeed())
	return now
}
