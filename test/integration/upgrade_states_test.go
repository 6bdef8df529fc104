package integration

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

// storedState is a state in which an upgrade can find a resource. Recordings refer to it by name, so never rename one.
type storedState struct {
	// name must not be the beginning of another's.
	name string
	// reach brings a new resource into the state, under the release that is being recorded.
	reach func(*stage)
	// queuedOnly is for a state that a resource without a queue cannot be in.
	queuedOnly bool
	// passing is for a state that the operator leaves by itself.
	passing bool
	// replacesPods and replacesWorkload say that the release had already set out to do so.
	replacesPods, replacesWorkload bool
	// goOn is the YAML merge patch with which a user lets the resource go on, if it waits for one.
	goOn string
	// outcomes are those of an application's attempts, once it has run to its end.
	outcomes []v1beta2.Outcome
}

// stage is where one resource is brought into its state.
type stage struct {
	*harness.Env
	name string
	// queue is the name of its LocalQueue, or "".
	queue string
}

// ownQueue gives the resource a queue of 4 CPUs that no other uses.
func (s *stage) ownQueue() *harness.Queue {
	s.queue = s.name
	return s.CreateQueue(harness.NewQueue(s.name).Quota("4", "1Ti").Preempting())
}

// stallAfter refuses all writes for the resource once a status with this text is saved, as if the operator had stopped there.
func (s *stage) stallAfter(text string, cause func()) {
	GinkgoHelper()
	s.stallOn(func(r harness.Request) bool {
		return strings.HasSuffix(r.Resource, "/status") && strings.Contains(string(r.Body), text)
	}, cause)
}

func (s *stage) stallOn(last harness.Matcher, cause func()) {
	GinkgoHelper()
	writes := func(r harness.Request) bool { return harness.On("write", "")(r) && strings.Contains(r.Name, s.name) }
	var done *harness.Injection
	armed := make(chan struct{})
	s.Proxy.Fail(func(r harness.Request) bool {
		select {
		case <-armed:
			return writes(r) && done.Hits() > 0
		default:
			return false
		}
	}, http.StatusServiceUnavailable)
	done = s.Proxy.Inject(harness.Fault{
		When: func(r harness.Request) bool { return writes(r) && last(r) }, Every: 1, Status: http.StatusServiceUnavailable,
	})
	close(armed)
	cause()
	Eventually(done.Hits).Should(Equal(1))
}

// app creates an application with some of everything that goes into a Workload or a stored hash.
func (s *stage) app(edits ...func(*harness.AppBuilder)) *harness.Application {
	GinkgoHelper()
	b := harness.App(s.name).Label("team", "ads").Conf("spark.sql.shuffle.partitions", "8").With(func(spec *v1beta2.SparkApplicationSpec) {
		spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		spec.Executor.VolumeMounts = []corev1.VolumeMount{{Name: "scratch", MountPath: "/scratch"}}
		spec.Executor.NodeSelector = map[string]string{"pool": "spot"}
	})
	if s.queue != "" {
		b.Queue(s.queue)
	}
	for _, edit := range edits {
		edit(b)
	}
	return s.Create(b)
}

func (s *stage) runningApp(edits ...func(*harness.AppBuilder)) (app *harness.Application, pods []string) {
	GinkgoHelper()
	app = s.app(edits...)
	return app, append(app.Run(1), app.DriverName)
}

func (s *stage) endedApp(code int32, edits ...func(*harness.AppBuilder)) *harness.Application {
	GinkgoHelper()
	app, pods := s.runningApp(edits...)
	app.Exit(code)
	s.Kubelet.Finish(pods[0])
	Eventually(app.HoldsQuota).Should(BeFalse())
	return app
}

func (s *stage) suspendedApp() *harness.Application {
	GinkgoHelper()
	app, pods := s.runningApp()
	app.Suspend()
	s.Kubelet.Finish(pods...)
	app.WaitEvent(stoker.EventSuspendHeld)
	return app
}

// evictedApp has been preempted, and its pods are stopping.
func (s *stage) evictedApp() (app *harness.Application, pods []string) {
	GinkgoHelper()
	queue := s.ownQueue()
	app, pods = s.runningApp()
	queue.Submit("4", 100)
	s.Kubelet.WaitTerminating(pods...)
	app.WaitEvent(stoker.EventEvicted)
	return app, pods
}

const (
	succeeded = v1beta2.OutcomeSucceeded
	preempted = v1beta2.OutcomePreempted
	suspended = v1beta2.OutcomeSuspended

	resumePatch  = `spec: {suspend: false}`
	retryAtOnce  = `spec: {restartPolicy: {onFailureRetryInterval: 1, onSubmissionFailureRetryInterval: 1}}`
	editedConf   = `spec: {sparkConf: {spark.sql.ansi.enabled: "false"}}`
	invalidConf  = `spec: {sparkConf: {spark.kubernetes.container.image.pullPolicy: Sometimes}}`
	validConf    = `spec: {sparkConf: {spark.kubernetes.container.image.pullPolicy: null}}`
	hourInterval = 3600
)

