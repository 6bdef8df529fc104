package harness

import (
	"encoding/json"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// Application is a handle on a SparkApplication that exists. Its getters read the API server, so
// they can be passed to Eventually as they are.
type Application struct {
	Name string
	UID  types.UID
	// DriverName is the name of the driver pod on every attempt.
	DriverName string

	env   *Env
	spark *Driver
}

// Create creates an application in the Env's namespace.
func (e *Env) Create(b *AppBuilder) *Application {
	GinkgoHelper()
	app := b.Obj()
	e.Add(app)
	return e.Application(app.Name)
}

// Application returns a handle on an application that was made in some other way.
func (e *Env) Application(name string) *Application {
	GinkgoHelper()
	a := &Application{Name: name, env: e}
	app := a.Get()
	a.UID, a.DriverName = app.UID, ptr.Deref(app.Spec.Driver.PodName, name+"-driver")
	return a
}

// Ref is an application with only its identity filled in.
func (a *Application) Ref() *v1beta2.SparkApplication {
	return &v1beta2.SparkApplication{ObjectMeta: metav1.ObjectMeta{Namespace: a.env.Namespace, Name: a.Name, UID: a.UID}}
}

// Exists reports whether the application has not been deleted.
func (a *Application) Exists() bool { return a.env.Get(a.Name, a.Ref()) }

// Get reads the application.
func (a *Application) Get() *v1beta2.SparkApplication {
	GinkgoHelper()
	app := &v1beta2.SparkApplication{}
	Expect(a.env.Get(a.Name, app)).To(BeTrue(), "application %s is gone", a.Name)
	return app
}

// Status reads the status.
func (a *Application) Status() v1beta2.SparkApplicationStatus { return a.Get().Status }

// State reads status.applicationState.state.
func (a *Application) State() v1beta2.ApplicationStateType { return a.Status().AppState.State }

// Condition reads a condition, and returns an empty one if there is none.
func (a *Application) Condition(conditionType string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(a.Status().Conditions, conditionType), metav1.Condition{})
}

// WaitState waits for a state, and returns the status that has it.
func (a *Application) WaitState(state v1beta2.ApplicationStateType) v1beta2.SparkApplicationStatus {
	GinkgoHelper()
	var status v1beta2.SparkApplicationStatus
	Eventually(func() v1beta2.ApplicationStateType {
		status = a.Status()
		return status.AppState.State
	}).Should(Equal(state), "the state of %s", a.Name)
	return status
}

// WaitReason waits until a condition has a reason, and returns the condition.
func (a *Application) WaitReason(conditionType, reason string) metav1.Condition {
	GinkgoHelper()
	var condition metav1.Condition
	Eventually(func() string {
		condition = a.Condition(conditionType)
		return condition.Reason
	}).Should(Equal(reason), "the reason of condition %s of %s", conditionType, a.Name)
	return condition
}

// Update changes the spec or the metadata.
func (a *Application) Update(change func(*v1beta2.SparkApplication)) {
	GinkgoHelper()
	app := a.Ref()
	a.env.Update(app, func() { change(app) })
}

// Suspend sets spec.suspend.
func (a *Application) Suspend() {
	GinkgoHelper()
	a.env.Patch(a.Ref(), `{"spec":{"suspend":true}}`)
}

// Resume clears spec.suspend.
func (a *Application) Resume() {
	GinkgoHelper()
	a.env.Patch(a.Ref(), `{"spec":{"suspend":false}}`)
}

// Delete deletes the application.
func (a *Application) Delete(opts ...client.DeleteOption) {
	GinkgoHelper()
	a.env.Delete(a.Ref(), opts...)
}

// Driver reads the driver pod, and returns nil if there is none.
func (a *Application) Driver() *corev1.Pod { return a.env.Pod(a.DriverName) }

// WaitDriver waits for a driver pod that has not started, so that the pod of an attempt that ran is passed over.
func (a *Application) WaitDriver() *corev1.Pod {
	GinkgoHelper()
	var pod *corev1.Pod
	Eventually(func() bool {
		pod = a.Driver()
		return pod != nil && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodPending
	}).Should(BeTrue(), "%s has no new driver", a.Name)
	return pod
}

// Drivers lists every driver pod that the application ever had, as it was created.
func (a *Application) Drivers() []*corev1.Pod {
	return Created[*corev1.Pod](a.env.Journal, map[string]string{stoker.AppNameLabel: a.Name, stoker.RoleLabel: stoker.RoleDriver})
}

// Pods lists the driver and the executors.
func (a *Application) Pods() []corev1.Pod {
	return a.env.Pods(client.MatchingLabels{stoker.AppNameLabel: a.Name})
}

