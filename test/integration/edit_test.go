package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("Editing an application", func() {
	const newImage = "example.com/spark:edited"
	var env *harness.Env
	BeforeEach(func() { env = harness.Start() })
	changeImage := func(app *harness.Application) {
		app.Update(func(a *v1beta2.SparkApplication) { a.Spec.Image = new(newImage) })
	}

	It("reruns it with the new image once the old pods have stopped, and shows that it cannot be pulled", func() {
		app := env.Create(harness.App("pi").Queued())
		pods := append(app.Run(1), app.DriverName)
		before := app.Status()
		changeImage(app)
		env.Kubelet.WaitTerminating(pods...)
		Expect(app.State()).To(BeElementOf(v1beta2.StateInvalidating, v1beta2.StatePendingRerun))
		Expect(app.HoldsQuota()).To(BeTrue())
		env.Kubelet.Finish(pods...)

		Expect(app.WaitDriver().Spec.Containers[0].Image).To(Equal(newImage))
		Expect(harness.SparkContainer(app.Spark().NextExecutor()).Image).To(Equal(newImage))
		status := app.WaitState(v1beta2.StateSubmitted)
		Expect(status.SubmissionID).NotTo(Equal(before.SubmissionID))
		Expect(status.SparkApplicationID).NotTo(Equal(before.SparkApplicationID))
		Expect(status).To(And(HaveField("ObservedGeneration", BeEquivalentTo(2)), HaveField("ExecutionAttempts", BeEquivalentTo(1))))
		Expect(outcomesOf(app)()).To(HaveExactElements(v1beta2.OutcomeSuperseded))

		env.Kubelet.Wait(app.DriverName, "ErrImagePull", "manifest unknown")
		Eventually(app.Status).
			Should(And(HaveField("Reason", "ErrImagePull"), HaveField("AppState.ErrorMessage", ContainSubstring("manifest unknown"))))
	})

	DescribeTable("is noticed although the operator was down", func(reach func(*harness.Application)) {
		env.Kubelet.AutoFinish()
		app := env.Create(harness.App("pi").Queued().Retries(1, 300))
		app.Run(0)
		reach(app)
		env.Operator.Kill()
		changeImage(app)
		env.Operator.Restart()
		Expect(app.WaitDriver().Spec.Containers[0].Image).To(Equal(newImage))
		app.Run(0)
		Expect(app.Drivers()).To(HaveLen(2))
		Expect(app.Status()).To(And(HaveField("TerminationTime", BeZero()), HaveField("ExecutionAttempts", BeEquivalentTo(1))))
		Expect(app.Condition(stoker.ConditionComplete).Status).NotTo(Equal(metav1.ConditionTrue))
	},
		Entry("while it runs", func(*harness.Application) {}),
		Entry("after it completed", func(app *harness.Application) {
			app.Exit(0)
			app.WaitState(v1beta2.StateCompleted)
		}),
		Entry("during a retry's backoff", func(app *harness.Application) {
			app.Exit(1)
			app.WaitState(v1beta2.StateFailing)
		}),
	)

	DescribeTable("leaves nothing of the old spec in a launch that a crash cut short", func(created string) {
		env.Kubelet.AutoFinish()
		env.Proxy.Inject(harness.Fault{When: harness.On("create", created).Real(), Times: 1, Applied: true, Kill: true})
		app := env.Create(harness.App("pi").Queued())
		Eventually(env.Operator.Running).Should(BeFalse())
		changeImage(app)
		env.Operator.Restart()
		Eventually(app.Driver).Should(HaveValue(HaveField("Spec.Containers", HaveExactElements(HaveField("Image", newImage)))))
		Expect(harness.SparkContainer(app.Spark().NextExecutor()).Image).To(Equal(newImage))
		app.Run(1)
	}, Entry("after the ConfigMap", "configmaps"), Entry("after the driver", "pods"))

	It("changes the request of a waiting application, which keeps its place and shows no state", func() {
		app, free := createPending(env, harness.App("pi"))
		waiting := app.Workload()
		env.Patch(app.Ref(), `{"spec":{"executor":{"instances":4}}}`)
		Eventually(app.Status).Should(HaveField("Kueue.Requests", harness.BeCPUAndMemory("5", "7040Mi")))
		Expect(app.Workload().UID).To(Equal(waiting.UID))
		Expect(app.Phases()).To(HaveExactElements(stoker.PhaseQueued))
		free()
		app.Run(4)
	})

	It("does not restart it for its policies or its metadata", func() {
		app := env.Create(harness.App("pi").Queued())
		app.Run(1)
		workload := app.Workload()
		app.Update(func(a *v1beta2.SparkApplication) {
			a.Labels = map[string]string{"team": "data"}
			a.Annotations = map[string]string{"note": "hello"}
			a.Spec.Suspend, a.Spec.TimeToLiveSeconds = new(false), new(int64(600))
			a.Spec.ActiveDeadlineSeconds, a.Spec.StartDeadlineSeconds = new(int64(600)), new(int64(600))
			a.Spec.RestartPolicy = v1beta2.RestartPolicy{Type: v1beta2.RestartPolicyOnFailure, OnFailureRetries: new(int32(1))}
		})
		Eventually(app.Status).Should(HaveField("ObservedGeneration", BeEquivalentTo(2)))
		env.Proxy.WaitIdle()
		Expect(app.Pods()).To(And(HaveLen(2), HaveEach(HaveField("DeletionTimestamp", BeNil()))))
		Expect(app.Workload().UID).To(Equal(workload.UID))

		By("retrying under the new policy, with the default interval")
		env.Kubelet.AutoFinish()
		app.Exit(1)
		app.Run(0)
		Expect(app.Status().ExecutionAttempts).To(BeEquivalentTo(2))
	})

	It("runs it again for each new value of the rerun annotation", func() {
		app := env.Create(harness.App("pi"))
		for _, value := range []string{"first", "second"} {
			app.Run(0)
			app.Exit(0)
			app.WaitState(v1beta2.StateCompleted)
			app.Update(func(a *v1beta2.SparkApplication) { a.Annotations = map[string]string{stoker.RerunAnnotation: value} })
		}
		app.Run(0)
		Expect(app.Drivers()).To(HaveLen(3))
	})

	It("keeps a suspended application suspended, and resumes it with the new spec", func() {
		app := env.Create(harness.App("pi").Queued().Suspended())
		app.WaitState(v1beta2.StateSuspended)
		changeImage(app)
		Eventually(app.Status).Should(HaveField("ObservedGeneration", BeEquivalentTo(2)))
		env.Proxy.WaitIdle()
		Expect(app.State()).To(Equal(v1beta2.StateSuspended))
		app.WaitEvent(stoker.EventSuspendHeld)
		app.Resume()
		Expect(app.WaitDriver().Spec.Containers[0].Image).To(Equal(newImage))
	})
})
