//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

const drainKey = "spark.decommission.enabled"

// slow marks the specs that `make e2e` runs only when LABELS selects them.
var slow = Label("slow")

var _ = Describe("An executor that has to give its quota back", Label("drain"), func() {
	// Spark's own limit on the attempts of a stage is four.
	const preemptions = 5

	DescribeTable("drains, so that five preemptions in one stage rerun no map task", func(ctx SpecContext, image string) {
		job := startStages(ctx, func(app *v1beta2.SparkApplication) { app.Spec.Image = &image })
		for range preemptions {
			Expect(job.preempt(ctx, 1).ExitCode).To(BeZero())
		}
		result := job.finish(ctx)
		Expect(result.cachedOnBursts).To(BeNumerically(">", 0))
		Expect(result.moved).To(BeNumerically(">", preemptions))
		Expect(result.mapReruns).To(BeZero())
		Expect(result.cachedReruns).To(BeZero())
		Expect(job.status(job.app)(ctx)).To(HaveField("Kueue.BurstPreemptions", HaveValue(And(
			HaveField("Count", BeEquivalentTo(preemptions)), HaveField("Preemptors", ContainElement(HaveField("Name", job.rival.Name)))))))
	},
		Entry("on Spark 4.1", spark41),
		Entry("on Spark 3.5", spark35, slow),
	)

	It("loses its work with draining off, and still five preemptions do not fail the job", slow, func(ctx SpecContext) {
		job := startStages(ctx, func(app *v1beta2.SparkApplication) { app.Spec.SparkConf[drainKey] = "false" })
		for range preemptions {
			job.preempt(ctx, 1)
		}
		result := job.finish(ctx)
		Expect(result.moved).To(BeZero())
		Expect(result.mapReruns).To(BeNumerically(">", preemptions))
		Expect(result.cachedReruns).To(BeNumerically(">", 0))
		Expect(result.stageFailures).To(BeNumerically(">=", 4), "enough to fail the job under Spark's own limit")
	})

	DescribeTable("runs its own hooks, and drains", slow, func(ctx SpecContext, image string) {
		note := func(hook string) *corev1.LifecycleHandler {
			command := []string{"sh", "-c", "echo " + hook + " >>/dev/termination-log"}
			return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
		}
		job := startStages(ctx, func(app *v1beta2.SparkApplication) {
			app.Spec.Image = &image
			app.Spec.Executor.Lifecycle = &corev1.Lifecycle{PostStart: note("postStart"), PreStop: note("preStop")}
		})
		Expect(job.preempt(ctx, 1)).To(And(HaveField("ExitCode", BeZero()), HaveField("Message", "postStart\npreStop\n")))
		Expect(job.finish(ctx).mapReruns).To(BeZero())
	},
		Entry("on Spark 4.1", spark41),
		Entry("on Spark 3.5", spark35),
	)

	Context("and outlasts its grace period", slow, func() {
		const killed = 137
		stallAfter := func(app *v1beta2.SparkApplication, tasks int, graceSeconds int64) {
			app.Spec.Arguments = append(app.Spec.Arguments, "--stall-after", strconv.Itoa(tasks))
			app.Spec.Executor.TerminationGracePeriodSeconds = &graceSeconds
		}

		It("loses only the running task, if its blocks have moved", func(ctx SpecContext) {
			job := startStages(ctx, func(app *v1beta2.SparkApplication) { stallAfter(app, 4, 15) })
			Expect(job.preempt(ctx, 4).ExitCode).To(BeEquivalentTo(killed))
			result := job.finish(ctx)
			Expect(result.requeued).To(BeZero())
			Expect(result.mapReruns).To(BeZero())
		})

		// This is why Stoker's default for the key is longer than the grace period.
		It("has the stage's finished tasks queued again, if Spark's forceKillTimeout comes first", func(ctx SpecContext) {
			job := startStages(ctx, func(app *v1beta2.SparkApplication) {
				stallAfter(app, 4, 30)
				app.Spec.SparkConf["spark.executor.decommission.forceKillTimeout"] = "10s"
			})
			job.preempt(ctx, 4)
			result := job.finish(ctx)
			Expect(result.moved).To(Equal(result.finishedOnBursts))
			Expect(result.requeued).To(Equal(4))
		})

		It("loses only the blocks that have not moved", func(ctx SpecContext) {
			job := startStages(ctx, func(app *v1beta2.SparkApplication) {
				stallAfter(app, 24, 3)
				app.Spec.Arguments = append(app.Spec.Arguments, "--ballast", "32")
			})
			Expect(job.preempt(ctx, 24).ExitCode).To(BeEquivalentTo(killed))
			result := job.finish(ctx)
			Expect(result.mapReruns).To(Equal(result.finishedOnBursts - result.moved))
		})
	})

	It("drains and goes when it is idle and holds only shuffle data", slow, func(ctx SpecContext) {
		job := startStages(ctx, func(app *v1beta2.SparkApplication) {
			app.Spec.Arguments = []string{"--idle"}
			app.Spec.Executor.Instances, app.Spec.Executor.MinInstances = nil, nil
			app.Spec.DynamicAllocation = &v1beta2.DynamicAllocation{
				Enabled: true, MinExecutors: new(int32(1)), MaxExecutors: new(int32(2)), ShuffleTrackingTimeout: new(int64(5000)),
			}
			app.Spec.SparkConf["spark.dynamicAllocation.executorIdleTimeout"] = "5s"
		})
		job.awaitBurst(ctx, 1)
		job.releaseFloor(ctx)
		job.awaitWork(ctx, job.app)
		Eventually(ctx, job.workingExecutors(job.app)).Should(HaveLen(1))
		job.letFinish(ctx, job.app)
		result := job.result(ctx)
		Expect(result.moved).To(BeNumerically(">", 0))
		Expect(result.mapReruns).To(BeZero())
	})
})

