package integration

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

// waitGrants waits until status counts this many executors on the floor, on burst quota and waiting.
func waitGrants(app *harness.Application, floor, burst, waiting int32) {
	GinkgoHelper()
	Eventually(func() *stoker.Grants { return ptr.Deref(app.Status().Kueue, stoker.KueueStatus{}).Grants }).
		Should(Equal(&stoker.Grants{Floor: floor, Burst: burst, Waiting: waiting}))
}

// waitReleased waits until a pod has no scheduling gate.
func waitReleased(env *harness.Env, name string) *corev1.Pod {
	GinkgoHelper()
	Eventually(env.Pod).WithArguments(name).Should(HaveField("Spec.SchedulingGates", BeEmpty()), "pod %s", name)
	return env.Pod(name)
}

// burstOf returns a getter of the burst Workload that is named after a pod's UID, or of nil.
func burstOf(env *harness.Env, app *harness.Application, podName string) func() *kueue.Workload {
	GinkgoHelper()
	name := app.Name + "-" + string(env.Pod(podName).UID)
	return func() *kueue.Workload {
		if w := new(kueue.Workload); env.Get(name, w) {
			return w
		}
		return nil
	}
}

func burstsEverMade(env *harness.Env) []*kueue.Workload {
	return harness.Created[*kueue.Workload](env.Journal, map[string]string{stoker.GrantLabel: stoker.GrantBurst})
}

// workloadVersions lists every version that a Workload has had, oldest first.
func workloadVersions(env *harness.Env, of *kueue.Workload) []*kueue.Workload {
	var versions []*kueue.Workload
	for _, change := range env.Journal.Changes() {
		if w, ok := change.Object.(*kueue.Workload); ok && w.UID == of.UID {
			versions = append(versions, w)
		}
	}
	return versions
}

// waitYielded waits for the write that first clears a Workload's admission, checks what every such write
// must hold, and returns its result. Kueue may have moved the Workload on since.
func waitYielded(env *harness.Env, of *kueue.Workload) *kueue.Workload {
	GinkgoHelper()
	var yielded *kueue.Workload
	Eventually(func() bool {
		versions := workloadVersions(env, of)
		for i := 1; i < len(versions) && yielded == nil; i++ {
			if versions[i-1].Status.Admission != nil && versions[i].Status.Admission == nil {
				yielded = versions[i]
			}
		}
		return yielded != nil
	}).Should(BeTrue(), "Workload %s never gave its quota back", of.Name)
	Expect(meta.IsStatusConditionFalse(yielded.Status.Conditions, kueue.WorkloadQuotaReserved)).To(BeTrue())
	Expect(meta.IsStatusConditionFalse(yielded.Status.Conditions, kueue.WorkloadAdmitted)).To(BeTrue())
	Expect(yielded).To(havePodsReady(metav1.ConditionFalse, kueue.WorkloadWaitForStart))
	return yielded
}

func havePodsReady(status metav1.ConditionStatus, reason string) types.GomegaMatcher {
	return harness.HaveCondition(kueue.WorkloadPodsReady, status, reason)
}

func haveRequeued(status metav1.ConditionStatus, reason string) types.GomegaMatcher {
	return harness.HaveCondition(kueue.WorkloadRequeued, status, reason)
}

// waitObstacle waits for the condition and the one Warning that report a set-up which needs fixing.
func waitObstacle(app *harness.Application, reason string, fix ...string) {
	GinkgoHelper()
	condition := app.WaitReason(stoker.ConditionAdmitted, reason)
	event := app.WaitEvent(reason)
	Expect(condition.Status).To(Equal(metav1.ConditionFalse))
	Expect(event.Type).To(Equal(corev1.EventTypeWarning))
	for _, words := range fix {
		Expect(condition.Message).To(ContainSubstring(words))
		Expect(event.Message).To(ContainSubstring(words))
	}
}

// expectUndisturbed checks that the first driver still runs, on a base Workload that was never evicted.
func expectUndisturbed(app *harness.Application) {
	GinkgoHelper()
	status := app.Status()
	Expect(status.AppState.State).To(Equal(v1beta2.StateRunning))
	Expect(status.Kueue.Evictions).To(BeZero())
	Expect(status.ExecutorFailures).To(BeZero())
	Expect(app.Drivers()).To(HaveLen(1))
	Expect(app.Driver().DeletionTimestamp).To(BeNil())
}

// requestingCPU resizes an executor, as a resource profile in application code does.
func requestingCPU(cpu string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		harness.SparkContainer(pod).Resources.Requests[corev1.ResourceCPU] = resource.MustParse(cpu)
	}
}

func terminatingExecutors(app *harness.Application) func() []string {
	return func() []string {
		var names []string
		for _, pod := range app.Executors() {
			if pod.DeletionTimestamp != nil {
				names = append(names, pod.Name)
			}
		}
		return names
	}
}

// createCheckedQueue creates the queue "checked", with an admission check whose controller the spec plays.
func createCheckedQueue(env *harness.Env) {
	GinkgoHelper()
	check := &kueue.AdmissionCheck{
		ObjectMeta: metav1.ObjectMeta{Name: env.Unique("check")},
		Spec:       kueue.AdmissionCheckSpec{ControllerName: "example.com/check"},
	}
	env.Add(check)
	env.UpdateStatus(check, func() {
		meta.SetStatusCondition(&check.Status.Conditions,
			metav1.Condition{Type: kueue.AdmissionCheckActive, Status: metav1.ConditionTrue, Reason: "Active"})
	})
	env.CreateQueue(harness.NewQueue("checked").Quota("10", "1Ti").Preempting().With(func(spec *kueue.ClusterQueueSpec) {
		spec.AdmissionChecksStrategy = &kueue.AdmissionChecksStrategy{
			AdmissionChecks: []kueue.AdmissionCheckStrategyRule{{Name: kueue.AdmissionCheckReference(check.Name)}},
		}
	}))
}

// answerCheck waits until a Workload has a reservation that is not being evicted, and gives its check a state.
func answerCheck(env *harness.Env, workload func() *kueue.Workload, state kueue.CheckState, updates ...kueue.PodSetUpdate) {
	GinkgoHelper()
	var w *kueue.Workload
	Eventually(func() bool {
		w = workload()
		return harness.HoldsQuota(w) && len(w.Status.AdmissionChecks) == 1 &&
			!meta.IsStatusConditionTrue(w.Status.Conditions, kueue.WorkloadEvicted)
	}).Should(BeTrue(), "no reservation waits for its check")
	env.UpdateStatus(w, func() {
		check := &w.Status.AdmissionChecks[0]
		check.State, check.LastTransitionTime, check.PodSetUpdates = state, metav1.Now(), slices.Clone(updates)
	})
}
