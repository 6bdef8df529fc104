package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

func peakMebibytes(process *controlplane.Process) int {
	GinkgoHelper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
	Expect(err).NotTo(HaveOccurred())
	kibibytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	Expect(err).NotTo(HaveOccurred())
	return kibibytes >> 10
}

func exposingPorts(name string, count int32) *harness.AppBuilder {
	return harness.App(name).With(func(spec *v1beta2.SparkApplicationSpec) {
		for i := range count {
			spec.DriverIngressOptions = append(spec.DriverIngressOptions, v1beta2.DriverIngressConfiguration{
				ServicePort: new(9000 + i), ServicePortName: new("port"), IngressURLFormat: fmt.Sprintf("p%d.example.com", i),
			})
		}
	})
}

// expectToGiveWay checks that an operator with one worker launches a later job before it has made all of a job's children of one resource.
func expectToGiveWay(env *harness.Env, resource string, job *harness.AppBuilder, done func(*harness.Application)) {
	GinkgoHelper()
	creates := harness.On("create", resource)
	held := env.Proxy.Inject(harness.Fault{When: creates, Hold: true})
	// The delay gives the watch the time to show the operator the later job.
	slow := env.Proxy.Inject(harness.Fault{When: creates, Delay: 50 * time.Millisecond})
	defer slow.Remove()
	app := env.Create(job)
	Eventually(held.Hits).Should(Equal(1))
	later := env.Create(harness.App("later"))
	held.Remove()
	later.WaitDriver()
	done(app)
	launched := env.Proxy.Requests(podCreates.Named(later.DriverName).Real())[0].Time
	Expect(env.Proxy.Requests(creates.Since(launched))).NotTo(BeEmpty(), "the later job waited for all %s", resource)
}

