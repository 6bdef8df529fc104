package integration

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

// The API server limits the operator, so these counts are its throughput.
var _ = Describe("The requests of a launch", func() {
	var env *harness.Env
	BeforeEach(func() { env = harness.Start() })

	requestsSince := func(began time.Time, verb string) map[string]int {
		counts := map[string]int{}
		for _, request := range env.Proxy.Requests(harness.On(verb, "").Since(began)) {
			// Whether a write meets one of Kueue's is chance.
			if request.Resource != "" && request.Status != http.StatusConflict {
				counts[request.Verb+" "+request.Resource]++
			}
		}
		return counts
	}

	It("are one read and seven writes without a queue", func() {
		env.Proxy.WaitIdle()
		began := time.Now()
		app := env.Create(harness.App("pi"))
		app.WaitEvent(v1beta2.EventSubmitted)
		env.Proxy.WaitIdle()
		Expect(requestsSince(began, "read")).To(Equal(map[string]int{"get sparkapplications": 1}))
		Expect(requestsSince(began, "write")).To(Equal(map[string]int{
			"create configmaps": 1, "create services": 2, "create pods": 1, "update sparkapplications/status": 1, "create events": 2,
		}))
	})

	It("share one dry run without a queue, whatever their sizes", func() {
		began := time.Now()
		for _, memory := range []string{"1g", "2g", "3g"} {
			app := harness.App("pi-" + memory).With(func(spec *v1beta2.SparkApplicationSpec) { spec.Executor.Memory = &memory })
			env.Create(app).WaitDriver()
		}
		// An answer is reused for ten seconds.
		Expect(len(env.Proxy.Requests(dryRuns))).To(BeNumerically("<=", 1+time.Since(began)/(10*time.Second)))
	})

	It("are two Workload writes for a burst that starts, and two to hand it back", func() {
		autoKubelet(env)
		app := env.Create(harness.App("pi").Queued().Dynamic(1, 2))
		app.WaitState(v1beta2.StateRunning)
		Eventually(app.Workload).Should(HaveField("OwnerReferences", HaveLen(2)))
		app.Spark().AddExecutors(1)
		waitGrants(app, 1, 0, 0)
		executor := app.Spark().AddExecutors(1)[0]
		getBurst := burstOf(env, app, executor)
		Eventually(getBurst).Should(havePodsReady(metav1.ConditionTrue, kueue.WorkloadStarted))
		burst := getBurst()
		Expect(burst.OwnerReferences).To(HaveLen(2))
		env.Kubelet.Exit(executor, 0)
		Eventually(getBurst).Should(BeNil())
		env.Proxy.WaitIdle()
		var writes []string
		for _, request := range env.Proxy.Requests(harness.On("write", "")) {
			if request.Name == burst.Name && request.Status < http.StatusBadRequest {
				writes = append(writes, request.Verb+" "+request.Resource)
			}
		}
		Expect(writes).To(HaveExactElements("create workloads", "patch workloads/status", "delete workloads", "patch workloads"))
	})

	It("are four writes to queue it and show Kueue's reason", func() {
		env.Queue.Occupy("100")
		env.Proxy.WaitIdle()
		began := time.Now()
		app := env.Create(harness.App("pi").Queued())
		waitExplained(app)
		env.Proxy.WaitIdle()
		Expect(requestsSince(began, "write")).To(Equal(map[string]int{
			"create workloads": 1, "update sparkapplications/status": 1, "create events": 2,
		}))
		Expect(app.Status().Timeline).To(HaveExactElements(
			HaveField("Reason", v1beta2.EventAdded),
			And(HaveField("Reason", stoker.EventAdmissionPending), HaveField("Message", ContainSubstring("Kueue says"))),
		))
	})

	It("are one read and eight writes from admission on", func() {
		app, free := createPending(env, harness.App("pi"))
		env.Proxy.WaitIdle()
		began := time.Now()
		free()
		app.WaitEvent(v1beta2.EventSubmitted)
		Eventually(func() map[string]int { return requestsSince(began, "write") }).Should(HaveKey("patch workloads/status"))
		env.Proxy.WaitIdle()
		Expect(requestsSince(began, "read")).To(Equal(map[string]int{"get workloads": 1}))
		Expect(requestsSince(began, "write")).To(Equal(map[string]int{
			"create configmaps": 1, "create services": 2, "create pods": 1, "update sparkapplications/status": 1,
			"create events": 2, "patch workloads/status": 1,
		}))
	})
})
