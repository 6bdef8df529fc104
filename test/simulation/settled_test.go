package simulation

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/model"
)

// checkSettled checks a world in which all that was bound to happen has happened.
func (w *world) checkSettled() {
	heldBack := sets.New[types.UID]()
	for _, app := range w.apps() {
		w.checkAtRest(app)
		if w.checkMaxRunning(app) {
			heldBack.Insert(app.UID)
		}
	}
	w.checkLadders()
	w.checkScheduleAtRest()
	for _, resource := range w.resources() {
		w.checkUsage(resource)
	}
	for _, connect := range all[*v1alpha1.SparkConnect](w.objects, connectKind) {
		w.checkConnectAtRest(connect)
	}
	for _, cluster := range all[*apachev1.SparkCluster](w.objects, clusterKind) {
		w.checkClusterAtRest(cluster)
	}
	for _, workload := range w.workloads() {
		if model.HoldsQuota(workload) && !holds(workload, kueueapi.WorkloadPodsReady) {
			w.fail(2, "Workload %s lacks PodsReady, so Kueue would evict it", workload.Name)
		}
	}
	for _, pod := range w.pods() {
		staysGated := heldBack.Has(model.OwnerUID(pod)) || w.phaseOfOwner(pod) == stoker.PhasePaused
		if len(pod.Spec.SchedulingGates) > 0 && !staysGated || pod.DeletionTimestamp != nil {
			w.fail(2, "pod %s is stuck", pod.Name)
		}
	}
	// A reconcile that has anything to do now is one that no watch and no deadline asked for.
	writes := w.writes
	for _, resource := range slices.Concat(w.resources(), w.sorted(scheduleKind)) {
		w.process.queue.Insert(resource.GetName())
		w.work()
	}
	if w.writes != writes {
		w.fail(7, "an extra pass wrote something")
	}
}

// checkMaxRunning reports whether the application has as many executors as it may.
func (w *world) checkMaxRunning(app *v1beta2.SparkApplication) bool {
	released := slices.DeleteFunc(w.podsOf(app.UID), func(pod *corev1.Pod) bool {
		return isDriver(pod) || model.Terminal(pod) || pod.Labels[stoker.GrantLabel] == ""
	})
	most := int(ptr.Deref(app.Spec.Executor.MaxRunning, math.MaxInt32))
	if len(released) > most {
		w.fail(1, "%s has %d executors, and maxRunning is %d", app.Name, len(released), most)
	}
	return len(released) == most
}

// checkLadders checks that each of a resource's bursts has a place of its own.
func (w *world) checkLadders() {
	taken := sets.New[string]()
	for _, workload := range w.workloads() {
		if !isBurst(workload) {
			continue
		}
		place := fmt.Sprint(model.OwnerUID(workload), " ", *workload.Spec.Priority)
		if taken.Has(place) {
			w.fail(7, "Workload %s shares its priority with another burst", workload.Name)
		}
		taken.Insert(place)
	}
}

func (w *world) checkNoIdleQuota() {
	for _, workload := range w.workloads() {
		if model.HoldsQuota(workload) && len(w.occupants(workload.Name)) == 0 && !w.isFloorOfRunningDriver(workload) {
			w.fail(2, "Workload %s holds quota for nothing", workload.Name)
		}
	}
}

func (w *world) checkAtRest(app *v1beta2.SparkApplication) {
	ledger, state := w.ledger(app.UID), app.Status.AppState.State
	wanted := v1beta2.StateRunning
	switch {
	case ledger.done(app):
		wanted = v1beta2.StateCompleted
	case state.Terminal():
		wanted = state // checkFailures has seen to it that a failure had a cause.
	case restsPaused(app, app.Spec.Suspend, app.Spec.SuspendPolicy):
	case ptr.Deref(app.Spec.Suspend, false):
		wanted = v1beta2.StateSuspended
	}
	if state != wanted || app.Status.ObservedGeneration != app.Generation {
		w.fail(3, "%s came to rest as %q (%s), not %s", app.Name, state, app.Status.Reason, wanted)
	}
	if !ptr.Deref(app.Spec.Suspend, false) && app.Status.Phase != string(state) {
		w.fail(3, "%s came to rest as %s (%s)", app.Name, app.Status.Phase, app.Status.Reason)
	}
	running := slices.DeleteFunc(w.podsOf(app.UID), model.Terminal)
	driver := slices.IndexFunc(running, isDriver)
	if state == v1beta2.StateRunning && (driver < 0 || ledger.drivers[running[driver].UID] != recipe(app)) {
		w.fail(3, "%s is RUNNING without a driver of its present spec", app.Name)
	}
	if state != v1beta2.StateRunning {
		if len(running) > 0 {
			w.fail(2, "%s is %s, but %s runs", app.Name, state, running[0].Name)
		}
		if slices.ContainsFunc(all[*corev1.Service](w.objects, "Service"), func(service *corev1.Service) bool {
			return model.OwnerUID(service) == app.UID
		}) {
			w.fail(2, "%s is %s, but has a Service", app.Name, state)
		}
		if slices.ContainsFunc(w.podsOf(app.UID), func(pod *corev1.Pod) bool {
			return slices.Contains(pod.Finalizers, stoker.OutcomeFinalizer)
		}) {
			w.fail(2, "%s is %s, but its driver keeps the finalizer", app.Name, state)
		}
	}
	for _, reason := range exactEvents {
		if ledger.reported[reason] != ledger.happened[reason] {
			w.fail(6, "%s has %d %s events for %d occurrences", app.Name, ledger.reported[reason], reason, ledger.happened[reason])
		}
	}
}

func (w *world) checkNothingLeft() {
	for _, kind := range childKinds {
		if left := w.sorted(kind); len(left) > 0 {
			w.fail(2, "%s %s outlived its owner", kind, left[0].GetName())
		}
	}
}
