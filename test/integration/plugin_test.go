package integration

import (
	"encoding/json"
	"net/http"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/cli"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

func submitted(env *harness.Env, call *pluginCall, name string) *harness.Application {
	GinkgoHelper()
	Eventually(call.err).Should(gbytes.Say("created +" + name))
	return env.Application(name)
}

var _ = Describe("kubectl stoker", func() {
	It("runs a job through the queue, a preemption, a retry and a suspension, and prints each line once", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		queue := env.CreateQueue(harness.NewQueue("small").Quota("2", "1Ti").Preempting())
		node, editor := newLogNode(env), pluginTenant(env, "editor")
		free := queue.Occupy("2")
		script := &corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Name: "script"},
		}
		job := manifestOf(harness.App("pi").Queue("small").Retries(1, 1))
		Expect(pluginTenant(env, "editor", "configmaps").cannot("run -f -", script, job)).
			To(ContainSubstring(`cannot patch resource "configmaps"`))

		run := editor.start("run -f -", job)
		app := submitted(env, run, "pi")
		Eventually(run.err).Should(gbytes.Say("QUEUED .*insufficient unused quota"))
		// Its short timeout breaks the watches and the log streams again and again.
		logs := pluginTenant(env, "viewer").start("logs -f pi --request-timeout=2s")
		both := func(line string) {
			GinkgoHelper()
			Eventually(run.out).Should(gbytes.Say(line))
			Eventually(logs.out).Should(gbytes.Say(line))
		}
		free()
		node.run(app, "first", "same", "same")
		both("same\nsame\n")
		node.cut()
		node.print("same", "after the cut")
		both("after the cut")

		By("being preempted")
		urgent := queue.Submit("2", 100)
		Eventually(run.err).Should(gbytes.Say("EVICTED"))
		Eventually(app.Driver).Should(BeNil())
		node.cut()
		env.Delete(urgent)

		By("failing once")
		node.run(app, "second")
		both("second")
		node.exit(app, 1)

		By("being suspended")
		node.run(app, "third")
		both("third")
		Expect(editor.succeeds("suspend pi --wait")).To(Equal("pi suspended\n"))
		Expect(app.State()).To(Equal(v1beta2.StateSuspended))
		node.cut()
		Eventually(run.err).Should(gbytes.Say("SUSPENDED"))
		Expect(editor.succeeds("resume pi")).To(Equal("pi resumed\n"))

		node.run(app, "fourth")
		node.exit(app, 0, "Pi is roughly 3.14")
		const whole = "first\nsame\nsame\nsame\nafter the cut\nsecond\nthird\nfourth\nPi is roughly 3.14\n"
		out, progress := run.wait(cli.ExitOK)
		Expect(out).To(Equal(whole))
		Expect(progress).To(MatchRegexp(`COMPLETED .*\n$`))
		out, _ = logs.wait(cli.ExitOK)
		Expect(out).To(Equal(whole))
		Expect(editor.succeeds("logs pi --tail 1")).To(Equal("Pi is roughly 3.14\n"))
		Expect(editor.succeeds("status pi")).
			To(MatchRegexp(`(?s)is COMPLETED.*Attempts.*0 +Preempted.*1 +Error.*2 +Suspended.*3 +Succeeded.*Timeline`))
	})

	It("exits with the result of this run, never of the last one", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		node, admin, job := newLogNode(env), pluginAdmin(env), manifestOf(harness.App("pi"))
		script := &corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Name: "script"},
		}

		By("refusing a misspelt field before anything is made")
		var misspelt unstructured.Unstructured
		encoded, err := json.Marshal(job)
		Expect(err).NotTo(HaveOccurred())
		Expect(misspelt.UnmarshalJSON(encoded)).To(Succeed())
		Expect(unstructured.SetNestedField(misspelt.Object, "2g", "spec", "driver", "memroy")).To(Succeed())
		_, refusal := admin.start("run -f -", script, &misspelt).wait(cli.ExitFailed)
		Expect(refusal).To(ContainSubstring(`unknown field "spec.driver.memroy"`))
		Expect(env.Get("script", &corev1.ConfigMap{})).To(BeFalse())

		run := admin.start("run -f -", script, job)
		app := submitted(env, run, "pi")
		Expect(env.Get("script", &corev1.ConfigMap{})).To(BeTrue())
		waiting := admin.start("logs pi")
		node.run(app, "broken")
		out, _ := waiting.wait(cli.ExitOK)
		Expect(out).To(Equal("broken\n"))
		node.exit(app, 3)
		out, progress := run.wait(cli.ExitFailed)
		Expect(out).To(Equal("broken\n"))
		Expect(progress).To(MatchRegexp(`FAILED .*3.*\nerror: pi failed`))

		By("running the same file again, and leaving the job alone on Ctrl-C")
		run = admin.start("run -f -", job)
		node.run(app, "mended")
		Eventually(run.out).Should(gbytes.Say("mended"))
		run.interrupt()
		out, progress = run.wait(cli.ExitInterrupted)
		Expect(out).To(Equal("mended\n"))
		Expect(progress).To(ContainSubstring("pi goes on"))

		By("following the running job without the right to read its log")
		blind := pluginTenant(env, "editor", "pods", "pods/log")
		Expect(blind.cannot("logs pi")).To(ContainSubstring("get on pods/log"))
		Expect(blind.succeeds("status pi")).To(And(ContainSubstring("is RUNNING"), ContainSubstring("Its pods are not shown")))
		run = blind.start("run -f -", job)
		Eventually(run.err).Should(gbytes.Say("following(?s:.*)The log is not shown"))
		node.exit(app, 0)
		run.wait(cli.ExitOK)
		Expect(app.Drivers()).To(HaveLen(2))

		By("rerunning it, and noticing its deletion")
		Expect(admin.succeeds("suspend pi")).To(ContainSubstring("has finished"))
		Expect(admin.succeeds("rerun pi --wait")).To(Equal("pi will run again\n"))
		app.WaitDriver()
		Expect(admin.cannot("logs pi --timeout 200ms")).To(ContainSubstring("gave up waiting"))
		logs := admin.start("logs -f pi")
		Eventually(logs.err).Should(gbytes.Say("SUBMITTED"))
		app.Delete()
		_, progress = logs.wait(cli.ExitTrouble)
		Expect(progress).To(ContainSubstring("pi was deleted"))
	})

	It("makes the namespace that a file brings, and says when it loses the cluster", func() {
		env := harness.New()
		namespace := &corev1.Namespace{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: env.Unique("own")},
		}
		script := &corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Name: "script"},
		}
		DeferCleanup(func() { Expect(env.Client.Delete(env.Ctx, namespace)).To(Succeed()) })
		run := pluginAdmin(env).start("run -f - -n "+namespace.Name, script, manifestOf(harness.App("pi")), namespace)
		Eventually(run.err).Should(gbytes.Say("applied +namespace(?s:.*)applied +configmap(?s:.*)created +pi"))
		run.interrupt()
		run.wait(cli.ExitInterrupted)

		env.Operator.Start()
		env.Create(harness.App("lost").Queue("typo"))
		logs := pluginUser{env, env.Operator.Kubeconfig()}.start("logs -f lost")
		Eventually(logs.err).Should(gbytes.Say("QUEUED"))
		env.Operator.Kill()
		env.Proxy.Fail(harness.On("list", ""), http.StatusServiceUnavailable)
		env.Proxy.CutWatches()
		Eventually(logs.err).Should(gbytes.Say("What is shown may be out of date"))
		logs.interrupt()
		logs.wait(cli.ExitInterrupted)
	})

	It("shows a queue in Kueue's order, and tells a tenant what it cannot see", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		env.Queue.SetCPU("4")
		admin, viewer := pluginAdmin(env), pluginTenant(env, "viewer")
		etl := env.Create(harness.App("etl").Queued().Dynamic(1, 8))
		etl.Run(1)
		etl.Spark().AddExecutors(3)
		Eventually(etl.Status).Should(HaveField("Kueue.Grants", HaveValue(Equal(stoker.Grants{Floor: 1, Burst: 2, Waiting: 1}))))
		report := env.Create(harness.App("report").Queued())
		waitExplained(report)
		urgent := env.Create(harness.App("urgent").Queued().Priority(env.CreatePriority("high", 100)))
		waitExplained(urgent)
		env.Create(harness.App("lost").Queue("typo")).WaitReason(stoker.ConditionAdmitted, stoker.ReasonLocalQueueNotFound)

		line := MatchRegexp(
			`(?s)Running.*etl +0 +2 cpu.*etl \(\+2 pods\) +burst +2 cpu.*Waiting.*1 +urgent +100.*2 +report +0.*3 +etl \(\+1 pod\)`)
		Eventually(admin.succeeds).WithArguments("queue").
			Should(And(line, MatchRegexp(`cpu +█+ +4 of 4`), Not(ContainSubstring("You may"))))
		Eventually(viewer.succeeds).WithArguments("queue main").Should(And(line, MatchRegexp(`cpu +4 in use`),
			ContainSubstring("You may not read ClusterQueues"), ContainSubstring("You may see only the namespace "+env.Namespace)))
		Expect(viewer.cannot("queue -A")).To(ContainSubstring("leave out -A"))
		Expect(viewer.cannot("queue typo")).To(ContainSubstring(`no queue "typo"`))
		Expect(viewer.cannot("suspend etl")).To(ContainSubstring("forbidden"))
		Expect(viewer.succeeds("status report")).
			To(And(ContainSubstring("is QUEUED (WaitingForQuota)"), ContainSubstring("number 2 of this namespace's 3 in line")))
		Expect(viewer.succeeds("status etl")).
			To(And(ContainSubstring("1 on reserved quota, 2 bursting, 1 waiting"), MatchRegexp(`executor +WaitingForQuota`)))
		Expect(viewer.succeeds("status lost")).To(ContainSubstring("LocalQueueNotFound"))
		Expect(viewer.succeeds("TAB status re")).To(Equal("report\tQUEUED\n:4\n"))

		var data struct {
			Queues []struct{ Waiting []struct{ Name string } }
		}
		Expect(json.Unmarshal([]byte(admin.succeeds("queue -A main -o json")), &data)).To(Succeed())
		Expect(data.Queues).To(ContainElement(HaveField("Waiting",
			HaveExactElements(HaveField("Name", "urgent"), HaveField("Name", "report"), HaveField("Name", "etl")))))

		By("admitting the first in line first")
		env.Queue.SetCPU("6")
		urgent.WaitDriver()
		Expect(report.Driver()).To(BeNil())
	})

	It("suspends and resumes every kind, by name or by selector, any number of times", func() {
		env := harness.Start()
		env.Kubelet.AutoFinish()
		editor := pluginTenant(env, "editor")
		ours, theirs := env.Create(harness.App("ours").Label("team", "ads")), env.Create(harness.App("theirs"))
		schedule := newSchedule("nightly", "@every 1h")
		env.Add(schedule)
		for _, example := range []string{"connect.yaml", "cluster.yaml"} {
			content, err := os.ReadFile(controlplane.RepoPath("examples", example))
			Expect(err).NotTo(HaveOccurred())
			object := &unstructured.Unstructured{}
			Expect(yaml.Unmarshal(content, object)).To(Succeed())
			object.SetName("shared")
			object.SetLabels(schedule.Labels)
			env.Add(object)
		}
		Expect(editor.succeeds("TAB suspend --kind schedule ni")).To(HavePrefix("nightly"))
		Expect(editor.cannot("status nightly")).To(ContainSubstring("did you mean schedule/nightly?"))
		Expect(editor.cannot("logs schedule/nightly")).To(ContainSubstring("has not started a run yet"))
		oweTick(env, schedule, time.Second)
		Eventually(editor.succeeds).WithArguments("status scheduledsparkapp/nightly").
			Should(MatchRegexp(`(?s)is SCHEDULED.*Next run.*Runs.*nightly-\d+ +SUBMITTED`))

		Expect(editor.succeeds("suspend -l team=ads --wait")).To(Equal("ours suspended\n"))
		generation := ours.Get().Generation
		Expect(editor.succeeds("suspend -l team=ads")).To(Equal("ours is already suspended\n"))
		Expect(ours.Get().Generation).To(Equal(generation))
		Expect(theirs.Get().Spec.Suspend).To(BeNil())
		Expect(editor.cannot("logs ours")).To(ContainSubstring("ours is SUSPENDED"))

		editor.succeeds("suspend schedule/nightly connect/shared cluster/shared --wait")
		for _, name := range []string{"schedule/nightly", "connect/shared", "cluster/shared"} {
			Expect(editor.succeeds("status -o yaml " + name)).To(ContainSubstring("\nphase: SUSPENDED\n"))
		}
		Expect(editor.cannot("rerun schedule/nightly")).To(ContainSubstring("rerun one of its runs"))

		out, complaint := editor.start("resume absent ours theirs schedule/nightly connect/shared cluster/shared --wait").
			wait(cli.ExitTrouble)
		Expect(out).
			To(Equal("ours resumed\ntheirs is not suspended\nschedule/nightly resumed\nconnect/shared resumed\ncluster/shared resumed\n"))
		Expect(complaint).To(ContainSubstring(`no SparkApplication "absent"`))
		Eventually(editor.succeeds).WithArguments("status connect/shared").
			Should(And(MatchRegexp(`Address +sc://shared-server`), MatchRegexp(`shared-server +connect-server`)))
		Eventually(editor.succeeds).WithArguments("status cluster/shared").Should(MatchRegexp(`Address +spark://`))
	})
})
