//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
)

var _ = Describe("The Helm release", Label("chart"), Serial, func() {
	It("is upgraded, loses its leader and is uninstalled while jobs run and wait", func(ctx SpecContext) {
		chart := os.Getenv("STOKER_E2E_CHART")
		Expect(chart).To(BeARegularFile(), "STOKER_E2E_CHART must name the packaged chart")
		values := filepath.Join(GinkgoT().TempDir(), "values.yaml")
		Expect(os.WriteFile(values, []byte(operator.helm(ctx, "get", "values", operator.release, "--output", "yaml")), 0o600)).To(Succeed())
		install := func(ctx context.Context, flags ...string) {
			operator.helm(ctx, append([]string{"upgrade", "--install", operator.release, chart, "--values", values}, flags...)...)
			operator.awaitRollout(ctx)
		}
		DeferCleanup(func(ctx SpecContext) { install(ctx) })

		t := newTenant(ctx, "200m")
		running, waiting, last := heldApp("running"), heldApp("waiting"), heldApp("last")
		t.create(ctx, running)
		t.awaitWork(ctx, running)
		t.create(ctx, waiting)
		Eventually(ctx, t.events(waiting, stoker.EventAdmissionPending)).
			Should(ConsistOf(HaveField("Message", ContainSubstring("insufficient"))))
		eventsBefore := t.eventCounts(ctx, running, waiting)

		By("replacing both replicas in an upgrade")
		old := operatorPodNames(ctx)
		Expect(old).To(HaveLen(2))
		install(ctx, "--set", "controller.workers=7")
		Eventually(ctx, operatorPodNames).Should(And(HaveLen(2), Not(ContainElement(BeElementOf(old)))))
		upgraded := operatorPodNames(ctx)
		Eventually(ctx, operator.leader).Should(BeElementOf(upgraded))
		t.expectOperatorAnswers(ctx, "after-upgrade")

		By("deleting the leader with no grace")
		leader, err := operator.leader(ctx)
		Expect(err).NotTo(HaveOccurred())
		leaderPod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: operator.deployment.Namespace, Name: leader}}
		Expect(k8s.Delete(ctx, leaderPod, client.GracePeriodSeconds(0))).To(Succeed())
		Eventually(ctx, operator.leader).ShouldNot(BeElementOf(leader, ""))
		t.expectOperatorAnswers(ctx, "after-failover")

		By("having restarted no pod and repeated no event")
		Consistently(ctx, func() []string { return t.eventCounts(ctx, running, waiting) }).Should(Equal(eventsBefore))
		t.letFinish(ctx, running)
		Expect(t.awaitReport(ctx, running)).To(HaveKeyWithValue("answer", sumOfSquares))
		Expect(t.history.pods(running, stoker.RoleDriver)).To(HaveLen(1))
		Expect(t.history.pods(running, stoker.RoleExecutor)).To(HaveLen(1))
		t.awaitWork(ctx, waiting)

		By("uninstalling, which leaves the jobs and no finalizer")
		t.create(ctx, last)
		Eventually(ctx, t.status(last)).Should(HaveField("Reason", stoker.ReasonWaitingForQuota))
		Expect(t.pod(driverName(waiting))(ctx)).To(HaveField("Finalizers", ContainElement(stoker.OutcomeFinalizer)))
		operator.helm(ctx, "uninstall", operator.release)
		Expect(operatorPodNames(ctx)).To(BeEmpty())
		Expect(t.podsOf(waiting)(ctx)).To(And(HaveLen(2), HaveEach(And(
			HaveField("Status.Phase", corev1.PodRunning), HaveField("Finalizers", BeEmpty())))))
		t.awaitPhase(ctx, last, stoker.PhaseQueued)

		By("deleting the jobs with no operator to help")
		// With the operator gone nothing keeps a Workload until its pods have stopped, so the pods go first.
		Expect(k8s.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(t.namespace))).To(Succeed())
		Eventually(ctx, t.podsOf(waiting)).Should(BeEmpty())
		t.kubectl(ctx, "delete", "sparkapplications", "--all")
		Eventually(ctx, t.workloads).Should(BeEmpty())
		t.expectQuotaFree(ctx)
	})
})

func operatorPodNames(ctx context.Context) []string {
	GinkgoHelper()
	pods, err := operator.pods(ctx)
	Expect(err).NotTo(HaveOccurred())
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

// expectOperatorAnswers shows that a leader is at work, and so has seen the older applications too.
func (t *tenant) expectOperatorAnswers(ctx context.Context, name string) {
	GinkgoHelper()
	probe := heldApp(name)
	probe.Spec.Suspend = new(true)
	t.create(ctx, probe)
	t.awaitPhase(ctx, probe, stoker.PhaseSuspended)
}

// eventCounts lists the owners' events by name, reason and count.
func (t *tenant) eventCounts(ctx context.Context, owners ...client.Object) []string {
	GinkgoHelper()
	var counts []string
	for _, owner := range owners {
		events, err := t.events(owner)(ctx)
		Expect(err).NotTo(HaveOccurred())
		for _, event := range events {
			counts = append(counts, fmt.Sprintf("%s %s x%d", event.Name, event.Reason, event.Count))
		}
	}
	slices.Sort(counts)
	return counts
}
