package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

func recordingOf(release string) string {
	return controlplane.RepoPath("test", "compatibility", "testdata", release, "objects.json.gz")
}

var _ = Describe("An upgrade", func() {
	// make record-release sets this.
	if release := os.Getenv("STOKER_RECORD"); release != "" {
		It("is recorded", func() { recordRelease(recordingOf(release)) })
		return
	}
	recordings, err := filepath.Glob(recordingOf("*"))
	if len(recordings) == 0 {
		panic(errors.Join(errors.New("no release is recorded"), err))
	}
	for _, recording := range recordings {
		It("from "+filepath.Base(filepath.Dir(recording))+" disturbs nothing, and all goes on to its end", func() {
			u := newUpgrade(recording)
			u.Operator.Start()
			u.waitForPassingStates()
			u.expectUndisturbed()

			By("editing what restarts nothing")
			u.editHarmlessly()
			u.expectUndisturbed()

			By("letting everything run")
			u.letGoOn()
			u.waitRunning()
			u.expectPodsKept(func(r storedResource) bool { return !r.replacesPods })
			u.expectWorkloadsKept(func(r storedResource) bool { return !r.replacesWorkload })

			By("ending everything")
			u.end()
		})
	}
})

func recordRelease(path string) {
	controllers := []string{controlplane.GarbageCollector, controlplane.StatefulSet}
	env := harness.PrivateCluster(controlplane.Options{Controllers: controllers}).Start()
	eachStoredState(func(name string, queued bool, state storedState) {
		By(name)
		s := &stage{Env: env, name: name}
		if queued {
			s.queue = harness.MainQueue
		}
		state.reach(s)
	})
	// The stalled resources are retried for ever, so only the writes that get through show what is still going on.
	Eventually(func() []harness.Request {
		recent := harness.On("write", "").Since(time.Now().Add(-time.Second))
		return env.Proxy.Requests(recent, func(r harness.Request) bool { return !r.Injected })
	}).Should(BeEmpty())
	env.Record(path)
}

// storedResource is a resource of any of Stoker's kinds, as it was recorded.
type storedResource struct {
	storedState
	object *unstructured.Unstructured
}

// commonStatus has the fields of status that an upgrade must not change while the resource rests. No kind has them all.
type commonStatus struct {
	Phase, ScheduleState, SubmissionID, LastRunName string
	Run, ExecutionAttempts, ConsecutiveFailures     int32
	ObservedGeneration                              int64
	Kueue                                           struct {
		WorkloadUID types.UID
		State       stoker.WorkloadState
		Evictions   int32
	}
}

func statusOf(object *unstructured.Unstructured) commonStatus {
	GinkgoHelper()
	content, err := object.MarshalJSON()
	Expect(err).NotTo(HaveOccurred())
	var resource struct{ Status commonStatus }
	Expect(json.Unmarshal(content, &resource)).To(Succeed())
	return resource.Status
}

// upgrade is a restored recording, and what was in it before today's operator started.
type upgrade struct {
	*harness.Env
	resources []storedResource
	objects   []*unstructured.Unstructured
	pods      []corev1.Pod
	workloads []kueue.Workload
	events    corev1.EventList
}

func newUpgrade(recording string) *upgrade {
	GinkgoHelper()
	u := &upgrade{Env: harness.Restore(recording)}
	u.NeedControllerManager()
	u.objects, u.pods, u.workloads = u.Objects(), u.Pods(), u.Workloads()
	u.List(&u.events)
	for _, object := range u.objects {
		if !strings.HasPrefix(object.GroupVersionKind().Group, "spark") {
			continue
		}
		resource := storedResource{object: object}
		eachStoredState(func(name string, _ bool, state storedState) {
			if strings.HasPrefix(object.GetName(), name) {
				resource.storedState = state
			}
		})
		Expect(resource.name).NotTo(BeEmpty(), "no state is named like %s", object.GetName())
		u.resources = append(u.resources, resource)
	}
	Expect(u.resources).NotTo(BeEmpty())
	return u
}

func (u *upgrade) status(r storedResource) commonStatus {
	GinkgoHelper()
	current := r.object.DeepCopy()
	Expect(u.Get(r.object.GetName(), current)).To(BeTrue(), "%s is gone", r.object.GetName())
	return statusOf(current)
}

func (u *upgrade) edit(r storedResource, fields string) {
	GinkgoHelper()
	u.Patch(r.object.DeepCopy(), mergePatch(fields))
}

func (r storedResource) owns(object client.Object) bool {
	return object.GetLabels()[stoker.OwnerUIDLabel] == string(r.object.GetUID())
}

