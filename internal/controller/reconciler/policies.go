package reconciler

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/policy"
)

// Policies knows the SparkPolicies. It makes no request to the API server.
type Policies interface {
	For(ctx context.Context, namespace string) (policy.Set, *policy.Problem)
	// Subscribe has changed called whenever For may have another answer. The namespace "" stands for all.
	Subscribe(changed func(namespace string))
}

// PoliciesFor returns the policies that a new attempt in the namespace would begin under.
func (e Env) PoliciesFor(ctx context.Context, namespace string) (policy.Set, *policy.Problem) {
	if e.Policies == nil {
		return nil, nil
	}
	return e.Policies.For(ctx, namespace)
}

// WatchPolicies wakes a namespace's resources when its policies change.
func (e Env) WatchPolicies(b *builder.Builder, newList func() client.ObjectList) *builder.Builder {
	return b.WatchesRawSource(source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		e.Policies.Subscribe(func(namespace string) {
			if namespace != corev1.NamespaceAll && !e.Scope.Watches(namespace) {
				return
			}
			for _, request := range e.find(ctx, newList(), client.InNamespace(namespace)) {
				queue.Add(request)
			}
		})
		return nil
	}))
}

// Pinned returns the policies that the latest attempt began under.
func (c *Context) Pinned() policy.Set { return c.Report.Policies }

// nextPolicies returns those for the next attempt. If they cannot be told, that waits, and the last ones stand in.
func (c *Context) nextPolicies() policy.Set {
	if policies, problem := c.currentPolicies(); problem == nil {
		return policies
	}
	return c.Pinned()
}

func (m *machine) observePolicies(snapshot *lifecycle.Snapshot) {
	if _, problem := m.currentPolicies(); problem != nil {
		snapshot.Add(lifecycle.Cause{Fact: lifecycle.PoliciesUnusable, Reason: problem.Reason, Message: problem.Message})
	}
}

// awaitPolicies lets a Workload keep its place in the queue, but no quota that it could not use.
func (m *machine) awaitPolicies(ctx context.Context, cause lifecycle.Cause) error {
	m.adapter.ShowQueued()
	if m.Report.Reason != cause.Reason {
		m.Report.Warning(cause.Reason, cause.Message)
	}
	var err error
	if status := m.Report.Kueue; status != nil && status.State != stoker.WorkloadPending {
		err = m.withdraw(ctx)
	}
	m.Report.NotReady(cause.Reason, cause.Message)
	return err
}

// observeExecutors reports an executor that the job's code has made beyond a limit. It is seen before its gate is lifted.
func (m *machine) observeExecutors(ctx context.Context, snapshot *lifecycle.Snapshot) {
	if message := m.exceededLimit(ctx); message != "" {
		snapshot.Add(lifecycle.Cause{Fact: lifecycle.Failed, Reason: stoker.ReasonPolicyViolated, Message: message})
	}
}

// exceededLimit says which live executor is beyond which limit, or "" if none is.
func (c *Context) exceededLimit(ctx context.Context) string {
	if len(c.Pinned()) == 0 {
		return ""
	}
	for _, pod := range c.Pods.WithRole(stoker.RoleExecutor) {
		if !pods.Live(pod) {
			continue
		}
		for _, violation := range c.Pinned().CheckPod(&pod.Spec) {
			if violation.Subject != policy.PriorityClass || !c.isDefaultClass(ctx, violation.Name) {
				return fmt.Sprintf("executor %s exceeds a limit: %s", pod.Name, violation.Message)
			}
		}
	}
	return ""
}

// isDefaultClass reports whether the API server gives this class to every pod that names none.
func (c *Context) isDefaultClass(ctx context.Context, name string) bool {
	var class schedulingv1.PriorityClass
	return c.Client.Get(ctx, client.ObjectKey{Name: name}, &class) == nil && class.GlobalDefault
}

// capExecutors returns the lower of maxRunning and the policies' limit, and warns if code has asked for more than that limit.
func (c *Context) capExecutors(set string, maxRunning *int32) *int32 {
	limit := c.Pinned().MaxExecutors()
	if limit.From == nil || maxRunning != nil && *maxRunning <= limit.Value {
		return maxRunning
	}
	if live := pods.Count(c.Pods.WithRole(set), pods.Live); live > limit.Value && c.Workloads.Queued() {
		c.Report.Notify(corev1.EventTypeWarning, stoker.EventExecutorLimit, fmt.Sprint(*c.Workloads.Run),
			fmt.Sprintf("There are %d %ss, and %s is %d. The rest get no quota.", live, set, limit.From, limit.Value))
	}
	return &limit.Value
}