// stagesJob runs stages.py in a queue that has room for its driver, one executor on the floor and one burst.
type stagesJob struct {
	*tenant
	app *v1beta2.SparkApplication
	// rival has the burst's quota since the latest preemption.
	rival *v1beta2.SparkApplication
	// preempted are the IDs of the executors that have been.
	preempted []string
}

func startStages(ctx context.Context, change func(*v1beta2.SparkApplication)) *stagesJob {
	GinkgoHelper()
	app := pythonApp("stages", "stages.py")
	app.Spec.SparkConf["spark.locality.wait"] = "0"
	executor := &app.Spec.Executor
	executor.Instances, executor.MinInstances = new(int32(2)), new(int32(1))
	executor.Env = []corev1.EnvVar{{Name: "GRANT", ValueFrom: &corev1.EnvVarSource{
		FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['" + stoker.GrantLabel + "']"},
	}}}
	change(app)
	job := &stagesJob{tenant: newTenant(ctx, "300m"), app: app}
	job.create(ctx, app)
	return job
}

func (j *stagesJob) driverLog(ctx context.Context) (string, error) {
	if _, err := j.status(j.app)(ctx); err != nil {
		return "", err
	}
	return j.logs(driverName(j.app), driverContainer)(ctx)
}

// finishedTasks counts the tasks that an executor has finished in the stages that match.
func finishedTasks(log, stages, executorID string) int {
	return len(regexp.MustCompile(`Finished task \S+ in stage `+stages+`\.\d+ .*\(executor `+executorID+`\)`).FindAllString(log, -1))
}

// executorOn returns the job's latest executor with that grant, or nil.
func (j *stagesJob) executorOn(grant string) (latest *corev1.Pod) {
	for _, pod := range j.history.pods(j.app, stoker.RoleExecutor) {
		if pod.Labels[stoker.GrantLabel] == grant {
			latest = pod
		}
	}
	return latest
}

