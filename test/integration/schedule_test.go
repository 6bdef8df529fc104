package integration

import (
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

func newSchedule(name, schedule string) *v1beta2.ScheduledSparkApplication {
	return &v1beta2.ScheduledSparkApplication{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{kueueconstants.QueueLabel: harness.MainQueue}},
		Spec:       v1beta2.ScheduledSparkApplicationSpec{Schedule: schedule, Template: harness.App(name).Obj().Spec},
	}
}

func scheduleStatus(env *harness.Env, name string) func() v1beta2.ScheduledSparkApplicationStatus {
	return func() v1beta2.ScheduledSparkApplicationStatus {
		var schedule v1beta2.ScheduledSparkApplication
		Expect(env.Get(name, &schedule)).To(BeTrue())
		return schedule.Status
	}
}

// scheduledRuns names every application that the operator has created, in order.
func scheduledRuns(env *harness.Env) func() []string {
	return func() (names []string) {
		for _, change := range env.Journal.Changes() {
			if change.Type == "ADDED" && change.Object.GetAnnotations()[v1beta2.ScheduledTimeAnnotation] != "" {
				names = append(names, change.Object.GetName())
			}
		}
		return names
	}
}

// oweTick gives a schedule with a long interval a tick that is due, in place of waiting for one.
func oweTick(env *harness.Env, schedule *v1beta2.ScheduledSparkApplication, ago time.Duration) {
	GinkgoHelper()
	Eventually(scheduleStatus(env, schedule.Name)).Should(HaveField("ScheduleState", v1beta2.ScheduleStateScheduled))
	env.UpdateStatus(schedule, func() { schedule.Status.NextRun = metav1.NewTime(time.Now().Add(-ago)) })
}

var _ = Describe("A schedule", func() {
	It("recovers from an invalid spec, queues its runs, and skips ticks while one waits", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		free := env.Queue.Occupy("100")
		schedule := newSchedule(strings.Repeat("nightly", 9), "TZ=x")
		schedule.Spec.ConcurrencyPolicy = v1beta2.ConcurrencyForbid
		env.Add(schedule)
		status := scheduleStatus(env, schedule.Name)
		Expect(env.WaitEvent(schedule, v1beta2.EventScheduleInvalid).Message).To(HavePrefix("spec.schedule: "))
		Expect(status().ScheduleState).To(Equal(v1beta2.ScheduleStateFailedValidation))

		env.Patch(schedule, `{"spec":{"schedule":"@every 1s"}}`)
		Eventually(func() int { return len(env.Events(schedule, v1beta2.EventRunSkipped)) }).Should(BeNumerically(">=", 1))
		Expect(status().Reason).To(BeEmpty())
		Expect(meta.IsStatusConditionTrue(status().Conditions, stoker.ConditionReady)).To(BeTrue())
		Expect(scheduledRuns(env)()).To(Equal([]string{status().LastRunName}))
		run := env.Application(status().LastRunName)
		run.WaitReason(stoker.ConditionAdmitted, stoker.ReasonWaitingForQuota)

		By("letting the run go on while it is suspended")
		env.Patch(schedule, `{"spec":{"suspend":true}}`)
		env.WaitEvent(schedule, v1beta2.EventScheduleSuspended)
		free()
		run.Run(1)
		run.Exit(0)
		Eventually(status).Should(HaveField("PastSuccessfulRunNames", ConsistOf(run.Name)))
		env.Proxy.WaitIdle()
		since := time.Now()
		Consistently(func() []harness.Request {
			return env.Proxy.Requests(harness.On("", "scheduledsparkapplications").Since(since))
		}, 1500*time.Millisecond).Should(BeEmpty())

		By("applying a lower history limit at once")
		env.Patch(schedule, `{"spec":{"successfulRunHistoryLimit":0}}`)
		Eventually(run.Exists).Should(BeFalse())
	})

	It("makes one run per tick although the operator dies after each of its writes", func() {
		env := harness.Start()
		schedule := newSchedule("crashy", "@every 1h")
		schedule.Spec.ConcurrencyPolicy, schedule.Spec.Template.Suspend = v1beta2.ConcurrencyReplace, new(true)
		env.Add(schedule)
		status := scheduleStatus(env, schedule.Name)
		oweTick(env, schedule, time.Minute)
		Eventually(status).Should(HaveField("ActiveRunNames", HaveLen(1)))
		first := status().LastRunName

		ours := func(r harness.Request) bool {
			return harness.On("create", "sparkapplications").Real()(r) || harness.On("delete", "sparkapplications")(r)
		}
		crashes := env.Proxy.Inject(harness.Fault{When: ours, Every: 1, Restart: true, Applied: true})
		oweTick(env, schedule, time.Second)
		Eventually(status).Should(HaveField("LastRunName", Not(Equal(first))))
		Expect(crashes.Hits()).To(Equal(2))
		Expect(scheduledRuns(env)()).To(Equal([]string{first, status().LastRunName}))
		Expect(status().ActiveRunNames).To(ConsistOf(status().LastRunName))
		Eventually(func() int { return len(env.Events(schedule, v1beta2.EventRunCreated)) }).Should(Equal(2))
	})

	It("keeps a run past its time to live until the tick is saved, and so never repeats it", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		schedule := newSchedule("brief", "@every 1h")
		schedule.Spec.Template.TimeToLiveSeconds = new(int64(0))
		env.Add(schedule)
		env.WaitEvent(schedule, v1beta2.EventScheduleAccepted)
		lost := env.Proxy.Fail(harness.On("write", "scheduledsparkapplications/status"), http.StatusServiceUnavailable)
		oweTick(env, schedule, time.Second)
		Eventually(scheduledRuns(env)).Should(HaveLen(1))
		run := env.Application(scheduledRuns(env)()[0])
		run.Run(1)
		run.Exit(0)
		run.WaitState(v1beta2.StateCompleted)
		Eventually(run.HoldsQuota).Should(BeFalse())
		Consistently(run.Exists, time.Second).Should(BeTrue())
		Expect(lost.Hits()).To(BeNumerically(">", 0))

		env.Operator.Kill()
		lost.Remove()
		env.Operator.Restart()
		Eventually(run.Exists).Should(BeFalse())
		Eventually(scheduleStatus(env, schedule.Name)).
			Should(And(HaveField("LastRunName", run.Name), HaveField("PastSuccessfulRunNames", BeEmpty())))
		Expect(scheduledRuns(env)()).To(HaveLen(1))
	})
})