func outcomes(all ...v1beta2.Outcome) []v1beta2.Outcome { return all }

var applicationStates = []storedState{
	{name: "pending", queuedOnly: true, outcomes: outcomes(succeeded), reach: func(s *stage) {
		s.ownQueue().Occupy("4")
		waitExplained(s.app())
	}},
	{name: "admitted", queuedOnly: true, passing: true, outcomes: outcomes(succeeded), reach: func(s *stage) {
		s.stallAfter(`"state":"Pending"`, func() { s.app() })
		Eventually(s.Application(s.name).Workload).Should(Satisfy(harness.Admitted))
	}},
	{name: "unrecorded", passing: true, outcomes: outcomes(succeeded), reach: func(s *stage) {
		s.stallOn(podCreates, func() { s.app() })
	}},
	{name: "submitted", outcomes: outcomes(succeeded), reach: func(s *stage) { s.app().WaitState(v1beta2.StateSubmitted) }},
	{name: "running", outcomes: outcomes(succeeded), reach: func(s *stage) { s.runningApp() }},
	{name: "elastic", queuedOnly: true, outcomes: outcomes(succeeded), reach: func(s *stage) {
		s.ownQueue().Occupy("1")
		app := s.app(func(b *harness.AppBuilder) { b.Dynamic(1, 3) })
		app.Run(2)
		app.Spark().AddExecutors(1)
		waitGrants(app, 1, 1, 1)
	}},
	{name: "evicted", queuedOnly: true, outcomes: outcomes(preempted, succeeded), reach: func(s *stage) { s.evictedApp() }},
	{name: "yielded", queuedOnly: true, outcomes: outcomes(preempted, succeeded), reach: func(s *stage) {
		app, pods := s.evictedApp()
		s.Kubelet.Finish(pods...)
		waitExplained(app)
	}},
	{name: "suspending", replacesWorkload: true, goOn: resumePatch, outcomes: outcomes(suspended, succeeded), reach: func(s *stage) {
		app, pods := s.runningApp()
		app.Suspend()
		s.Kubelet.WaitTerminating(pods...)
	}},
	{name: "suspended", goOn: resumePatch, outcomes: outcomes(suspended, succeeded), reach: func(s *stage) { s.suspendedApp() }},
	{name: "resuming", passing: true, outcomes: outcomes(suspended, succeeded), reach: func(s *stage) {
		s.stallAfter(`"state":"RESUMING"`, s.suspendedApp().Resume)
	}},
	{name: "invalidating", replacesWorkload: true, outcomes: outcomes(v1beta2.OutcomeSuperseded, succeeded), reach: func(s *stage) {
		app, pods := s.runningApp()
		s.Patch(app.Ref(), mergePatch(editedConf))
		s.Kubelet.WaitTerminating(pods...)
	}},
	{name: "rerun", passing: true, outcomes: outcomes(v1beta2.OutcomeError, succeeded), reach: func(s *stage) {
		s.stallAfter(`"state":"PENDING_RERUN"`, func() { s.endedApp(1, func(b *harness.AppBuilder) { b.Retries(1, 1) }) })
	}},
	{name: "backoff", goOn: retryAtOnce, outcomes: outcomes(v1beta2.OutcomeError, succeeded), reach: func(s *stage) {
		app := s.endedApp(1, func(b *harness.AppBuilder) { b.Retries(1, hourInterval) })
		app.WaitReason(stoker.ConditionReady, stoker.ReasonRetryBackoff)
	}},
	{name: "refused", goOn: retryAtOnce, outcomes: outcomes(v1beta2.OutcomeSubmissionFailed, succeeded), reach: func(s *stage) {
		s.Proxy.Fail(podCreates.Named(s.name+"-driver"), http.StatusUnprocessableEntity)
		app := s.app(func(b *harness.AppBuilder) { b.SubmissionRetries(1, hourInterval) })
		app.WaitState(v1beta2.StateSubmissionFailed)
		Eventually(app.HoldsQuota).Should(BeFalse())
	}},
	{name: "succeeding", passing: true, replacesPods: true, outcomes: outcomes(succeeded), reach: func(s *stage) {
		app, _ := s.runningApp()
		s.stallAfter(`"state":"SUCCEEDING"`, func() { app.Exit(0) })
	}},
	{name: "completed", outcomes: outcomes(succeeded), reach: func(s *stage) { s.endedApp(0).WaitState(v1beta2.StateCompleted) }},
	{name: "failed", outcomes: outcomes(v1beta2.OutcomeError), reach: func(s *stage) { s.endedApp(1).WaitState(v1beta2.StateFailed) }},
}

