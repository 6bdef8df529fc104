package harness

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/model"
)

// Promise is something that the operator keeps to in every spec.
type Promise string

// The promises.
const (
	NoPodWithoutQuota   Promise = "no pod without quota"
	QuotaOutlivesPods   Promise = "quota comes back after the pods have stopped"
	QuotaComesBack      Promise = "quota always comes back"
	OneDriverPerAttempt Promise = "one driver per attempt"
	SpecIsTheUsers      Promise = "the application belongs to its user"
	EventsReportFacts   Promise = "events report what happened"
)

// Breach is one broken promise.
type Breach struct {
	Promise Promise
	Detail  string
}

// CheckRequests finds writes of the operator to anything but the status of these kinds.
func CheckRequests(requests []Request, kinds []schema.GroupVersionKind) []Breach {
	var breaches []Breach
	for _, kind := range kinds {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		for _, r := range requests {
			if strings.HasPrefix(kind.Group, "spark") && r.Resource == resource.Resource && (r.Verb == "update" || r.Verb == "patch") {
				breaches = append(breaches, Breach{SpecIsTheUsers, fmt.Sprintf("%s, with %s", r, r.Body)})
			}
		}
	}
	return breaches
}

// CheckChanges replays a journal, and checks the promises after each change.
func CheckChanges(changes []Change) []Breach {
	r := &replay{
		owners:    map[types.UID]*unstructured.Unstructured{},
		pods:      map[types.UID]*corev1.Pod{},
		workloads: map[client.ObjectKey]*kueue.Workload{},
		grants:    map[types.UID]client.ObjectKey{},
		drivers:   map[string]*corev1.Pod{},
		facts:     map[fact]int{},
		reported:  map[string]bool{},
	}
	for _, r.change = range changes {
		switch o := r.change.Object.(type) {
		case *unstructured.Unstructured:
			r.ownerChanged(o)
		case *corev1.Pod:
			r.podChanged(o)
		case *kueue.Workload:
			r.workloadChanged(o)
		case *corev1.Event:
			r.eventChanged(o)
		}
	}
	return r.breaches
}

// replay is the state of the cluster just after one change.
type replay struct {
	change    Change
	owners    map[types.UID]*unstructured.Unstructured
	pods      map[types.UID]*corev1.Pod
	workloads map[client.ObjectKey]*kueue.Workload
	// grants maps a released pod to the Workload that it runs on.
	grants map[types.UID]client.ObjectKey
	// drivers maps a submission ID to its driver, as created.
	drivers map[string]*corev1.Pod
	// facts counts what has happened and has not been reported by an event yet.
	facts    map[fact]int
	reported map[string]bool
	breaches []Breach
}

func (r *replay) breach(promise Promise, format string, args ...any) {
	r.breaches = append(r.breaches, Breach{promise, fmt.Sprintf(format, args...) + " at " + r.change.Seen.Format("15:04:05.000")})
}

// alive leaves out a pod that is past its grace period, which may be on a lost node.
func (r *replay) alive(pod *corev1.Pod) bool {
	return !Stopped(pod) && (pod.DeletionTimestamp == nil || r.change.Seen.Before(pod.DeletionTimestamp.Time))
}

// CopySuffix ends the name of a pod that a spec has copied from one of Stoker's. No promise is about such a pod.
const CopySuffix = "-debug"

func (r *replay) podChanged(pod *corev1.Pod) {
	if strings.HasSuffix(pod.Name, CopySuffix) {
		return
	}
	old := r.pods[pod.UID]
	r.pods[pod.UID] = pod
	switch controller := metav1.GetControllerOf(pod); {
	case r.change.Deleted():
		delete(r.pods, pod.UID)
	case model.OwnerUID(pod) == "":
		// Another operator made it. Stoker may adopt it, label it and report it.
		if old == nil && controller != nil {
			r.facts[fact{controller.UID, v1beta2.EventSubmitted}]++
		}
	default:
		if old == nil && pod.Labels[stoker.RoleLabel] == stoker.RoleDriver &&
			pod.Labels[stoker.OwnerKindLabel] == v1beta2.SparkApplicationKind.Kind {
			r.driverCreated(pod)
		}
		if !Gated(pod) && !Stopped(pod) && (old == nil && r.queued(pod) || old != nil && Gated(old)) {
			r.podReleased(pod)
		}
	}
	r.noteHold(model.OwnerUID(pod))
}