// Executors lists the executor pods.
func (a *Application) Executors() []corev1.Pod {
	return a.env.Pods(client.MatchingLabels{stoker.AppNameLabel: a.Name, stoker.RoleLabel: stoker.RoleExecutor})
}

// Spark is the stand-in for Spark in the present driver pod.
func (a *Application) Spark() *Driver {
	GinkgoHelper()
	if pod := a.Driver(); a.spark == nil || pod != nil && pod.UID != a.spark.Pod.UID {
		a.spark = a.env.Driver(a.DriverName)
	}
	return a.spark
}

// Run waits for a new driver, runs it and this many executors, and waits until status shows them
// all. It returns the executors' names. Do not combine it with Kubelet.AutoRun.
func (a *Application) Run(executors int) []string {
	GinkgoHelper()
	a.WaitDriver()
	a.env.Kubelet.Run(a.DriverName)
	var names []string
	if executors > 0 {
		names = a.Spark().AddExecutors(executors)
		a.env.Kubelet.Run(names...)
	}
	Eventually(func(g Gomega) {
		status := a.Status()
		g.Expect(status.AppState.State).To(Equal(v1beta2.StateRunning))
		for _, name := range names {
			g.Expect(status.ExecutorState).To(HaveKeyWithValue(name, v1beta2.ExecutorRunning))
		}
	}).Should(Succeed())
	return names
}

// Exit ends the driver's Spark container. The executors stay, as when Spark is killed.
func (a *Application) Exit(code int32) {
	GinkgoHelper()
	a.env.Kubelet.Exit(a.DriverName, code)
}

// Workloads lists the application's Workloads, base and burst.
func (a *Application) Workloads() []kueue.Workload {
	return a.env.Workloads(client.MatchingLabels{stoker.OwnerUIDLabel: string(a.UID)})
}

// Bursts lists the burst Workloads.
func (a *Application) Bursts() []kueue.Workload {
	return a.env.Workloads(client.MatchingLabels{stoker.OwnerUIDLabel: string(a.UID), stoker.GrantLabel: stoker.GrantBurst})
}

// Workload reads the unfinished base Workload, and returns nil if there is none.
func (a *Application) Workload() *kueue.Workload {
	GinkgoHelper()
	bases := slices.DeleteFunc(a.Workloads(), func(w kueue.Workload) bool {
		return slices.Contains([]string{stoker.GrantBurst, stoker.GrantFloor}, w.Labels[stoker.GrantLabel]) ||
			meta.IsStatusConditionTrue(w.Status.Conditions, kueue.WorkloadFinished)
	})
	if len(bases) == 0 {
		return nil
	}
	Expect(bases).To(HaveLen(1), "unfinished base Workloads of %s", a.Name)
	return &bases[0]
}

// WaitWorkload waits for an unfinished base Workload.
func (a *Application) WaitWorkload() *kueue.Workload {
	GinkgoHelper()
	var w *kueue.Workload
	Eventually(func() bool {
		w = a.Workload()
		return w != nil
	}).Should(BeTrue(), "%s has no Workload", a.Name)
	return w
}

// HoldsQuota reports whether any Workload of the application holds quota.
func (a *Application) HoldsQuota() bool {
	return slices.ContainsFunc(a.Workloads(), func(w kueue.Workload) bool { return HoldsQuota(&w) })
}

// Events lists the application's events, oldest first: all, or those with one of these reasons.
func (a *Application) Events(reasons ...string) []corev1.Event {
	return a.env.Events(a.Ref(), reasons...)
}

// EventCounts counts the application's event objects by reason.
func (a *Application) EventCounts() map[string]int {
	counts := map[string]int{}
	for _, event := range a.Events() {
		counts[event.Reason]++
	}
	return counts
}

// WaitEvent waits until the application has exactly one event with this reason.
func (a *Application) WaitEvent(reason string) corev1.Event {
	GinkgoHelper()
	return a.env.WaitEvent(a.Ref(), reason)
}

// History lists every version of the whole application so far, as the JSON that clients read.
func (a *Application) History() []json.RawMessage { return a.env.Journal.Versions(a.Ref()) }

// Statuses is the status of each version in History.
func (a *Application) Statuses() []v1beta2.SparkApplicationStatus {
	GinkgoHelper()
	var statuses []v1beta2.SparkApplicationStatus
	for _, version := range a.History() {
		var app v1beta2.SparkApplication
		Expect(json.Unmarshal(version, &app)).To(Succeed())
		statuses = append(statuses, app.Status)
	}
	return statuses
}

// Phases lists the phases that the application has passed through, without repeats in a row.
func (a *Application) Phases() []string {
	GinkgoHelper()
	var phases []string
	for _, status := range a.Statuses() {
		if status.Phase != "" {
			phases = append(phases, status.Phase)
		}
	}
	return slices.Compact(phases)
}
