package integration

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("The lifecycle", func() {
	It("passes through SUBMITTED and RUNNING to COMPLETED, and never touches the spec", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").Instances(2))
		status := app.WaitState(v1beta2.StateSubmitted)
		Expect(status.DriverInfo.PodName).To(Equal("pi-driver"))
		Expect(status.LastSubmissionAttemptTime.Time).To(BeTemporally("~", time.Now(), promptly))
		Expect(app.Condition(stoker.ConditionReady)).To(harness.BeCondition(metav1.ConditionFalse, stoker.ReasonStarting))

		By("running the driver")
		app.Run(0)
		Expect(app.Condition(stoker.ConditionReady)).To(harness.BeCondition(metav1.ConditionTrue, stoker.ReasonRunning))
		history := app.History()
		Expect(string(history[len(history)-1])).To(ContainSubstring(`"executorState":{}`))
		Expect(app.Status().DriverInfo).To(And(HaveField("WebUIServiceName", "pi-ui-svc"), HaveField("WebUIAddress", HaveSuffix(":4040"))))

		By("following the executors")
		executors := app.Spark().AddExecutors(2)
		env.Kubelet.Run(executors[0])
		Eventually(app.Status).Should(HaveField("ExecutorState", Equal(map[string]v1beta2.ExecutorState{
			executors[0]: v1beta2.ExecutorRunning, executors[1]: v1beta2.ExecutorPending,
		})))

		By("ending as Spark does, which deletes its executors first")
		env.Kubelet.AutoFinish()
		for _, name := range executors {
			env.Delete(env.Pod(name))
		}
		Eventually(app.Executors).Should(BeEmpty())
		ended := time.Now().Add(-time.Second).Truncate(time.Second)
		env.Kubelet.End(app.DriverName, harness.Ending{At: ended})
		status = app.WaitState(v1beta2.StateCompleted)
		Expect(status.TerminationTime.Time).To(BeTemporally("~", ended, promptly))
		Expect(status.ExecutorState).NotTo(ContainElement(Not(Equal(v1beta2.ExecutorCompleted))))
		Expect(status).To(And(
			HaveField("SubmissionAttempts", BeEquivalentTo(1)), HaveField("ExecutionAttempts", BeEquivalentTo(1)),
			HaveField("ObservedGeneration", BeEquivalentTo(1)), HaveField("AppState.ErrorMessage", ""),
			HaveField("Attempts",
				HaveExactElements(And(HaveField("Outcome", v1beta2.OutcomeSucceeded), HaveField("ExitCode", HaveValue(BeZero()))))),
		))
		Expect(app.Condition(stoker.ConditionComplete)).To(harness.BeCondition(metav1.ConditionTrue, stoker.ReasonSucceeded))
		Expect(app.Condition(stoker.ConditionReady).Status).To(Equal(metav1.ConditionFalse))
		Expect(slices.DeleteFunc(app.Phases(), func(phase string) bool { return phase == "SUCCEEDING" })).
			To(HaveExactElements("SUBMITTED", "RUNNING", "COMPLETED"))
		Expect(app.Get()).To(And(HaveField("Generation", BeEquivalentTo(1)), HaveField("Finalizers", BeEmpty())))

		By("removing the Services, and keeping the driver for its logs")
		Eventually(namesOfServices(env)).Should(BeEmpty())
		Eventually(app.Driver).Should(And(HaveField("Finalizers", BeEmpty()), HaveField("DeletionTimestamp", BeNil())))
	})

	It("records a driver that was never seen running", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi"))
		app.WaitState(v1beta2.StateSubmitted)
		app.Exit(0)
		app.WaitState(v1beta2.StateCompleted)
	})

	DescribeTable("tells how a driver failed, then cleans up and frees the quota",
		func(end func(*harness.Env, *harness.Application), outcome v1beta2.Outcome, message string) {
			env := harness.Start()
			app := env.Create(harness.App("pi").Queued())
			executors := app.Run(1)
			end(env, app)
			status := app.WaitState(v1beta2.StateFailed)
			Expect(status.AppState.ErrorMessage).To(MatchRegexp(message))
			Expect(status.TerminationTime).NotTo(BeZero())
			Expect(outcomesOf(app)()).To(HaveExactElements(outcome))
			Expect(app.Condition(stoker.ConditionFailed)).To(harness.BeCondition(metav1.ConditionTrue, string(outcome)))
			Expect(app.WaitEvent(v1beta2.EventFailed).Type).To(Equal(corev1.EventTypeWarning))

			env.Kubelet.Finish(executors...)
			Eventually(app.HoldsQuota).Should(BeFalse())
			Expect(&app.Workloads()[0]).
				To(harness.HaveCondition(kueue.WorkloadFinished, metav1.ConditionTrue, kueue.WorkloadFinishedReasonFailed))
			Eventually(namesOfServices(env)).Should(BeEmpty())
		},
		Entry("with an exit code", func(_ *harness.Env, app *harness.Application) { app.Exit(3) },
			v1beta2.OutcomeError, `ExitCode: 3, Reason: Error`),
		Entry("out of memory", func(env *harness.Env, app *harness.Application) {
			env.Kubelet.End(app.DriverName, harness.Ending{Code: 137, Reason: "OOMKilled"})
		}, v1beta2.OutcomeOutOfMemory, `OOMKilled`),
		Entry("evicted by its node, with the same exit code", func(env *harness.Env, app *harness.Application) {
			env.Kubelet.Evict(app.DriverName, "The node was low on resource: memory.")
		}, v1beta2.OutcomeNodeEvicted, `low on resource: memory`),
		Entry("deleted", func(env *harness.Env, app *harness.Application) {
			env.Delete(app.Driver())
			env.Kubelet.Finish(app.DriverName)
		}, v1beta2.OutcomeDeleted, `deleted|not found`),
		Entry("deleted, although it then exited with 0", func(env *harness.Env, app *harness.Application) {
			env.Delete(app.Driver())
			env.Kubelet.End(app.DriverName, harness.Ending{At: time.Now().Add(2 * time.Second)})
			env.Kubelet.Finish(app.DriverName)
		}, v1beta2.OutcomeDeleted, `deleted|not found`),
		Entry("deleted by force", func(env *harness.Env, app *harness.Application) {
			env.Delete(app.Driver(), client.GracePeriodSeconds(0))
		}, v1beta2.OutcomeDeleted, `deleted|not found`),
	)

	It("keeps a success whose pod was collected while the operator was down", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").Retries(3, 1))
		app.Run(0)
		env.Operator.Kill()
		app.Exit(0)
		env.Delete(app.Driver())
		env.Operator.Restart()
		app.WaitState(v1beta2.StateCompleted)
		Eventually(app.Driver).Should(BeNil())
		Expect(app.Drivers()).To(HaveLen(1))
	})

	DescribeTable("fails an application whose driver vanished without a trace", func(state v1beta2.ApplicationStateType) {
		env := harness.Start("--driver-pod-creation-grace-period=2s")
		app := env.Create(harness.App("pi"))
		if state == v1beta2.StateRunning {
			app.Run(0)
		}
		app.WaitState(state)
		env.Operator.Kill()
		env.Patch(app.Driver(), `{"metadata":{"finalizers":null}}`)
		env.Delete(app.Driver(), client.GracePeriodSeconds(0))
		env.Operator.Restart()
		Expect(app.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(ContainSubstring("driver pod not found"))
		app.WaitEvent(v1beta2.EventDriverNotFound)
		Expect(app.Drivers()).To(HaveLen(1))
	}, Entry("while SUBMITTED", v1beta2.StateSubmitted), Entry("while RUNNING", v1beta2.StateRunning))

	It("does not take a driver that its cache lacks for a missing one", func() {
		env := harness.Start("--driver-pod-creation-grace-period=1s")
		env.Proxy.WaitIdle()
		stale := env.Proxy.Freeze("pods")
		app := env.Create(harness.App("pi"))
		app.WaitState(v1beta2.StateSubmitted)
		Consistently(app.State, 3*time.Second).Should(Equal(v1beta2.StateSubmitted))
		stale.Remove()
		app.Run(0)
	})

	DescribeTable("saves the outcome at once when Spark ends beside a sidecar, and only the quota waits",
		func(code int32, state v1beta2.ApplicationStateType) {
			env := harness.Start("--sidecar-grace-period=1s")
			app := env.Create(harness.App("pi").Queued().DriverSidecar("proxy"))
			app.Run(0)
			app.Exit(code)
			app.WaitState(state)

			By("having the kubelet stop the sidecar, which keeps the pod and its logs")
			Eventually(app.Driver).Should(HaveField("Spec.ActiveDeadlineSeconds", Not(BeNil())))
			Expect(app.Driver().DeletionTimestamp).To(BeNil())
			Expect(app.HoldsQuota()).To(BeTrue())
			env.Kubelet.End(app.DriverName, harness.Ending{Container: "proxy", Code: 143})
			Eventually(app.HoldsQuota).Should(BeFalse())
			Expect(app.State()).To(Equal(state))
			Expect(app.Driver()).NotTo(BeNil())
		},
		Entry("after a success", int32(0), v1beta2.StateCompleted),
		Entry("after a failure", int32(1), v1beta2.StateFailed),
	)

	It("carries on when only a sidecar fails", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").DriverSidecar("proxy"))
		app.Run(0)
		env.Kubelet.End(app.DriverName, harness.Ending{Container: "proxy", Code: 1})
		Consistently(app.State).Should(Equal(v1beta2.StateRunning))
		app.Exit(0)
		Expect(app.Driver().Status.Phase).To(Equal(corev1.PodFailed))
		app.WaitState(v1beta2.StateCompleted)
	})

	It("shows kubectl users what waits, where and why", func() {
		env := harness.Start()
		createPending(env, harness.App("pi"))
		assets, err := controlplane.Tool("control-plane")
		Expect(err).NotTo(HaveOccurred())
		out, err := exec.Command(assets+"/kubectl", "--kubeconfig", env.Kubeconfig, "--cache-dir", GinkgoT().TempDir(),
			"--namespace", env.Namespace, "get", "sparkapp").CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", out)
		header, row, _ := strings.Cut(string(out), "\n")
		for column, value := range map[string]string{
			"STATUS": "QUEUED", "QUEUE": harness.MainQueue, "REASON": stoker.ReasonWaitingForQuota,
		} {
			Expect(header).To(ContainSubstring(column))
			Expect(row[strings.Index(header, column):]).To(HavePrefix(value+" "), "%s", out)
		}
	})
})

