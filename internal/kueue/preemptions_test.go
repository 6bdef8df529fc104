package kueue

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

func TestReadPreemptor(t *testing.T) {
	const start = "Preempted to accommodate a workload (UID: 0a-1b, JobUID: "
	for message, want := range map[string][2]string{
		start + "2c-3d) due to prioritization in the ClusterQueue; preemptor path: /ads; preemptee path: /ads":        {"2c-3d", "ads"},
		start + "2c-3d) due to reclamation within the cohort; preemptor path: /all/eu/ads; preemptee path: /all/bi":   {"2c-3d", "ads"},
		start + "UNKNOWN) due to prioritization in the ClusterQueue; preemptor path: UNKNOWN; preemptee path: /all/a": {},
		"Worded otherwise by a later Kueue": {},
	} {
		if job, queue := readPreemptor(message); [2]string{job, queue} != want {
			t.Errorf("%q gave %q and %q, want %q", message, job, queue, want)
		}
	}
}

func TestOnlyTheLatestPreemptorsAreListed(t *testing.T) {
	var tally stoker.BurstPreemptions
	for _, name := range strings.Fields("a b b c d e a f") {
		addPreemption(&tally, stoker.Preemptor{Name: name}, metav1.Now())
	}
	got := fmt.Sprint(tally.Count, ":")
	for _, preemptor := range tally.Preemptors {
		got += fmt.Sprint(" ", preemptor.Name, preemptor.Count)
	}
	if want := "8: f1 a2 e1 d1 c1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
