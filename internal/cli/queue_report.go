package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/kueue"
)

// queueReport is the output of the queue command.
type queueReport struct {
	Queues []queueView `json:"queues"`
	// Stranded are the Workloads whose LocalQueue does not exist.
	Stranded []entry `json:"stranded,omitempty"`
	// Notes say what is missing because the user may not read it.
	Notes []string `json:"notes,omitempty"`
}

type queueView struct {
	ClusterQueue string   `json:"clusterQueue"`
	LocalQueues  []string `json:"localQueues"`
	Cohort       string   `json:"cohort,omitempty"`
	Strategy     string   `json:"strategy,omitempty"`
	// Remarks say why the queue admits nothing, or not in the order shown.
	Remarks []string `json:"remarks,omitempty"`
	Quota   []quota  `json:"quota"`
	Running []entry  `json:"running"`
	Waiting []entry  `json:"waiting"`
}

type quota struct {
	Flavor   string               `json:"flavor"`
	Resource corev1.ResourceName  `json:"resource"`
	Used     apiresource.Quantity `json:"used"`
	// Nominal is absent if the ClusterQueue may not be read. Used is then the namespace's share.
	Nominal *apiresource.Quantity `json:"nominal,omitempty"`
}

// entry is one Workload, or a group of similar bursts of one resource.
type entry struct {
	// Position counts from 1 among those that Kueue considers for admission.
	Position  int                 `json:"position,omitempty"`
	Namespace string              `json:"namespace"`
	Name      string              `json:"name"`
	Workload  string              `json:"workload,omitempty"`
	Bursts    int                 `json:"bursts,omitempty"`
	Priority  int32               `json:"priority"`
	Requests  corev1.ResourceList `json:"requests"`
	Since     metav1.Time         `json:"since"`
	Remark    string              `json:"remark,omitempty"`

	outOfLine bool
}

// report builds the output. It lists stranded Workloads of the given namespace, or of all namespaces for "".
func (s *survey) report(namespace string) queueReport {
	report := queueReport{Queues: []queueView{}}
	byParent := map[string][]*kueueapi.Workload{}
	for i := range s.workloads {
		if workload := &s.workloads[i]; !holds(workload, kueueapi.WorkloadFinished) {
			parent := s.clusterQueueOf(workload)
			byParent[parent] = append(byParent[parent], workload)
		}
	}
	for _, name := range s.shown {
		view := s.describe(name, namespace)
		view.Running, view.Waiting = sortEntries(byParent[name])
		report.Queues = append(report.Queues, view)
	}
	for _, workload := range byParent[""] {
		if namespace == "" || workload.Namespace == namespace {
			stranded := entryOf(workload)
			stranded.Remark = fmt.Sprintf("there is no LocalQueue %q", workload.Spec.QueueName)
			report.Stranded = append(report.Stranded, stranded)
		}
	}
	if s.quotaHidden {
		report.Notes = append(report.Notes,
			"You may not read ClusterQueues, so the quota itself is not shown: only how much of it your LocalQueues use.")
	}
	if s.onlyNamespace != "" && len(s.shown) > 0 {
		report.Notes = append(report.Notes,
			fmt.Sprintf("You may see only the namespace %s. Jobs of other namespaces may hold quota, or be ahead in line.",
				s.onlyNamespace))
	}
	return report
}

func (s *survey) describe(name, namespace string) queueView {
	view, parent := queueView{ClusterQueue: name, LocalQueues: []string{}, Quota: []quota{}}, s.clusterQueues[name]
	for _, local := range s.localQueues {
		if string(local.Spec.ClusterQueue) != name || namespace != "" && local.Namespace != namespace {
			continue
		}
		view.LocalQueues = append(view.LocalQueues, qualified(local.Namespace, local.Name, namespace))
		active := meta.FindStatusCondition(local.Status.Conditions, kueueapi.LocalQueueActive)
		if active != nil && active.Status == metav1.ConditionFalse {
			view.Remarks = append(view.Remarks, fmt.Sprintf("LocalQueue %s is inactive: %s", local.Name, active.Message))
		}
		for _, flavor := range local.Status.FlavorsReservation {
			for _, used := range flavor.Resources {
				if parent == nil {
					view.quotaOf(flavor.Name, used.Name).Used.Add(used.Total)
				}
			}
		}
	}
	if parent == nil {
		if !s.quotaHidden {
			view.Remarks = []string{"The ClusterQueue does not exist."}
		}
		return view
	}
	view.Cohort, view.Strategy = string(parent.Spec.CohortName), string(parent.Spec.QueueingStrategy)
	active := meta.FindStatusCondition(parent.Status.Conditions, kueueapi.ClusterQueueActive)
	if active != nil && active.Status == metav1.ConditionFalse {
		view.Remarks = []string{"The ClusterQueue is inactive: " + active.Message}
	}
	if scope := parent.Spec.AdmissionScope; scope != nil && scope.AdmissionMode == kueueapi.UsageBasedAdmissionFairSharing {
		view.Remarks = append(view.Remarks,
			"Kueue puts LocalQueues that have used less first, so the order shown holds only within each one.")
	}
	for _, group := range parent.Spec.ResourceGroups {
		for _, flavor := range group.Flavors {
			for _, limit := range flavor.Resources {
				view.quotaOf(flavor.Name, limit.Name).Nominal = &limit.NominalQuota
			}
		}
	}
	for _, flavor := range parent.Status.FlavorsReservation {
		for _, used := range flavor.Resources {
			view.quotaOf(flavor.Name, used.Name).Used = used.Total
		}
	}
	return view
}

