package simulation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/model"
)

// ledger is what really happened to one application.
type ledger struct {
	causes
	// lastStep is when the resource last moved on, and warned says that it has given a Warning since.
	lastStep    time.Time
	warned      bool
	submissions sets.Set[string]
	// happened counts, by event reason, the changes that such an event could report.
	happened, reported map[string]int
	// released is an unfinished Workload that went during the current hold.
	released bool
	// succeeded is the recipe of the last driver that succeeded by itself.
	succeeded string
	// overruled is a recipe whose success did not count. Status keeps only the latest attempts, and so forgets why.
	overruled string
	// blurred is the submission whose driver somebody else deleted after it had ended.
	blurred string
	// drivers has the recipe that each driver was made from.
	drivers map[types.UID]string
	// ticks are those of a schedule that got a run.
	ticks sets.Set[int64]
}

func (w *world) ledger(uid types.UID) *ledger {
	if w.ledgers[uid] == nil {
		w.ledgers[uid] = &ledger{
			submissions: sets.New[string](), happened: map[string]int{}, reported: map[string]int{}, drivers: map[types.UID]string{},
		}
	}
	return w.ledgers[uid]
}

// recipe stands for all that restarts a job.
func recipe(app *v1beta2.SparkApplication) string {
	return strings.Join(app.Spec.Arguments, "") + "/" + app.Annotations[stoker.RerunAnnotation]
}

// occupies reports whether a pod needs quota.
func (w *world) occupies(pod *corev1.Pod) bool {
	lost := pod.DeletionTimestamp != nil && !w.now.Before(pod.DeletionTimestamp.Add(lostPodTimeout))
	return !model.Stopped(pod) && !lost && len(pod.Spec.SchedulingGates) == 0
}

func (w *world) occupants(workload string) []*corev1.Pod {
	return slices.DeleteFunc(w.pods(), func(pod *corev1.Pod) bool {
		return pod.Annotations[stoker.WorkloadAnnotation] != workload || !w.occupies(pod)
	})
}

func (w *world) podsOf(uid types.UID) []*corev1.Pod {
	return slices.DeleteFunc(w.pods(), func(pod *corev1.Pod) bool { return model.OwnerUID(pod) != uid })
}

func typed[T client.Object](c change) (before, after T) {
	before, _ = c.before.(T)
	after, _ = c.after.(T)
	return before, after
}

func (w *world) check(c change) {
	if w.byOperator && c.before != nil && c.after != nil {
		same := clone(c.after)
		if same.SetResourceVersion(c.before.GetResourceVersion()); equality.Semantic.DeepEqual(c.before, same) && c.kind != eventKind {
			w.fail(7, "a write to %s %s changed nothing", c.kind, c.name)
		}
	}
	if w.byOperator && c.before != nil && c.after != nil && slices.Contains(resourceKinds, c.kind) {
		w.checkAbsences(c.before, c.after)
		w.noteProgress(c.before, c.after)
		w.checkPause(c.before, c.after)
	}
	switch c.kind {
	case podKind:
		w.notePodCauses(typed[*corev1.Pod](c))
		w.checkPod(typed[*corev1.Pod](c))
	case workloadKind:
		w.noteWorkloadCauses(typed[*kueueapi.Workload](c))
		w.noteUsage(typed[*kueueapi.Workload](c))
		w.checkWorkload(typed[*kueueapi.Workload](c))
	case appKind:
		w.checkApp(typed[*v1beta2.SparkApplication](c))
	case connectKind, clusterKind:
		w.checkServer(c.before, c.after)
	case scheduleKind:
		w.checkSchedule(typed[*v1beta2.ScheduledSparkApplication](c))
	case setKind:
		w.checkSet(typed[*appsv1.StatefulSet](c))
	case eventKind:
		if c.before == nil {
			w.checkEvent(c.after.(*corev1.Event))
		}
	}
}