// serverResource is what the states need of a SparkConnect and of a SparkCluster alike.
type serverResource interface {
	edit(patch string)
	await(phase, reason string)
	awaitRunning()
	status() stoker.Progress
	grants() stoker.Grants
}

// serverKind makes the states of SparkConnect or SparkCluster.
type serverKind struct {
	create func(env *harness.Env, name string, patches ...string) serverResource
	// podSuffixes lead from the resource's name to those of the pods that make it ready, the leader first.
	podSuffixes []string
}

func (k serverKind) new(s *stage, patches ...string) serverResource {
	GinkgoHelper()
	patches = append(patches, `metadata: {labels: {team: ads}}`)
	if s.queue != "" {
		patches = append(patches, fmt.Sprintf(`metadata: {labels: {%s: %s}}`, kueueconstants.QueueLabel, s.queue))
	}
	return k.create(s.Env, s.name, patches...)
}

func (k serverKind) pods(s *stage) (names []string) {
	for _, suffix := range k.podSuffixes {
		names = append(names, s.name+suffix)
	}
	return names
}

func (k serverKind) running(s *stage, patches ...string) serverResource {
	GinkgoHelper()
	resource := k.new(s, patches...)
	s.Kubelet.Run(k.pods(s)...)
	resource.awaitRunning()
	return resource
}

func (k serverKind) stopping(s *stage, cause func(serverResource)) serverResource {
	GinkgoHelper()
	resource := k.running(s)
	cause(resource)
	s.Kubelet.WaitTerminating(k.pods(s)...)
	return resource
}

func (k serverKind) evicted(s *stage) serverResource {
	GinkgoHelper()
	queue := s.ownQueue()
	return k.stopping(s, func(serverResource) { queue.Submit("4", 100) })
}

func (k serverKind) states(own ...storedState) []storedState {
	suspend := func(resource serverResource) { resource.edit(`spec: {suspend: true}`) }
	return append(own, []storedState{
		{name: "pending", queuedOnly: true, reach: func(s *stage) {
			s.ownQueue().Occupy("4")
			k.new(s).await(stoker.PhaseQueued, stoker.ReasonWaitingForQuota)
		}},
		{name: "admitted", passing: true, reach: func(s *stage) { s.stallAfter(`"phase":"STARTING"`, func() { k.new(s) }) }},
		{name: "starting", reach: func(s *stage) {
			k.new(s)
			for _, pod := range k.pods(s) {
				s.Kubelet.Bind(pod)
			}
		}},
		{name: "running", reach: func(s *stage) { k.running(s) }},
		{name: "degraded", reach: func(s *stage) {
			resource := k.running(s)
			s.Kubelet.SetReady(k.pods(s)[0], false)
			Eventually(resource.status).Should(HaveField("Phase", stoker.PhaseDegraded))
		}},
		{name: "mistyped", goOn: validConf, reach: func(s *stage) {
			resource := k.running(s)
			resource.edit(invalidConf)
			resource.await(stoker.PhaseDegraded, stoker.ReasonInvalidSpec)
		}},
		{name: "evicted", queuedOnly: true, reach: func(s *stage) { k.evicted(s) }},
		{name: "yielded", queuedOnly: true, reach: func(s *stage) {
			resource := k.evicted(s)
			s.Kubelet.Finish(k.pods(s)...)
			resource.await(stoker.PhaseQueued, stoker.ReasonWaitingForQuota)
		}},
		{name: "restarting", reach: func(s *stage) {
			k.stopping(s, func(resource serverResource) {
				resource.edit(`metadata: {annotations: {` + stoker.RerunAnnotation + `: now}}`)
			})
		}},
		{name: "suspending", replacesWorkload: true, goOn: resumePatch, reach: func(s *stage) { k.stopping(s, suspend) }},
		{name: "suspended", goOn: resumePatch, reach: func(s *stage) {
			resource := k.stopping(s, suspend)
			s.Kubelet.Finish(k.pods(s)...)
			resource.await(stoker.PhaseSuspended, stoker.ReasonSuspended)
		}},
		{name: "failed", goOn: validConf, reach: func(s *stage) {
			k.new(s, invalidConf).await(stoker.PhaseFailed, stoker.ReasonInvalidSpec)
		}},
	}...)
}

var connectKind = serverKind{
	podSuffixes: []string{"-server"},
	create: func(env *harness.Env, name string, patches ...string) serverResource {
		return newConnect(env, name, patches...)
	},
}

