package sparkconnect

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/internal/controller/driver"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/controller/serving"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/spark"
	"github.com/stoker-operator/stoker/internal/suspend"
)

// Observe also says whether there is a server to keep in a pause. One that has never listened has no session.
func (s *server) Observe(ctx context.Context, snapshot *lifecycle.Snapshot) error {
	if pod := s.pod(); s.Active() && pod != nil && pods.Live(pod) && s.Pinned().KeepsDriver(s.connect.Spec.SuspendPolicy) {
		snapshot.KeepDriver = pods.Ready(pod) || s.Report.Phase != stoker.PhaseStarting
	}
	return s.Adapter.Observe(ctx, snapshot)
}

// Health implements serving.Server.
func (s *server) Health(ctx context.Context) (serving.Health, error) {
	name, made := spark.ConnectPodName(s.connect), s.connect.Status.Server.PodName != ""
	// Each run's server has the same name, so the cache may still show the last one.
	if cached := s.pod(); (cached != nil) != made || cached != nil && (pods.Deleted(cached) || ending(cached) != "") {
		if err := s.Pods.Confirm(ctx); err != nil {
			return serving.Health{}, err
		}
	}
	pod := s.pod()
	if pod == nil && !made {
		return serving.Health{Reason: stoker.ReasonStarting, Message: fmt.Sprintf("Creating server pod %s.", name)}, nil
	}
	if pod == nil || pods.Deleted(pod) {
		return serving.Health{
			Over: lifecycle.NeedsNewPods, Reason: stoker.ReasonRestarting,
			Message: "Server pod " + name + " was deleted, so it is replaced.",
		}, nil
	}
	s.connect.Status.Server.PodName = name
	if why := pods.FailedByKueue(pod); why != "" {
		return serving.Health{Over: lifecycle.NeedsNewPods, Reason: stoker.ReasonRestarting, Message: why + ". It is replaced."}, nil
	}
	if how := ending(pod); how != "" {
		return serving.Health{Over: lifecycle.Failed, Reason: stoker.ReasonServerFailed, Message: "server pod " + name + " " + how}, nil
	}

	check := s.checkUnready
	if pods.Ready(pod) {
		check = s.checkReady
	}
	health, err := check(ctx, pod)
	err = errors.Join(err, s.Grant(ctx, stoker.RoleExecutor, s.connect.Spec.Executor.MaxRunning))
	return health, errors.Join(err, s.executorsOf(pod).StopSidecars(ctx))
}

func (s *server) executorsOf(pod *corev1.Pod) driver.Executors {
	return driver.Executors{
		Context: s.Context, Driver: pod, All: s.Pods.WithRole(stoker.RoleExecutor),
		Plan:     func() *spark.Plan { return ptr.Deref(s.plan, spark.ConnectPlan{}).Plan },
		Expected: func(plan *spark.Plan) bool { return !plan.ScalesToZero },
	}
}

// lacksExecutors reports whether status shows a ready server and no live executor.
func lacksExecutors(connect *v1alpha1.SparkConnect) bool {
	return connect.Status.State == v1alpha1.StateReady && connect.Status.Executors["running"]+connect.Status.Executors["pending"] == 0
}

// ending says how the server ended, or "" if it has not. A server has no good reason to, whatever its exit code.
func ending(pod *corev1.Pod) string {
	exit := spark.Exit(pod)
	switch {
	case pods.Stopped(pod) && pod.Status.Reason != "":
		return fmt.Sprintf("was stopped by its node: %s: %s", pod.Status.Reason, pod.Status.Message)
	case exit != nil && exit.Reason == "OOMKilled":
		return "ran out of memory; raise spec.server.memory or spark.driver.memoryOverhead"
	case exit != nil:
		return fmt.Sprintf("exited with code %d", exit.ExitCode)
	case pods.Stopped(pod):
		return "ended before Spark started; see its init containers"
	}
	// A container that is no native sidecar is not restarted, and the pod is never ready without it.
	for _, status := range pod.Status.ContainerStatuses {
		if exit := status.State.Terminated; exit != nil {
			return fmt.Sprintf("lost its container %s, which exited with code %d (%s)", status.Name, exit.ExitCode, exit.Reason)
		}
	}
	return ""
}

