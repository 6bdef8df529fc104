package integration

import (
	"encoding/json"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/clients"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

// clientViews is what each client would have concluded had it looked at every version of an
// application, without repeats in a row. A client that polls sees some of these, and nothing else.
type clientViews struct {
	operator, sensor, flyte, stockHealth, ownHealth []clients.Verdict
	// latest is the newest version, and message what Stoker's health check says about it.
	latest  clients.Application
	message string
}

func viewsOf(env *harness.Env, app *harness.Application) clientViews {
	GinkgoHelper()
	checks, err := clients.LoadHealthChecks(controlplane.RepoPath("config", "argocd", "argocd-cm.yaml"))
	Expect(err).NotTo(HaveOccurred())
	var v clientViews
	var task clients.AirflowOperator
	pods := clients.Pods{}
	for _, change := range env.Journal.Changes() {
		switch object := change.Object.(type) {
		case *corev1.Pod:
			if pods[object.Name] = object; change.Deleted() {
				delete(pods, object.Name)
			}
		case *unstructured.Unstructured:
			if object.GetUID() != app.UID {
				continue
			}
			served, err := json.Marshal(object)
			Expect(err).NotTo(HaveOccurred())
			v.latest, err = clients.Parse(served)
			Expect(err).NotTo(HaveOccurred())
			health, err := checks.Assess(served)
			Expect(err).NotTo(HaveOccurred())
			v.sensor = append(v.sensor, clients.AirflowSensor(v.latest))
			v.stockHealth = append(v.stockHealth, clients.ArgoCDStock(v.latest))
			v.ownHealth, v.message = append(v.ownHealth, health.Status), health.Message
		default:
			continue
		}
		v.operator, v.flyte = append(v.operator, task.Poll(v.latest, pods)), append(v.flyte, clients.Flyte(v.latest, pods))
	}
	for _, verdicts := range []*[]clients.Verdict{&v.operator, &v.sensor, &v.flyte, &v.stockHealth, &v.ownHealth} {
		*verdicts = slices.Compact(*verdicts)
	}
	return v
}

// fromFlyte gives an application what marks it as Flyte's.
func fromFlyte(spec *v1beta2.SparkApplicationSpec) {
	spec.Driver.Env = append(spec.Driver.Env, corev1.EnvVar{Name: clients.FlyteVariable, Value: "1"})
}

var _ = Describe("What Airflow, Flyte and Argo CD read", func() {
	const (
		waits, follows, succeeds, fails = clients.AirflowWaits, clients.AirflowFollows, clients.AirflowSucceeds, clients.AirflowFails
		queued, initializing, running   = clients.FlyteQueued, clients.FlyteInitializing, clients.FlyteRunning
		progressing, healthy, degraded  = clients.Progressing, clients.Healthy, clients.Degraded
	)
	var env *harness.Env
	var stopFinishing func()
	BeforeEach(func() {
		env = harness.Start("--sidecar-grace-period=1s")
		stopFinishing = env.Kubelet.AutoFinish()
	})
	run := func(app *harness.Application) {
		GinkgoHelper()
		app.WaitState(v1beta2.StateSubmitted)
		app.Run(1)
	}
	complete := func(app *harness.Application) clientViews {
		GinkgoHelper()
		run(app)
		app.Exit(0)
		app.WaitState(v1beta2.StateCompleted)
		v := viewsOf(env, app)
		Expect(v.sensor).To(HaveExactElements(waits, succeeds))
		Expect(v.flyte[len(v.flyte)-1]).To(Equal(clients.FlyteSuccess))
		Expect(v.stockHealth).NotTo(ContainElement(BeElementOf(clients.ScriptError, clients.Missing)))
		Expect(v.stockHealth[len(v.stockHealth)-1]).To(Equal(healthy))
		Expect(v.ownHealth[len(v.ownHealth)-1]).To(Equal(healthy))
		return v
	}
	expectUneventful := func(v clientViews) {
		GinkgoHelper()
		Expect(v.operator).To(HaveExactElements(waits, follows, succeeds))
		Expect(v.flyte).To(HaveExactElements(queued, initializing, running, clients.FlyteSuccess))
		Expect(v.stockHealth).To(HaveEach(BeElementOf(progressing, healthy)))
		Expect(v.ownHealth).To(HaveEach(BeElementOf(progressing, healthy)))
	}

	It("of a plain run, with the fields that Airflow and Flyte send beyond the schema", func() {
		manifest := &unstructured.Unstructured{}
		Expect(manifest.UnmarshalJSON([]byte(`{
			"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication",
			"metadata": {"name": "a-task-name-as-long-as-airflow-allows-before-its-suffix-1a2b3c4"},
			"spec": {
				"type": "Python", "sparkVersion": "", "image": "` + harness.Image + `", "mainApplicationFile": "local:///job.py",
				"labels": {"dag_id": "nightly"}, "serviceAccount": "spark",
				"restartPolicy": {"type": "OnFailure", "onSubmissionFailureRetries": 14},
				"sparkConf": {
					"spark.kubernetes.executor.podNamePrefix": "flyte-task", "spark.kubernetes.driver.limit.cores": "1",
					"spark.kubernetes.driver.podTemplateContainerName": "spark-kubernetes-driver"
				},
				"driver": {
					"labels": {"dag_id": "nightly", "spark_kubernetes_operator": "True"},
					"schedulerName": "", "hostNetwork": false, "securityContext": {"fsGroup": 185}
				},
				"executor": {"instances": 1}
			}}`))).To(Succeed())
		env.Add(manifest)
		app := env.Application(manifest.GetName())
		v := complete(app)
		expectUneventful(v)
		Expect(v.latest.Status.DriverInfo.PodName).To(Equal(clients.AirflowPod(v.latest)))
		Expect(v.latest.Status.TerminationTime).NotTo(BeEmpty())
		// Airflow finds the driver again by its own labels, and reads the logs of one container.
		driver := app.Driver()
		Expect(driver.Spec.Containers).To(ContainElement(HaveField("Name", clients.AirflowContainer)))
		Expect(driver.Labels).To(SatisfyAll(
			HaveKeyWithValue("dag_id", "nightly"), HaveKeyWithValue("spark-role", "driver"),
			HaveKeyWithValue("spark-app-selector", v.latest.Status.SparkApplicationID)))
	})

	It("of a failed run", func() {
		app := env.Create(harness.App("job"))
		run(app)
		app.Exit(3)
		app.WaitState(v1beta2.StateFailed)
		v := viewsOf(env, app)
		Expect(v.operator).To(HaveExactElements(waits, follows, clients.AirflowFailsWithPod))
		Expect(v.sensor).To(HaveExactElements(waits, fails))
		Expect(v.flyte).To(HaveExactElements(queued, initializing, running, clients.FlyteFailure))
		Expect(v.stockHealth).To(HaveExactElements(progressing, healthy, degraded))
		Expect(v.ownHealth).To(HaveExactElements(progressing, healthy, degraded))
		Expect(v.latest.Status.ApplicationState.ErrorMessage).To(ContainSubstring("3"))
		Expect(v.latest.Status.TerminationTime).NotTo(BeEmpty())
	})

	It("of a refused spec", func() {
		app := env.Create(harness.App("job").Conf("spark.kubernetes.namespace", "elsewhere"))
		app.WaitState(v1beta2.StateFailed)
		v := viewsOf(env, app)
		Expect(v.operator).To(HaveExactElements(waits, fails))
		Expect(v.flyte).To(HaveExactElements(queued, clients.FlyteFailure))
		Expect(v.stockHealth).To(HaveExactElements(progressing, degraded))
		Expect(v.ownHealth).To(HaveExactElements(progressing, degraded))
		Expect([]string{v.message, v.latest.Status.ApplicationState.ErrorMessage}).
			To(HaveEach(ContainSubstring("spark.kubernetes.namespace")))
	})

	It("of a retried run", func() {
		app := env.Create(harness.App("job").Queued().Retries(1, 300))
		run(app)
		app.Exit(1)
		app.WaitState(v1beta2.StateFailing)
		app.Update(func(a *v1beta2.SparkApplication) { a.Spec.RestartPolicy.OnFailureRetryInterval = new(int64(1)) })
		v := complete(app)
		Expect(v.stockHealth[:3]).To(HaveExactElements(progressing, healthy, degraded))
		Expect(v.ownHealth[:3]).To(HaveExactElements(progressing, healthy, degraded))
	})

	It("of a run that waits for quota", func() {
		free := env.Queue.Occupy("100")
		app := env.Create(harness.App("job").Queued())
		Eventually(func() string { return viewsOf(env, app).message }).Should(
			SatisfyAll(HavePrefix(stoker.ReasonWaitingForQuota+": "), ContainSubstring("insufficient unused quota for cpu")))
		v := viewsOf(env, app)
		Expect(v.operator).To(HaveExactElements(waits))
		Expect(v.flyte).To(HaveExactElements(queued))
		Expect(v.stockHealth).To(HaveExactElements(progressing))
		Expect(v.ownHealth).To(HaveExactElements(progressing))
		free()
		expectUneventful(complete(app))
	})

	It("of a run whose queue does not exist yet", func() {
		app := env.Create(harness.App("job").Queue("later"))
		app.WaitReason(stoker.ConditionReady, stoker.ReasonLocalQueueNotFound)
		v := viewsOf(env, app)
		Expect(v.operator).To(HaveExactElements(waits))
		Expect(v.stockHealth).To(HaveExactElements(progressing))
		Expect(v.ownHealth).To(HaveExactElements(progressing, degraded))
		Expect(v.message).To(ContainSubstring("later"))
	})

	Describe("of a preempted run", func() {
		var app *harness.Application
		var queue *harness.Queue
		BeforeEach(func() {
			queue = env.CreateQueue(harness.NewQueue("small").Quota("2", "1Ti").Preempting())
			app = env.Create(harness.App("job").Queue("small").With(fromFlyte))
		})
		preemptAndComplete := func() clientViews {
			GinkgoHelper()
			// Unlike the stand-in, a JVM takes longer to stop than status takes to be saved.
			stopFinishing()
			urgent := queue.Submit("2", 100)
			Eventually(app.Status).Should(HaveField("Phase", stoker.PhaseQueued))
			env.Kubelet.AutoFinish()
			Eventually(func() bool { return env.Get(urgent.Name, urgent) && harness.Admitted(urgent) }).Should(BeTrue())
			env.Delete(urgent)
			v := complete(app)
			Expect(slices.Concat(v.stockHealth, v.ownHealth)).To(HaveEach(BeElementOf(progressing, healthy)))
			return v
		}

		It("that had started, whose failed pod Flyte never finds", func() {
			run(app)
			Expect(preemptAndComplete().flyte).To(HaveExactElements(
				queued, initializing, running, queued, initializing, running, clients.FlyteSuccess))
		})

		It("that had not started", func() {
			app.WaitState(v1beta2.StateSubmitted)
			Expect(preemptAndComplete().flyte).To(HaveExactElements(
				queued, initializing, queued, initializing, running, clients.FlyteSuccess))
		})
	})

	Describe("of a success beside a sidecar", func() {
		It("that is plain, which draws a Warning, and which only Airflow's operator takes for a failure", func() {
			app := env.Create(harness.App("job").DriverSidecar("proxy").With(fromFlyte))
			run(app)
			app.Exit(0)
			Eventually(app.Driver).Should(HaveField("Spec.ActiveDeadlineSeconds", Not(BeNil())))
			env.Kubelet.End(app.DriverName, harness.Ending{Container: "proxy", Code: 143})
			v := viewsOf(env, app)
			Expect(v.flyte).To(HaveExactElements(queued, initializing, running, clients.FlyteSuccess))
			Expect(v.sensor).To(HaveExactElements(waits, succeeds))
			Expect(v.operator).To(HaveExactElements(waits, follows, clients.AirflowFailsWithPod))
			Expect(app.WaitEvent(stoker.EventFieldIgnored).Message).To(
				SatisfyAll(HavePrefix("spec.driver.sidecars[0]: "), ContainSubstring("restartPolicy: Always")))
		})

		It("that has restartPolicy Always, which every client takes for a success", func() {
			app := env.Create(harness.App("job").Queued().DriverSidecar("proxy").With(func(spec *v1beta2.SparkApplicationSpec) {
				spec.Driver.Sidecars[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			}))
			expectUneventful(complete(app))
			Expect(app.Driver().Spec.InitContainers).To(HaveExactElements(HaveField("Name", "proxy")))
			Expect(app.Events(stoker.EventFieldIgnored)).To(BeEmpty())
		})
	})

	It("of a suspended run", func() {
		app := env.Create(harness.App("job").Queued())
		run(app)
		app.Suspend()
		app.WaitState(v1beta2.StateSuspended)
		v := viewsOf(env, app)
		Expect(v.ownHealth).To(HaveExactElements(progressing, healthy, progressing, clients.Suspended))
		Expect(v.stockHealth).To(HaveExactElements(progressing, healthy, progressing))
		app.Resume()
		v = complete(app)
		Expect(slices.Concat(v.stockHealth, v.ownHealth)).NotTo(ContainElement(degraded))
	})

	It("of an edit that the operator has not seen yet", func() {
		app := env.Create(harness.App("job"))
		run(app)
		env.Operator.Kill()
		app.Update(func(a *v1beta2.SparkApplication) { a.Spec.Arguments = []string{"new"} })
		Expect(viewsOf(env, app).ownHealth).To(HaveExactElements(progressing, healthy, progressing))
		env.Operator.Start()
	})

	It("of dynamic allocation, which Argo CD's own check finds Healthy", func() {
		noInstances := func(name string) *harness.AppBuilder {
			return harness.App(name).With(func(spec *v1beta2.SparkApplicationSpec) { spec.Executor.Instances = nil })
		}
		byConf := func(name, family, minimum string) *harness.AppBuilder {
			return noInstances(name).Conf(family+"enabled", "true").Conf(family+"minExecutors", minimum).Conf(family+"maxExecutors", "3")
		}
		for _, c := range []struct {
			app       *harness.AppBuilder
			executors int
		}{
			{harness.App("field").Dynamic(1, 3).Queued(), 2},
			{harness.App("field-zero").Dynamic(0, 3).Queued(), 0},
			{byConf("conf", "spark.dynamicAllocation.", "1"), 2},
			{byConf("conf-zero", "spark.dynamicAllocation.", "0"), 0},
			{byConf("streaming", "spark.streaming.dynamicAllocation.", "1").Queued(), 3},
			{noInstances("default"), 2},
		} {
			app := env.Create(c.app)
			app.Run(c.executors)
			v := viewsOf(env, app)
			Expect(v.latest.Spec.Executor.Instances).To(BeNil(), app.Name)
			Expect(v.stockHealth).To(HaveExactElements(progressing, healthy), app.Name)
			Expect(v.ownHealth).To(HaveExactElements(progressing, healthy), app.Name)
		}

		By("scaling down to none")
		app := env.Application("conf-zero")
		executor := app.Spark().AddExecutors(1)[0]
		env.Kubelet.Run(executor)
		Eventually(app.Status).Should(HaveField("ExecutorState", HaveKeyWithValue(executor, v1beta2.ExecutorRunning)))
		env.Delete(env.Pod(executor))
		Eventually(app.Status).ShouldNot(HaveField("ExecutorState", ContainElement(v1beta2.ExecutorRunning)))
		Expect(viewsOf(env, app).stockHealth).To(HaveExactElements(progressing, healthy))
	})
})
