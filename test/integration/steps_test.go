package integration

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

// promptly bounds what a watch or a first retry must bring about, with room for a busy machine.
const promptly = 10 * time.Second

var (
	statusWrites = harness.On("write", "sparkapplications/status")
	podCreates   = harness.On("create", "pods").Real()
)

// outcomesOf returns a getter of how an application's attempts ended.
func outcomesOf(app *harness.Application) func() []v1beta2.Outcome {
	return func() []v1beta2.Outcome {
		var outcomes []v1beta2.Outcome
		for _, attempt := range app.Status().Attempts {
			outcomes = append(outcomes, attempt.Outcome)
		}
		return outcomes
	}
}

// createPending creates a two-CPU application behind a Workload that fills the queue, and waits
// until it shows Kueue's explanation.
func createPending(env *harness.Env, b *harness.AppBuilder) (app *harness.Application, free func()) {
	GinkgoHelper()
	free = env.Queue.Occupy("100")
	app = env.Create(b.Queued())
	waitExplained(app)
	return app, free
}

func waitExplained(app *harness.Application) {
	GinkgoHelper()
	Eventually(app.Condition).WithArguments(stoker.ConditionAdmitted).
		Should(HaveField("Message", ContainSubstring("insufficient unused quota")))
}

// crashOnState kills the operator once it has saved a state, which it would otherwise leave at once.
func crashOnState(env *harness.Env, state v1beta2.ApplicationStateType, cause func()) {
	GinkgoHelper()
	crash := env.Proxy.Inject(harness.Fault{When: statusWrites.Containing(fmt.Sprintf(`"state":%q`, state)), Every: 1, Kill: true})
	defer crash.Remove()
	cause()
	Eventually(env.Operator.Running).Should(BeFalse(), "the operator never saved %s", state)
}

// pinPod keeps a pod in the API, as another controller's finalizer can.
func pinPod(env *harness.Env, pod *corev1.Pod) (unpin func()) {
	GinkgoHelper()
	const finalizer = "example.com/pin"
	env.Update(pod, func() { controllerutil.AddFinalizer(pod, finalizer) })
	return func() {
		GinkgoHelper()
		env.Update(pod, func() { controllerutil.RemoveFinalizer(pod, finalizer) })
	}
}

// firstSeen returns when the journal first saw a change that matches.
func firstSeen(env *harness.Env, matches func(harness.Change) bool) time.Time {
	GinkgoHelper()
	changes := env.Journal.Changes()
	i := slices.IndexFunc(changes, matches)
	Expect(i).To(BeNumerically(">=", 0), "no such change")
	return changes[i].Seen
}

func podCreatedAt(env *harness.Env, pod *corev1.Pod) time.Time {
	GinkgoHelper()
	return firstSeen(env, func(c harness.Change) bool { return c.Object.GetUID() == pod.UID })
}

func namesOfServices(env *harness.Env) func() []string {
	return func() []string {
		var services corev1.ServiceList
		env.List(&services)
		var names []string
		for _, service := range services.Items {
			names = append(names, service.Name)
		}
		return names
	}
}
