package cli

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
)

func TestCommandLines(t *testing.T) {
	pi := example(t, "pi.yaml")
	for _, c := range []struct {
		words, stdin string
		code         int
		says         string
	}{
		{"version", "", ExitOK, "kubectl stoker "},
		{"version -o json", "", ExitOK, `"goVersion"`},
		{"version -o wide", "", ExitTrouble, "must be json or yaml"},
		{"completion bash", "", ExitOK, "__complete"},
		{"__complete su", "", ExitOK, "suspend\t"},
		{"stauts", "", ExitTrouble, "status"},
		{"status", "", ExitTrouble, "See 'kubectl stoker status --help'"},
		{"status pi", "", ExitTrouble, "no cluster is configured"},
		{"suspend", "", ExitTrouble, "give one of"},
		{"suspend pi --all", "", ExitTrouble, "give one of"},
		{"resume --all -l a=b", "", ExitTrouble, "give one of"},
		{"scale pi", "", ExitTrouble, "--executors N, or --no-limit"},
		{"scale pi --executors 2 --no-limit", "", ExitTrouble, "--executors N, or --no-limit"},
		{"scale pi --executors 0", "", ExitTrouble, "must be at least 1"},
		{"scale pi --executors 3000000000", "", ExitTrouble, "out of range"},
		{"render", "", ExitTrouble, "name a file with -f"},
		{"render job.yaml", "", ExitTrouble, "name a file with -f"},
		{"render -f absent.yaml", "", ExitTrouble, "absent.yaml: no such file"},
		{"render -f -", "", ExitFailed, "found no SparkApplication"},
		{"run -f -", pi + "---\n" + pi, ExitTrouble, "exactly one SparkApplication, and found 2"},
		{"run -f -", example(t, "nightly.yaml"), ExitTrouble, "create it with kubectl apply"},
	} {
		t.Run(c.words, func(t *testing.T) {
			g := NewWithT(t)
			code, out, complaint := execute(t, c.stdin, strings.Fields(c.words)...)
			if g.Expect(code).To(Equal(c.code), complaint); code != ExitOK {
				g.Expect(out).To(BeEmpty())
				out = complaint
			}
			g.Expect(out).To(ContainSubstring(c.says))
		})
	}
}

func TestTargets(t *testing.T) {
	for arg, want := range map[string]string{
		"pi": "pi", "sparkapp/pi": "pi", "SparkApplications.sparkoperator.k8s.io/pi": "pi", "schedules": "schedules",
		"scheduledsparkapplication/a": "schedule/a", "sparkconn/a": "connect/a", "sparkclusters/a": "cluster/a",
		"pod/pi": `unknown kind "pod"`, "app/": "not a valid name", "app/a/b": "not a valid name",
	} {
		got, err := parseTarget(arg, applicationKind())
		if err == nil && got.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, %v; want %s", arg, got, err, want)
		}
	}
}

func TestLogStreamsAreJoinedWithoutLossOrRepeat(t *testing.T) {
	stamped := strings.NewReplacer("@", "2026-01-01T00:00:0", "|", "Z ")
	for name, c := range map[string]struct {
		// A stream that ends in ! breaks there.
		streams []string
		want    string
	}{
		"one stream":              {[]string{"@1.1|a b\n@1.2|\n@2.1|c\n"}, "a b\n\nc\n"},
		"resumed within a second": {[]string{"@1.1|a\n@2.1|b\n", "@2.1|b\n@2.2|b\n@3.1|c\n"}, "a\nb\nb\nc\n"},
		"lines of one instant":    {[]string{"@1.1|a\n@1.1|b\n", "@1.1|a\n@1.1|b\n@1.1|c\n"}, "a\nb\nc\n"},
		"resumed twice":           {[]string{"@1.1|a\n", "@1.1|a\n!", "@1.1|a\n@1.2|b\n"}, "a\nb\n"},
		"replayed from the start": {[]string{"@1.1|a\n@2.1|b\n", "@1.1|a\n@2.1|b\n@3.1|c\n"}, "a\nb\nc\n"},
		"broken within a line":    {[]string{"@1.1|a\n@1.2|lo!", "@1.1|a\n@1.2|long\n"}, "a\nlong\n"},
		"two pipes out of order":  {[]string{"@2.1|a\n@1.9|b\n"}, "a\nb\n"},
		"no newline at the end":   {[]string{"@1.1|a", "@1.1|a"}, "a\n"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var out strings.Builder
			printer := &logPrinter{out: &out}
			for _, text := range c.streams {
				text, breaks := strings.CutSuffix(stamped.Replace(text), "!")
				if breaks {
					g.Expect(printer.copy(io.MultiReader(strings.NewReader(text), iotest.ErrReader(errors.New("reset"))))).
						To(MatchError("reset"))
				} else {
					g.Expect(printer.copy(strings.NewReader(text))).To(Succeed())
				}
			}
			g.Expect(printer.flush()).To(Succeed())
			g.Expect(out.String()).To(Equal(c.want))
		})
	}
}

