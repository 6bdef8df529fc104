package simulation

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/test/model"
)

const (
	serverName  = "sql"
	editedKey   = "spark.example.edit"
	invalidSize = "lots"
)

// serverRecipe stands for all that replaces a server.
func serverRecipe(connect *v1alpha1.SparkConnect) string {
	return connect.Spec.SparkConf[editedKey] + "/" + connect.Annotations[stoker.RerunAnnotation]
}

func suspendField(resource client.Object) **bool {
	if connect, is := resource.(*v1alpha1.SparkConnect); is {
		return &connect.Spec.Suspend
	}
	return &resource.(*apachev1.SparkCluster).Spec.Suspend
}

func runsOf(resource client.Object) stoker.Runs {
	if connect, is := resource.(*v1alpha1.SparkConnect); is {
		return connect.Status.Runs
	}
	return resource.(*apachev1.SparkCluster).Status.Runs
}

func (w *world) newServer() client.Object {
	meta, suspend := metav1.ObjectMeta{Namespace: namespace, Name: serverName, Labels: w.queueLabel()}, new(w.chance(0.15))
	if w.serverKind == connectKind {
		connect := &v1alpha1.SparkConnect{ObjectMeta: meta}
		connect.Spec.Image, connect.Spec.Suspend, connect.Spec.Executor.Instances = new("spark"), suspend, new(int32(1))
		connect.Spec.SuspendPolicy = w.suspendPolicy()
		return connect
	}
	cluster := &apachev1.SparkCluster{ObjectMeta: meta}
	cluster.Spec.RuntimeVersions.SparkVersion, cluster.Spec.Suspend = "4.1.2", suspend
	workers := &cluster.Spec.ClusterTolerations.InstanceConfig
	workers.MinWorkers, workers.InitWorkers, workers.MaxWorkers = 1, 2, maxWorkers
	return cluster
}

// serverMoves are those of the user of a SparkConnect or a SparkCluster.
func (w *world) serverMoves() []move {
	resource := w.objects[w.serverKind][serverName]
	if resource == nil {
		return []move{{weight: 20, what: "user creates " + w.serverKind + " " + serverName, do: func() { w.create(w.newServer()) }}}
	}
	moves := []move{{weight: 1, what: "user deletes " + serverName, do: func() { w.delete(resource, false) }}}
	user := func(weight int, what string, generations int64, change func(client.Object)) {
		moves = append(moves, move{weight: weight, what: "user " + what + " " + serverName, do: func() {
			edit(w.store, resource, func(r client.Object) { change(r); r.SetGeneration(r.GetGeneration() + generations) })
		}})
	}
	if ptr.Deref(*suspendField(resource), false) {
		user(15, "resumes", 1, func(r client.Object) { *suspendField(r) = new(false) })
	} else {
		user(3, "suspends", 1, func(r client.Object) { *suspendField(r) = new(true) })
	}
	if w.serverKind == connectKind {
		user(1, "changes the policy of", 1, func(r client.Object) { r.(*v1alpha1.SparkConnect).Spec.SuspendPolicy = w.suspendPolicy() })
	}
	user(4, "edits", 1, func(r client.Object) {
		conf := map[string]string{editedKey: fmt.Sprint(w.version)}
		switch r := r.(type) {
		case *v1alpha1.SparkConnect:
			r.Spec.SparkConf, r.Spec.Executor.Memory = conf, new(pick(w, []string{"1g", "1g", "1g", "2g", "2g", invalidSize}))
		case *apachev1.SparkCluster:
			r.Spec.SparkConf, r.Spec.ClusterTolerations.InstanceConfig.MinWorkers = conf, pick(w, []int32{1, 1, 1, 2})
		}
	})
	user(2, "reruns", 0, func(r client.Object) {
		r.SetAnnotations(labels.Merge(r.GetAnnotations(), labels.Set{stoker.RerunAnnotation: fmt.Sprint(w.version)}))
	})
	user(2, "relabels", 0, func(r client.Object) { r.SetLabels(w.queueLabel()) })
	return moves
}

