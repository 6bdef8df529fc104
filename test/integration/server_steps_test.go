package integration

import (
	"encoding/json"
	"slices"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/yaml"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/test/harness"
)

func init() {
	utilruntime.Must(v1alpha1.AddToScheme(harness.Scheme))
	utilruntime.Must(apachev1.AddToScheme(harness.Scheme))
}

// inMainQueue is a patch for newConnect and newCluster.
const inMainQueue = `metadata: {labels: {kueue.x-k8s.io/queue-name: ` + harness.MainQueue + `}}`

// serverHandle is a handle on a SparkConnect or a SparkCluster. Its getters read the API server.
type serverHandle[T any, P interface {
	*T
	client.Object
}] struct {
	env      *harness.Env
	ref      P
	progress func(P) stoker.Progress
}

type (
	connectHandle = serverHandle[v1alpha1.SparkConnect, *v1alpha1.SparkConnect]
	clusterHandle = serverHandle[apachev1.SparkCluster, *apachev1.SparkCluster]
)

// newConnect creates a server with one executor, 1 CPU and 1408Mi each, changed by YAML merge patches.
func newConnect(env *harness.Env, name string, patches ...string) *connectHandle {
	GinkgoHelper()
	h := &connectHandle{env: env, progress: func(c *v1alpha1.SparkConnect) stoker.Progress { return c.Status.Progress }}
	return h.create(`{metadata: {name: `+name+`}, spec: {image: "`+harness.Image+`", executor: {instances: 1}}}`, patches)
}

// newCluster creates a cluster with one worker, 1 CPU and 1408Mi each, changed by YAML merge patches.
func newCluster(env *harness.Env, name string, patches ...string) *clusterHandle {
	GinkgoHelper()
	h := &clusterHandle{env: env, progress: func(c *apachev1.SparkCluster) stoker.Progress { return c.Status.Progress }}
	return h.create(`{metadata: {name: `+name+`}, spec: {runtimeVersions: {sparkVersion: 4.1.2},
		clusterTolerations: {instanceConfig: {initWorkers: 1, minWorkers: 1, maxWorkers: 1}}}}`, patches)
}

func yamlAsJSON(document string) []byte {
	GinkgoHelper()
	data, err := yaml.YAMLToJSON([]byte(document))
	Expect(err).NotTo(HaveOccurred())
	return data
}

func (h *serverHandle[T, P]) create(base string, patches []string) *serverHandle[T, P] {
	GinkgoHelper()
	document := yamlAsJSON(base)
	for _, patch := range patches {
		var err error
		document, err = jsonpatch.MergePatch(document, yamlAsJSON("{"+patch+"}"))
		Expect(err).NotTo(HaveOccurred())
	}
	h.ref = new(T)
	Expect(json.Unmarshal(document, h.ref)).To(Succeed())
	h.env.Add(h.ref)
	return h
}

func (h *serverHandle[T, P]) get() P {
	GinkgoHelper()
	var current P = new(T)
	Expect(h.env.Get(h.ref.GetName(), current)).To(BeTrue())
	return current
}

func (h *serverHandle[T, P]) edit(patch string) {
	GinkgoHelper()
	h.env.Patch(h.get(), string(yamlAsJSON("{"+patch+"}")))
}

func (h *serverHandle[T, P]) status() stoker.Progress { return h.progress(h.get()) }

func (h *serverHandle[T, P]) condition(conditionType string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(h.status().Conditions, conditionType), metav1.Condition{})
}

// await waits until status answers the latest spec with this phase and reason.
func (h *serverHandle[T, P]) await(phase, reason string) {
	GinkgoHelper()
	Eventually(h.status).
		Should(And(HaveField("ObservedGeneration", h.get().GetGeneration()), HaveField("Phase", phase), HaveField("Reason", reason)))
}

func (h *serverHandle[T, P]) awaitRunning() {
	GinkgoHelper()
	h.await(stoker.PhaseRunning, stoker.ReasonRunning)
}

func (h *serverHandle[T, P]) owned(labels ...string) client.MatchingLabels {
	selector := client.MatchingLabels{stoker.OwnerUIDLabel: string(h.ref.GetUID())}
	for pair := range slices.Chunk(labels, 2) {
		selector[pair[0]] = pair[1]
	}
	return selector
}

func (h *serverHandle[T, P]) pods() []corev1.Pod { return h.env.Pods(h.owned()) }

func (h *serverHandle[T, P]) podUIDs() map[string]types.UID {
	uids := map[string]types.UID{}
	for _, pod := range h.pods() {
		uids[pod.Name] = pod.UID
	}
	return uids
}

func (h *serverHandle[T, P]) bursts() []kueue.Workload {
	return h.env.Workloads(h.owned(stoker.GrantLabel, stoker.GrantBurst))
}

// base reads the unfinished base Workload, or nil.
func (h *serverHandle[T, P]) base() *kueue.Workload {
	for _, workload := range h.env.Workloads(h.owned(stoker.GrantLabel, stoker.GrantBase)) {
		if !meta.IsStatusConditionTrue(workload.Status.Conditions, kueue.WorkloadFinished) {
			return &workload
		}
	}
	return nil
}

func (h *serverHandle[T, P]) grants() stoker.Grants {
	return ptr.Deref(ptr.Deref(h.status().Kueue, stoker.KueueStatus{}).Grants, stoker.Grants{})
}

func (h *serverHandle[T, P]) eventCounts() map[string]int {
	counts := map[string]int{}
	for _, event := range h.env.Events(h.ref) {
		counts[event.Reason]++
	}
	return counts
}

// autoKubelet runs and finishes every pod until the spec ends or stop is called.
func autoKubelet(env *harness.Env) (stop func()) {
	stopRunning, stopFinishing := env.Kubelet.AutoRun(), env.Kubelet.AutoFinish()
	stop = func() {
		stopRunning()
		stopFinishing()
	}
	DeferCleanup(stop)
	return stop
}

// expectOperatorIdle lets the operator finish what it is doing, and fails at its first write in the five seconds after that.
func expectOperatorIdle(env *harness.Env) {
	GinkgoHelper()
	env.Proxy.WaitIdle()
	Consistently(env.Proxy.Requests, 5*time.Second).WithArguments(harness.On("write", "").Since(time.Now())).Should(BeEmpty())
}
