package kueue

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/digest"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/pods"
)

// buildFloor returns the Workload that brings the base's executor slots back after a pause.
func buildFloor(ref children.Owner, base *kueueapi.Workload, name string) *kueueapi.Workload {
	workload := newWorkload(ref, name, stoker.GrantFloor, base.Annotations)
	inheritSecondOwner(workload, base)
	floor, _ := splitAtFloor(base)
	// It has no priority class, since an edit of that could raise it above its base, which it would then preempt.
	workload.Spec = kueueapi.WorkloadSpec{QueueName: base.Spec.QueueName, Priority: new(priorityOf(base)), PodSets: floor.Spec.PodSets}
	// Kueue refuses a group of one pod set.
	set := &workload.Spec.PodSets[0]
	delete(set.Template.Annotations, kueueapi.PodSetGroupName)
	if set.TopologyRequest != nil {
		set.TopologyRequest.PodSetGroupName = nil
	}
	return workload
}

func (w *Workloads) nameNextFloor() {
	status := w.Report.Kueue
	number := status.Floor.Number + 1
	unique := digest.Of(string(w.Owner.UID), strconv.Itoa(int(*w.Run)), strconv.Itoa(int(number)))[:8]
	w.floor, status.Floor = nil, &stoker.FloorStatus{Number: number, Workload: workloadName(w.Owner.Name, "floor-"+unique)}
	w.setFloorState(stoker.FloorPending)
}

// setFloorState keeps status.kueue.requests true to the quota that is held.
func (w *Workloads) setFloorState(state stoker.FloorState) {
	status := w.Report.Kueue
	status.Floor.State = state
	switch {
	case w.base == nil, state == stoker.FloorEvicted, state == stoker.FloorReleasing:
	case state == stoker.FloorAdmitted:
		status.Requests = Requests(w.base)
	default:
		_, driver := splitAtFloor(w.base)
		status.Requests = Requests(driver)
	}
}

func (w *Workloads) isFloor(workload *kueueapi.Workload) bool {
	return w.saved.Floor != nil && workload.Name == w.saved.Floor.Workload
}

// onFloor reports whether a pod was released into a slot, of the base or of a floor Workload.
func (w *Workloads) onFloor(pod *corev1.Pod) bool {
	return boundTo(pod) == w.base.Name || boundTo(pod) != "" && pod.Labels[stoker.GrantLabel] == stoker.GrantFloor
}

// slotsOf returns the Workload that has a pod set's slots, or nil if it has none now. It goes by saved status: the
// cache may lag behind reclaimablePods, and no pod may run on a floor Workload whose admission a crash could hide.
func (w *Workloads) slotsOf(set string) *kueueapi.Workload {
	switch state := w.Report.Kueue.FloorState(); {
	case state == "" || set != stoker.RoleExecutor:
		return w.base
	case state == stoker.FloorAdmitted && w.saved.FloorState() == state && w.floor != nil && runnable(w.floor):
		return w.floor
	default:
		return nil
	}
}

// CouldStartSince returns since when a gated executor has had slots to wait for. It may be much older, after a pause.
func (w *Workloads) CouldStartSince(pod *corev1.Pod) time.Time {
	if status := w.Report.Kueue; status.FloorState() == stoker.FloorAdmitted && pod.CreationTimestamp.Before(status.Floor.AdmittedTime) {
		return status.Floor.AdmittedTime.Time
	}
	return pod.CreationTimestamp.Time
}

// KeepFloor sees to it that an attempt which was paused has a floor Workload, and brings status up to date with that.
// It returns the executors that must stop because it was evicted or lost, also with an error.
func (w *Workloads) KeepFloor(ctx context.Context) ([]*corev1.Pod, error) {
	if !w.running() {
		return nil, nil
	}
	status := w.Report.Kueue.Floor
	if status.State != stoker.FloorEvicted {
		if err := w.followFloor(ctx); err != nil || status.State != stoker.FloorEvicted {
			return nil, err
		}
	}
	onIt := func(pod *corev1.Pod) bool { return boundTo(pod) == status.Workload }
	stop := slices.DeleteFunc(w.Pods.Where(onIt), func(pod *corev1.Pod) bool { return !pods.Live(pod) })
	if w.saved.FloorState() != stoker.FloorEvicted {
		return stop, nil // Save the eviction first: deleting the Workload erases the evidence.
	}
	if freed, err := w.Pods.TheseFreedQuota(ctx, onIt); err != nil || !freed {
		return stop, err
	}
	evicted, err := w.get(ctx, status.Workload)
	if evicted != nil && w.owns(evicted) {
		err = w.remove(ctx, evicted)
	}
	if err == nil {
		w.nameNextFloor()
	}
	return nil, err
}