func (w *world) checkServer(before, after client.Object) {
	if !w.byOperator {
		return
	}
	if after == nil || before.GetGeneration() != after.GetGeneration() || len(after.GetFinalizers()) > 0 {
		w.fail(4, "the operator changed more of %s than its status", serverName)
	}
	w.checkFailedRuns(before, after)
	ledger, from, to := w.ledger(after.GetUID()), progressOf(before).Phase, progressOf(after).Phase
	w.reached.Insert("phase " + to)
	switch {
	case from == to:
	case to == stoker.PhaseSuspending:
		ledger.released = false
	case to == stoker.PhaseSuspended:
		ledger.happened[stoker.EventSuspendHeld]++
		w.checkHold(after, ledger)
	case from == stoker.PhaseSuspending:
		w.fail(3, "%s went from %s to %q", serverName, from, to)
	}
}

// checkServerAtRest returns the pods of a resource that is RUNNING, and reports whether it is.
func (w *world) checkServerAtRest(resource client.Object, invalid bool) ([]*corev1.Pod, bool) {
	ledger, status := w.ledger(resource.GetUID()), progressOf(resource)
	wanted := []string{stoker.PhaseRunning}
	switch connect, isConnect := resource.(*v1alpha1.SparkConnect); {
	case isConnect && restsPaused(connect, connect.Spec.Suspend, connect.Spec.SuspendPolicy):
		wanted = []string{stoker.PhasePaused}
	case ptr.Deref(*suspendField(resource), false):
		wanted = []string{stoker.PhaseSuspended}
	case status.Reason == stoker.ReasonDeactivatedByKueue:
		wanted = []string{stoker.PhaseFailed}
	case invalid:
		wanted = []string{stoker.PhaseFailed, stoker.PhaseDegraded}
	}
	if !slices.Contains(wanted, status.Phase) || status.ObservedGeneration != resource.GetGeneration() {
		w.fail(3, "%s came to rest as %q (%s), not %s", serverName, status.Phase, status.Reason, wanted)
	}
	running := slices.DeleteFunc(w.podsOf(resource.GetUID()), model.Terminal)
	if !slices.Contains([]string{stoker.PhaseRunning, stoker.PhaseDegraded, stoker.PhasePaused}, status.Phase) && len(running) > 0 {
		w.fail(2, "%s is %s, but %s runs", serverName, status.Phase, running[0].Name)
	}
	if reported, happened := ledger.reported[stoker.EventSuspendHeld], ledger.happened[stoker.EventSuspendHeld]; reported != happened {
		w.fail(6, "%s has %d SuspendHeld events for %d holds", serverName, reported, happened)
	}
	return running, status.Phase == stoker.PhaseRunning
}

func (w *world) checkConnectAtRest(connect *v1alpha1.SparkConnect) {
	running, runs := w.checkServerAtRest(connect, ptr.Deref(connect.Spec.Executor.Memory, "") == invalidSize)
	if server := slices.IndexFunc(running, isServer); runs &&
		(server < 0 || w.ledger(connect.UID).drivers[running[server].UID] != serverRecipe(connect)) {
		w.fail(3, "%s is RUNNING without a server of its present spec", connect.Name)
	}
}

func (w *world) checkClusterAtRest(cluster *apachev1.SparkCluster) {
	running, runs := w.checkServerAtRest(cluster, false)
	if !runs {
		return
	}
	onBase := int32(0)
	for _, pod := range running {
		if pod.Annotations[editedKey] != cluster.Spec.SparkConf[editedKey] {
			w.fail(3, "%s was not replaced after an edit", pod.Name)
		}
		if pod.Labels[stoker.GrantLabel] == stoker.GrantBase {
			onBase++
		}
	}
	if slots := 1 + cluster.Spec.ClusterTolerations.InstanceConfig.MinWorkers; onBase != slots && (onBase > 0 || len(cluster.Labels) > 0) {
		w.fail(2, "%d pods of %s run on its %d slots", onBase, cluster.Name, slots)
	}
}
