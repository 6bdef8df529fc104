//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

var _ = Describe("A job with dynamic allocation", Label("elastic"), func() {
	const (
		maxExecutors = 4
		// The quota has room for the driver, one executor on the floor and two bursts: one short of the maximum.
		quota, bursts = "400m", 2
		// This adds a second driver and its floor.
		quotaForTwo = "600m"
		// Left to itself, Spark gives up when this many executors have failed.
		sparkFailureLimit = 2 * maxExecutors
	)

	It("grows into idle quota, shares it, hands it back again and again, and keeps its driver", func(ctx SpecContext) {
		t := newTenant(ctx, quota)
		app := heldApp("elastic")
		app.Spec.Executor.Instances = nil
		app.Spec.DynamicAllocation = &v1beta2.DynamicAllocation{
			Enabled: true, MinExecutors: new(int32(1)), MaxExecutors: new(int32(maxExecutors)),
		}
		// Only an executor that does not drain can look to Spark like one that failed.
		app.Spec.SparkConf[drainKey] = "false"
		// The pod outlives its Spark container, so its quota must be held for longer, and Spark may see an exit code.
		app.Spec.Executor.Sidecars = []corev1.Container{sidecar("trap 'sleep 3; exit' TERM; sleep infinity & wait")}

		awaitExecutors := func(burst int) {
			GinkgoHelper()
			Eventually(ctx, t.status(app)).Should(HaveField("Kueue.Grants", HaveValue(And(
				HaveField("Floor", BeEquivalentTo(1)), HaveField("Burst", BeEquivalentTo(burst)),
				HaveField("Waiting", BeNumerically(">", 0))))))
			Eventually(ctx, t.workingExecutors(app)).Should(HaveLen(1 + burst))
		}

		By("growing to the quota and no further")
		t.create(ctx, app)
		t.awaitWork(ctx, app)
		awaitExecutors(bursts)
		Consistently(ctx, t.workingExecutors(app)).Should(HaveLen(1 + bursts))

		By("giving up its bursts, and nothing else, to a second job")
		second := heldApp("second")
		second.Spec.Executor.Instances, second.Spec.Executor.MinInstances = new(int32(maxExecutors)), new(int32(1))
		second.Spec.Executor.MaxRunning = new(int32(1))
		t.create(ctx, second)
		t.awaitWork(ctx, second)
		awaitExecutors(0)

		By("taking new quota while the second job is held to one executor, and evening out once it is not")
		t.setCPUQuota(ctx, quotaForTwo)
		awaitExecutors(bursts)
		Expect(k8s.Patch(ctx, second,
			client.RawPatch(types.MergePatchType, []byte(`{"spec":{"executor":{"maxRunning":null}}}`)))).To(Succeed())
		Eventually(ctx, t.workingExecutors(second)).Should(HaveLen(2))
		awaitExecutors(1)
		even, err := t.workingExecutors(app)(ctx)
		Expect(err).NotTo(HaveOccurred())
		Consistently(ctx, t.workingExecutors(app)).Should(ConsistOf(even))
		Expect(t.history.pods(second, stoker.RoleDriver)).To(HaveLen(1))
		t.setCPUQuota(ctx, quota)
		t.letFinish(ctx, second)
		Expect(t.awaitReport(ctx, second)).To(HaveKeyWithValue("answer", sumOfSquares))

		for lost := bursts; lost <= sparkFailureLimit; lost += bursts {
			By(fmt.Sprintf("growing back after %d losses, and being preempted again", lost))
			awaitExecutors(bursts)
			rival := stuckApp(fmt.Sprint("rival-", lost))
			t.create(ctx, rival)
			Eventually(ctx, t.events(rival, stoker.EventAdmitted)).Should(HaveLen(1))
			awaitExecutors(0)
			Expect(k8s.Delete(ctx, rival)).To(Succeed())
		}

		By("finishing with the right answer")
		t.letFinish(ctx, app)
		Expect(t.awaitReport(ctx, app)).To(HaveKeyWithValue("answer", sumOfSquares))
		t.expectQuotaFree(ctx)

		log, err := t.logs(driverName(app), driverContainer)(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(len(executorLoss.FindAllString(log, -1))).To(BeNumerically(">", sparkFailureLimit), "losses that Spark saw")
		Expect(t.history.pods(app, stoker.RoleDriver)).To(HaveLen(1))
		Expect(t.history.pods(app, stoker.RoleExecutor)).
			To(ContainElement(HaveField("Labels", HaveKeyWithValue(stoker.GrantLabel, stoker.GrantBase)), new(*corev1.Pod)),
				"exactly one executor ever ran on the floor")
		Expect(t.status(app)(ctx)).To(And(
			HaveField("Kueue.Evictions", BeZero()),
			HaveField("ExecutorFailures", BeZero()),
			HaveField("Attempts", ConsistOf(HaveField("Outcome", v1beta2.OutcomeSucceeded)))))
	})
})

// What Spark's driver logs when an executor that had joined it is gone.
var executorLoss = regexp.MustCompile(`Lost executor \d+ on`)

// workingExecutors reads the names of the executor pods that run, are not being stopped, and have joined their driver.
func (t *tenant) workingExecutors(app *v1beta2.SparkApplication) func(context.Context) ([]string, error) {
	return func(ctx context.Context) ([]string, error) {
		pods, err := t.podsOf(app)(ctx)
		if err != nil {
			return nil, err
		}
		log, err := t.logs(driverName(app), driverContainer)(ctx)
		var names []string
		for _, pod := range pods {
			joined := regexp.MustCompile(`Registered executor .* with ID ` + pod.Labels[stoker.ExecutorIDLabel] + `,`)
			if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && joined.MatchString(log) {
				names = append(names, pod.Name)
			}
		}
		return names, err
	}
}
