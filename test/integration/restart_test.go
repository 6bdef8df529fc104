package integration

import (
	"net/http"
	"regexp"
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

var _ = Describe("Restart policies", func() {
	It("allow N+1 attempts for N retries, each with a Workload of its own", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		app := env.Create(harness.App("pi").Queued().Retries(2, 1))
		for _, code := range []int32{1, 2, 3} {
			app.Run(1)
			app.Exit(code)
		}
		status := app.WaitState(v1beta2.StateFailed)
		Expect(status.ExecutionAttempts).To(BeEquivalentTo(3))
		Expect(status.Attempts).To(HaveLen(3))
		drivers := app.Drivers()
		Expect(drivers).To(HaveLen(3))
		for i, attempt := range status.Attempts {
			Expect(attempt.ExitCode).To(HaveValue(BeEquivalentTo(i + 1)))
			Expect(attempt.SubmissionID).To(Equal(drivers[i].Labels[stoker.SubmissionIDLabel]))
		}
		Expect(harness.Created[*kueue.Workload](env.Journal, nil)).To(HaveLen(3))
		app.WaitEvent(v1beta2.EventFailed)
		Eventually(app.HoldsQuota).Should(BeFalse())

		var configMaps corev1.ConfigMapList
		env.List(&configMaps)
		Expect(configMaps.Items).To(HaveEach(HaveField("Labels", HaveKeyWithValue(stoker.SubmissionIDLabel, status.SubmissionID))))
	})

	DescribeTable("do not retry", func(policy v1beta2.RestartPolicy, code int32, state v1beta2.ApplicationStateType) {
		env := harness.Start()
		app := env.Create(harness.App("pi").With(func(spec *v1beta2.SparkApplicationSpec) { spec.RestartPolicy = policy }))
		app.Run(0)
		app.Exit(code)
		app.WaitState(state)
		env.Proxy.WaitIdle()
		Expect(app.Drivers()).To(HaveLen(1))
	},
		Entry("under Never, whatever the count", v1beta2.RestartPolicy{Type: v1beta2.RestartPolicyNever, OnFailureRetries: new(int32(3))},
			int32(1), v1beta2.StateFailed),
		Entry("under OnFailure with only submission retries",
			v1beta2.RestartPolicy{Type: v1beta2.RestartPolicyOnFailure, OnSubmissionFailureRetries: new(int32(14))},
			int32(1), v1beta2.StateFailed),
		Entry("a success under OnFailure", v1beta2.RestartPolicy{Type: v1beta2.RestartPolicyOnFailure, OnFailureRetries: new(int32(3))},
			int32(0), v1beta2.StateCompleted),
	)

	It("count the backoff from the failure, hold no quota meanwhile, and survive a restart", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").Queued().Retries(1, 3))
		app.Run(0)
		time.Sleep(3 * time.Second)
		failed := time.Now()
		app.Exit(1)
		app.WaitReason(stoker.ConditionReady, stoker.ReasonRetryBackoff)
		env.Operator.Restart()
		second := app.WaitDriver()
		// Times in status are whole seconds.
		Expect(podCreatedAt(env, second)).To(BeTemporally(">=", failed.Add(2*time.Second)))
		Expect(app.Statuses()).To(ContainElement(And(
			HaveField("AppState.State", v1beta2.StateFailing), HaveField("Kueue.State", stoker.WorkloadFinished))))
	})

	It("lengthen the backoff up to a cap, and shorten it again after a stable run", func() {
		env := harness.Start("--max-retry-backoff=100s")
		env.Kubelet.AutoFinish()
		app := env.Create(harness.App("stream").Always(40))
		// failAfter ends an attempt that has run for a while, reads the delay, and cuts it short.
		failAfter := func(ran time.Duration) time.Duration {
			GinkgoHelper()
			app.Run(0)
			stored := app.Ref()
			env.UpdateStatus(stored, func() { stored.Status.LastSubmissionAttemptTime = metav1.NewTime(time.Now().Add(-ran)) })
			env.Delete(app.Driver())
			message := app.WaitReason(stoker.ConditionReady, stoker.ReasonRetryBackoff).Message
			due, err := time.Parse(time.RFC3339, regexp.MustCompile(`\d{4}-\S+Z`).FindString(message))
			Expect(err).NotTo(HaveOccurred(), message)
			delay := due.Sub(app.Status().TerminationTime.Time)
			env.UpdateStatus(stored, func() { stored.Status.Attempts[len(stored.Status.Attempts)-1].EndTime.Time = time.Now().Add(-delay) })
			return delay
		}
		Expect([]time.Duration{failAfter(0), failAfter(0), failAfter(0), failAfter(0), failAfter(time.Hour)}).
			To(HaveExactElements(40*time.Second, 80*time.Second, 100*time.Second, 100*time.Second, 40*time.Second))
	})

	It("restart at once after a success under Always, and keep only the last few attempts", func() {
		env := harness.Start()
		app := env.Create(harness.App("stream").Always(3600))
		const successes = 7
		for range successes {
			app.Run(0)
			app.Exit(0)
		}
		app.Run(0)
		Expect(app.Status().Attempts).To(And(HaveLen(5), ContainElement(HaveField("Run", BeEquivalentTo(successes-1)))))
		Expect(app.Drivers()).To(HaveLen(successes + 1))
		Expect(app.Phases()).NotTo(ContainElement("COMPLETED"))
	})

	It("wait for the old driver to go, then start exactly one new one unprompted", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		app := env.Create(harness.App("pi").Queued().Retries(2, 1))
		executors := app.Run(1)
		old := app.Driver()
		unpin := pinPod(env, old)
		app.Exit(1)
		env.Kubelet.WaitTerminating(old.Name)
		Consistently(app.Workload, 2*time.Second).Should(BeNil())
		unpin()

		app.Run(0)
		Expect(app.Drivers()).To(HaveLen(2))
		Expect(app.Status()).To(And(
			HaveField("TerminationTime", BeZero()), HaveField("AppState.ErrorMessage", ""),
			HaveField("ExecutorState", Not(HaveKey(executors[0]))), HaveField("ExecutionAttempts", BeEquivalentTo(2)),
		))
	})

	It("make four tries for three submission retries, then fail with the cause", func() {
		env := harness.Start("--max-retry-backoff=1s")
		refusal := env.Proxy.Inject(harness.Fault{When: podCreates, Status: http.StatusForbidden, Message: "policy forbids this image"})
		app := env.Create(harness.App("pi").Queued().SubmissionRetries(3, 1))
		status := app.WaitState(v1beta2.StateFailed)
		Expect(status.AppState.ErrorMessage).To(ContainSubstring("policy forbids this image"))
		Expect(status).To(And(
			HaveField("SubmissionAttempts", BeEquivalentTo(4)), HaveField("ExecutionAttempts", BeZero()),
			HaveField("TerminationTime", Not(BeZero()))))
		Expect(refusal.Hits()).To(Equal(4))
		Expect(app.Phases()).To(ContainElement("SUBMISSION_FAILED"))
		Eventually(app.HoldsQuota).Should(BeFalse())
		Eventually(namesOfServices(env)).Should(BeEmpty())
	})

	It("give each rerun its submission retries afresh", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").Retries(1, 1).SubmissionRetries(1, 1))
		app.Run(0)
		env.Proxy.Inject(harness.Fault{When: podCreates, Times: 1, Status: http.StatusForbidden})
		app.Exit(1)
		app.Run(0)
		Expect(app.Status()).To(And(HaveField("SubmissionAttempts", BeEquivalentTo(2)), HaveField("ExecutionAttempts", BeEquivalentTo(2))))
	})
})

