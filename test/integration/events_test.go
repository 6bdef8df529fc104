package integration

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("Events", func() {
	It("say once that an application waits, with Kueue's explanation added in place, and once that it was admitted", func() {
		env := harness.Start()
		app, free := createPending(env, harness.App("pi"))
		Eventually(app.Events).WithArguments(stoker.EventAdmissionPending).Should(HaveExactElements(And(
			HaveField("Type", corev1.EventTypeNormal),
			HaveField("Count", BeEquivalentTo(1)),
			HaveField("Message", HavePrefix("Waiting in LocalQueue main: Workload "+app.Workload().Name+
				" requests cpu=2, memory=2816Mi for 1 driver and 1 executor. "+
				"Kueue says: couldn't assign flavors to pod set driver: insufficient unused quota for cpu")),
		)))
		Expect(app.Events(stoker.EventAdmitted, v1beta2.EventSubmitted)).To(BeEmpty())

		free()
		Expect(app.WaitEvent(stoker.EventAdmitted)).To(And(
			HaveField("Type", corev1.EventTypeNormal),
			HaveField("Message", MatchRegexp(`^Admitted by ClusterQueue %s on flavor %s after waiting \d+s\.$`,
				env.Queue.Cluster.Name, env.Unique("default"))),
		))
		app.Run(0)
		app.Exit(0)
		Eventually(app.EventCounts).Should(Equal(map[string]int{
			v1beta2.EventAdded: 1, stoker.EventAdmissionPending: 1, stoker.EventAdmitted: 1, v1beta2.EventSubmitted: 1,
			v1beta2.EventDriverRunning: 1, v1beta2.EventDriverCompleted: 1, v1beta2.EventCompleted: 1,
		}))
		Expect(app.Events()).To(HaveEach(And(HaveField("Count", BeEquivalentTo(1)), HaveField("InvolvedObject.Kind", "SparkApplication"))))
	})

	DescribeTableSubtree("of a lasting wait", func(reason string, wait func(*harness.Env) *harness.Application) {
		It("are refreshed in place, and restored when they have expired", func() {
			env := harness.Start("--event-refresh-interval=1s")
			app := wait(env)
			first := app.WaitEvent(reason)
			Eventually(app.Events).WithArguments(reason).Should(HaveExactElements(And(
				HaveField("UID", first.UID),
				HaveField("Count", BeNumerically(">=", first.Count+2)),
				HaveField("FirstTimestamp", first.FirstTimestamp),
				HaveField("LastTimestamp.Time", BeTemporally(">", first.LastTimestamp.Time)),
			)))
			Expect(app.Events(v1beta2.EventAdded)).To(HaveEach(HaveField("Count", BeEquivalentTo(1))))
			env.Delete(&first)
			Expect(app.WaitEvent(reason)).To(And(HaveField("Name", first.Name), HaveField("Message", Not(BeEmpty()))))
		})

		// A refresh may come up to a fifth early, so that a backlog is not refreshed all at once.
		DescribeTable("are refreshed every 30 minutes unless a flag says otherwise", func(age time.Duration, count int, flags ...string) {
			env := harness.Start(flags...)
			app := wait(env)
			app.WaitEvent(reason)
			env.Proxy.WaitIdle()
			env.Operator.Kill()
			event := app.WaitEvent(reason)
			env.Update(&event, func() { event.LastTimestamp = metav1.NewTime(time.Now().Add(-age)) })
			env.Operator.Restart()
			counted := HaveExactElements(HaveField("Count", BeEquivalentTo(count)))
			Eventually(app.Events).WithArguments(reason).Should(counted)
			Consistently(app.Events).WithArguments(reason).Should(counted)
		},
			Entry("so not after 23 minutes", 23*time.Minute, 1),
			Entry("so once after 30 minutes", 30*time.Minute, 2),
			Entry("and never with 0", 50*time.Minute, 1, "--event-refresh-interval=0"),
		)
	},
		Entry("in the queue", stoker.EventAdmissionPending, func(env *harness.Env) *harness.Application {
			app, _ := createPending(env, harness.App("pi"))
			return app
		}),
		Entry("on hold", stoker.EventSuspendHeld, func(env *harness.Env) *harness.Application {
			return env.Create(harness.App("pi").Queued().Suspended())
		}),
	)

	It("are no longer refreshed once the wait is over", func() {
		env := harness.Start("--event-refresh-interval=1s")
		app, free := createPending(env, harness.App("pi"))
		app.Suspend()
		app.WaitEvent(stoker.EventSuspendHeld)
		pending := app.WaitEvent(stoker.EventAdmissionPending)
		Eventually(app.Events).WithArguments(stoker.EventSuspendHeld).Should(HaveExactElements(HaveField("Count", BeNumerically(">=", 3))))
		Expect(app.WaitEvent(stoker.EventAdmissionPending)).To(Equal(pending))

		free()
		app.Resume()
		app.Run(0)
		env.Proxy.WaitIdle()
		Consistently(env.Proxy.Requests, 2*time.Second).WithArguments(harness.On("", "events").Since(time.Now())).Should(BeEmpty())
	})

	DescribeTableSubtree("about a write that fails", func(write harness.Matcher, reason string) {
		It("report a refusal once, and announce nothing that did not happen", func() {
			env := harness.Start()
			refusal := env.Proxy.Inject(harness.Fault{When: write, Status: http.StatusForbidden, Message: "policy says no"})
			app := env.Create(harness.App("pi").Queued())
			Eventually(refusal.Hits).Should(BeNumerically(">=", 3))
			Expect(app.WaitEvent(reason)).
				To(And(HaveField("Type", corev1.EventTypeWarning), HaveField("Message", ContainSubstring("policy says no"))))
			env.Operator.Restart()
			Eventually(refusal.Hits).Should(BeNumerically(">=", refusal.Hits()+2))
			Expect(app.Events(reason, stoker.EventAdmissionPending, stoker.EventAdmitted)).To(HaveLen(1))
			refusal.Remove()
			app.Run(0)
			app.WaitEvent(stoker.EventAdmissionPending)
		})

		It("say nothing of a conflict or a fault on the way", func() {
			env := harness.Start()
			faults := []*harness.Injection{env.Proxy.Inject(harness.Fault{When: write, Times: 1, Drop: true})}
			for _, status := range []int{http.StatusServiceUnavailable, http.StatusGatewayTimeout, http.StatusTooManyRequests} {
				faults = append(faults, env.Proxy.Inject(harness.Fault{When: write, Times: 1, Status: status}))
			}
			faults = append(faults, env.Proxy.Inject(harness.Fault{When: statusWrites, Times: 1, Status: http.StatusConflict}))
			app := env.Create(harness.App("pi").Queued())
			app.Run(0)
			Expect(faults).To(HaveEach(HaveField("Hits()", 1)))
			Expect(app.Events()).To(HaveEach(HaveField("Type", corev1.EventTypeNormal)))
		})
	},
		Entry("to a Workload", harness.On("create", "workloads"), stoker.EventAdmissionRequestFailed),
		Entry("to status", statusWrites, stoker.EventStatusUpdateFailed),
	)

	It("hold up no application while they cannot be written, and all arrive afterwards", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		outage := env.Proxy.Fail(harness.On("write", "events"), http.StatusServiceUnavailable)
		app := env.Create(harness.App("pi").Queued())
		// That is more steps than the timeline in status usually keeps.
		for range 2 {
			app.Run(0)
			app.Suspend()
			app.WaitState(v1beta2.StateSuspended)
			app.Resume()
		}
		app.Run(0)
		outage.Remove()
		app.Exit(0)
		Eventually(app.EventCounts).Should(And(
			HaveKeyWithValue(v1beta2.EventAdded, 1), HaveKeyWithValue(stoker.EventAdmissionPending, 3),
			HaveKeyWithValue(stoker.EventAdmitted, 3),
			HaveKeyWithValue(stoker.EventSuspendHeld, 2), HaveKeyWithValue(v1beta2.EventCompleted, 1)))
	})
})