func TestTheLineFollowsKueuesRules(t *testing.T) {
	g := NewWithT(t)
	minute := func(n int) metav1.Time { return metav1.NewTime(time.Unix(int64(60*n), 0)) }
	workload := func(name string, priority int32, created int, conditions ...metav1.Condition) *kueueapi.Workload {
		return &kueueapi.Workload{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: minute(created)},
			Spec:       kueueapi.WorkloadSpec{Priority: &priority}, Status: kueueapi.WorkloadStatus{Conditions: conditions},
		}
	}
	evicted := func(reason string) metav1.Condition {
		return metav1.Condition{Type: kueueapi.WorkloadEvicted, Status: metav1.ConditionTrue, Reason: reason, LastTransitionTime: minute(9)}
	}
	inactive := workload("inactive", 500, 0)
	inactive.Spec.Active = new(false)
	running, waiting := sortEntries([]*kueueapi.Workload{
		inactive, workload("late", 0, 5), workload("timed-out", 0, 1, evicted(kueueapi.WorkloadEvictedByPodsReadyTimeout)),
		workload("preempted", 0, 2, evicted(kueueapi.WorkloadEvictedByPreemption)), workload("urgent", 10, 8),
		workload("checked", 0, 3, metav1.Condition{Type: kueueapi.WorkloadQuotaReserved, Status: metav1.ConditionTrue}),
	})
	g.Expect(running).To(ConsistOf(HaveField("Remark", "waits for admission checks")))
	in := func(name string, position int) OmegaMatcher {
		return And(HaveField("Workload", name), HaveField("Position", position))
	}
	g.Expect(waiting).To(HaveExactElements(in("urgent", 1), in("preempted", 2), in("late", 3), in("timed-out", 4), in("inactive", 0)))
}

func TestAmountsAndBars(t *testing.T) {
	g, q := NewWithT(t), apiresource.MustParse
	g.Expect(amounts(corev1.ResourceList{"nvidia.com/gpu": q("2"), "memory": q("4224Mi"), "cpu": q("2500m")})).
		To(Equal("2.5 cpu, 4.1Gi memory, 2 nvidia.com/gpu"))
	for _, c := range []struct {
		used, total string
		filled      int
	}{{"0", "0", 0}, {"0", "8", 0}, {"1m", "800", 1}, {"4", "8", 12}, {"7999m", "8", 23}, {"8", "8", 24}, {"1", "0", 24}} {
		g.Expect(strings.Count(bar(q(c.used), q(c.total)), "█")).To(Equal(c.filled), "%v", c)
	}
}

func TestTablesWrapAndCannotSteerTheTerminal(t *testing.T) {
	p := &page{width: 42}
	p.table("  ", [][]string{{"a", "", "one two three four five six seven eight nine"}, {"long", "", "\x1b[2J"}})
	NewWithT(t).Expect(p.text.String()).To(Equal("  a     one two three four five six seven\n        eight nine\n  long  \\u001b[2J\n"))
}

func TestProgressSaysNothingTwice(t *testing.T) {
	var out strings.Builder
	p := &progress{to: &out}
	show := func(phase, message string, steps ...stoker.Step) {
		ready := metav1.Condition{Type: stoker.ConditionReady, Message: message}
		p.show(resource{Progress: stoker.Progress{Phase: phase, Conditions: []metav1.Condition{ready}, Timeline: steps}})
	}
	evicted := stoker.Step{Sequence: 1, Type: corev1.EventTypeWarning, Reason: stoker.EventEvicted, Message: "Preempted."}
	show("QUEUED", "Waiting.")
	show("QUEUED", "Waiting. No quota.")
	show("QUEUED", "Waiting. No quota.")
	show("QUEUED", "Preempted.", evicted)
	show("SUCCEEDING", "Done.", evicted)
	show("COMPLETED", "Done.", evicted)
	NewWithT(t).Expect(out.String()).To(MatchRegexp(
		`^\S+ +QUEUED +Waiting.\n\S+ +QUEUED +No quota.\n\S+ +EVICTED +Preempted.\n\S+ +COMPLETED +Done.\n$`))
}