func (r *replay) driverCreated(driver *corev1.Pod) {
	submission := driver.Labels[stoker.SubmissionIDLabel]
	if r.drivers[submission] != nil {
		r.breach(OneDriverPerAttempt, "%s was created a second time for submission %s", driver.Name, submission)
	}
	r.drivers[submission] = driver
	r.facts[fact{model.OwnerUID(driver), v1beta2.EventSubmitted}]++
	for _, pod := range r.pods {
		if model.OwnerUID(pod) == model.OwnerUID(driver) && pod.Labels[stoker.SubmissionIDLabel] != submission && r.alive(pod) {
			r.breach(OneDriverPerAttempt, "%s was created while %s of an earlier attempt was alive", driver.Name, pod.Name)
		}
	}
}

// queued reports whether a new pod needs quota. An executor follows its driver, since a running
// attempt keeps its way whatever happens to the application's labels.
func (r *replay) queued(pod *corev1.Pod) bool {
	if driver := metav1.GetControllerOf(pod); driver != nil && driver.Kind == "Pod" {
		_, granted := r.grants[driver.UID]
		return granted
	}
	owner := r.owners[model.OwnerUID(pod)]
	return pod.Annotations[stoker.WorkloadAnnotation] != "" || owner != nil && owner.GetLabels()[kueueconstants.QueueLabel] != ""
}

func (r *replay) podReleased(pod *corev1.Pod) {
	key := client.ObjectKey{Namespace: pod.Namespace, Name: pod.Annotations[stoker.WorkloadAnnotation]}
	if key.Name == "" {
		for candidate, w := range r.workloads {
			if model.OwnerUID(w) == model.OwnerUID(pod) && w.Labels[stoker.GrantLabel] != stoker.GrantBurst && Admitted(w) {
				key = candidate
			}
		}
	}
	r.grants[pod.UID] = key
	workload := r.workloads[key]
	if !Admitted(workload) {
		r.breach(NoPodWithoutQuota, "%s was released with no admitted Workload (it names %q)", pod.Name, key.Name)
		return
	}
	left := model.Usage(workload)
	for _, peer := range r.podsOn(key) {
		for name, quantity := range Requests(peer.Spec) {
			rest := left[name]
			rest.Sub(quantity)
			left[name] = rest
		}
	}
	for name, rest := range left {
		if rest.Sign() < 0 {
			r.breach(NoPodWithoutQuota, "releasing %s left Workload %s with %s of %s", pod.Name, key.Name, rest.String(), name)
		}
	}
}

func (r *replay) podsOn(workload client.ObjectKey) []*corev1.Pod {
	var pods []*corev1.Pod
	for uid, pod := range r.pods {
		if r.grants[uid] == workload && r.alive(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (r *replay) workloadChanged(w *kueue.Workload) {
	if model.OwnerUID(w) == "" {
		return
	}
	key := client.ObjectKeyFromObject(w)
	old := r.workloads[key]
	r.workloads[key] = w
	if r.change.Deleted() {
		delete(r.workloads, key)
	}
	// On deactivation Kueue frees the quota by itself.
	if HoldsQuota(old) && !HoldsQuota(r.workloads[key]) && ptr.Deref(w.Spec.Active, true) {
		for _, pod := range r.podsOn(key) {
			r.breach(QuotaOutlivesPods, "Workload %s gave its quota back while %s was alive", w.Name, pod.Name)
		}
	}
	if HoldsQuota(old) && model.Reclaimed(w, stoker.RoleExecutor) > model.Reclaimed(old, stoker.RoleExecutor) {
		for _, pod := range r.podsOn(key) {
			if pod.Labels[stoker.RoleLabel] == stoker.RoleExecutor {
				r.breach(QuotaOutlivesPods, "Workload %s gave its floor back while %s was alive", w.Name, pod.Name)
			}
		}
	}
	if w.Labels[stoker.GrantLabel] != stoker.GrantBurst {
		r.noteWorkloadFacts(old, w)
	}
}