func (v *queueView) quotaOf(flavor kueueapi.ResourceFlavorReference, name corev1.ResourceName) *quota {
	i := slices.IndexFunc(v.Quota, func(q quota) bool { return q.Flavor == string(flavor) && q.Resource == name })
	if i < 0 {
		i, v.Quota = len(v.Quota), append(v.Quota, quota{Flavor: string(flavor), Resource: name})
	}
	return &v.Quota[i]
}

// sortEntries sorts Workloads that hold quota by age, and pending ones as Kueue does: by priority, then by time.
func sortEntries(workloads []*kueueapi.Workload) (running, waiting []entry) {
	running, waiting = []entry{}, []entry{}
	for _, workload := range workloads {
		if holds(workload, kueueapi.WorkloadQuotaReserved) {
			running = append(running, entryOf(workload))
		} else {
			waiting = append(waiting, entryOf(workload))
		}
	}
	byTime := func(a, b entry) int {
		return cmp.Or(a.Since.Compare(b.Since.Time), cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	}
	slices.SortFunc(running, byTime)
	slices.SortFunc(waiting, func(a, b entry) int {
		switch {
		case a.outOfLine == b.outOfLine:
			return cmp.Or(cmp.Compare(b.Priority, a.Priority), byTime(a, b))
		case a.outOfLine:
			return 1
		default:
			return -1
		}
	})
	running, waiting = groupBursts(running), groupBursts(waiting)
	for i := range waiting {
		if !waiting[i].outOfLine {
			waiting[i].Position = i + 1
		}
	}
	return running, waiting
}

// groupBursts merges a job's similar bursts into one row.
func groupBursts(entries []entry) []entry {
	folded := []entry{}
	for _, e := range entries {
		i := slices.IndexFunc(folded, func(f entry) bool {
			return e.Bursts > 0 && f.Bursts > 0 && f.Namespace == e.Namespace && f.Name == e.Name && f.Remark == e.Remark
		})
		if i < 0 {
			folded = append(folded, e)
			continue
		}
		folded[i].Bursts++
		for name, quantity := range e.Requests {
			quantity.Add(folded[i].Requests[name])
			folded[i].Requests[name] = quantity
		}
	}
	return folded
}

func entryOf(workload *kueueapi.Workload) entry {
	e := entry{
		Namespace: workload.Namespace, Name: ownerName(workload), Workload: workload.Name,
		Priority: ptr.Deref(workload.Spec.Priority, 0), Requests: kueue.Held(workload), Since: workload.CreationTimestamp,
	}
	if workload.Labels[stoker.GrantLabel] == stoker.GrantBurst {
		e.Bursts, e.Workload = 1, ""
	}
	reserved, evicted := conditionOf(workload, kueueapi.WorkloadQuotaReserved), conditionOf(workload, kueueapi.WorkloadEvicted)
	isEvicted := evicted.Status == metav1.ConditionTrue
	if reserved.Status == metav1.ConditionTrue {
		e.Since = reserved.LastTransitionTime
		switch {
		case isEvicted:
			e.Remark = "stopping: " + evicted.Reason
		case !holds(workload, kueueapi.WorkloadAdmitted):
			e.Remark = "waits for admission checks"
		case workload.Status.ClusterName != nil:
			e.Remark = "on cluster " + *workload.Status.ClusterName
		}
		return e
	}
	if isEvicted {
		e.Remark = "evicted: " + evicted.Reason
		// Unlike a preemption, these evictions send a Workload to the back of the queue.
		if evicted.Reason == kueueapi.WorkloadEvictedByPodsReadyTimeout || evicted.Reason == kueueapi.WorkloadEvictedByAdmissionCheck {
			e.Since = evicted.LastTransitionTime
		}
	}
	switch requeued := conditionOf(workload, kueueapi.WorkloadRequeued); {
	case !ptr.Deref(workload.Spec.Active, true):
		e.Remark, e.outOfLine = "deactivated", true
	case reserved.Reason == kueueapi.WorkloadOnHold:
		e.Remark, e.outOfLine = "on hold", true
	case requeued.Status == metav1.ConditionFalse:
		e.Remark, e.outOfLine = "backing off: "+requeued.Reason, true
	}
	return e
}

// ownerName names a Workload's owner in a form that this plugin or kubectl accepts.
func ownerName(workload *kueueapi.Workload) string {
	if k, err := parseKind(workload.Labels[stoker.OwnerKindLabel]); err == nil {
		return target{k, workload.Labels[stoker.OwnerNameLabel]}.String()
	}
	if len(workload.OwnerReferences) == 1 {
		return strings.ToLower(workload.OwnerReferences[0].Kind) + "/" + workload.OwnerReferences[0].Name
	}
	return "workload/" + workload.Name
}

func qualified(namespace, name, home string) string {
	if namespace == home {
		return name
	}
	return namespace + "/" + name
}

func holds(workload *kueueapi.Workload, conditionType string) bool {
	return meta.IsStatusConditionTrue(workload.Status.Conditions, conditionType)
}

func conditionOf(workload *kueueapi.Workload, conditionType string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(workload.Status.Conditions, conditionType), metav1.Condition{})
}
