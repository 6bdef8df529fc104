package simulation

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/model"
)

const maxExecutors = 4

// isDriver is also true of a Connect server, which is the driver of its executors.
func isDriver(pod *corev1.Pod) bool {
	return pod.Labels[stoker.RoleLabel] == stoker.RoleDriver || isServer(pod)
}

func isServer(pod *corev1.Pod) bool { return pod.Labels[stoker.RoleLabel] == v1alpha1.RoleServer }

func exited(pod *corev1.Pod) bool {
	return len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].State.Terminated != nil
}

// node is the one that every pod is bound to.
const node = "node"

// podMoves are those of the scheduler, the kubelet and Spark.
func (w *world) podMoves() []move {
	var moves []move
	for _, pod := range w.pods() {
		add := func(weight int, benign bool, what string, do func()) {
			moves = append(moves, move{weight: weight, benign: benign, what: "pod " + pod.Name + " " + what, do: do})
		}
		kubelet := func(weight int, benign bool, what string, change func(*corev1.Pod)) {
			add(weight, benign, what, func() { edit(w.store, pod, change) })
		}
		// The phase follows the container's exit a moment later.
		exit := func(code int32) func(*corev1.Pod) {
			return func(pod *corev1.Pod) { model.EndContainers(pod, model.Ending{Code: code}, w.now) }
		}
		deleted := pod.DeletionTimestamp != nil
		if !deleted {
			add(1, false, "is deleted by somebody", func() { w.delete(pod, false) })
		}
		switch {
		case deleted && *pod.DeletionGracePeriodSeconds == 0:
		case w.unreachable.Has(pod.UID):
			if deleted {
				add(2, false, "is removed with its node", func() { w.delete(pod, true) })
			}
		case model.Terminal(pod):
			if deleted {
				add(40, true, "is removed", func() { w.delete(pod, true) })
			}
		case exited(pod):
			kubelet(40, true, "stops", model.UpdatePhase)
		case deleted:
			kubelet(30, true, "obeys the signal", exit(model.SigtermExitCode))
			// Of a driver that is deleted and gone before the operator looks, nothing tells this from a success.
			if !isDriver(pod) || pod.Annotations[stoker.ToldToStopAnnotation] != "" {
				kubelet(5, false, "obeys the signal with code 0", exit(0))
			}
			add(2, false, "loses its node", func() { w.unreachable.Insert(pod.UID) })
		case len(pod.Spec.SchedulingGates) > 0:
		case pod.Status.Phase == corev1.PodPending && w.obstacle == noNodes:
			if pod.Spec.NodeName == "" && len(pod.Status.Conditions) == 0 {
				kubelet(40, true, "finds no node", func(pod *corev1.Pod) { model.MarkUnschedulable(pod, "no node fits", w.now) })
			}
		case pod.Status.Phase == corev1.PodPending:
			if pod.Spec.NodeName == "" && pod.Annotations[stoker.WorkloadAnnotation] != "" && !inSet(pod) {
				kubelet(2, false, "is failed by Kueue's topology controller", func(pod *corev1.Pod) {
					pod.Status.Phase = corev1.PodFailed
					pod.Status.Conditions = []corev1.PodCondition{{Type: "TerminatedByKueue", Status: corev1.ConditionTrue}}
				})
			}
			kubelet(40, true, "runs", func(pod *corev1.Pod) {
				pod.Spec.NodeName = node
				model.MarkRunning(pod, w.now, w.now)
			})
			kubelet(3, false, "cannot pull", func(pod *corev1.Pod) {
				pod.Spec.NodeName = node
				model.MarkWaiting(pod, "ErrImagePull", "", w.now)
			})
		case !inSet(pod):
			kubelet(3, false, "succeeds", exit(0))
			kubelet(3, false, "fails", exit(1))
		}
		if isDriver(pod) && pod.Status.Phase == corev1.PodRunning && !exited(pod) && !deleted && !w.refuses(stoker.RoleExecutor) {
			executors := w.executorsOf(pod)
			// Spark is bound to keep one.
			needed := w.confOf(pod) != nil &&
				!slices.ContainsFunc(executors, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil })
			if needed || len(executors) < maxExecutors {
				add(40, needed, "creates an executor", func() { w.createExecutor(pod) })
			}
		}
	}
	return moves
}

func (w *world) executorsOf(driver *corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(w.pods(), func(pod *corev1.Pod) bool {
		return pod.OwnerReferences[0].UID != driver.UID || model.Terminal(pod)
	})
}

// confOf returns the ConfigMap that a driver mounts, or nil.
func (w *world) confOf(driver *corev1.Pod) (conf *corev1.ConfigMap) {
	for _, volume := range driver.Spec.Volumes {
		if volume.ConfigMap != nil {
			conf, _ = w.objects["ConfigMap"][volume.ConfigMap.Name].(*corev1.ConfigMap)
		}
	}
	return conf
}

func (w *world) configMapData(name string) map[string]string {
	if configMap, exists := w.objects["ConfigMap"][name].(*corev1.ConfigMap); exists {
		return configMap.Data
	}
	return nil
}

// createExecutor reads the driver's ConfigMap as it is now. Now and then the application's code asks for a
// larger executor than the spec declared.
func (w *world) createExecutor(driver *corev1.Pod) {
	if w.confOf(driver) == nil {
		// The kubelet keeps what it has mounted, but only the garbage collector may take it from a live driver.
		if app := w.objects[appKind][driver.OwnerReferences[0].Name]; app != nil && app.GetUID() == driver.OwnerReferences[0].UID &&
			app.(*v1beta2.SparkApplication).Status.AppState.State == v1beta2.StateRunning {
			w.fail(3, "the ConfigMap of running driver %s is gone", driver.Name)
		}
		return
	}
	w.executors++
	pod := must(must(model.NewDriver(driver, w.configMapData)).Executor(w.executors))
	cpu := pick(w, []string{"1", "1", "1", "1", "4"})
	if w.obstacle == queueFull {
		cpu = "1100m"
	}
	model.SparkContainer(pod).Resources.Requests[corev1.ResourceCPU] = resource.MustParse(cpu)
	w.create(pod)
}

// collectorMoves delete what has lost its owner.
func (w *world) collectorMoves() []move {
	exists := sets.New[types.UID]()
	for _, kind := range append([]string{podKind, setKind, scheduleKind}, resourceKinds...) {
		for _, object := range w.objects[kind] {
			exists.Insert(object.GetUID())
		}
	}
	var moves []move
	for _, kind := range append([]string{appKind}, childKinds...) {
		for _, object := range w.sorted(kind) {
			owners := object.GetOwnerReferences()
			if object.GetDeletionTimestamp() == nil && len(owners) > 0 && !exists.Has(owners[0].UID) {
				moves = append(moves, move{weight: 15, benign: true, what: "collector deletes " + kind + " " + object.GetName(),
					do: func() { w.delete(object, false) }})
			}
		}
	}
	return moves
}
