package cli

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

func TestUsageReport(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	job := func(namespace, name string, used *stoker.Usage) resource {
		app := &v1beta2.SparkApplication{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		app.Status.Phase, app.Status.Usage, app.Status.Kueue = stoker.PhaseRunning, used, &stoker.KueueStatus{LocalQueue: "spark"}
		return resourceOf(applicationKind(), app)
	}
	hour := stoker.ResourceSeconds{CPUSeconds: 3600}
	jobs := []resource{
		job("ads", "1e5", &stoker.Usage{ResourceSeconds: hour, Floor: hour, Preempted: hour, Time: metav1.NewTime(now)}),
		job("ml", "running", &stoker.Usage{
			Time: metav1.NewTime(now.Add(-time.Hour)), HeldByBursts: corev1.ResourceList{corev1.ResourceCPU: apiresource.MustParse("3")},
		}),
		job("ml", "unqueued", nil),
	}
	text := &page{}
	usageOf(jobs, byNamespace, now).write(text)
	g.Expect(text.text.String()).To(And(
		MatchRegexp(`(?m)^ml +1 +█{18}░{6} +3\.00 +0 +3\.00 +0 `), MatchRegexp(`(?m)^Total +2 +4\.00 +1\.00 +3\.00 +1\.00 `),
		ContainSubstring("Deleted jobs are left out"), ContainSubstring("without a queue: 1 job")))

	var csv strings.Builder
	g.Expect(usageOf(jobs, byJob, now).writeCSV(&csv)).To(Succeed())
	g.Expect(strings.Split(csv.String(), "\n")).To(HaveExactElements(HavePrefix("namespace,queue,job,jobs,cpu_seconds,"),
		"ml,spark,running,1,10800,0,0,0,0,0,10800,0,0,0,0,0", "ads,spark,'1e5,1,3600,0,0,3600,0,0,0,0,0,3600,0,0", ""))
}

func TestNamesStayTextInASpreadsheet(t *testing.T) {
	for name, quoted := range map[string]bool{
		"etl": false, "connect/sql": false, "marketing-eu": false, "": false,
		"=1+1": true, "+1": true, "-1": true, "@a": true, "\t=1": true, "007": true, "2026-01-31": true, "true": true, "sep-2": true,
	} {
		if got := textCell(name); (got == "'"+name) != quoted {
			t.Errorf("%q became %q", name, got)
		}
	}
}