var _ = Describe("One tenant", func() {
	It("cannot take the operator's memory with huge lists", func() {
		// Kueue's webhook would decode these objects in full.
		env := harness.PrivateCluster(controlplane.Options{WithoutKueue: true}).New()
		template := []byte(`{"spec":{"containers":[` + strings.Repeat("{},", 300_000) + `{}]}}`)
		huge := harness.App("huge").With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.Driver.Template = &stoker.PodTemplate{Raw: template}
		})
		app := env.Create(huge)
		typed := env.Create(harness.App("typed").With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.Executor.Sidecars = make([]corev1.Container, 20_000)
		}))
		named := metav1.ObjectMeta{Name: "huge"}
		schedule := &v1beta2.ScheduledSparkApplication{ObjectMeta: named}
		schedule.Spec.Schedule, schedule.Spec.Template = "@daily", huge.Obj().Spec
		connect, cluster := &v1alpha1.SparkConnect{ObjectMeta: named}, &apachev1.SparkCluster{ObjectMeta: named}
		connect.Spec.Server.Template = &stoker.PodTemplate{Raw: template}
		cluster.Spec.WorkerSpec.StatefulSetSpec = &stoker.Object{Raw: fmt.Appendf(nil, `{"template":%s}`, template)}
		env.Add(schedule, connect, cluster)

		const mostMebibytes = 300
		operator := env.Operator.Spawn()
		refusals := map[client.Object]string{
			app.Ref():   "spec.driver.template.spec.containers",
			typed.Ref(): "spec.executor.sidecars",
			schedule:    "spec.template.driver.template.spec.containers",
			connect:     "spec.server.template.spec.containers",
			cluster:     "spec.workerSpec.statefulSetSpec.template.spec.containers",
		}
		for object, path := range refusals {
			Eventually(func() []corev1.Event {
				if peak := peakMebibytes(operator); peak > mostMebibytes {
					StopTrying(fmt.Sprintf("the operator has taken %d MiB", peak)).Now()
				}
				return env.Events(object)
			}).Should(ContainElement(HaveField("Message", ContainSubstring(path+": Invalid value: must have at most 1000 entries"))))
		}
		By("losing nothing when a client writes such an object back")
		app.Update(func(app *v1beta2.SparkApplication) { app.Spec.TimeToLiveSeconds = new(int64(3600)) })
		Expect(json.Marshal(app.Get().Spec)).
			To(WithTransform(func(spec []byte) int { return len(spec) }, BeNumerically(">", len(template))))
		env.Create(harness.App("pi")).WaitDriver()
		AddReportEntry("peak resident memory in MiB", peakMebibytes(operator))
		Expect(peakMebibytes(operator)).To(BeNumerically("<=", mostMebibytes))
	})

	It("cannot hold every worker", func() {
		env := harness.New()
		other := env.AddNamespace("other")
		env.Operator.Start("--controller-threads=5")
		held := env.Proxy.Inject(harness.Fault{Hold: true, When: func(r harness.Request) bool {
			return harness.On("create", "configmaps")(r) && r.Namespace == env.Namespace
		}})
		var backlog []*harness.Application
		for i := range 6 {
			backlog = append(backlog, env.Create(harness.App(fmt.Sprint("slow-", i))))
		}
		Eventually(held.Hits).Should(BeNumerically(">=", 4))
		other.Create(harness.App("pi")).WaitDriver()
		Expect(held.Hits()).To(Equal(4))
		held.Remove()
		for _, app := range backlog {
			app.WaitDriver()
		}
	})

	It("cannot keep a worker with many Services and Ingresses", func() {
		env := harness.Start("--controller-threads=1")
		ingresses := func() []networkingv1.Ingress {
			var list networkingv1.IngressList
			env.List(&list)
			return list.Items
		}
		expectToGiveWay(env, "ingresses", exposingPorts("wide", 25), func(app *harness.Application) {
			Eventually(ingresses).Should(HaveLen(25))
			Eventually(app.Status).Should(And(HaveField("ExposurePending", false), HaveField("DriverInfo.WebUIAddress", Not(BeEmpty()))))
		})

		app := env.Application("wide")
		app.Run(0)
		app.Exit(0)
		Eventually(ingresses).Should(BeEmpty())
	})

	It("cannot have a refused kind of child tried without end", func() {
		env := harness.Start()
		env.Proxy.Fail(harness.On("create", "ingresses"), http.StatusForbidden)
		app := env.Create(exposingPorts("wide", 25))
		app.WaitState(v1beta2.StateSubmitted)
		Eventually(app.Status).Should(HaveField("ExposurePending", false))
		Expect(env.Get("wide-driver-9024", &corev1.Service{})).To(BeTrue())
		Eventually(func() []corev1.Event { return app.Events(v1beta2.EventExposureFailed) }).
			Should(And(HaveLen(11), ContainElement(HaveField("Message", ContainSubstring("no further Ingress")))))
	})

	It("gets its many claims in batches, past those that it made itself", func() {
		env := harness.Start("--controller-threads=1")
		conf := map[string]string{}
		for i := range 36 {
			name := fmt.Sprintf("data-%02d", i)
			prefix := "spark.kubernetes.driver.volumes.persistentVolumeClaim." + name
			conf[prefix+".mount.path"], conf[prefix+".options.claimName"] = "/"+name, name
			conf[prefix+".options.storageClass"], conf[prefix+".options.sizeLimit"] = "standard", "1Gi"
			if i < 11 {
				env.Add(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeClaimSpec{
					AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
					Resources: corev1.VolumeResourceRequirements{
						Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
					},
				}})
			}
		}
		job := harness.App("pi").With(func(spec *v1beta2.SparkApplicationSpec) { spec.SparkConf = conf })
		expectToGiveWay(env, "persistentvolumeclaims", job, func(app *harness.Application) { app.WaitDriver() })
		var claims corev1.PersistentVolumeClaimList
		env.List(&claims)
		Expect(claims.Items).To(HaveLen(36))

		By("doing the same for a Connect server")
		for key, value := range conf {
			if strings.HasSuffix(key, "claimName") {
				conf[key] = "connect-" + value
			}
		}
		written, err := json.Marshal(conf)
		Expect(err).NotTo(HaveOccurred())
		server := newConnect(env, "notebooks", fmt.Sprintf("spec: {sparkConf: %s}", written))
		Eventually(server.pods).Should(HaveLen(1))
		env.List(&claims)
		Expect(claims.Items).To(HaveLen(72))
		Expect(server.get().Status.Run).To(BeZero())
	})

	It("cannot steer a terminal through events, status or the log", func() {
		const raw, escaped = "\x1b[2J\r\u009b\u202e", `\u001b[2J\u000d\u009b\u202e`
		env := harness.Start()
		app := env.Create(harness.App("pi").Conf("naïve"+raw, "a"))
		Expect(app.WaitEvent(stoker.EventFieldIgnored).Message).To(ContainSubstring("naïve" + escaped))
		app.WaitDriver()
		env.Kubelet.Wait(app.DriverName, "CreateContainerError", "naïve"+raw)
		Expect(app.WaitEvent(v1beta2.EventDriverCannotStart).Message).To(ContainSubstring("naïve" + escaped))
		Expect(app.Status().AppState.ErrorMessage).To(ContainSubstring("naïve" + escaped))
		Expect(app.Condition(stoker.ConditionReady).Message).To(ContainSubstring("naïve" + escaped))

		env.Proxy.Inject(harness.Fault{When: podCreates, Status: http.StatusInternalServerError, Message: "naïve\u009b\u202e"})
		env.Create(harness.App("delayed"))
		Eventually(env.Operator.Log).Should(ContainSubstring(`naïve\u009b\u202e`))
	})

	It("cannot make a queue's usage wrap around", func() {
		env := harness.Start()
		cpu := env.Create(harness.App("cpu").Queued().With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.Driver.CoreRequest = new("18446744073708551.616")
		}))
		total := env.Create(harness.App("total").Queued().Instances(1 << 19).With(func(spec *v1beta2.SparkApplicationSpec) {
			spec.Executor.Memory = new("32t")
		}))
		server := newConnect(env, "notebooks", inMainQueue, `spec: {executor: {memory: 1p, instances: 16384}}`)
		cluster := newCluster(env, "shared", inMainQueue,
			`spec: {masterSpec: {statefulSetSpec: {template: {spec: {resources: {requests: {cpu: "18446744073708551.616"}}}}}}}`)

		Expect(cpu.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(ContainSubstring("spec.driver.coreRequest"))
		Expect(total.WaitState(v1beta2.StateFailed).AppState.ErrorMessage).To(ContainSubstring("spec.executor.instances"))
		server.await(stoker.PhaseFailed, stoker.ReasonInvalidSpec)
		Expect(server.condition(stoker.ConditionReady).Message).To(ContainSubstring("spec.executor.memory"))
		cluster.await(stoker.PhaseFailed, stoker.ReasonInvalidSpec)
		Expect(cluster.condition(stoker.ConditionReady).Message).To(ContainSubstring("template.spec.resources.requests[cpu]"))
		Expect(env.Proxy.Requests(harness.On("create", "workloads"))).To(BeEmpty())
	})
})