func (r storedResource) is(kind schema.GroupVersionKind) bool {
	return r.object.GroupVersionKind() == kind
}

func (u *upgrade) waitForPassingStates() {
	GinkgoHelper()
	for _, r := range u.resources {
		if r.passing {
			Eventually(func() bool {
				return u.status(r) != statusOf(r.object) || !slices.Equal(r.podStates(u.Pods()), r.podStates(u.pods))
			}).Should(BeTrue(), "%s does not move on", r.object.GetName())
		}
	}
}

// expectUndisturbed compares the cluster with the recording. Only a resource in a passing state may have moved on.
func (u *upgrade) expectUndisturbed() {
	GinkgoHelper()
	u.Proxy.WaitIdle()
	u.expectPodsKept(func(r storedResource) bool { return !r.passing || !r.replacesPods })
	u.expectWorkloadsKept(func(r storedResource) bool { return !r.passing || !r.replacesWorkload })
	objects, pods := u.Objects(), u.Pods()
	var events corev1.EventList
	u.List(&events)
	for _, r := range u.resources {
		r.expectNoEventRepeated(u.events.Items, events.Items)
		if r.passing {
			continue
		}
		name, before, now := r.object.GetName(), statusOf(r.object), u.status(r)
		now.ObservedGeneration = before.ObservedGeneration
		Expect(now).To(Equal(before), "the status of %s", name)
		Expect(r.children(objects)).To(ContainElements(r.children(u.objects)), "the objects of %s", name)
		Expect(r.podStates(pods)).To(Equal(r.podStates(u.pods)), "the pods of %s", name)
	}
}

func (r storedResource) children(all []*unstructured.Unstructured) (found []string) {
	for _, object := range all {
		if r.owns(object) {
			found = append(found, object.GetKind()+" "+object.GetName()+" "+string(object.GetUID()))
		}
	}
	return found
}

// podStates says of each pod whether it is gated, and on which Workload it runs.
func (r storedResource) podStates(all []corev1.Pod) (found []string) {
	for _, pod := range all {
		if r.owns(&pod) {
			workload := pod.Annotations[stoker.WorkloadAnnotation]
			found = append(found, fmt.Sprintf("%s gated=%v on %q", pod.Name, harness.Gated(&pod), workload))
		}
	}
	return found
}

// expectNoEventRepeated allows for reasons that the release did not report, and for new steps of a resource that moves on.
func (r storedResource) expectNoEventRepeated(before, now []corev1.Event) {
	GinkgoHelper()
	count := func(events []corev1.Event) map[string]int32 {
		counts := map[string]int32{}
		for _, event := range events {
			what := event.Reason
			if r.passing {
				what += " at " + event.FirstTimestamp.String()
			}
			if event.InvolvedObject.UID == r.object.GetUID() {
				counts[what] += event.Count
			}
		}
		return counts
	}
	counts := count(now)
	for what, times := range count(before) {
		Expect(counts).To(HaveKeyWithValue(what, times), "the events of %s", r.object.GetName())
	}
}

func (u *upgrade) expectPodsKept(of func(storedResource) bool) {
	GinkgoHelper()
	for _, r := range u.resources {
		for _, pod := range u.pods {
			if of(r) && r.owns(&pod) && pod.DeletionTimestamp == nil && !harness.Stopped(&pod) {
				now := u.Pod(pod.Name)
				Expect(now != nil && now.UID == pod.UID && now.DeletionTimestamp == nil).To(BeTrue(), "pod %s was deleted", pod.Name)
			}
		}
	}
}

func (u *upgrade) expectWorkloadsKept(of func(storedResource) bool) {
	GinkgoHelper()
	for _, r := range u.resources {
		for _, before := range u.workloads {
			if of(r) && r.owns(&before) && !meta.IsStatusConditionTrue(before.Status.Conditions, kueue.WorkloadFinished) {
				var now kueue.Workload
				Expect(u.Get(before.Name, &now) && now.UID == before.UID).To(BeTrue(), "Workload %s was lost", before.Name)
				if before.Labels[stoker.GrantLabel] == stoker.GrantBurst {
					now.Spec.Priority = before.Spec.Priority // It follows the job's share of the queue.
				}
				Expect(now.Spec).To(BeComparableTo(before.Spec), "Workload %s was rewritten", before.Name)
			}
		}
	}
}