var _ = Describe("The time to live", func() {
	It("runs out on schedule for an application that never had a driver, across a restart", func() {
		env := harness.Start()
		env.Proxy.Fail(podCreates, http.StatusForbidden)
		app := env.Create(harness.App("pi").TTL(4))
		ended := app.WaitState(v1beta2.StateFailed).TerminationTime
		env.Operator.Restart()
		Eventually(app.Exists).Should(BeFalse())
		Expect(firstSeen(env, func(c harness.Change) bool { return c.Deleted() && c.Object.GetUID() == app.UID })).
			To(BeTemporally(">=", ended.Add(4*time.Second)))
	})

	It("spares an application whose rerun cannot be acted on yet", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").TTL(3))
		app.Run(0)
		app.Exit(0)
		ended := app.WaitState(v1beta2.StateCompleted).TerminationTime
		unreadable := env.Proxy.Fail(harness.On("list", "pods"), http.StatusServiceUnavailable)
		env.Patch(app.Ref(), `{"metadata":{"annotations":{"`+stoker.RerunAnnotation+`":"1"}}}`)
		Consistently(app.Exists, time.Until(ended.Add(5*time.Second))).Should(BeTrue())
		Expect(unreadable.Hits()).To(BeNumerically(">", 0))
		unreadable.Remove()
		Eventually(app.Status).Should(HaveField("Run", BeEquivalentTo(1)))
	})

	It("can be set on a running application, and frees the quota when it is zero", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").Queued())
		executors := app.Run(1)
		env.Patch(app.Ref(), `{"spec":{"timeToLiveSeconds":0}}`)
		Eventually(app.Status).Should(HaveField("ObservedGeneration", BeEquivalentTo(2)))
		Expect(app.Driver().DeletionTimestamp).To(BeNil())
		app.Exit(0)
		env.Kubelet.Finish(executors...)
		Eventually(app.Exists).Should(BeFalse())
		Eventually(app.HoldsQuota).Should(BeFalse())
		Expect(app.Phases()).To(ContainElement("COMPLETED"))
		Expect(app.Drivers()).To(HaveLen(1))
	})

	It("has a platform default, which the field overrides and which spares a retry's backoff", func() {
		env := harness.Start("--default-time-to-live-seconds=1")
		own, retrying := env.Create(harness.App("own").TTL(3600)), env.Create(harness.App("retrying").Retries(1, 300))
		plain := env.Create(harness.App("plain"))
		for _, app := range []*harness.Application{own, retrying, plain} {
			app.Run(0)
			app.Exit(1)
		}
		Eventually(plain.Exists).Should(BeFalse())
		Consistently(func() bool { return own.Exists() && retrying.Exists() }).Should(BeTrue())
	})

	It("does not delete an application that was edited to run again, whatever its cache says", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").TTL(5))
		app.Run(0)
		app.Exit(0)
		ended := app.WaitState(v1beta2.StateCompleted).TerminationTime
		stale := env.Proxy.Freeze("sparkapplications")
		env.Patch(app.Ref(), `{"spec":{"arguments":["again"]}}`)
		Consistently(app.Exists, time.Until(ended.Add(7*time.Second))).Should(BeTrue())
		stale.Remove()
		app.Run(0)
	})
})
