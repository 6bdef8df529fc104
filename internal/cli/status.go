package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/policy"
	"github.com/stoker-operator/stoker/internal/spark"
	"github.com/stoker-operator/stoker/internal/usage"
)

// statusReport is the output of the status command.
type statusReport struct {
	Kind      string      `json:"kind"`
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	Created   metav1.Time `json:"created"`
	Phase     string      `json:"phase"`
	Reason    string      `json:"reason,omitempty"`
	Message   string      `json:"message,omitempty"`
	// Address is the Spark UI, the Spark Connect endpoint or the master's URL.
	Address  string              `json:"address,omitempty"`
	Queue    *stoker.KueueStatus `json:"queue,omitempty"`
	Place    *place              `json:"place,omitempty"`
	Schedule *scheduleView       `json:"schedule,omitempty"`
	Pods     []podView           `json:"pods,omitempty"`
	Attempts []v1beta2.Attempt   `json:"attempts,omitempty"`
	Timeline []stoker.Step       `json:"timeline,omitempty"`
	// Usage is as of now, and Policies names those that the latest attempt began under.
	Usage    *stoker.Usage `json:"usage,omitempty"`
	Policies []string      `json:"policies,omitempty"`
	// MaxRunning is spec.executor.maxRunning.
	MaxRunning *int32 `json:"maxRunning,omitempty"`
	// Notes say what is missing from the report, and why.
	Notes []string `json:"notes,omitempty"`
}

// place is a resource's position in its queue.
type place struct {
	Position int `json:"position"`
	Of       int `json:"of"`
	// InNamespace is true if only the Workloads of its own namespace could be counted.
	InNamespace bool `json:"inNamespace,omitempty"`
}

type scheduleView struct {
	Schedule          string                    `json:"schedule"`
	TimeZone          string                    `json:"timeZone,omitempty"`
	ConcurrencyPolicy v1beta2.ConcurrencyPolicy `json:"concurrencyPolicy"`
	NextRun           metav1.Time               `json:"nextRun,omitzero"`
	Runs              []runView                 `json:"runs,omitempty"`
}

type runView struct {
	Name    string      `json:"name"`
	Phase   string      `json:"phase"`
	Reason  string      `json:"reason,omitempty"`
	Created metav1.Time `json:"created"`
}

type podView struct {
	Name  string `json:"name"`
	Role  string `json:"role"`
	State string `json:"state"`
	// Grant is base, floor or burst, for a pod that runs on quota.
	Grant   string      `json:"grant,omitempty"`
	Node    string      `json:"node,omitempty"`
	Created metav1.Time `json:"created"`
}

func newStatus(config *kubeconfig) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "status NAME",
		Short:             "Explain what a job, schedule, server or cluster is doing, and why",
		Example:           "  kubectl stoker status pi\n  kubectl stoker status schedule/nightly -o json",
		Args:              oneName,
		ValidArgsFunction: config.completeName,
	}
	output := bindFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := config.connect(cmd)
		if err != nil {
			return err
		}
		r, err := c.open(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		report := statusOf(r)
		if r.kind.isSchedule() {
			report.addRuns(cmd.Context(), c, r)
		} else {
			report.addPods(cmd.Context(), c, r)
			report.addQueuePosition(cmd.Context(), c)
		}
		return output.print(cmd.OutOrStdout(), report, func(p *page) { report.write(p, time.Now()) })
	}
	return cmd
}

const notReconciledYet = "The operator has not acted on it yet. If that lasts, check that Stoker runs and serves this namespace."

// statusOf builds the part of the report that needs no further requests.
func statusOf(r resource) *statusReport {
	s := &statusReport{
		Kind: r.kind.Kind, Namespace: r.GetNamespace(), Name: r.name, Created: r.GetCreationTimestamp(),
		Phase: r.Phase, Reason: r.ready().Reason, Message: r.ready().Message, Queue: r.Kueue, Timeline: r.Timeline,
	}
	if s.Policies = policy.Set(r.Policies).Names(); r.Usage != nil {
		s.Usage = usage.Extend(r.Usage, time.Now())
	}
	if queue := kueue.QueueName(r); s.Queue == nil && queue != "" {
		s.Queue = &stoker.KueueStatus{LocalQueue: queue}
	}
	switch o := r.Object.(type) {
	case *v1beta2.SparkApplication:
		s.MaxRunning = o.Spec.Executor.MaxRunning
		s.Attempts, s.Message = o.Status.Attempts, cmp.Or(s.Message, o.Status.AppState.ErrorMessage)
		if driver := o.Status.DriverInfo; driver.WebUIServiceName != "" {
			s.Address = cmp.Or(driver.WebUIIngressAddress,
				fmt.Sprintf("http://%s.%s.svc:%d", driver.WebUIServiceName, o.Namespace, driver.WebUIPort))
		}
	case *v1alpha1.SparkConnect:
		s.MaxRunning = o.Spec.Executor.MaxRunning
		if plan, _ := spark.ResolveConnect(o, spark.Run{Policies: r.Policies}); plan != nil && o.Status.Server.ServiceName != "" {
			s.Address = fmt.Sprintf("sc://%s.%s.svc:%d", o.Status.Server.ServiceName, o.Namespace, plan.Port)
		}
	case *apachev1.SparkCluster:
		s.Address = o.Status.MasterURL
	case *v1beta2.ScheduledSparkApplication:
		s.Schedule = &scheduleView{
			Schedule: o.Spec.Schedule, TimeZone: o.Spec.TimeZone, NextRun: o.Status.NextRun,
			ConcurrencyPolicy: cmp.Or(o.Spec.ConcurrencyPolicy, v1beta2.ConcurrencyAllow),
		}
	}
	switch {
	case r.GetDeletionTimestamp() != nil:
		s.Notes = append(s.Notes, "It is being deleted.")
	case r.Phase == phaseNew:
		s.Message = notReconciledYet
	case !r.current():
		s.Notes = append(s.Notes, "The operator has not acted on the latest change yet.")
	}
	return s
}