var connectStates = connectKind.states(
	storedState{name: "elastic", queuedOnly: true, reach: func(s *stage) {
		s.ownQueue().Occupy("1")
		connect := connectKind.running(s, `spec: {executor: {instances: 3, minInstances: 1}}`)
		server := s.Driver(s.name + "-server")
		s.Kubelet.Run(server.AddExecutors(2)...)
		server.AddExecutors(1)
		Eventually(connect.grants).Should(Equal(stoker.Grants{Floor: 1, Burst: 1, Waiting: 1}))
	}},
	storedState{name: "backoff", passing: true, replacesWorkload: true, reach: func(s *stage) {
		connectKind.running(s)
		s.stallAfter(`"retryTime"`, func() { s.Kubelet.Exit(s.name+"-server", 1) })
	}},
)

var clusterKind = serverKind{
	podSuffixes: []string{"-master-0", "-worker-0"},
	create: func(env *harness.Env, name string, patches ...string) serverResource {
		return newCluster(env, name, patches...)
	},
}

var clusterStates = clusterKind.states(
	storedState{name: "elastic", queuedOnly: true, reach: func(s *stage) {
		s.ownQueue().Occupy("1")
		cluster := clusterKind.running(s, `spec: {clusterTolerations: {instanceConfig: {initWorkers: 1, minWorkers: 1, maxWorkers: 4}}}`)
		cluster.edit(`spec: {clusterTolerations: {instanceConfig: {initWorkers: 2}}}`)
		s.Kubelet.Run(s.name + "-worker-1")
		cluster.edit(`spec: {clusterTolerations: {instanceConfig: {initWorkers: 3}}}`)
		Eventually(cluster.grants).Should(Equal(stoker.Grants{Floor: 1, Burst: 1, Waiting: 1}))
	}},
	storedState{name: "updating", replacesPods: true, reach: func(s *stage) {
		cluster := clusterKind.running(s)
		cluster.edit(editedConf)
		s.Kubelet.WaitTerminating(s.name + "-master-0")
		Eventually(cluster.status).Should(HaveField("Phase", stoker.PhaseUpdating))
	}},
)

func (s *stage) schedule(expression string) *v1beta2.ScheduledSparkApplication {
	GinkgoHelper()
	schedule := newSchedule(s.name, expression)
	if s.queue == "" {
		schedule.Labels = nil
	}
	s.Add(schedule)
	return schedule
}

// tick has a schedule start a run, and runs it.
func (s *stage) tick(schedule *v1beta2.ScheduledSparkApplication, ago time.Duration) *harness.Application {
	GinkgoHelper()
	status := scheduleStatus(s.Env, s.name)
	last := status().LastRunName
	oweTick(s.Env, schedule, ago)
	Eventually(status).ShouldNot(HaveField("LastRunName", last))
	run := s.Application(status().LastRunName)
	run.Run(0)
	return run
}

// A schedule's runs share its state.
var scheduleStates = []storedState{
	{name: "active", outcomes: outcomes(succeeded), reach: func(s *stage) {
		schedule := s.schedule("@every 24h")
		s.Patch(schedule, `{"spec":{"successfulRunHistoryLimit":5}}`)
		s.tick(schedule, 2*time.Hour).Exit(0)
		s.tick(schedule, time.Hour)
		Eventually(scheduleStatus(s.Env, s.name)).Should(HaveField("PastSuccessfulRunNames", HaveLen(1)))
	}},
	{name: "suspended", goOn: resumePatch, reach: func(s *stage) {
		schedule := s.schedule("@every 24h")
		s.WaitEvent(schedule, v1beta2.EventScheduleAccepted)
		s.Patch(schedule, `{"spec":{"suspend":true}}`)
		s.WaitEvent(schedule, v1beta2.EventScheduleSuspended)
	}},
	{name: "invalid", goOn: `spec: {schedule: "@every 24h"}`, reach: func(s *stage) {
		s.WaitEvent(s.schedule("sometimes"), v1beta2.EventScheduleInvalid)
	}},
}

// eachStoredState calls visit for every state of every kind, with and without a queue, and gives it the resource's name.
func eachStoredState(visit func(name string, queued bool, state storedState)) {
	for _, kind := range []struct {
		name   string
		states []storedState
	}{{"schedule", scheduleStates}, {"app", applicationStates}, {"connect", connectStates}, {"cluster", clusterStates}} {
		for _, state := range kind.states {
			visit("queued-"+kind.name+"-"+state.name, true, state)
			if !state.queuedOnly {
				visit("plain-"+kind.name+"-"+state.name, false, state)
			}
		}
	}
}

func mergePatch(fields string) string { return string(yamlAsJSON("{" + fields + "}")) }
