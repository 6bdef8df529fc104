package simulation

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

func (w *world) userMoves() []move {
	moves := []move{
		{weight: 4, what: "some seconds pass", do: func() { w.now = w.now.Add(15 * time.Second) }},
		{weight: 1, what: "some minutes pass", do: func() { w.now = w.now.Add(3 * time.Minute) }},
	}
	if w.refusePods {
		moves = append(moves, move{weight: 20, what: "pods are accepted again", do: func() { w.refusePods = false }})
	} else {
		moves = append(moves, move{weight: 1, what: "pods are refused", do: func() { w.refusePods = true }})
	}
	for _, name := range []string{"pi", "etl"} {
		app, exists := w.objects[appKind][name].(*v1beta2.SparkApplication)
		if !exists {
			moves = append(moves, move{weight: 30, what: "user creates " + name, do: func() { w.create(w.newApp(name)) }})
			continue
		}
		user := func(weight int, what string, change func(*v1beta2.SparkApplication)) {
			moves = append(moves, move{weight: weight, what: "user " + what + " " + name, do: func() { edit(w.store, app, change) }})
		}
		if ptr.Deref(app.Spec.Suspend, false) {
			user(15, "resumes", func(app *v1beta2.SparkApplication) { app.Spec.Suspend, app.Generation = new(false), app.Generation+1 })
		} else {
			user(4, "suspends", func(app *v1beta2.SparkApplication) { app.Spec.Suspend, app.Generation = new(true), app.Generation+1 })
		}
		// Few drivers run for long here, so a pause needs a likelier move.
		if app.Status.Phase == stoker.PhaseRunning && app.Spec.SuspendPolicy == stoker.SuspendKeepDriver && !*app.Spec.Suspend {
			user(20, "pauses", func(app *v1beta2.SparkApplication) { app.Spec.Suspend, app.Generation = new(true), app.Generation+1 })
		}
		user(1, "changes the policy of", func(app *v1beta2.SparkApplication) {
			app.Spec.SuspendPolicy, app.Generation = w.suspendPolicy(), app.Generation+1
		})
		restless := 1
		if app.Status.AppState.State.Terminal() {
			restless = 5
		}
		user(2*restless, "edits", func(app *v1beta2.SparkApplication) {
			app.Generation++
			app.Spec.Arguments = []string{fmt.Sprint(w.version)}
			app.Spec.Executor.Memory = new(pick(w, []string{"1g", "1g", "1g", "2g", "2g", "2g", "lots"}))
		})
		user(restless, "reruns", func(app *v1beta2.SparkApplication) {
			metav1.SetMetaDataAnnotation(&app.ObjectMeta, stoker.RerunAnnotation, fmt.Sprint(w.version))
		})
		user(2, "scales", func(app *v1beta2.SparkApplication) {
			app.Spec.Executor.MaxRunning, app.Generation = pick(w, []*int32{nil, nil, new(int32(1)), new(int32(2))}), app.Generation+1
		})
		user(2, "relabels", func(app *v1beta2.SparkApplication) { app.Labels = w.queueLabel() })
		moves = append(moves, move{weight: restless, what: "user deletes " + name, do: func() { w.delete(app, false) }})
	}
	return moves
}

func (w *world) queueLabel() map[string]string {
	if queue := pick(w, []string{"a", "a", "a", "b", ""}); queue != "" {
		return map[string]string{jobconstants.QueueLabel: queue}
	}
	return nil
}

func (w *world) newApp(name string) *v1beta2.SparkApplication {
	app := &v1beta2.SparkApplication{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: w.queueLabel()},
		Spec: v1beta2.SparkApplicationSpec{
			Type: v1beta2.SparkApplicationTypePython, Image: new("spark"), MainApplicationFile: new("local:///job.py"),
			Suspend: new(w.chance(0.15)), SuspendPolicy: w.suspendPolicy(),
			RestartPolicy: v1beta2.RestartPolicy{
				Type: pick(w, []v1beta2.RestartPolicyType{
					v1beta2.RestartPolicyNever, v1beta2.RestartPolicyOnFailure, v1beta2.RestartPolicyAlways,
				}),
				OnFailureRetries: new(int32(2)), OnSubmissionFailureRetries: new(int32(2)),
			},
		},
	}
	app.Spec.Executor.Instances = new(int32(1 + w.random.IntN(2)))
	if w.chance(0.1) {
		app.Spec.TimeToLiveSeconds = new(int64(20))
	}
	return app
}
