package simulation

import (
	"fmt"
	"regexp"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
)

const maxWorkers = 3

func inSet(pod *corev1.Pod) bool { return pod.OwnerReferences[0].Kind == setKind }

// setMoves are those of the StatefulSet controller, for Parallel and OnDelete, and of the autoscaler.
func (w *world) setMoves() []move {
	var moves []move
	for _, set := range all[*appsv1.StatefulSet](w.objects, setKind) {
		if set.Status.ObservedGeneration != set.Generation {
			moves = append(moves, move{weight: 60, benign: true, what: "controller observes " + set.Name, do: func() {
				edit(w.store, set, func(set *appsv1.StatefulSet) { set.Status.ObservedGeneration = set.Generation })
			}})
			continue
		}
		for index := range int32(maxWorkers) {
			name := fmt.Sprintf("%s-%d", set.Name, index)
			switch pod, exists := w.objects[podKind][name].(*corev1.Pod); {
			case !exists && index < *set.Spec.Replicas && !w.refusePods:
				moves = append(moves,
					move{weight: 60, benign: true, what: "controller creates " + name, do: func() { w.createMember(set, name, index) }})
			case exists && index >= *set.Spec.Replicas && metav1.IsControlledBy(pod, set) && pod.DeletionTimestamp == nil:
				moves = append(moves,
					move{weight: 60, benign: true, what: "controller deletes " + name, do: func() { w.delete(pod, false) }})
			}
		}
		if scaler, exists := w.objects["HorizontalPodAutoscaler"][set.Name+"-hpa"].(*autoscalingv2.HorizontalPodAutoscaler); exists {
			moves = append(moves, move{weight: 4, what: "autoscaler resizes " + set.Name, do: func() {
				edit(w.store, set, func(set *appsv1.StatefulSet) {
					least := *scaler.Spec.MinReplicas
					set.Spec.Replicas, set.Generation = new(least+w.random.Int32N(scaler.Spec.MaxReplicas-least+1)), set.Generation+1
				})
			}})
		}
	}
	return moves
}

// checkSet makes sure that no pod of a queued cluster can be born ungated.
func (w *world) checkSet(_, after *appsv1.StatefulSet) {
	if !w.byOperator || after == nil || after.DeletionTimestamp != nil || len(after.Spec.Template.Spec.SchedulingGates) > 0 {
		return
	}
	admitted := ptr.Deref(progressOf(w.process.view).Kueue, stoker.KueueStatus{}).State == stoker.WorkloadAdmitted
	if admitted || w.process.view.GetLabels()[jobconstants.QueueLabel] != "" {
		w.fail(1, "StatefulSet %s of a queued cluster makes pods without a gate", after.Name)
	}
}

var editedLine = regexp.MustCompile(regexp.QuoteMeta(editedKey) + `=(\d+)`)

// createMember notes on the pod which edit its ConfigMap has, as a daemon reads that once.
func (w *world) createMember(set *appsv1.StatefulSet, name string, index int32) {
	template := set.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.Labels[appsv1.PodIndexLabel] = namespace, name, strconv.Itoa(int(index))
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind(setKind))}
	if conf, exists := w.objects["ConfigMap"][serverName+"-cluster-conf"].(*corev1.ConfigMap); exists {
		if found := editedLine.FindStringSubmatch(fmt.Sprint(conf.Data)); found != nil {
			pod.Annotations[editedKey] = found[1]
		}
	}
	w.create(pod)
}
