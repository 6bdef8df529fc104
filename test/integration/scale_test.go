package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("maxRunning", Label("quota"), func() {
	It("holds a job's executors back, and follows kubectl stoker scale with no restart", func() {
		env := harness.Start()
		autoKubelet(env)
		editor := pluginTenant(env, "editor")
		app := env.Create(harness.App("pi").Queued().Instances(6).With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.Executor.MinInstances, spec.Executor.MaxRunning = new(int32(2)), new(int32(3))
		}))
		app.WaitState(v1beta2.StateRunning)
		app.Spark().AddExecutors(6)
		waitGrants(app, 2, 1, 3)
		Expect(burstsEverMade(env)).To(HaveLen(1))
		Expect(editor.succeeds("status pi")).To(ContainSubstring("3 held back by maxRunning"))

		Expect(editor.succeeds("scale pi --executors 9")).To(ContainSubstring("lets Spark ask for only 6"))
		waitGrants(app, 2, 4, 0)

		By("lowering it stops bursts first, and the driver's replacements ask for no quota")
		Expect(editor.succeeds("scale pi --executors 3 --wait")).To(Equal("pi is limited to 3 running executors\n"))
		Expect(app.Status().Kueue.Grants).To(Equal(&stoker.Grants{Floor: 2, Burst: 1}))
		app.Spark().AddExecutors(3)
		waitGrants(app, 2, 1, 3)
		Eventually(app.Bursts).Should(HaveLen(1))
		Expect(burstsEverMade(env)).To(HaveLen(4))
		Expect(app.WaitEvent(stoker.EventScaledDown).Message).To(ContainSubstring("maxRunning"))

		By("below the floor")
		Expect(editor.succeeds("scale pi --executors 1 --wait")).To(ContainSubstring("keeps the quota for its floor of 2"))
		waitGrants(app, 1, 0, 3)
		Eventually(app.Bursts).Should(BeEmpty())
		expectOperatorIdle(env)

		editor.succeeds("scale pi --no-limit")
		waitGrants(app, 2, 2, 0)
		expectUndisturbed(app)
		Expect(app.Status().Kueue.BurstBackoff).To(BeNil())

		By("what cannot be scaled")
		unqueued := env.Create(harness.App("unqueued"))
		unqueued.WaitState(v1beta2.StateRunning)
		Expect(editor.cannot("scale unqueued --executors 1")).To(ContainSubstring("is in no queue"))
		env.Patch(unqueued.Ref(), `{"spec":{"executor":{"maxRunning":1}}}`)
		Expect(unqueued.WaitEvent(stoker.EventFieldIgnored).Message).To(ContainSubstring("spec.executor.maxRunning"))
	})

	It("withdraws a server's waiting bursts, and restarts nothing", func() {
		env := harness.Start()
		autoKubelet(env)
		env.Queue.SetCPU("4")
		connect := newConnect(env, "sql", inMainQueue, `spec: {executor: {instances: 5, minInstances: 2}}`)
		connect.awaitRunning()
		server := env.Pod("sql-server")
		env.Driver(server.Name).AddExecutors(5)
		Eventually(connect.grants).Should(Equal(stoker.Grants{Floor: 2, Burst: 1, Waiting: 2}))

		pluginTenant(env, "editor").succeeds("scale connect/sql --executors 1 --wait")
		Eventually(env.Workloads).WithArguments(connect.owned()).Should(HaveLen(1))
		Consistently(connect.grants).Should(Equal(stoker.Grants{Floor: 1, Waiting: 2}))
		Expect(env.Pod(server.Name)).To(And(HaveField("UID", server.UID), HaveField("DeletionTimestamp", BeNil())))
	})
})