var _ = Describe("Executor tracking", func() {
	It("stays bounded through churn, shows the live executors, and records the end", func() {
		env := harness.Start()
		app := env.Create(harness.App("pi").Dynamic(0, 10))
		app.Run(0)
		// The IDs rise past 6000, beyond any cap on the number of entries.
		id := 0
		renumber := func(pod *corev1.Pod) {
			id += 50
			pod.Name, pod.Labels[stoker.ExecutorIDLabel] = fmt.Sprintf("pi-exec-%d", id), strconv.Itoa(id)
		}
		const batch = 30
		for range 4 {
			names := app.Spark().AddExecutors(batch, renumber)
			Eventually(app.Status).Should(HaveField("ExecutorState", HaveKey(names[batch-1])))
			Expect(env.Client.DeleteAllOf(env.Ctx, &corev1.Pod{}, client.InNamespace(env.Namespace),
				client.MatchingLabels{stoker.RoleLabel: stoker.RoleExecutor})).To(Succeed())
		}
		live := app.Spark().AddExecutors(5, renumber)
		env.Kubelet.Run(live...)
		Eventually(func(g Gomega) {
			states := app.Status().ExecutorState
			for _, name := range live {
				g.Expect(states).To(HaveKeyWithValue(name, v1beta2.ExecutorRunning))
				delete(states, name)
			}
			g.Expect(len(states)).To(BeNumerically("<=", batch))
			g.Expect(states).To(HaveEach(v1beta2.ExecutorCompleted), "executors that Spark removed did not fail")
		}).Should(Succeed())
		app.Exit(0)
		app.WaitState(v1beta2.StateCompleted)
		app.WaitEvent(v1beta2.EventCompleted)
		Expect(len(app.Events())).To(BeNumerically("<", 2*batch), "churn crowds out the application's own events")
	})

	It("fills a cap on the entries with live executors first", func() {
		env := harness.Start("--max-tracked-executor-per-app=3")
		app := env.Create(harness.App("pi").Instances(3))
		first := app.Run(3)
		env.Kubelet.Exit(first[0], 1)
		Eventually(app.Status).Should(HaveField("ExecutorState", HaveKeyWithValue(first[0], v1beta2.ExecutorFailed)))
		Eventually(app.Events).WithArguments(v1beta2.EventExecutorFailed).Should(HaveLen(1))

		env.Kubelet.Run(app.Spark().AddExecutors(1)...)
		Eventually(app.Status).Should(HaveField("ExecutorState", And(HaveLen(3), HaveEach(v1beta2.ExecutorRunning))))
		app.Spark().AddExecutors(2)
		env.Proxy.WaitIdle()
		Expect(app.Status().ExecutorState).To(HaveLen(3))
		Expect(app.Status().ExecutorFailures).To(BeEquivalentTo(1))
	})
})