// editHarmlessly also makes sure that the operator has looked at every resource that it edits.
func (u *upgrade) editHarmlessly() {
	GinkgoHelper()
	edits := map[schema.GroupVersionKind]string{
		v1beta2.SparkApplicationKind:          `spec: {timeToLiveSeconds: 86400}`,
		v1beta2.ScheduledSparkApplicationKind: `spec: {failedRunHistoryLimit: 5}`,
		v1alpha1.SparkConnectKind:             `spec: {server: {service: {metadata: {labels: {edited: "true"}}}}}`,
		apachev1.SparkClusterKind:             `spec: {masterSpec: {serviceMetadata: {labels: {edited: "true"}}}}`,
	}
	// Any edit has a failed server or cluster tried again.
	edited := slices.DeleteFunc(slices.Clone(u.resources), func(r storedResource) bool {
		return !r.is(v1beta2.SparkApplicationKind) && statusOf(r.object).Phase == stoker.PhaseFailed
	})
	for _, r := range edited {
		u.edit(r, edits[r.object.GroupVersionKind()])
	}
	for _, r := range edited {
		Eventually(u.status).WithArguments(r).Should(HaveField("ObservedGeneration", r.object.GetGeneration()+1), r.object.GetName())
	}
}

// letGoOn removes whatever anything waits for: other jobs in its queue, the kubelet, and its user.
func (u *upgrade) letGoOn() {
	GinkgoHelper()
	for _, workload := range u.workloads {
		if workload.Labels[stoker.OwnerUIDLabel] == "" {
			u.Delete(&workload)
		}
	}
	for _, pod := range u.pods {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && !podReady(&pod) {
			u.Kubelet.SetReady(pod.Name, true)
		}
	}
	for _, r := range u.resources {
		if r.goOn != "" {
			u.edit(r, r.goOn)
		}
	}
	autoKubelet(u.Env)
}

func podReady(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Status.ContainerStatuses, func(container corev1.ContainerStatus) bool { return !container.Ready })
}

// ended reports whether an application's last attempt was over before the upgrade.
func (r storedResource) ended() bool {
	state := v1beta2.ApplicationStateType(statusOf(r.object).Phase)
	return r.is(v1beta2.SparkApplicationKind) && (state.Terminal() || state == v1beta2.StateSucceeding)
}

func (u *upgrade) waitRunning() {
	GinkgoHelper()
	for _, r := range u.resources {
		if !r.ended() && !r.is(v1beta2.ScheduledSparkApplicationKind) {
			Eventually(u.status).WithArguments(r).Should(HaveField("Phase", stoker.PhaseRunning), r.object.GetName())
		}
	}
	Eventually(u.Pods).ShouldNot(ContainElement(HaveField("Status.Phase", corev1.PodPending)))
}

// end lets each application succeed and each schedule fire once more, and suspends what never ends.
func (u *upgrade) end() {
	GinkgoHelper()
	var checks []func()
	for _, r := range u.resources {
		switch name := r.object.GetName(); {
		case r.is(v1beta2.SparkApplicationKind):
			app := u.Application(name)
			if !r.ended() {
				app.Exit(0)
			}
			checks = append(checks, func() {
				Eventually(app.State).Should(Satisfy(v1beta2.ApplicationStateType.Terminal), name)
				Expect(outcomesOf(app)()).To(Equal(r.outcomes), name)
			})
		case r.is(v1beta2.ScheduledSparkApplicationKind):
			status := scheduleStatus(u.Env, name)
			Eventually(status).Should(HaveField("Conditions", ContainElement(HaveField("Reason", v1beta2.ReasonScheduled))), name)
			last := status().LastRunName
			schedule := &v1beta2.ScheduledSparkApplication{ObjectMeta: metav1.ObjectMeta{Namespace: u.Namespace, Name: name}}
			oweTick(u.Env, schedule, time.Second)
			checks = append(checks, func() {
				Eventually(status).ShouldNot(HaveField("LastRunName", last), name)
				run := u.Application(status().LastRunName)
				run.WaitState(v1beta2.StateRunning)
				run.Exit(0)
				Eventually(status).Should(HaveField("PastSuccessfulRunNames", ContainElement(run.Name)), name)
			})
		default:
			u.edit(r, `spec: {suspend: true}`)
			checks = append(checks, func() {
				Eventually(u.status).WithArguments(r).Should(HaveField("Phase", stoker.PhaseSuspended), name)
			})
		}
	}
	for _, check := range checks {
		check()
	}
	Eventually(u.Workloads).ShouldNot(ContainElement(Satisfy(func(w kueue.Workload) bool { return harness.HoldsQuota(&w) })))
}