func (w *world) checkPod(before, after *corev1.Pod) {
	if after == nil {
		return
	}
	ledger := w.ledger(model.OwnerUID(after))
	if before == nil && isDriver(after) {
		if id := after.Labels[stoker.SubmissionIDLabel]; ledger.submissions.Has(id) {
			w.fail(3, "attempt %s got a second driver", id)
		} else {
			ledger.submissions.Insert(id)
		}
		for _, pod := range w.podsOf(model.OwnerUID(after)) {
			if pod != after && w.occupies(pod) {
				w.fail(3, "a driver was created beside %s of an earlier attempt", pod.Name)
			}
		}
		switch view := w.process.view.(type) {
		case *v1alpha1.SparkConnect:
			ledger.drivers[after.UID] = serverRecipe(view)
		case *v1beta2.SparkApplication:
			if ledger.done(view) {
				w.fail(3, "%s ran again after it had succeeded", view.Name)
			}
			ledger.drivers[after.UID] = recipe(view)
			ledger.happened[v1beta2.EventSubmitted]++
		}
	}
	if before != nil && isDriver(after) && !exited(before) && exited(after) && after.DeletionTimestamp == nil &&
		after.Status.ContainerStatuses[0].State.Terminated.ExitCode == 0 {
		ledger.succeeded = ledger.drivers[after.UID]
	}
	if before != nil && isDriver(after) && !w.byOperator && (model.Terminal(before) || exited(before)) &&
		before.DeletionTimestamp == nil &&
		after.DeletionTimestamp != nil {
		ledger.blurred = after.Labels[stoker.SubmissionIDLabel]
	}
	if before != nil && before.Annotations[stoker.WorkloadAnnotation] != "" &&
		before.Annotations[stoker.WorkloadAnnotation] != after.Annotations[stoker.WorkloadAnnotation] {
		w.fail(1, "the binding of %s changed", after.Name)
	}
	if len(after.Spec.SchedulingGates) == 0 && (before == nil || len(before.Spec.SchedulingGates) > 0) {
		w.checkCovered(after)
		if w.byOperator {
			w.checkPolicies(after)
		}
	}
}

var imposed = []v1beta2.Outcome{
	v1beta2.OutcomeDriverStuck, v1beta2.OutcomeDeactivated, v1beta2.OutcomeExecutorFailures, v1beta2.OutcomePolicyViolated,
}

// done reports whether the application has succeeded for good. A failure that the operator had imposed before
// the driver ended stands. So does an interruption, if nothing shows any more that the driver ended unasked.
func (l *ledger) done(app *v1beta2.SparkApplication) bool {
	return l.succeeded == recipe(app) && l.overruled != l.succeeded && app.Spec.RestartPolicy.Type != v1beta2.RestartPolicyAlways &&
		!slices.ContainsFunc(app.Status.Attempts, func(attempt v1beta2.Attempt) bool {
			return slices.Contains(imposed, attempt.Outcome) || attempt.Outcome.Interrupted() && attempt.SubmissionID == l.blurred
		})
}

// checkCovered checks a pod that has just been released for scheduling.
func (w *world) checkCovered(pod *corev1.Pod) {
	name := pod.Annotations[stoker.WorkloadAnnotation]
	if name == "" {
		queued := isDriver(pod) && cmp.Or(w.process.view.GetLabels()[jobconstants.QueueLabel], w.readPolicy.Defaults.Queue) != ""
		if driver := w.objects[podKind][pod.OwnerReferences[0].Name]; !isDriver(pod) && driver != nil {
			queued = driver.GetAnnotations()[stoker.WorkloadAnnotation] != ""
		}
		if queued {
			w.fail(1, "%s of a queued application runs on no Workload", pod.Name)
		}
		return
	}
	workload, _ := w.objects[workloadKind][name].(*kueueapi.Workload)
	if !model.Admitted(workload) {
		w.fail(1, "%s was released on Workload %s, which is not admitted", pod.Name, name)
	}
	w.checkReleaseAroundPause(pod, workload)
	role := pod.Labels[stoker.RoleLabel]
	wantedSet := strings.TrimPrefix(role, "connect-")
	peers := slices.DeleteFunc(w.occupants(name), func(peer *corev1.Pod) bool { return peer.Labels[stoker.RoleLabel] != role })
	covered := slices.ContainsFunc(workload.Spec.PodSets, func(set kueueapi.PodSet) bool {
		has, needs := set.Template.Spec.Containers[0].Resources.Requests, pod.Spec.Containers[0].Resources.Requests
		return string(set.Name) == wantedSet && len(peers) <= int(set.Count) && has.Cpu().Cmp(*needs.Cpu()) >= 0 &&
			has.Memory().Cmp(*needs.Memory()) >= 0
	})
	if !covered || pod.Spec.NodeSelector["pool"] != flavor {
		w.fail(1, "Workload %s does not cover %s, one of %d", name, pod.Name, len(peers))
	}
	w.reached.Insert("grant " + role + " " + pod.Labels[stoker.GrantLabel])
}

