package integration

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("The spec hash", func() {
	const otherHash = "0123456789abcdef"
	var env *harness.Env
	BeforeEach(func() {
		env = harness.Start()
		autoKubelet(env)
	})
	// upgrade makes it look as if a build that hashes differently had started the resource.
	upgrade := func(resource client.Object, whileDown ...func()) {
		GinkgoHelper()
		env.Operator.Kill()
		patch := client.RawPatch(types.MergePatchType, []byte(`{"status":{"specHash":"`+otherHash+`"}}`))
		Expect(env.Client.Status().Patch(env.Ctx, resource, patch)).To(Succeed())
		for _, act := range whileDown {
			act()
		}
		env.Operator.Restart()
	}
	podsEverMade := func() []*corev1.Pod { return harness.Created[*corev1.Pod](env.Journal, nil) }

	It("of another build restarts no application, nor does a later edit of its time to live", func() {
		app := env.Create(harness.App("pi").Queued())
		app.WaitState(v1beta2.StateRunning)
		upgrade(app.Ref())
		Eventually(app.Status).ShouldNot(HaveField("SpecHash", otherHash))
		env.Patch(app.Ref(), `{"spec":{"timeToLiveSeconds":600}}`)
		Eventually(app.Status).Should(HaveField("ObservedGeneration", BeEquivalentTo(2)))
		expectUndisturbed(app)
	})

	It("of another build restarts no Connect server, nor does a later edit of its Service", func() {
		connect := newConnect(env, "sql", inMainQueue)
		connect.awaitRunning()
		upgrade(connect.ref)
		Eventually(connect.get).ShouldNot(HaveField("Status.SpecHash", otherHash))
		connect.edit(`spec: {server: {service: {metadata: {name: front}}}}`)
		connect.awaitRunning()
		Expect(podsEverMade()).To(HaveLen(1))

		By("restarting for an edit that was made during the upgrade")
		upgrade(connect.ref, func() { connect.edit(`spec: {sparkConf: {spark.sql.ansi.enabled: "false"}}`) })
		connect.awaitRunning()
		Expect(env.Driver("sql-server").Conf).To(HaveKeyWithValue("spark.sql.ansi.enabled", "false"))
	})

	It("of another build restarts no cluster, and a later edit is still rolled out", func() {
		env.NeedControllerManager()
		cluster := newCluster(env, "etl", inMainQueue)
		cluster.awaitRunning()
		master := cluster.podUIDs()["etl-master-0"]
		upgrade(cluster.ref)
		Eventually(cluster.get).ShouldNot(HaveField("Status.SpecHash", otherHash))
		cluster.edit(`spec: {workerSpec: {statefulSetSpec: {template: {metadata: {labels: {edited: "true"}}}}}}`)
		cluster.awaitRunning()
		Expect(cluster.get().Status.Run).To(BeZero())
		Expect(cluster.podUIDs()).To(HaveKeyWithValue("etl-master-0", master))
	})

	It("is not renewed over an edit that came while the Workload was missing from the cache", func() {
		connect := newConnect(env, "sql", inMainQueue)
		connect.awaitRunning()
		env.Proxy.WaitIdle()
		// Without its label the Workload leaves the cache, and it stays out while the label cannot be put back.
		relabel := env.Proxy.Fail(harness.On("write", "workloads"), http.StatusServiceUnavailable)
		env.Patch(connect.base(), `{"metadata":{"labels":{"`+stoker.OwnerKindLabel+`":null}}}`)
		Eventually(relabel.Hits).ShouldNot(BeZero())
		connect.edit(`spec: {sparkConf: {spark.sql.ansi.enabled: "false"}}`)
		env.Proxy.Freeze("workloads")
		relabel.Remove()
		Eventually(connect.base).Should(HaveField("Labels", HaveKey(stoker.OwnerKindLabel)))
		env.Proxy.WaitIdle()
		env.Proxy.Heal()
		env.WaitEvent(connect.ref, stoker.EventRestarting)
		connect.awaitRunning()
		Expect(env.Driver("sql-server").Conf).To(HaveKeyWithValue("spark.sql.ansi.enabled", "false"))
	})
})
