//go:build chaos

package chaos

import (
	"encoding/json"
	"fmt"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/spark"
	"github.com/stoker-operator/stoker/test/harness"
)

const (
	queue = "shared"
	// inFlight applications compete for the quota of 20, so that most of them wait.
	inFlight = 60
	runTime  = 3 * time.Second
)

// fate is what becomes of an application. One in ten has each.
type fate int

const (
	failsOnce fate = iota
	failsForGood
	isSuspended
	isDeleted
	preempts
	bursts
	isPaused
	// isScaled bursts, and is then held to one executor.
	isScaled
	// hasNoLabel is queued by the policy.
	hasNoLabel
	succeeds
)

// exits is how often its driver ends by itself.
func (f fate) exits() int {
	if f == failsOnce {
		return 2
	}
	return 1
}

type job struct {
	fate              fate
	exits, holds      int
	suspended, scaled bool
}

// tenants plays the users, and Spark in the drivers. While Kueue is down its webhooks refuse pods, so
// what fails is left for the next tick.
type tenants struct {
	env    *harness.Env
	total  int
	urgent string
	// jobs are those that users have submitted, and runs those of the schedule.
	jobs, runs map[string]*job
	started    map[types.UID]time.Time
}

func newTenants(env *harness.Env, total int) *tenants {
	env.CreateQueue(harness.NewQueue(queue).Quota("40", "1Ti").Preempting())
	return &tenants{
		env: env, total: total, urgent: env.CreatePriority("urgent", 100), started: map[types.UID]time.Time{},
		jobs: map[string]*job{}, runs: map[string]*job{},
	}
}

func (t *tenants) job(name string) *job {
	if !isScheduledRun(name) {
		return t.jobs[name]
	}
	if t.runs[name] == nil {
		t.runs[name] = &job{fate: succeeds}
	}
	return t.runs[name]
}

func (t *tenants) list() []v1beta2.SparkApplication {
	var apps v1beta2.SparkApplicationList
	t.env.List(&apps)
	return apps.Items
}

// play moves everything on by one tick, and returns how many applications have yet to end.
func (t *tenants) play() int {
	unfinished := 0
	for _, app := range t.list() {
		job, state := t.job(app.Name), app.Status.AppState.State
		if !state.Terminal() {
			unfinished++
		}
		held := state == v1beta2.StateSuspended || app.Status.Phase == stoker.PhasePaused
		if held && job.suspended && t.suspend(app.Name, false) {
			job.suspended = false
		}
	}
	for _, driver := range t.env.Pods(client.MatchingLabels{stoker.RoleLabel: stoker.RoleDriver},
		client.MatchingFields{"status.phase": string(corev1.PodRunning)}) {
		if driver.DeletionTimestamp == nil {
			t.drive(&driver)
		}
	}
	for unfinished < inFlight && len(t.jobs) < t.total && t.submit() {
		unfinished++
	}
	return unfinished + t.total - len(t.jobs)
}

func (t *tenants) submit() bool {
	name, fate := fmt.Sprintf("job-%d", len(t.jobs)), fate(len(t.jobs)%10)
	builder := harness.App(name).Instances(1)
	if fate != hasNoLabel {
		builder.Queue(queue)
	}
	switch fate {
	case failsOnce:
		builder.Retries(1, 1)
	case preempts:
		builder.Priority(t.urgent)
	}
	app := builder.Obj()
	app.Namespace = t.env.Namespace
	if fate == isPaused {
		app.Spec.SuspendPolicy = stoker.SuspendKeepDriver
	}
	if t.env.Client.Create(t.env.Ctx, app) != nil {
		return false
	}
	t.jobs[name] = &job{fate: fate}
	return true
}

func (t *tenants) app(name string) *v1beta2.SparkApplication {
	return &v1beta2.SparkApplication{ObjectMeta: metav1.ObjectMeta{Namespace: t.env.Namespace, Name: name}}
}

func (t *tenants) suspend(name string, suspend bool) bool {
	return t.patch(name, fmt.Sprintf(`{"spec":{"suspend":%t}}`, suspend))
}

func (t *tenants) patch(name, patch string) bool {
	return t.env.Client.Patch(t.env.Ctx, t.app(name), client.RawPatch(types.MergePatchType, []byte(patch))) == nil
}

// replacementRuns makes the executor that follows a pause, and reports whether it has started.
func (t *tenants) replacementRuns(driver *corev1.Pod) bool {
	const id = 2
	var pod corev1.Pod
	if !t.env.Get(executorName(driver, id), &pod) {
		t.addExecutor(driver, id)
	}
	return pod.Status.Phase == corev1.PodRunning
}

func executorName(driver *corev1.Pod, id int) string {
	return fmt.Sprintf("%s-%.8s-exec-%d", driver.Labels[stoker.AppNameLabel], driver.UID, id)
}

func (t *tenants) drive(driver *corev1.Pod) {
	name := driver.Labels[stoker.AppNameLabel]
	job := t.job(name)
	since, started := t.started[driver.UID]
	switch {
	case !started:
		if t.addExecutor(driver, 1) && (job.fate != bursts && job.fate != isScaled || t.addExecutor(driver, 2)) {
			t.started[driver.UID] = time.Now()
		}
	case time.Since(since) < runTime || job.suspended:
	case job.fate == isDeleted:
		Expect(client.IgnoreNotFound(t.env.Client.Delete(t.env.Ctx, t.app(name)))).To(Succeed())
	case (job.fate == isSuspended || job.fate == isPaused) && job.holds == 0:
		if job.suspended = t.suspend(name, true); job.suspended {
			job.holds++
		}
	case job.fate == isPaused && !t.replacementRuns(driver):
	case job.fate == isScaled && !job.scaled:
		job.scaled, t.started[driver.UID] = t.patch(name, `{"spec":{"executor":{"maxRunning":1}}}`), time.Now()
	default:
		exit := &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: metav1.Now()}
		driver.Status.Phase = corev1.PodSucceeded
		if job.fate == failsForGood || (job.fate == failsOnce && job.exits == 0) {
			driver.Status.Phase, exit.ExitCode, exit.Reason = corev1.PodFailed, 1, "Error"
		}
		driver.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: exit}
		// The version makes sure that the pod has not been deleted since it was listed.
		if t.env.Client.Status().Update(t.env.Ctx, driver) == nil {
			job.exits++
		}
	}
}

func (t *tenants) addExecutor(driver *corev1.Pod, id int) bool {
	var conf corev1.ConfigMap
	for _, volume := range driver.Spec.Volumes {
		if volume.ConfigMap != nil && !t.env.Get(volume.ConfigMap.Name, &conf) {
			return false
		}
	}
	pod := &corev1.Pod{}
	Expect(json.Unmarshal([]byte(conf.Data[spark.ExecutorTemplateKey]), pod)).To(Succeed())
	pod.Namespace, pod.Name = driver.Namespace, executorName(driver, id)
	pod.Labels = labels.Merge(pod.Labels, labels.Set{stoker.RoleLabel: stoker.RoleExecutor})
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(driver, corev1.SchemeGroupVersion.WithKind("Pod"))}
	pod.Spec.RestartPolicy, pod.Spec.Containers[0].Image = corev1.RestartPolicyNever, driver.Spec.Containers[0].Image
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")},
	}
	return client.IgnoreAlreadyExists(t.env.Client.Create(t.env.Ctx, pod)) == nil
}
