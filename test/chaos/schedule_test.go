//go:build chaos

package chaos

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/harness"
)

const scheduleName = "often"

// addSchedule creates a schedule that keeps no run, so that only its status remembers a tick. The policy queues its runs.
func addSchedule(env *harness.Env) *v1beta2.ScheduledSparkApplication {
	schedule := &v1beta2.ScheduledSparkApplication{
		ObjectMeta: metav1.ObjectMeta{Name: scheduleName},
		Spec: v1beta2.ScheduledSparkApplicationSpec{
			Schedule: "@every 30s", ConcurrencyPolicy: v1beta2.ConcurrencyAllow, SuccessfulRunHistoryLimit: new(int32(0)),
			Template: harness.App(scheduleName).Instances(1).Obj().Spec,
		},
	}
	env.Add(schedule)
	return schedule
}

func isScheduledRun(name string) bool { return strings.HasPrefix(name, scheduleName+"-") }

// misfired returns what is wrong with a schedule that has come to rest, and how many runs it made.
func misfired(env *harness.Env, schedule *v1beta2.ScheduledSparkApplication) (wrong []string, runs int) {
	created := map[string]int{}
	for _, change := range env.Journal.Changes() {
		name := change.Object.GetName()
		if change.Type == watch.Added && metav1.IsControlledBy(change.Object, schedule) {
			if created[name]++; created[name] > 1 {
				wrong = append(wrong, name+" was created twice")
			}
		}
	}
	if reported := len(env.Events(schedule, v1beta2.EventRunCreated)); reported != len(created) {
		wrong = append(wrong, fmt.Sprintf("%d RunCreated events for %d runs", reported, len(created)))
	}
	var left v1beta2.SparkApplicationList
	env.List(&left)
	for i := range left.Items {
		if run := &left.Items[i]; isScheduledRun(run.Name) {
			wrong = append(wrong, fmt.Sprintf("%s is kept as %s", run.Name, run.Status.Phase))
		}
	}
	return wrong, len(created)
}
