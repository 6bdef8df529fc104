package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

// legacy is an application as the Kubeflow Spark Operator left it.
type legacy struct {
	*harness.Application
	env *harness.Env
}

const legacySubmission = "0b9e6d1c-5a3f-4c7e-9d21-7f0c4be8a613"

func leaveApplication(env *harness.Env, b *harness.AppBuilder, state v1beta2.ApplicationStateType, ended time.Time) legacy {
	GinkgoHelper()
	app := env.Create(b)
	status := v1beta2.SparkApplicationStatus{
		AppState: v1beta2.ApplicationState{State: state}, DriverInfo: v1beta2.DriverInfo{PodName: app.DriverName},
		SubmissionID: legacySubmission, SubmissionAttempts: 1, ExecutionAttempts: 1,
		LastSubmissionAttemptTime: metav1.NewTime(time.Now().Add(-time.Hour)), TerminationTime: metav1.NewTime(ended),
	}
	if state == v1beta2.StateSubmissionFailed {
		status.ExecutionAttempts = 0
	}
	if state != v1beta2.StateNew {
		stored := app.Ref()
		env.UpdateStatus(stored, func() { stored.Status = status })
	}
	return legacy{app, env}
}

func (l legacy) pod(name, role string, owners ...metav1.OwnerReference) *corev1.Pod {
	pod := plainPod(name, map[string]string{
		stoker.AppNameLabel: l.Name, stoker.LaunchedLabel: "true", stoker.SubmissionIDLabel: legacySubmission,
		stoker.RoleLabel: role, stoker.ApplicationIDLabel: "spark-4f1d0c9e",
	})
	pod.Spec.Containers[0].Name = "spark-kubernetes-" + role
	pod.OwnerReferences = owners
	return pod
}

func (l legacy) ownerReference() metav1.OwnerReference {
	return *metav1.NewControllerRef(l.Ref(), v1beta2.SparkApplicationKind)
}

// leaveDriver adds a pending driver and the UI Service.
func (l legacy) leaveDriver() {
	GinkgoHelper()
	l.env.Add(l.pod(l.DriverName, stoker.RoleDriver, l.ownerReference()), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Name: l.Name + "-ui-svc", OwnerReferences: []metav1.OwnerReference{l.ownerReference()},
			Labels: map[string]string{stoker.AppNameLabel: l.Name, stoker.SubmissionIDLabel: legacySubmission, stoker.CreatedLabel: "true"},
		},
		Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 4040}}},
	})
}

// leaveRunning adds a running driver and an executor that the application also owns, and returns the executor's name.
func (l legacy) leaveRunning() string {
	GinkgoHelper()
	l.leaveDriver()
	second := l.ownerReference()
	second.Controller = nil
	executor := l.pod(l.Name+"-exec-1", stoker.RoleExecutor,
		*metav1.NewControllerRef(l.Driver(), corev1.SchemeGroupVersion.WithKind("Pod")), second)
	executor.Labels[stoker.ExecutorIDLabel] = "1"
	l.env.Add(executor)
	l.env.Kubelet.Run(l.DriverName, executor.Name)
	return executor.Name
}