func (s *server) checkUnready(ctx context.Context, pod *corev1.Pod) (serving.Health, error) {
	trouble, err := s.Pods.Trouble(ctx, pod)
	switch {
	case err != nil:
		return serving.Health{}, err
	case trouble != nil:
		return serving.Health{Stuck: trouble.Stuck, Reason: trouble.Reason, Message: trouble.Message}, nil
	case s.Report.Phase == stoker.PhaseStarting:
		return serving.Health{Reason: stoker.ReasonStarting, Message: fmt.Sprintf("Server pod %s is starting.", pod.Name)}, nil
	default:
		return serving.Health{Reason: stoker.ReasonServerNotReady, Message: fmt.Sprintf("Server pod %s is not ready.", pod.Name)}, nil
	}
}

// checkReady looks at the executors of a server that listens: without any, its queries only hang.
func (s *server) checkReady(ctx context.Context, pod *corev1.Pod) (serving.Health, error) {
	if why, noFloor := suspend.WhyNoFloor(s.Report); noFloor {
		return serving.Health{LeaderReady: true, Reason: why.Reason, Message: why.Message}, nil
	}
	executors := s.executorsOf(pod)
	trouble, err := executors.Trouble(ctx)
	if err != nil {
		return serving.Health{}, err
	}
	if trouble != nil && !executors.AnyRuns() {
		reason := driver.ReadyReason(trouble)
		// Only Kueue's timeout breaks the deadlock of jobs that fill a queue and each wait for more.
		canWork := reason != stoker.ReasonExecutorsWaitingForQuota
		return serving.Health{LeaderReady: canWork, NoExecutor: true, Reason: reason, Message: trouble.Message}, nil
	}
	message := fmt.Sprintf("Server pod %s is ready.", pod.Name)
	if s.plan != nil {
		message += fmt.Sprintf(" Connect to sc://%s.%s.svc:%d.", s.plan.Service.Name, pod.Namespace, s.plan.Port)
	}
	return serving.Health{Ready: true, LeaderReady: true, Reason: stoker.ReasonRunning, Message: message}, nil
}

// SetCompatStatus fills in the fields of status that clients of the Kubeflow Spark Operator read.
func (s *server) SetCompatStatus() {
	status, pod := &s.connect.Status, s.pod()
	if status.StartTime.IsZero() {
		status.StartTime = s.Report.Stamp()
	}
	status.LastUpdateTime = s.Report.Stamp()
	if status.RunStartTime == nil {
		status.Server.PodName = ""
	}
	status.Server.PodIP = ""
	if pod != nil && s.Active() {
		status.Server.PodIP = pod.Status.PodIP
	}
	status.Executors = map[string]int32{}
	for _, executor := range s.Pods.WithRole(stoker.RoleExecutor) {
		status.Executors[strings.ToLower(string(executor.Status.Phase))]++
	}

	ready := s.Active() && pod != nil && pods.Live(pod) && pods.Ready(pod)
	switch {
	case ready:
		status.State = v1alpha1.StateReady
		s.Report.Set(v1alpha1.ConditionServerPodReady, true, v1alpha1.ReasonServerPodReady, "The server pod is ready.")
		return
	case status.Phase == stoker.PhaseFailed:
		status.State = v1alpha1.StateFailed
	case status.Phase == stoker.PhaseQueued || status.Phase == stoker.PhaseStarting:
		status.State = v1alpha1.StateProvisioning
	default:
		status.State = v1alpha1.StateNotReady
	}
	s.Report.Set(v1alpha1.ConditionServerPodReady, false, v1alpha1.ReasonServerPodNotReady,
		"No server pod is ready. The Ready condition says why.")
}
