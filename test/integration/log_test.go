package integration

import (
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

// loggedAbout returns the log's lines about a resource, each as its message, the state that it enters if any, and its reason.
func loggedAbout(env *harness.Env, name string) []string {
	var lines []string
	for line := range strings.Lines(env.Operator.Log()) {
		var entry struct{ Msg, Name, To, Reason string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Name == name && entry.Reason != "" {
			lines = append(lines, strings.TrimSpace(entry.Msg+" "+entry.To)+": "+entry.Reason)
		}
	}
	return lines
}

var _ = DescribeTable("The log of a job that is suspended", func(level string, expected OmegaMatcher) {
	env := harness.Start("--zap-log-level="+level, "--zap-encoder=json")
	app := env.Create(harness.App("pi").Queued().Instances(1))
	executors := app.Run(1)
	app.Suspend()
	env.Kubelet.WaitTerminating(executors[0], app.DriverName)
	env.Kubelet.Finish(executors[0], app.DriverName)
	app.WaitState(v1beta2.StateSuspended)
	Eventually(loggedAbout).WithArguments(env, app.Name).Should(expected)
},
	Entry("is empty by default", "info", BeEmpty()),
	Entry("leaves executors out at the level debug", "debug", And(
		ContainElement("Transition Suspended: HoldIncomplete"), Not(ContainElement(HavePrefix("Lifted"))))),
	Entry("has every step and its reason at level 2", "2", ContainElements(
		"Created a Workload: Starting", HavePrefix("Created a pod: "), HavePrefix("Transition Active: "),
		HavePrefix("Lifted a pod's gate: Admitted on Workload"), "Transition Suspending: SuspendAsked",
		"Deleted a pod: HoldIncomplete", "Deleted a Workload: HoldIncomplete", "Transition Suspended: HoldIncomplete")),
)