func (s *statusReport) addRuns(ctx context.Context, c *cluster, schedule resource) {
	runs, err := c.list(ctx, applicationKind(), client.MatchingLabels{v1beta2.ScheduledAppNameLabel: schedule.name})
	if err != nil {
		s.Notes = append(s.Notes, fmt.Sprintf("Its runs are not shown: %v", err))
	}
	for _, run := range runs {
		if schedule.Object.(*v1beta2.ScheduledSparkApplication).Owns(run.Object.(*v1beta2.SparkApplication)) {
			s.Schedule.Runs = append(s.Schedule.Runs, runView{run.name, run.Phase, run.Reason, run.GetCreationTimestamp()})
		}
	}
	slices.SortStableFunc(s.Schedule.Runs, func(a, b runView) int { return b.Created.Compare(a.Created.Time) })
}

func (s *statusReport) addPods(ctx context.Context, c *cluster, r resource) {
	var list corev1.PodList
	if err := c.List(ctx, &list, client.InNamespace(c.namespace), client.MatchingLabels(r.podLabels())); err != nil {
		s.Notes = append(s.Notes, fmt.Sprintf("Its pods are not shown: %v", err))
	}
	for i := range list.Items {
		if pod := &list.Items[i]; r.owns(pod) {
			s.Pods = append(s.Pods, podView{pod.Name, pod.Labels[stoker.RoleLabel], podState(pod), pod.Labels[stoker.GrantLabel],
				pod.Spec.NodeName, pod.CreationTimestamp})
		}
	}
	// List the driver, server or master first. Shorter names sort first, so exec-2 comes before exec-10.
	rank := func(pod podView) int {
		if pod.Role == r.leadRole() {
			return 0
		}
		return len(pod.Name)
	}
	slices.SortFunc(s.Pods, func(a, b podView) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name)) })
}

func podState(pod *corev1.Pod) string {
	state := sparkState(pod)
	scheduled := pods.Condition(pod, corev1.PodScheduled)
	switch {
	case state.Terminated != nil && state.Terminated.ExitCode != 0:
		return fmt.Sprintf("%s (exit %d)", cmp.Or(state.Terminated.Reason, "Error"), state.Terminated.ExitCode)
	case state.Terminated != nil:
		return "Completed"
	case pods.Deleted(pod):
		return "Terminating"
	case pods.HasGate(&pod.Spec, stoker.QuotaGate):
		return stoker.ReasonWaitingForQuota
	case state.Waiting != nil:
		return cmp.Or(state.Waiting.Reason, string(pod.Status.Phase))
	case scheduled.Reason == corev1.PodReasonUnschedulable, len(pod.Spec.SchedulingGates) > 0 && scheduled.Reason != "":
		return scheduled.Reason
	default:
		return cmp.Or(pod.Status.Reason, string(pod.Status.Phase))
	}
}

func (s *statusReport) addQueuePosition(ctx context.Context, c *cluster) {
	workload, since := s.Queue.Waiting()
	if since == nil {
		return
	}
	found, err := c.surveyQueues(ctx, s.Queue.LocalQueue, false)
	if err != nil {
		s.Notes = append(s.Notes, fmt.Sprintf("Its place in line is not shown: %v", err))
		return
	}
	for _, queue := range found.report(c.namespace).Queues {
		line := slices.DeleteFunc(queue.Waiting, func(e entry) bool { return e.Position == 0 })
		if i := slices.IndexFunc(line, func(e entry) bool { return e.Namespace == s.Namespace && e.Workload == workload }); i >= 0 {
			s.Place = &place{Position: line[i].Position, Of: len(line), InNamespace: found.onlyNamespace != ""}
		}
	}
}
