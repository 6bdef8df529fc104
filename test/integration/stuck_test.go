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

var _ = Describe("A pod that cannot start", func() {
	const pullFailure = `Back-off pulling image "example.com/spark:nope"`

	DescribeTable("shows the kubelet's reason at once, and fails the attempt after the timeout",
		func(report func(*harness.Env, *corev1.Pod), reason, message string) {
			env := harness.Start("--stuck-driver-timeout=4s")
			app := env.Create(harness.App("pi").Queued())
			driver := app.WaitDriver()
			report(env, driver)
			Expect(app.WaitReason(stoker.ConditionReady, reason).Message).To(ContainSubstring(message))
			Expect(app.WaitEvent(v1beta2.EventDriverCannotStart).Message).To(ContainSubstring(message))

			env.Kubelet.AutoFinish()
			status := app.WaitState(v1beta2.StateFailed)
			Expect(status.TerminationTime.Time).To(BeTemporally(">=", driver.CreationTimestamp.Add(3*time.Second)))
			Expect(status.AppState.ErrorMessage).To(ContainSubstring(message))
			Expect(outcomesOf(app)()).To(HaveExactElements(v1beta2.OutcomeDriverStuck))
			Expect(app.Statuses()).To(ContainElement(HaveField("AppState", And(
				HaveField("State", v1beta2.StateSubmitted), HaveField("ErrorMessage", ContainSubstring(message))))))
			Eventually(app.Pods).Should(BeEmpty())
			Eventually(app.HoldsQuota).Should(BeFalse())
		},
		Entry("for an image that cannot be pulled", func(env *harness.Env, driver *corev1.Pod) {
			env.Kubelet.Wait(driver.Name, "ImagePullBackOff", pullFailure)
		}, "ImagePullBackOff", pullFailure),
		Entry("for a missing Secret in its environment", func(env *harness.Env, driver *corev1.Pod) {
			env.Kubelet.Wait(driver.Name, "CreateContainerConfigError", `secret "warehouse" not found`)
		}, "CreateContainerConfigError", `"warehouse" not found`),
		Entry("for a missing ConfigMap in a volume, which only an event tells", func(env *harness.Env, driver *corev1.Pod) {
			env.Kubelet.Wait(driver.Name, "ContainerCreating", "")
			env.Add(&corev1.Event{
				ObjectMeta: metav1.ObjectMeta{Name: "failed-mount"},
				InvolvedObject: corev1.ObjectReference{
					APIVersion: "v1", Kind: "Pod", Namespace: env.Namespace, Name: driver.Name, UID: driver.UID,
				},
				Type: corev1.EventTypeWarning, Reason: "FailedMount", LastTimestamp: metav1.Now(),
				Message: `MountVolume.SetUp failed for volume "conf" : configmap "conf" not found`,
			})
		}, "FailedMount", `configmap "conf" not found`),
	)

	It("proceeds when the pull recovers in time", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi"))
		for _, reason := range []string{"ErrImagePull", "ImagePullBackOff", "ErrImagePull"} {
			env.Kubelet.Wait(app.DriverName, reason, pullFailure)
			Eventually(app.Status).Should(HaveField("AppState.ErrorMessage", ContainSubstring(pullFailure)))
		}
		app.Run(0)
		Expect(app.Status().AppState.ErrorMessage).To(BeEmpty())
		Expect(app.Drivers()).To(HaveLen(1))
	})

	It("waits past the timeout for a slow pull, and for a node, saying why", func() {
		env := harness.Start("--stuck-driver-timeout=1s")
		slow, unplaced := env.Create(harness.App("slow")), env.Create(harness.App("unplaced"))
		env.Kubelet.Wait(slow.DriverName, "ContainerCreating", "")
		env.Kubelet.Unschedulable(unplaced.WaitDriver().Name, `persistentvolumeclaim "scratch" not found`)
		Expect(unplaced.WaitReason(stoker.ConditionReady, "Unschedulable").Message).To(ContainSubstring(`"scratch" not found`))
		Consistently(func() []v1beta2.ApplicationStateType {
			return []v1beta2.ApplicationStateType{slow.State(), unplaced.State()}
		}, 3*time.Second).Should(HaveEach(v1beta2.StateSubmitted))
	})

	It("shows why an executor cannot start, until it does", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").Queued())
		app.Run(0)
		executor := app.Spark().AddExecutors(1)[0]
		env.Kubelet.Wait(executor, "ImagePullBackOff", pullFailure)
		Expect(app.WaitReason(stoker.ConditionReady, stoker.ReasonExecutorCannotStart).Message).
			To(And(ContainSubstring(executor), ContainSubstring(pullFailure)))
		Expect(app.WaitEvent(v1beta2.EventExecutorCannotStart).Message).To(ContainSubstring(pullFailure))
		Expect(app.State()).To(Equal(v1beta2.StateRunning))
		env.Kubelet.Run(executor)
		app.WaitReason(stoker.ConditionReady, stoker.ReasonRunning)
	})
})

