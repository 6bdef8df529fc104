package integration

import (
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

// expectRunsAgain checks that an evicted application restarts on the same Workload, with no retry spent.
func expectRunsAgain(app *harness.Application, base *kueue.Workload, reason string, outcome v1beta2.Outcome) {
	GinkgoHelper()
	app.Run(1)
	status := app.Status()
	Expect(app.Workload().UID).To(Equal(base.UID))
	Expect(status.ExecutionAttempts).To(BeEquivalentTo(1))
	Expect(status.Kueue.Evictions).To(BeEquivalentTo(1))
	Expect(status.Kueue.LastEvictionReason).To(Equal(reason))
	Expect(outcomesOf(app)()).To(HaveExactElements(outcome))
	Expect(app.WaitEvent(stoker.EventEvicted).Message).To(ContainSubstring("(" + reason + ")"))
	Eventually(app.Workload).Should(HaveField("Status.Conditions", ContainElement(
		And(HaveField("Type", kueue.WorkloadPodsReady), HaveField("Status", metav1.ConditionTrue)))))
}

// expectGivenUp checks that Kueue's own deactivation fails the application whatever its restart policy.
func expectGivenUp(app *harness.Application, why string) {
	GinkgoHelper()
	Expect(app.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(ContainSubstring(why))
	Expect(app.Condition(stoker.ConditionFailed)).To(harness.BeCondition(metav1.ConditionTrue, string(v1beta2.OutcomeDeactivated)))
	Eventually(app.Workloads).Should(HaveExactElements(WithTransform(func(w kueue.Workload) *kueue.Workload { return &w },
		harness.HaveCondition(kueue.WorkloadFinished, metav1.ConditionTrue, kueue.WorkloadFinishedReasonFailed))))
}

var _ = Describe("Base quota that Kueue takes back", Label("quota"), func() {
	var env *harness.Env
	BeforeEach(func() { env = harness.Start("--lost-pod-timeout=1s") })

	It("is requeued at once after a preemption, which takes the bursts with it", func() {
		env.Kubelet.AutoFinish()
		queue := env.CreateQueue(harness.NewQueue("tight").Quota("3", "1Ti").Preempting())
		app := env.Create(harness.App("pi").Queue("tight").Dynamic(1, 10))
		app.Run(2)
		app.Spark().AddExecutors(1)
		Eventually(app.Bursts).Should(HaveLen(2))
		base := app.Workload()

		urgent := queue.Submit("3", 100)
		Expect(waitYielded(env, base)).To(haveRequeued(metav1.ConditionTrue, kueue.WorkloadEvictedByPreemption))
		Eventually(app.Bursts).Should(BeEmpty())
		app.WaitReason(stoker.ConditionAdmitted, stoker.ReasonWaitingForQuota)
		env.Delete(urgent)
		expectRunsAgain(app, base, kueue.WorkloadEvictedByPreemption, v1beta2.OutcomePreempted)
	})

	It("is requeued at once after its cohort reclaims what it borrowed", func() {
		env.Kubelet.AutoFinish()
		env.CreateQueue(harness.NewQueue("borrower").Quota("1", "1Ti").Cohort("all"))
		lender := env.CreateQueue(harness.NewQueue("lender").Quota("2", "1Ti").Preempting().Cohort("all"))
		app := env.Create(harness.App("pi").Queue("borrower"))
		app.Run(1)
		base := app.Workload()

		owner := lender.Submit("2", 1)
		Expect(waitYielded(env, base)).To(And(
			haveRequeued(metav1.ConditionTrue, kueue.WorkloadEvictedByPreemption),
			harness.HaveCondition(kueue.WorkloadPreempted, metav1.ConditionTrue, kueue.InCohortReclamationReason)))
		env.Delete(owner)
		expectRunsAgain(app, base, kueue.WorkloadEvictedByPreemption, v1beta2.OutcomePreempted)
	})

	DescribeTable("stays out of the queue until the cause has ended",
		func(reason, shown, resumed string, stop func(base *kueue.Workload, stopped bool)) {
			env.Kubelet.AutoFinish()
			app := env.Create(harness.App("pi").Queued().Dynamic(1, 10))
			app.Run(2)
			base := app.Workload()

			stop(base, true)
			Expect(waitYielded(env, base)).To(haveRequeued(metav1.ConditionFalse, reason))
			app.WaitReason(stoker.ConditionAdmitted, shown)
			Eventually(app.Bursts).Should(BeEmpty())
			Expect(app.Pods()).To(BeEmpty())
			Expect(app.Status().Phase).To(Equal(stoker.PhaseQueued))

			stop(base, false)
			expectRunsAgain(app, base, reason, v1beta2.OutcomeQuotaRevoked)
			Expect(app.Workload()).To(haveRequeued(metav1.ConditionTrue, resumed))
		},
		Entry("for a stopped ClusterQueue", kueue.WorkloadEvictedByClusterQueueStopped, stoker.ReasonQueueInactive,
			kueue.WorkloadClusterQueueRestarted,
			func(_ *kueue.Workload, stopped bool) {
				env.Queue.Update(func(spec *kueue.ClusterQueueSpec) { spec.StopPolicy = drainIf(stopped) })
			}),
		Entry("for a stopped LocalQueue", kueue.WorkloadEvictedByLocalQueueStopped, stoker.ReasonQueueInactive,
			kueue.WorkloadLocalQueueRestarted,
			func(_ *kueue.Workload, stopped bool) {
				env.Update(env.Queue.Local, func() { env.Queue.Local.Spec.StopPolicy = drainIf(stopped) })
			}),
		Entry("for an administrator's deactivation", kueue.WorkloadDeactivated, stoker.ReasonDeactivated, kueue.WorkloadReactivated,
			func(base *kueue.Workload, stopped bool) {
				env.Update(base, func() { base.Spec.Active = new(!stopped) })
			}),
	)

	It("holds a waiting application whose Workload an administrator deactivates, also through an edit", func() {
		app, free := createPending(env, harness.App("pi"))
		base := app.Workload()
		env.Patch(base, `{"metadata":{"annotations":{"example.com/why":"maintenance"}},"spec":{"active":false}}`)
		app.WaitReason(stoker.ConditionAdmitted, stoker.ReasonDeactivated)
		free()
		app.Update(func(a *v1beta2.SparkApplication) { a.Labels[kueueconstants.MaxExecTimeSecondsLabel] = "600" })
		Eventually(app.Workload).Should(HaveField("Spec.MaximumExecutionTimeSeconds", HaveValue(BeEquivalentTo(600))))
		Expect(app.Workload().Spec.Active).To(HaveValue(BeFalse()))
		Expect(app.Workload().Annotations).To(HaveKey("example.com/why"))

		env.Patch(base, `{"spec":{"active":true}}`)
		app.Run(0)
	})

	It("waits for its admission check, is requeued when that says to retry, and fails when it rejects", func() {
		env.Kubelet.AutoFinish()
		createCheckedQueue(env)
		app := env.Create(harness.App("pi").Queue("checked").Retries(3, 1))
		Eventually(app.Condition).WithArguments(stoker.ConditionAdmitted).Should(And(
			HaveField("Reason", stoker.ReasonWaitingForChecks), HaveField("Message", ContainSubstring(env.Unique("check")))))
		Expect(app.Pods()).To(BeEmpty())
		answerCheck(env, app.Workload, kueue.CheckStateReady)
		app.Run(1)
		base := app.Workload()

		answerCheck(env, app.Workload, kueue.CheckStateRetry)
		Expect(waitYielded(env, base)).To(haveRequeued(metav1.ConditionFalse, kueue.WorkloadEvictedByAdmissionCheck))
		answerCheck(env, app.Workload, kueue.CheckStateReady)
		expectRunsAgain(app, base, kueue.WorkloadEvictedByAdmissionCheck, v1beta2.OutcomeQuotaRevoked)

		answerCheck(env, app.Workload, kueue.CheckStateRejected)
		expectGivenUp(app, env.Unique("check"))
	})

	It("honours a check's delay, and fails on a rejection, before any pod exists", func() {
		createCheckedQueue(env)
		app := env.Create(harness.App("pi").Queue("checked"))
		app.WaitReason(stoker.ConditionAdmitted, stoker.ReasonWaitingForChecks)
		base := app.Workload()
		Eventually(app.Workload).Should(HaveField("Status.AdmissionChecks", HaveLen(1)))
		asked := metav1.Now().Rfc3339Copy()
		env.UpdateStatus(base, func() {
			check := &base.Status.AdmissionChecks[0]
			check.State, check.LastTransitionTime, check.RequeueAfterSeconds = kueue.CheckStateRetry, asked, new(int32(3))
		})
		Expect(waitYielded(env, base)).To(haveRequeued(metav1.ConditionFalse, kueue.WorkloadEvictedByAdmissionCheck))

		answerCheck(env, app.Workload, kueue.CheckStateRejected)
		expectGivenUp(app, env.Unique("check"))
		Expect(meta.FindStatusCondition(app.Workloads()[0].Status.Conditions, kueue.WorkloadQuotaReserved).LastTransitionTime.Time).
			To(BeTemporally(">=", asked.Add(3*time.Second)))
		Expect(app.Drivers()).To(BeEmpty())
	})

	It("counts the maximum execution time across evictions, and then fails", func() {
		env.Kubelet.AutoFinish()
		app := env.Create(harness.App("pi").Queued().Retries(3, 1).Label(kueueconstants.MaxExecTimeSecondsLabel, "600"))
		app.Run(2)
		base := app.Workload()
		Expect(app.Bursts()).To(HaveExactElements(HaveField("Spec.MaximumExecutionTimeSeconds", BeNil())))
		ageAdmission(env, base, 5*time.Minute)

		env.Queue.Update(func(spec *kueue.ClusterQueueSpec) { spec.StopPolicy = drainIf(true) })
		used := *waitYielded(env, base).Status.AccumulatedPastExecutionTimeSeconds
		Expect(used).To(BeNumerically("~", 330, 30))
		const left = 3
		app.Update(func(a *v1beta2.SparkApplication) {
			a.Labels[kueueconstants.MaxExecTimeSecondsLabel] = strconv.Itoa(int(used + left))
		})
		Eventually(app.Workload).Should(HaveField("Spec.MaximumExecutionTimeSeconds", HaveValue(Equal(used+left))))
		resumed := time.Now().Truncate(time.Second)
		env.Queue.Update(func(spec *kueue.ClusterQueueSpec) { spec.StopPolicy = drainIf(false) })
		expectGivenUp(app, "maximum execution time")
		Expect(app.Status().TerminationTime.Time).To(BeTemporally(">=", resumed.Add(left*time.Second)))
	})

	It("fails when the time runs out while the pods stop for another eviction, whose reason Kueue keeps", func() {
		app := env.Create(harness.App("pi").Queued().Label(kueueconstants.MaxExecTimeSecondsLabel, "600"))
		app.Run(0)
		env.Queue.Update(func(spec *kueue.ClusterQueueSpec) { spec.StopPolicy = drainIf(true) })
		env.Kubelet.WaitTerminating(app.DriverName)
		env.Operator.Kill()
		ageAdmission(env, app.Workload(), time.Hour)
		Eventually(app.Workload).Should(HaveField("Spec.Active", HaveValue(BeFalse())))
		env.Kubelet.AutoFinish()
		env.Operator.Restart()
		expectGivenUp(app, "maximum execution time")
	})

	It("stops the pods when someone deletes the Workload, lets it go after them, and queues a new one", func() {
		app, free := createPending(env, harness.App("pi").Dynamic(1, 10))
		pending := app.Workload()
		env.Delete(pending)
		Eventually(app.Workloads).Should(HaveExactElements(HaveField("UID", Not(Equal(pending.UID)))))
		free()
		executors := app.Run(2)
		base := app.Workload()

		env.Delete(base)
		env.Kubelet.Finish(executors...)
		Expect(app.WaitEvent(stoker.EventWorkloadLost).Message).To(ContainSubstring(base.Name))
		Eventually(app.Bursts).Should(BeEmpty())
		Expect(app.Workload()).To(HaveField("UID", base.UID), "the driver has not stopped yet")
		env.Kubelet.Finish(app.DriverName)

		app.Run(1)
		Expect(app.Workloads()).To(HaveExactElements(HaveField("UID", Not(Equal(base.UID)))))
		Expect(app.Status().ExecutionAttempts).To(BeEquivalentTo(1))
	})

	It("comes back from a lost node, while the Workload stays on hold until the driver is gone", func() {
		queue := env.CreateQueue(harness.NewQueue("tight").Quota("2", "1Ti").Preempting())
		app := env.Create(harness.App("pi").Queue("tight").With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.Driver.TerminationGracePeriodSeconds = new(int64(1))
		}))
		app.Run(0)
		base := app.Workload()

		urgent := queue.Submit("2", 100)
		onHold := harness.HaveCondition(kueue.WorkloadQuotaReserved, metav1.ConditionFalse, kueue.WorkloadOnHold)
		Expect(waitYielded(env, base)).To(onHold)
		Expect(app.WaitEvent(stoker.EventPodLost).Type).To(Equal(corev1.EventTypeWarning))
		Eventually(func() bool { return env.Get(urgent.Name, urgent) && harness.Admitted(urgent) }).Should(BeTrue())
		env.Delete(urgent)
		app.WaitReason(stoker.ConditionReady, stoker.ReasonWaitingForOldPods)
		Consistently(app.Workload).Should(onHold)
		Expect(app.Driver().DeletionGracePeriodSeconds).To(HaveValue(BeEquivalentTo(1)), "it is never force-deleted")

		env.Kubelet.Finish(app.DriverName)
		expectRunsAgain(app, base, kueue.WorkloadEvictedByPreemption, v1beta2.OutcomePreempted)
	})

	It("is not held for a driver on a lost node, if Kueue admits the Workload in spite of the hold", func() {
		app := env.Create(harness.App("pi").Queued().With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.Driver.TerminationGracePeriodSeconds = new(int64(1))
		}))
		app.Run(0)
		base := app.Workload()
		env.Queue.Update(func(spec *kueue.ClusterQueueSpec) { spec.StopPolicy = drainIf(true) })
		waitYielded(env, base)
		// Kueue writes this over the hold when it finds the queue stopped.
		env.UpdateStatus(base, func() {
			meta.FindStatusCondition(base.Status.Conditions, kueue.WorkloadQuotaReserved).Reason = kueue.WorkloadInadmissible
		})
		env.Queue.Update(func(spec *kueue.ClusterQueueSpec) { spec.StopPolicy = drainIf(false) })
		Eventually(app.Workloads).Should(BeEmpty())
		app.WaitReason(stoker.ConditionReady, stoker.ReasonWaitingForOldPods)

		env.Kubelet.Finish(app.DriverName)
		app.Run(0)
		Expect(app.Status().ExecutionAttempts).To(BeEquivalentTo(1))
	})
})

func drainIf(stopped bool) *kueue.StopPolicy {
	if stopped {
		return new(kueue.HoldAndDrain)
	}
	return new(kueue.None)
}

// ageAdmission stands in for the passing of time: it makes a Workload's admission that much older.
func ageAdmission(env *harness.Env, w *kueue.Workload, by time.Duration) {
	GinkgoHelper()
	env.UpdateStatus(w, func() {
		since := &meta.FindStatusCondition(w.Status.Conditions, kueue.WorkloadAdmitted).LastTransitionTime
		since.Time = since.Add(-by)
	})
}
