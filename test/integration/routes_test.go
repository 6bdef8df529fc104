package integration

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

var _ = Describe("Routes", func() {
	It("are made once their CRDs exist, and nothing fails before", func() {
		cluster := harness.PrivateCluster(controlplane.Options{WithoutKueue: true})
		flags := []string{"--gateway=gateways/public", "--ui-route-url-format=https://spark.example.com/{{$appNamespace}}/{{$appName}}"}
		env := cluster.Start(append(flags, "--connect-route-host-format={{$appName}}.{{$appNamespace}}.example.com")...)
		newServer := func(name string) func() v1alpha1.ServerStatus {
			connect := &v1alpha1.SparkConnect{Spec: v1alpha1.SparkConnectSpec{Image: new("spark:4.1.2")}}
			connect.Name = name
			env.Add(connect)
			return func() v1alpha1.ServerStatus {
				env.Get(name, connect)
				return connect.Status.Server
			}
		}
		early, earlyServer := env.Create(harness.App("early")), newServer("early-sql")
		early.Run(0)
		Expect(early.WaitEvent(v1beta2.EventExposureFailed).Message).To(ContainSubstring("HTTPRoute"))
		Expect(early.Status().DriverInfo).To(And(HaveField("WebUIRouteName", ""), HaveField("WebUIIngressAddress", "")))
		Eventually(earlyServer).Should(And(HaveField("PodName", Not(BeEmpty())), HaveField("RouteHost", "")))
		unrouted := &v1alpha1.SparkConnect{}
		env.Get("early-sql", unrouted)
		env.WaitEvent(unrouted, stoker.EventRouteFailed)

		Expect(cluster.Plane.InstallGatewayAPI()).To(Succeed())
		app := env.Create(harness.App("pi"))
		app.Run(0)
		Expect(app.Status().DriverInfo.WebUIIngressAddress).To(Equal("https://spark.example.com/" + env.Namespace + "/pi"))
		routed := func() bool { return env.Get("pi-ui-route", &gatewayv1.HTTPRoute{}) }
		Expect(routed()).To(BeTrue())
		app.Exit(0)
		Eventually(routed).Should(BeFalse())

		server := newServer("sql")
		Eventually(server).Should(And(HaveField("RouteHost", "sql."+env.Namespace+".example.com"), HaveField("PodName", "sql-server")))
		route := &gatewayv1.GRPCRoute{}
		Expect(env.Get("sql-route", route)).To(BeTrue())
		Expect(route.Spec.Rules[0].BackendRefs).To(ConsistOf(HaveField("Name", BeEquivalentTo(server().ServiceName))))

		By("removing a server's route when the flag goes, with the server left running")
		pod := env.Pod(server().PodName)
		env.Operator.Stop()
		env.Operator.Start(flags...)
		Eventually(func() bool { return env.Get("sql-route", route) }).Should(BeFalse())
		Eventually(server).Should(HaveField("RouteHost", ""))
		Expect(env.Pod(pod.Name)).To(HaveField("UID", pod.UID))
	})
})

var _ = Describe("A failed attempt", func() {
	readsLog := harness.On("get", "pods/log")

	It("keeps its exception without secrets, Spark's ID and its history link through a retry", func() {
		env := harness.Start("--history-url-format=https://history.example.com/history/{{$appId}}")
		env.Proxy.Inject(harness.Fault{When: readsLog, Times: 1, Status: http.StatusOK,
			Message: "Traceback (most recent call last):\n  File \"job.py\", line 1\nKeyError: opensesame or token=abc \x1b[2J\n"})
		app := env.Create(harness.App("pi").Queued().Retries(1, 1).Conf("spark.db.password", "opensesame"))
		app.Run(0)
		first := app.Status().SparkApplicationID
		app.Exit(1)
		want := `driver container failed with ExitCode: 1, Reason: Error; KeyError: [redacted] or token=[redacted] \u001b[2J`
		Expect(app.WaitEvent(v1beta2.EventDriverFailed).Message).To(Equal(want))
		Eventually(app.Drivers).Should(HaveLen(2))
		Expect(app.Status().Attempts).To(ConsistOf(And(HaveField("Message", want), HaveField("SparkApplicationID", first),
			HaveField("HistoryURL", "https://history.example.com/history/"+first))))
		Expect(pluginAdmin(env).succeeds("status pi")).To(And(ContainSubstring("KeyError"), ContainSubstring("/history/"+first)))
	})

	It("names the executors' failure if the log cannot be read", func() {
		env := harness.Start()
		env.Proxy.Fail(readsLog, http.StatusServiceUnavailable)
		app := env.Create(harness.App("pi").Queued().Instances(1))
		env.Kubelet.Exit(app.Run(1)[0], 52)
		app.WaitEvent(v1beta2.EventExecutorFailed)
		app.Exit(11)
		Expect(app.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(And(
			HavePrefix("driver container failed with ExitCode: 11"), HaveSuffix("raise spec.executor.memory")))
	})
})
