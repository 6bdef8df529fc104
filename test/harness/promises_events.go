package harness

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/model"
)

// fact is something that happened to an owner, named by the reason of the event that may report it once.
type fact struct {
	owner types.UID
	what  string
}

// Facts with no event of their own.
const (
	holdRequested   = "hold requested"
	pauseRequested  = "pause requested"
	paused          = "no executor runs in a pause"
	workloadDeleted = "unfinished Workload deleted"
)

var checkedEvents = map[string]bool{
	stoker.EventAdmissionPending: true, stoker.EventAdmitted: true, stoker.EventEvicted: true, stoker.EventSuspendHeld: true,
	v1beta2.EventAdded: true, v1beta2.EventSubmitted: true, v1beta2.EventCompleted: true, v1beta2.EventFailed: true,
}

func suspended(o *unstructured.Unstructured) bool {
	if o == nil {
		return false
	}
	value, _, _ := unstructured.NestedBool(o.Object, "spec", "suspend") // Absent reads as false.
	return value
}

func asksForPause(o *unstructured.Unstructured) bool {
	return suspended(o) && text(o, "spec", "suspendPolicy") == string(stoker.SuspendKeepDriver)
}

func (r *replay) ownerChanged(o *unstructured.Unstructured) {
	uid := o.GetUID()
	old := r.owners[uid]
	r.owners[uid] = o
	state := text(o, "status", "applicationState", "state")
	entered := func(s v1beta2.ApplicationStateType) bool {
		return state == string(s) && (old == nil || text(old, "status", "applicationState", "state") != state)
	}
	for what, happened := range map[string]bool{
		v1beta2.EventAdded:     old == nil,
		v1beta2.EventCompleted: entered(v1beta2.StateCompleted),
		v1beta2.EventFailed:    entered(v1beta2.StateFailed),
		pauseRequested:         asksForPause(o) && !asksForPause(old),
		// A spec may also write the status of a hold that another operator began.
		holdRequested: suspended(o) && !suspended(old) || entered(v1beta2.StateSuspending) && text(o, "status", "phase") == "",
	} {
		if happened {
			r.facts[fact{uid, what}]++
		}
	}
	r.noteHold(uid)
}

// noteHold turns a requested hold into a real one once no pod is left, and a requested pause once no executor runs.
func (r *replay) noteHold(owner types.UID) {
	r.fulfil(fact{owner, holdRequested}, stoker.EventSuspendHeld, func(*corev1.Pod) bool { return true })
	r.fulfil(fact{owner, pauseRequested}, paused, func(pod *corev1.Pod) bool {
		return pod.Labels[stoker.RoleLabel] == stoker.RoleExecutor && !Gated(pod)
	})
}

func (r *replay) fulfil(requested fact, result string, mustStop func(*corev1.Pod) bool) {
	if r.facts[requested] == 0 {
		return
	}
	for _, pod := range r.pods {
		if model.OwnerUID(pod) == requested.owner && r.alive(pod) && mustStop(pod) {
			return
		}
	}
	r.facts[fact{requested.owner, result}] += r.facts[requested]
	r.facts[requested] = 0
}

func (r *replay) noteWorkloadFacts(old, w *kueue.Workload) {
	if old != nil && model.OwnerUID(old) != model.OwnerUID(w) {
		old = nil // A worker has adopted it, so all is new to its owner.
	}
	for _, reason := range model.QueueEvents(old, w) {
		r.facts[fact{model.OwnerUID(w), reason}]++
	}
	if r.change.Deleted() && !meta.IsStatusConditionTrue(w.Status.Conditions, kueue.WorkloadFinished) {
		r.facts[fact{model.OwnerUID(w), workloadDeleted}]++
	}
}

// eventChanged checks each event once by its name, so one that is restored after it expired passes.
func (r *replay) eventChanged(event *corev1.Event) {
	owner := event.InvolvedObject.UID
	if r.owners[owner] == nil || !checkedEvents[event.Reason] || r.reported[event.Namespace+"/"+event.Name] {
		return
	}
	if strings.HasPrefix(event.Message, "On cluster ") {
		return // A worker's step. That cluster's own journal has the facts.
	}
	r.reported[event.Namespace+"/"+event.Name] = true
	r.noteHold(owner)
	claims := []string{event.Reason}
	if event.Reason == stoker.EventSuspendHeld && strings.Contains(event.Message, "Workload") {
		claims = append(claims, workloadDeleted)
	}
	if event.Reason == stoker.EventSuspendHeld && strings.HasPrefix(event.Message, "Paused") {
		claims = []string{paused}
	}
	for _, claim := range claims {
		if r.facts[fact{owner, claim}] == 0 {
			r.breach(EventsReportFacts, "event %s (%s) came early or twice: no unreported %q", event.Name, event.Message, claim)
		} else {
			r.facts[fact{owner, claim}]--
		}
	}
}