func (w *world) checkWorkload(before, after *kueueapi.Workload) {
	either := cmp.Or(after, before)
	if model.HoldsQuota(before) && !model.HoldsQuota(after) {
		if left := w.occupants(either.Name); len(left) > 0 {
			w.fail(2, "Workload %s freed its quota under %s", either.Name, left[0].Name)
		}
	}
	if w.checkReclaimed(before, after); isBurst(either) {
		return
	}
	ledger := w.ledger(model.OwnerUID(either))
	for _, reason := range model.QueueEvents(before, after) {
		ledger.happened[reason]++
	}
	if after == nil && !holds(before, kueueapi.WorkloadFinished) && before.Labels[stoker.GrantLabel] == stoker.GrantBase {
		ledger.released = true
	}
}

func (w *world) checkApp(before, after *v1beta2.SparkApplication) {
	switch {
	case !w.byOperator:
		return
	case before == nil:
		w.checkRunCreated(after)
		return
	case after == nil && w.process.kind == scheduleKind:
		w.checkRunDeleted(before)
		return
	case after == nil:
		if before.Spec.TimeToLiveSeconds == nil || !before.Status.AppState.State.Terminal() {
			w.fail(4, "the operator deleted %s", before.Name)
		}
		return
	}
	if !equality.Semantic.DeepEqual(before.Spec, after.Spec) || len(after.Finalizers) > 0 {
		w.fail(4, "the operator changed more of %s than its status", after.Name)
	}
	w.checkFailures(before, after)
	ledger, from, to := w.ledger(after.UID), before.Status.AppState.State, after.Status.AppState.State
	if ledger.succeeded == recipe(after) && !ledger.done(after) {
		ledger.overruled = ledger.succeeded
	}
	if len(after.Status.Attempts) > 0 {
		w.reached.Insert("outcome " + string(after.Status.Attempts[len(after.Status.Attempts)-1].Outcome))
	}
	if w.reached.Insert("state " + string(to)); from == to {
		return
	}
	if from.Terminal() && to != v1beta2.StateInvalidating ||
		from == v1beta2.StateSuspending && to != v1beta2.StateSuspended && to != v1beta2.StateSucceeding {
		w.fail(3, "%s went from %s to %q", after.Name, from, to)
	}
	switch to {
	case v1beta2.StateSuspending:
		ledger.released = false
	case v1beta2.StateSuspended:
		ledger.happened[stoker.EventSuspendHeld]++
		w.checkHold(after, ledger)
	case v1beta2.StateCompleted:
		ledger.happened[v1beta2.EventCompleted]++
		if ledger.succeeded != recipe(after) {
			w.fail(6, "%s is COMPLETED, but no driver of this spec succeeded", after.Name)
		}
	case v1beta2.StateFailed:
		ledger.happened[v1beta2.EventFailed]++
	}
}

func (w *world) checkHold(resource client.Object, ledger *ledger) {
	for _, pod := range w.podsOf(resource.GetUID()) {
		if isDriver(pod) || w.occupies(pod) {
			w.fail(6, "%s is SUSPENDED while %s exists", resource.GetName(), pod.Name)
		}
	}
	for _, workload := range w.workloads() {
		if model.OwnerUID(workload) == resource.GetUID() && !isBurst(workload) && !holds(workload, kueueapi.WorkloadFinished) {
			w.fail(2, "%s is SUSPENDED, but Workload %s is left", resource.GetName(), workload.Name)
		}
	}
	for _, step := range slices.Backward(progressOf(resource).Timeline) {
		if step.Reason == stoker.EventSuspendHeld {
			if strings.Contains(step.Message, "Workload") != ledger.released {
				w.fail(6, "a Workload was deleted: %t, but the hold of %s says: %s", ledger.released, resource.GetName(), step.Message)
			}
			return
		}
	}
	w.fail(6, "%s is SUSPENDED without SuspendHeld", resource.GetName())
}

var (
	// countedEvents may never outnumber what they report.
	countedEvents = []string{stoker.EventAdmissionPending, stoker.EventAdmitted, stoker.EventEvicted}
	// exactEvents must equal it in the end.
	exactEvents = []string{
		stoker.EventSuspendHeld, v1beta2.EventSubmitted, v1beta2.EventCompleted, v1beta2.EventFailed, v1beta2.EventRunCreated,
	}
)

func (w *world) checkEvent(event *corev1.Event) {
	ledger := w.ledger(event.InvolvedObject.UID)
	ledger.reported[event.Reason]++
	ledger.warned = ledger.warned || event.Type == corev1.EventTypeWarning
	w.reached.Insert("event " + event.Reason)
	if slices.Contains(slices.Concat(countedEvents, exactEvents), event.Reason) &&
		ledger.reported[event.Reason] > ledger.happened[event.Reason] {
		w.fail(6, "event %d of %s for %s reports something that happened %d times",
			ledger.reported[event.Reason], event.Reason, event.InvolvedObject.Name, ledger.happened[event.Reason])
	}
}