func (w *Workloads) followFloor(ctx context.Context) error {
	status := w.Report.Kueue.Floor
	if w.floor == nil && status.WorkloadUID == "" {
		return w.createFloor(ctx)
	}
	if w.floor == nil {
		live, err := w.get(ctx, status.Workload)
		if err != nil {
			return err
		}
		if live != nil && live.UID == status.WorkloadUID {
			return w.restoreLabels(ctx, live) // Or else the informer is about to deliver it.
		}
	} else if status.WorkloadUID == "" {
		w.recordFloorPending(w.floor)
	}
	if w.floor == nil || over(w.floor) || w.floor.UID != status.WorkloadUID {
		w.backOff()
		w.setFloorState(stoker.FloorEvicted)
		w.foundOfFloor(Lost, stoker.ReasonWorkloadDeleted,
			fmt.Sprintf("Workload %s was deleted or finished by someone else. %s", status.Workload, floorLostAdvice))
		return nil
	}
	if status.State == stoker.FloorPending && admitted(w.floor) {
		status.AdmittedTime = new(condition(w.floor, kueueapi.WorkloadAdmitted).LastTransitionTime)
		w.setFloorState(stoker.FloorAdmitted)
		w.foundOfFloor(Admitted, stoker.ReasonAdmitted, admittedMessage(w.floor, status.QueuedTime))
	}
	if revoked(w.floor) || status.State == stoker.FloorAdmitted && !admitted(w.floor) {
		cause := revocation(w.floor, w.Report.Now)
		if !cause.Preempted() {
			w.backOff()
		}
		w.setFloorState(stoker.FloorEvicted)
		w.foundOfFloor(Evicted, stoker.ReasonEvicted, evictedMessage(w.floor, cause)+". "+floorLostAdvice)
		return nil
	}
	if status.State != stoker.FloorPending {
		return nil
	}
	reason, detail, err := w.whyPending(ctx, w.floor)
	if err == nil {
		w.foundPending(w.floor, reason, detail)
	}
	return err
}

const floorLostAdvice = "Its executors are drained, and their quota is asked for again. The driver runs on."

func (w *Workloads) createFloor(ctx context.Context) error {
	status := w.Report.Kueue
	if !w.mayBurst() {
		w.foundOfFloor(NotInQueue, stoker.ReasonRequeueBackoff, fmt.Sprintf(
			"The executors lost their quota, which is asked for again at %s.", status.BurstBackoff.Until.UTC().Format(time.RFC3339)))
		return nil
	}
	workload := buildFloor(w.Owner, w.base, status.Floor.Workload)
	switch err := w.Client.Create(ctx, workload); {
	case err == nil:
		events.Log(ctx, "Created a Workload", workload)
		w.recordFloorPending(workload)
		return nil
	case apierrors.IsAlreadyExists(err):
		return nil // The informer is about to deliver it.
	case apierror.Refused(err):
		// The first message is kept: it can differ on each retry, and every status write triggers another reconcile.
		if w.Report.Condition(stoker.ConditionFloorAdmitted).Reason != stoker.ReasonWorkloadRefused {
			w.foundOfFloor(NotInQueue, stoker.ReasonWorkloadRefused, refusedMessage(workload, err))
		}
		fallthrough
	default:
		return w.failed("creating", workload.Name, err)
	}
}

func (w *Workloads) recordFloorPending(workload *kueueapi.Workload) {
	status := w.Report.Kueue
	status.Floor.WorkloadUID, status.Floor.QueuedTime = workload.UID, new(workload.CreationTimestamp)
	status.Floor.Requests, status.Rewordings = Requests(workload), 0
	w.foundOfFloor(Enqueued, stoker.ReasonWaitingForQuota, pendingMessage(workload))
}

// deleteUnusedFloors deletes each floor Workload that status does not name, once a live read shows that no pod runs on it.
func (w *Workloads) deleteUnusedFloors(ctx context.Context) error {
	for _, workload := range w.spentFloors {
		freed, err := w.Pods.TheseFreedQuota(ctx, func(pod *corev1.Pod) bool { return boundTo(pod) == workload.Name })
		if freed {
			err = w.remove(ctx, workload)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