var _ = Describe("Deadlines", func() {
	const seconds = 3

	DescribeTable("fail the attempt, counting no time in the queue",
		func(
			set func(*v1beta2.SparkApplicationSpec), progress func(*harness.Env, *harness.Application),
			outcome v1beta2.Outcome, field string,
		) {
			env := harness.Start()
			app, free := createPending(env, harness.App("pi").With(set))
			Consistently(app.State, (seconds+1)*time.Second).Should(Equal(v1beta2.StateNew))
			free()
			driver := app.WaitDriver()
			progress(env, app)
			env.Kubelet.AutoFinish()
			status := app.WaitState(v1beta2.StateFailed)
			Expect(status.TerminationTime.Time).To(BeTemporally(">=", driver.CreationTimestamp.Add((seconds-1)*time.Second)))
			Expect(status.AppState.ErrorMessage).To(ContainSubstring(field))
			Expect(outcomesOf(app)()).To(HaveExactElements(outcome))
			Eventually(app.HoldsQuota).Should(BeFalse())
		},
		Entry("when it has not started", func(spec *v1beta2.SparkApplicationSpec) { spec.StartDeadlineSeconds = new(int64(seconds)) },
			func(env *harness.Env, app *harness.Application) {
				env.Kubelet.Unschedulable(app.DriverName, "0/1 nodes are available")
			},
			v1beta2.OutcomeStartDeadlineExceeded, "startDeadlineSeconds"),
		Entry("when it runs too long", func(spec *v1beta2.SparkApplicationSpec) { spec.ActiveDeadlineSeconds = new(int64(seconds)) },
			func(env *harness.Env, app *harness.Application) { env.Kubelet.Run(app.DriverName) },
			v1beta2.OutcomeDeadlineExceeded, "activeDeadlineSeconds"),
	)

	It("spare a driver that started or succeeded in time, even if the operator sees that late", func() {
		env := harness.Start()
		limit := new(int64(600))
		started := env.Create(harness.App("started").With(func(spec *v1beta2.SparkApplicationSpec) { spec.StartDeadlineSeconds = limit }))
		succeeded := env.Create(harness.App("succeeded").With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.ActiveDeadlineSeconds = limit
		}))
		late := env.Create(harness.App("late").With(func(spec *v1beta2.SparkApplicationSpec) { spec.StartDeadlineSeconds = limit }))
		apps := []*harness.Application{started, succeeded, late}
		for _, app := range apps {
			app.WaitState(v1beta2.StateSubmitted)
		}
		env.Operator.Kill()

		By("dating the launches an hour back, so that the deadlines have passed")
		launched := time.Now().Add(-time.Hour)
		for _, app := range apps {
			stored := app.Ref()
			env.UpdateStatus(stored, func() { stored.Status.LastSubmissionAttemptTime = metav1.NewTime(launched) })
		}
		env.Kubelet.RunSince(started.DriverName, launched.Add(time.Minute))
		env.Kubelet.RunSince(succeeded.DriverName, launched.Add(time.Minute))
		env.Kubelet.End(succeeded.DriverName, harness.Ending{At: launched.Add(2 * time.Minute)})
		env.Operator.Restart()
		started.WaitState(v1beta2.StateRunning)
		succeeded.WaitState(v1beta2.StateCompleted)
		Eventually(outcomesOf(late)).Should(HaveExactElements(v1beta2.OutcomeStartDeadlineExceeded))
	})
})
