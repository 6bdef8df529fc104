package integration

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

// heldMessage is the whole message of SuspendHeld, for the name of the Workload that the hold deleted, if any.
func heldMessage(env *harness.Env, app *harness.Application, workload string) string {
	released := ""
	if workload != "" {
		released = " Workload " + workload + " was deleted, so it holds no quota and no place in the queue;" +
			" the earlier KueueAdmissionPending event no longer applies."
	}
	return "Suspended: no pod is running." + released + " To resume, set spec.suspend to false: kubectl patch sparkapplication " +
		app.Name + " -n " + env.Namespace + ` --type merge -p '{"spec":{"suspend":false}}'`
}

var _ = Describe("Suspending", func() {
	var env *harness.Env
	BeforeEach(func() { env = harness.Start() })

	DescribeTable("an application that is created suspended makes nothing, and mentions no Workload", func(b *harness.AppBuilder) {
		app := env.Create(b.Suspended())
		app.WaitState(v1beta2.StateSuspended)
		Expect(app.WaitEvent(stoker.EventSuspendHeld)).
			To(And(HaveField("Type", corev1.EventTypeNormal), HaveField("Message", heldMessage(env, app, ""))))
		Expect(app.Phases()).To(HaveExactElements("SUSPENDING", "SUSPENDED"))
		Expect(app.Condition(stoker.ConditionSuspended)).To(harness.BeCondition(metav1.ConditionTrue, stoker.ReasonSuspended))
		Expect(env.Proxy.Requests(harness.On("create", ""))).To(HaveEach(HaveField("Resource", "events")))
		Expect(app.Events(stoker.EventAdmissionPending)).To(BeEmpty())

		app.Resume()
		app.Run(1)
		Expect(app.Phases()[2]).To(Equal("RESUMING"))
		Expect(app.Condition(stoker.ConditionSuspended).Status).To(Equal(metav1.ConditionFalse))
	}, Entry("with a queue", harness.App("pi").Queued()), Entry("without one", harness.App("pi")))

	It("a running application stops every pod, and only then deletes the Workload", func() {
		app, admit := createPending(env, harness.App("pi").Instances(2))
		admit()
		executors := app.Run(2)
		first := app.Workload()
		app.Suspend()
		app.WaitState(v1beta2.StateSuspending)
		env.Kubelet.WaitTerminating(executors...)
		env.Kubelet.Finish(app.DriverName, executors[0])
		Consistently(func(g Gomega) {
			g.Expect(app.State()).To(Equal(v1beta2.StateSuspending))
			g.Expect(app.Workload()).To(HaveField("DeletionTimestamp", BeNil()))
			g.Expect(app.Events(stoker.EventSuspendHeld)).To(BeEmpty())
		}).Should(Succeed())

		env.Kubelet.Finish(executors[1])
		status := app.WaitState(v1beta2.StateSuspended)
		Expect(app.Pods()).To(BeEmpty())
		Expect(app.Workloads()).To(BeEmpty())
		Expect(status).
			To(And(HaveField("TerminationTime", BeZero()), HaveField("ExecutorState", BeEmpty()), HaveField("AppState.ErrorMessage", "")))
		Expect(app.WaitEvent(stoker.EventSuspendHeld).Message).To(Equal(heldMessage(env, app, first.Name)))
		Eventually(namesOfServices(env)).Should(BeEmpty())

		By("resuming into a full queue")
		free := env.Queue.Occupy("100")
		app.Resume()
		waitExplained(app)
		Expect(app.Status().AppState).To(BeZero())
		Expect(app.Workload().UID).NotTo(Equal(first.UID))
		free()
		app.Run(2)
		Expect(app.Phases()).To(HaveExactElements(
			"QUEUED", "SUBMITTED", "RUNNING", "SUSPENDING", "SUSPENDED", "RESUMING", "QUEUED", "SUBMITTED", "RUNNING"))
		Expect(outcomesOf(app)()).To(HaveExactElements(v1beta2.OutcomeSuspended))
		Expect(app.Status().ExecutionAttempts).To(BeEquivalentTo(1))
		Expect(app.Events(v1beta2.EventFailed, v1beta2.EventDriverFailed, v1beta2.EventExecutorFailed)).To(BeEmpty())
	})

	// Each entry takes a waiting application to a state, and returns what lets it go on from there, if anything.
	DescribeTable("holds and then resumes an application", func(
		releasesWorkload bool, reach func(app *harness.Application, admit func()) (unblock func()),
	) {
		app, admit := createPending(env, harness.App("pi").Retries(1, 300).SubmissionRetries(1, 300))
		unblock := reach(app, admit)
		released := ""
		if releasesWorkload {
			released = app.WaitWorkload().Name
		}
		before := len(app.Events(stoker.EventSuspendHeld))
		app.Suspend()
		if !env.Operator.Running() {
			env.Operator.Restart()
		}
		Eventually(app.State).Should(BeElementOf(v1beta2.StateSuspending, v1beta2.StateSuspended))
		if unblock != nil {
			unblock()
		}
		env.Kubelet.AutoFinish()
		app.WaitState(v1beta2.StateSuspended)
		Expect(app.Pods()).To(BeEmpty())
		Expect(app.Workload()).To(BeNil())
		Eventually(app.Events).WithArguments(stoker.EventSuspendHeld).Should(HaveLen(before + 1))
		Expect(app.Events(stoker.EventSuspendHeld)[before].Message).To(Equal(heldMessage(env, app, released)))

		app.Resume()
		app.Run(1)
		app.Exit(0)
		app.WaitState(v1beta2.StateCompleted)
	},
		Entry("that waits for quota", true, func(_ *harness.Application, admit func()) func() { return admit }),
		Entry("that was admitted and has no driver yet", true, func(_ *harness.Application, admit func()) func() {
			env.Proxy.Inject(harness.Fault{When: harness.On("create", "configmaps"), Times: 1, Applied: true, Kill: true})
			admit()
			Eventually(env.Operator.Running).Should(BeFalse())
			return nil
		}),
		Entry("that is SUBMITTED", true, func(app *harness.Application, admit func()) func() {
			admit()
			app.WaitState(v1beta2.StateSubmitted)
			return nil
		}),
		Entry("that is FAILING, in a retry's backoff", false, func(app *harness.Application, admit func()) func() {
			admit()
			app.Run(0)
			app.Exit(1)
			Eventually(app.Workload).Should(BeNil())
			return nil
		}),
		Entry("that is SUBMISSION_FAILED, in a retry's backoff", false, func(app *harness.Application, admit func()) func() {
			env.Proxy.Inject(harness.Fault{When: podCreates, Times: 1, Status: http.StatusForbidden})
			admit()
			app.WaitState(v1beta2.StateSubmissionFailed)
			Eventually(app.Workload).Should(BeNil())
			return nil
		}),
		Entry("that is INVALIDATING", true, func(app *harness.Application, admit func()) func() {
			admit()
			app.Run(1)
			env.Patch(app.Ref(), `{"spec":{"arguments":["edited"]}}`)
			env.Kubelet.WaitTerminating(app.DriverName)
			return nil
		}),
		Entry("that is PENDING_RERUN", false, func(app *harness.Application, admit func()) func() {
			admit()
			app.Run(0)
			unpin := pinPod(env, app.Driver())
			env.Patch(app.Ref(), `{"spec":{"restartPolicy":{"onFailureRetryInterval":1}}}`)
			app.Exit(1)
			app.WaitState(v1beta2.StatePendingRerun)
			return unpin
		}),
		Entry("that is RESUMING", false, func(app *harness.Application, admit func()) func() {
			admit()
			app.WaitState(v1beta2.StateSubmitted)
			app.Suspend()
			app.WaitEvent(stoker.EventSuspendHeld)
			crashOnState(env, v1beta2.StateResuming, app.Resume)
			return nil
		}),
		Entry("that is being evicted", true, func(app *harness.Application, admit func()) func() {
			admit()
			app.Run(1)
			env.Queue.Update(func(spec *kueue.ClusterQueueSpec) { spec.StopPolicy = new(kueue.HoldAndDrain) })
			env.Kubelet.WaitTerminating(app.DriverName)
			return func() { env.Queue.Update(func(spec *kueue.ClusterQueueSpec) { spec.StopPolicy = new(kueue.None) }) }
		}),
	)

	It("still passes through SUSPENDED when it is cleared while SUSPENDING", func() {
		app := env.Create(harness.App("pi"))
		app.Run(0)
		app.Suspend()
		env.Kubelet.WaitTerminating(app.DriverName)
		app.Resume()
		Consistently(app.State).Should(Equal(v1beta2.StateSuspending))
		env.Kubelet.Finish(app.DriverName)
		app.Run(0)
		Expect(app.Phases()).To(HaveExactElements("SUBMITTED", "RUNNING", "SUSPENDING", "SUSPENDED", "RESUMING", "SUBMITTED", "RUNNING"))
	})

	DescribeTable("does not move an application that has ended", func(code int32, state v1beta2.ApplicationStateType) {
		app := env.Create(harness.App("pi").Queued())
		app.Run(0)
		app.Exit(code)
		app.WaitState(state)
		phases := app.Phases()
		for i, flip := range []func(){app.Suspend, app.Resume} {
			flip()
			Eventually(app.Status).Should(HaveField("ObservedGeneration", BeEquivalentTo(i+2)))
		}
		env.Proxy.WaitIdle()
		Expect(app.Phases()).To(Equal(phases))
		Expect(app.Driver().DeletionTimestamp).To(BeNil())
		Expect(app.Events(stoker.EventSuspendHeld)).To(BeEmpty())
	}, Entry("as COMPLETED", int32(0), v1beta2.StateCompleted), Entry("as FAILED", int32(1), v1beta2.StateFailed))

	It("keeps a success that it had not seen yet", func() {
		app := env.Create(harness.App("pi").Queued())
		app.Run(0)
		env.Operator.Kill()
		app.Exit(0)
		app.Suspend()
		env.Operator.Restart()
		app.WaitState(v1beta2.StateCompleted)
		Expect(app.Events(stoker.EventSuspendHeld)).To(BeEmpty())
	})

	It("keeps a success that its cache did not show yet", func() {
		app := env.Create(harness.App("pi").Queued())
		app.Run(0)
		stale := env.Proxy.Freeze("pods")
		env.Kubelet.End(app.DriverName, harness.Ending{At: time.Now().Add(-2 * time.Second)})
		app.Suspend()
		env.Proxy.WaitIdle()
		stale.Remove()
		app.WaitState(v1beta2.StateCompleted)
	})

	It("does not take a driver that exits with 0 when told to stop for a success", func() {
		app := env.Create(harness.App("pi"))
		app.Run(0)
		app.Suspend()
		env.Kubelet.WaitTerminating(app.DriverName)
		env.Kubelet.End(app.DriverName, harness.Ending{At: time.Now().Add(2 * time.Second)})
		env.Kubelet.Finish(app.DriverName)
		app.WaitState(v1beta2.StateSuspended)
	})

	Describe("an application whose driver exists although its status write was lost", func() {
		var app *harness.Application
		BeforeEach(func() {
			// The operator's cache never gets the driver, so that only a live read can find it.
			env.Proxy.WaitIdle()
			env.Proxy.Freeze("pods")
			lost := env.Proxy.Fail(statusWrites.Containing(`"state":"SUBMITTED"`), http.StatusServiceUnavailable)
			app = env.Create(harness.App("pi").Queued())
			env.Kubelet.Run(app.DriverName)
			Eventually(lost.Hits).ShouldNot(BeZero())
		})
		expectNoHold := func(g Gomega) {
			g.Expect(app.State()).NotTo(Equal(v1beta2.StateSuspended))
			g.Expect(app.Events(stoker.EventSuspendHeld, v1beta2.EventSuspended)).To(BeEmpty())
			g.Expect(app.HoldsQuota()).To(BeTrue())
		}
		expectStopAndHold := func() {
			GinkgoHelper()
			workload := app.Workload()
			env.Proxy.Heal()
			env.Kubelet.WaitTerminating(app.DriverName)
			expectNoHold(Default)
			env.Kubelet.Finish(app.DriverName)
			Expect(app.WaitEvent(stoker.EventSuspendHeld).Message).To(Equal(heldMessage(env, app, workload.Name)))

			app.Resume()
			app.Run(0)
		}

		It("finds the driver and stops it", func() {
			app.Suspend()
			Consistently(expectNoHold, 2*time.Second).Should(Succeed())
			expectStopAndHold()
		})

		It("does not take a 503 on the lookup for no driver, and soon looks again", func() {
			outage := env.Proxy.Fail(harness.On("read", "pods"), http.StatusServiceUnavailable)
			app.Suspend()
			Consistently(expectNoHold, 2*time.Second).Should(Succeed())
			Eventually(outage.Hits, promptly).Should(BeNumerically(">", outage.Hits()))
			expectNoHold(Default)
			expectStopAndHold()
		})
	})
})
