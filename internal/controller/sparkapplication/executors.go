package sparkapplication

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/spark"
)

const (
	// endedExecutorTail is how many ended executors status keeps.
	endedExecutorTail = 20
	// maxExecutorEvents is how many executors of an attempt, and how many failures, get events.
	maxExecutorEvents = 10
	// savePerExecutor spaces out the writes that only executors cause: the larger the status, the rarer.
	savePerExecutor = 2 * time.Millisecond
	// pendingBurstDelay postpones them further while a burst is undecided, so that they do not delay lifting its gate.
	pendingBurstDelay = 2 * time.Second
)

// executorID reads the number that Spark ends an executor's name with.
func executorID(name string) int64 {
	id, _ := strconv.ParseInt(name[strings.LastIndexByte(name, '-')+1:], 10, 64)
	return id
}

func ended(state v1beta2.ExecutorState) bool {
	return state == v1beta2.ExecutorCompleted || state == v1beta2.ExecutorFailed
}

// executorState counts an executor that was scaled down, preempted or deleted as completed: only its own crash is a failure.
func executorState(pod *corev1.Pod) v1beta2.ExecutorState {
	_, stoppedByUs := pod.Annotations[stoker.StoppedAnnotation]
	switch {
	case !stoppedByUs && pods.EndedUnasked(pod) && readEnding(stoker.RoleExecutor, pod).outcome != v1beta2.OutcomeSucceeded:
		return v1beta2.ExecutorFailed
	case !pods.Live(pod) || spark.Exit(pod) != nil:
		return v1beta2.ExecutorCompleted
	case pod.Status.Phase == corev1.PodRunning:
		return v1beta2.ExecutorRunning
	default:
		return v1beta2.ExecutorPending
	}
}

// executors returns those of the current attempt. A lost node may keep some of an earlier one.
func (a *adapter) executors() []*corev1.Pod {
	return slices.DeleteFunc(a.Pods.WithRole(stoker.RoleExecutor), func(pod *corev1.Pod) bool {
		if controller := metav1.GetControllerOfNoCopy(pod); controller != nil && controller.Kind == "Pod" {
			return controller.UID != a.status.DriverUID
		}
		return pod.Labels[stoker.SubmissionIDLabel] != a.status.SubmissionID
	})
}

func (a *adapter) trackExecutors() {
	status := a.status
	before, lastID := status.ExecutorState, status.LastExecutorID
	states := make(map[string]v1beta2.ExecutorState, len(before))
	a.countExecutorFailures()
	for _, pod := range a.executors() {
		id, state := executorID(pod.Name), executorState(pod)
		status.LastExecutorID = max(status.LastExecutorID, id)
		was, tracked := before[pod.Name]
		if ended(was) {
			state = was
		}
		states[pod.Name] = state
		// An untracked executor with an old ID has been reported, and has since dropped out of the map.
		if state != was && state != v1beta2.ExecutorFailed && (tracked || id > lastID) {
			a.noteExecutor(pod.Name, state)
		}
	}
	for name, was := range before {
		if _, exists := states[name]; exists {
			continue
		}
		if states[name] = was; !ended(was) {
			states[name] = v1beta2.ExecutorCompleted
			a.noteExecutor(name, v1beta2.ExecutorCompleted)
		}
	}
	status.ExecutorState = nil
	// Argo CD's script takes a RUNNING application without the map for unhealthy.
	if len(states) > 0 || a.appState() == v1beta2.StateRunning {
		status.ExecutorState = bounded(states, a.options.MaxTrackedExecutors)
	}
}

// bounded keeps the running executors, then the pending ones, then the last few that ended.
func bounded(states map[string]v1beta2.ExecutorState, limit int) map[string]v1beta2.ExecutorState {
	var live, over []string
	for name, state := range states {
		if ended(state) {
			over = append(over, name)
		} else {
			live = append(live, name)
		}
	}
	newestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(executorID(b), executorID(a)), cmp.Compare(a, b)) }
	if len(live) > limit {
		slices.SortFunc(live, func(a, b string) int { return cmp.Or(cmp.Compare(states[b], states[a]), newestFirst(a, b)) })
	}
	slices.SortFunc(over, newestFirst)
	keptLive := min(len(live), limit)
	keptOver := min(len(over), endedExecutorTail, limit-keptLive)
	for _, name := range slices.Concat(live[keptLive:], over[keptOver:]) {
		delete(states, name)
	}
	return states
}

var executorEvents = map[v1beta2.ExecutorState]string{
	v1beta2.ExecutorPending:   v1beta2.EventExecutorPending,
	v1beta2.ExecutorRunning:   v1beta2.EventExecutorRunning,
	v1beta2.ExecutorCompleted: v1beta2.EventExecutorCompleted,
}

func (a *adapter) noteExecutor(name string, state v1beta2.ExecutorState) {
	if executorID(name) <= maxExecutorEvents {
		message := fmt.Sprintf("Executor %s is %s.", name, strings.ToLower(string(state)))
		a.Report.Notify(corev1.EventTypeNormal, executorEvents[state], a.status.SubmissionID+name, message)
	}
}

// closeExecutors gives the executors that were still alive the end that their attempt had.
func (a *adapter) closeExecutors(outcome v1beta2.Outcome) {
	final := v1beta2.ExecutorFailed
	if outcome == v1beta2.OutcomeSucceeded || outcome.Interrupted() {
		final = v1beta2.ExecutorCompleted
	}
	for name, state := range a.status.ExecutorState {
		if !ended(state) {
			a.status.ExecutorState[name] = final
		}
	}
	a.status.ExecutorState = bounded(a.status.ExecutorState, a.options.MaxTrackedExecutors)
	if a.status.Kueue != nil {
		a.status.Kueue.Grants = nil
	}
}

// batchExecutorChanges takes back changes to the executors' part of status if it was saved a moment ago.
// A later reconcile finds them again. A failure is never put off, because its pod may be gone by then.
func (a *adapter) batchExecutorChanges(before *v1beta2.SparkApplicationStatus) {
	status := a.status
	if before.ExecutorState == nil || status.ExecutorFailures != before.ExecutorFailures {
		return
	}
	sameGrants := status.Kueue == nil || ptr.Equal(status.Kueue.Grants, before.Kueue.Grants)
	if sameGrants && maps.Equal(status.ExecutorState, before.ExecutorState) {
		return
	}
	pause := time.Duration(len(status.ExecutorState)) * savePerExecutor
	if a.Workloads.AwaitsAnswer() {
		pause += pendingBurstDelay
	}
	if a.Report.DueOrRequeue(a.LastSave.Add(pause)) {
		return
	}
	status.ExecutorState, status.LastExecutorID = before.ExecutorState, before.LastExecutorID
	if status.Kueue != nil {
		status.Kueue.Grants = before.Kueue.Grants
	}
}
