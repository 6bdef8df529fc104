//go:build chaos

package chaos

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

var (
	applications = flag.Int("applications", 500, "how many applications to run")
	limit        = flag.Duration("limit", 25*time.Minute, "how long they may take")
)

const tick = 500 * time.Millisecond

func TestChaos(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(tick)
	log.SetLogger(logr.Discard())
	RunSpecs(t, "Chaos")
}

var _ = It("keeps its promises while everything around it fails", func(ctx context.Context) {
	cluster := harness.PrivateCluster(controlplane.Options{WithoutKueue: true})
	server, err := cluster.Plane.StartReplica(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Stop)
	cluster.Config, cluster.Plane.Kubeconfig = server.Config, server.Kubeconfig
	Expect(cluster.Plane.StartKueue(ctx)).To(Succeed())

	env := cluster.New()
	tenants := newTenants(env, *applications)
	admin, schedule := newAdmin(env), addSchedule(env)
	DeferCleanup(env.Kubelet.AutoRun())
	DeferCleanup(env.Kubelet.AutoFinish())
	replicas := startReplicas(env)
	faults := startFaults(ctx, env, server)

	started := time.Now()
	for report := started; ; time.Sleep(tick) {
		replicas.tend()
		admin.play()
		if len(tenants.jobs) >= *applications && !ptr.Deref(schedule.Spec.Suspend, false) {
			env.Patch(schedule, `{"spec":{"suspend":true}}`)
			Expect(env.Get(schedule.Name, schedule)).To(BeTrue())
		}
		left := tenants.play()
		if left == 0 {
			break
		}
		if time.Since(report) > 20*time.Second {
			report = time.Now()
			GinkgoWriter.Printf("%4.0f s: %d applications to go, %d leaders killed\n", time.Since(started).Seconds(), left, replicas.kills)
		}
		Expect(time.Since(started)).To(BeNumerically("<", *limit), "%d applications have not ended", left)
	}
	replicas.calm = true
	faults.stop()

	By("freeing all quota and every finalizer")
	Eventually(func() []string { replicas.tend(); return leaks(env) }).Should(BeEmpty())

	By("recording every outcome, and reporting each step once")
	drivers := map[types.UID]int{}
	created := harness.Created[*corev1.Pod](env.Journal, map[string]string{stoker.RoleLabel: stoker.RoleDriver})
	for _, driver := range created {
		drivers[types.UID(driver.Labels[stoker.OwnerUIDLabel])]++
	}
	Eventually(func() []string { replicas.tend(); return tenants.misreported(drivers) }).Should(BeEmpty())
	Expect(env.BrokenPromises()).To(BeEmpty())

	By("queueing by the policy, running each tick once, and counting usage once")
	Expect(unqueued(created)).To(BeEmpty())
	var runs int
	Eventually(func() (wrong []string) { replicas.tend(); wrong, runs = misfired(env, schedule); return wrong }).Should(BeEmpty())
	Expect(runs).To(BeNumerically(">", 1))
	wrongUsage, counted := tenants.miscounted()
	Expect(wrongUsage).To(BeEmpty())
	Expect(counted).To(BeNumerically(">", 0.9), "much of the quota that was held is in no usage")

	Expect(replicas.kills).To(BeNumerically(">", 1))
	faults.expectAllStruck()
	floors := harness.Created[*kueue.Workload](env.Journal, map[string]string{stoker.GrantLabel: stoker.GrantFloor})
	Expect(floors).NotTo(BeEmpty(), "no job came back from a pause")
	AddReportEntry("Result", fmt.Sprintf(
		"%d applications, %d scheduled runs and %d drivers in %s; %.1f%% of usage counted; %d policy edits; %d leaders killed; %s",
		*applications, runs, len(created), time.Since(started).Round(time.Second), 100*counted, admin.edits, replicas.kills, faults))
})

func leaks(env *harness.Env) []string {
	var found []string
	for _, pod := range env.Pods() {
		if len(pod.Finalizers) > 0 || !harness.Stopped(&pod) {
			found = append(found, "pod "+pod.Name)
		}
	}
	for _, workload := range env.Workloads() {
		if len(workload.Finalizers) > 0 || harness.HoldsQuota(&workload) {
			found = append(found, "Workload "+workload.Name)
		}
	}
	return found
}

// timesIn counts how often an application has entered one of the phases.
func (t *tenants) timesIn(name string, phases ...string) int {
	return len(slices.DeleteFunc(t.env.Application(name).Phases(), func(phase string) bool { return !slices.Contains(phases, phase) }))
}

// misreported compares status and events with what the stand-ins did.
func (t *tenants) misreported(drivers map[types.UID]int) []string {
	var events corev1.EventList
	t.env.List(&events)
	counts := map[string]int{}
	for _, event := range events.Items {
		counts[string(event.InvolvedObject.UID)+event.Reason]++
	}
	var wrong []string
	for _, app := range t.list() {
		job := t.job(app.Name)
		state, final := v1beta2.StateCompleted, v1beta2.EventCompleted
		if job.fate == failsForGood {
			state, final = v1beta2.StateFailed, v1beta2.EventFailed
		}
		if app.Status.AppState.State != state || job.exits != job.fate.exits() {
			wrong = append(wrong,
				fmt.Sprintf("%s is %s after %d exits, not %s after %d", app.Name, app.Status.Phase, job.exits, state, job.fate.exits()))
		}
		holds := job.holds
		if job.fate == isPaused {
			// A preemption turns a pause into a suspension, which is a second hold.
			holds = t.timesIn(app.Name, stoker.PhasePaused, stoker.PhaseSuspended)
		}
		for reason, want := range map[string]int{
			v1beta2.EventAdded: 1, final: 1, v1beta2.EventSubmitted: drivers[app.UID], stoker.EventSuspendHeld: holds,
		} {
			if got := counts[string(app.UID)+reason]; got != want {
				wrong = append(wrong, fmt.Sprintf("%s has %d %s events, not %d", app.Name, got, reason, want))
			}
		}
	}
	return wrong
}