// awaitBurst waits for a live executor on burst quota that has finished this many tasks of stage 1.
func (j *stagesJob) awaitBurst(ctx context.Context, tasks int) (burst *corev1.Pod) {
	GinkgoHelper()
	Eventually(ctx, func(ctx context.Context) (int, error) {
		log, err := j.driverLog(ctx)
		if burst = j.executorOn(stoker.GrantBurst); burst == nil || burst.DeletionTimestamp != nil {
			return 0, err
		}
		return finishedTasks(log, "1", burst.Labels[stoker.ExecutorIDLabel]), err
	}).Should(BeNumerically(">=", tasks))
	return burst
}

// preempt has another job take the burst's quota once it has finished this many tasks, and returns how its executor ended.
func (j *stagesJob) preempt(ctx context.Context, tasks int) *corev1.ContainerStateTerminated {
	GinkgoHelper()
	if j.rival != nil {
		Expect(k8s.Delete(ctx, j.rival)).To(Succeed())
	}
	burst := j.awaitBurst(ctx, tasks)
	j.preempted = append(j.preempted, burst.Labels[stoker.ExecutorIDLabel])

	started := time.Now()
	j.rival = stuckApp(fmt.Sprint("rival-", len(j.preempted)))
	j.rival.Spec.Driver.KubernetesMaster, j.rival.Spec.Executor.Instances = new("local[1]"), nil
	j.create(ctx, j.rival)
	Eventually(ctx, j.events(j.rival, stoker.EventAdmitted)).Should(HaveLen(1))

	ended := j.executorOn(stoker.GrantBurst).Status.ContainerStatuses[0].State.Terminated
	Expect(ended).NotTo(BeNil(), "how %s ended", burst.Name)
	By(fmt.Sprintf("%s exited with %d, and its rival waited %s", burst.Name, ended.ExitCode, time.Since(started).Round(time.Second)))
	return ended
}

func (j *stagesJob) releaseFloor(ctx context.Context) {
	GinkgoHelper()
	j.kubectl(ctx, "exec", j.executorOn(stoker.GrantBase).Name, "--", "touch", "/tmp/finish")
}

// stagesResult has what the job counted itself, and what its driver logged.
type stagesResult struct {
	mapReruns, cachedReruns, cachedOnBursts int
	// finishedOnBursts are the map tasks of the preempted executors, and moved those whose output went to another executor.
	finishedOnBursts, moved int
	// requeued are finished tasks that Spark put back into a running stage. A new attempt of the stage can spare them.
	requeued      int
	stageFailures int
}

// finish lets the executor of the floor do the rest.
func (j *stagesJob) finish(ctx context.Context) stagesResult {
	GinkgoHelper()
	j.releaseFloor(ctx)
	return j.result(ctx)
}

var movedOutput = regexp.MustCompile(`Updating map output for \d+ `)

func (j *stagesJob) result(ctx context.Context) stagesResult {
	GinkgoHelper()
	report := j.awaitReport(ctx, j.app)
	Expect(report).To(HaveKeyWithValue("answer", sumOfSquares))
	Expect(j.status(j.app)(ctx)).To(And(HaveField("ExecutorFailures", BeZero()), HaveField("Attempts", HaveLen(1))))
	count := func(key string) int {
		value, err := strconv.Atoi(report[key])
		Expect(err).NotTo(HaveOccurred())
		return value
	}
	log, err := j.driverLog(ctx)
	Expect(err).NotTo(HaveOccurred())
	result := stagesResult{
		mapReruns: count("map-reruns"), cachedReruns: count("cached-reruns"), cachedOnBursts: count("cached-on-bursts"),
		moved:         sets.New(movedOutput.FindAllString(log, -1)...).Len(),
		requeued:      strings.Count(log, "Resubmitted ShuffleMapTask"),
		stageFailures: strings.Count(log, "as failed due to a fetch failure"),
	}
	for _, id := range j.preempted {
		result.finishedOnBursts += finishedTasks(log, "[01]", id)
	}
	AddReportEntry("Result", fmt.Sprintf("%+v", result))
	return result
}