var _ = Describe("Taking over from the Kubeflow Spark Operator", func() {
	var env *harness.Env
	var never time.Time
	BeforeEach(func() {
		env = harness.New()
		env.Kubelet.AutoFinish()
	})

	DescribeTable("adopts a running driver without restarting it", func(state v1beta2.ApplicationStateType, b *harness.AppBuilder) {
		app := leaveApplication(env, b, state, never)
		executor := app.leaveRunning()
		env.Operator.Start()
		Eventually(app.Status).Should(And(
			HaveField("Phase", "RUNNING"), HaveField("SubmissionID", legacySubmission), HaveField("ExecutionAttempts", BeEquivalentTo(1)),
			HaveField("ExecutorState", HaveKeyWithValue(executor, v1beta2.ExecutorRunning)),
		))
		env.Proxy.WaitIdle()
		Expect(app.Pods()).To(And(HaveLen(2), HaveEach(HaveField("DeletionTimestamp", BeNil()))))
		app.Exit(0)
		app.WaitState(v1beta2.StateCompleted)
		Eventually(app.Executors).Should(BeEmpty())
		Eventually(namesOfServices(env)).Should(BeEmpty())
		Expect(app.Drivers()).To(HaveLen(1))
	},
		Entry("whose status was never written", v1beta2.StateNew, harness.App("pi")),
		Entry("from SUBMITTED", v1beta2.StateSubmitted, harness.App("pi")),
		Entry("from RUNNING", v1beta2.StateRunning, harness.App("pi")),
		Entry("from UNKNOWN", v1beta2.StateUnknown, harness.App("pi")),
		Entry("that has a queue label", v1beta2.StateRunning, harness.App("pi").Queued()),
		Entry("whose spec Stoker would refuse", v1beta2.StateRunning,
			harness.App("pi").With(func(spec *v1beta2.SparkApplicationSpec) { spec.Driver.CoreLimit = new("500m") })),
	)

	DescribeTable("never reruns an application that has ended", func(left, want v1beta2.ApplicationStateType, code int32) {
		ended := time.Now().Add(-time.Minute).Truncate(time.Second)
		kept := leaveApplication(env, harness.App("kept").Queued(), left, ended)
		kept.leaveDriver()
		env.Kubelet.End(kept.DriverName, harness.Ending{Code: code, At: ended})
		collected := leaveApplication(env, harness.App("collected").Queued(), left, ended)
		env.Operator.Start()
		for _, app := range []legacy{kept, collected} {
			Eventually(app.Status).
				Should(And(HaveField("Phase", string(want)), HaveField("TerminationTime.Time", BeTemporally("==", ended))))
		}
		env.Proxy.WaitIdle()
		Expect(env.Proxy.Requests(harness.On("create", "pods"))).To(BeEmpty())
		Expect(env.Workloads()).To(BeEmpty())
		Expect(kept.Driver()).To(HaveField("DeletionTimestamp", BeNil()))
		if left == want {
			Expect(kept.Events()).To(BeEmpty())
		}
	},
		Entry("as COMPLETED", v1beta2.StateCompleted, v1beta2.StateCompleted, int32(0)),
		Entry("as FAILED", v1beta2.StateFailed, v1beta2.StateFailed, int32(1)),
		Entry("as SUCCEEDING", v1beta2.StateSucceeding, v1beta2.StateCompleted, int32(0)),
		Entry("as FAILING, with no retry left", v1beta2.StateFailing, v1beta2.StateFailed, int32(1)),
	)

	DescribeTable("starts the run that was due", func(state v1beta2.ApplicationStateType, b *harness.AppBuilder, leave func(legacy)) {
		app := leaveApplication(env, b.Queued(), state, never)
		if leave != nil {
			leave(app)
		}
		before := len(app.Drivers())
		env.Operator.Start()
		app.Run(1)
		Expect(app.Drivers()).To(HaveLen(before + 1))
		Expect(app.Pods()).To(HaveEach(HaveField("Labels", Not(HaveKeyWithValue(stoker.SubmissionIDLabel, legacySubmission)))))
		Expect(app.HoldsQuota()).To(BeTrue())
		Expect(app.Status().DriverInfo.WebUIServiceName).To(Equal("pi-ui-svc"))
	},
		Entry("from no status", v1beta2.StateNew, harness.App("pi"), nil),
		Entry("from PENDING_RERUN", v1beta2.StatePendingRerun, harness.App("pi"), nil),
		Entry("from RESUMING", v1beta2.StateResuming, harness.App("pi"), nil),
		Entry("from SUSPENDED, resumed meanwhile", v1beta2.StateSuspended, harness.App("pi"), nil),
		Entry("from SUBMISSION_FAILED, with a retry left", v1beta2.StateSubmissionFailed, harness.App("pi").SubmissionRetries(1, 1), nil),
		Entry("from INVALIDATING", v1beta2.StateInvalidating, harness.App("pi"), func(app legacy) { app.leaveRunning() }),
		Entry("from FAILING, with a retry left", v1beta2.StateFailing, harness.App("pi").Retries(1, 1), func(app legacy) {
			app.leaveRunning()
			app.Exit(1)
		}),
		Entry("from SUCCEEDING, under Always", v1beta2.StateSucceeding, harness.App("pi").Always(1), func(app legacy) {
			app.leaveRunning()
			app.Exit(0)
		}),
	)

	DescribeTable("completes a hold", func(state v1beta2.ApplicationStateType) {
		app := leaveApplication(env, harness.App("pi").Queued().Suspended(), state, never)
		app.leaveRunning()
		env.Operator.Start()
		Expect(app.WaitEvent(stoker.EventSuspendHeld).Message).To(Equal(heldMessage(env, app.Application, "")))
		Expect(app.Pods()).To(BeEmpty())
		Expect(app.State()).To(Equal(v1beta2.StateSuspended))
		app.Resume()
		app.Run(1)
	},
		Entry("from RUNNING", v1beta2.StateRunning),
		Entry("from SUSPENDING", v1beta2.StateSuspending),
		Entry("from SUSPENDED, which Kubeflow writes before the pods have gone", v1beta2.StateSuspended),
	)

	It("fails what cannot go on, and expires what is old", func() {
		driverless := leaveApplication(env, harness.App("driverless"), v1beta2.StateRunning, never)
		unsubmitted := leaveApplication(env, harness.App("unsubmitted"), v1beta2.StateSubmissionFailed, never)
		expired := leaveApplication(env, harness.App("expired").TTL(60), v1beta2.StateCompleted, time.Now().Add(-time.Hour))
		undated := leaveApplication(env, harness.App("undated").TTL(1), v1beta2.StateFailed, never)
		env.Operator.Start()
		Expect(driverless.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(ContainSubstring("driver pod not found"))
		Expect(unsubmitted.WaitState(v1beta2.StateFailed).TerminationTime).NotTo(BeZero())
		Eventually(expired.Exists).Should(BeFalse())
		Eventually(undated.Exists).Should(BeFalse())
		Expect(env.Proxy.Requests(podCreates)).To(BeEmpty())
	})

	It("reruns an adopted application when it is edited", func() {
		app := leaveApplication(env, harness.App("pi"), v1beta2.StateRunning, never)
		app.leaveRunning()
		env.Operator.Start()
		Eventually(app.Status).Should(HaveField("Phase", "RUNNING"))
		env.Patch(app.Ref(), `{"spec":{"arguments":["edited"]}}`)
		Expect(app.WaitDriver().Spec.Containers[0].Args).To(ContainElement("edited"))
		Expect(app.Executors()).To(BeEmpty())
	})
})
