package sparkapplication

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/dryrun"
	"github.com/stoker-operator/stoker/internal/kueue"
)

// start takes an application that has no live attempt through the queue to its launch.
func (t *turn) start(ctx context.Context) error {
	if err := t.Pods.Delete(ctx, t.Pods.All()...); err != nil {
		return err
	}
	if revocation := t.Workloads.Revocation(); revocation != nil && revocation.Final {
		_, err := t.endUnlaunched(ctx, ending{outcome: v1beta2.OutcomeDeactivated, message: revocation.Message})
		return err
	}
	if t.attemptEnded() {
		return t.yield(ctx)
	}
	resolved := t.resolve()
	if len(resolved.problems) > 0 {
		ended, err := t.endUnlaunched(ctx, ending{outcome: v1beta2.OutcomeInvalidSpec, message: "invalid spec: " + resolved.problems.ToAggregate().Error()})
		if ended {
			t.finish()
		}
		return err
	}
	if remaining := t.Pods.Remaining(); len(remaining) > 0 {
		t.waitForOldPod(remaining[0].Name)
		return t.Workloads.ReleaseIfStranded(ctx)
	}
	if old := t.Pods.LeftoverWithName(func(pod *corev1.Pod) bool { return pod.Name == resolved.plan.Driver.Name }); old != nil {
		t.waitForOldPod(old.Name)
		return t.Workloads.Withdraw(ctx)
	}
	admitted, err := t.Workloads.Admit(ctx, kueue.Request{Resource: t.app, PodSets: resolved.plan.PodSets()})
	if admitted {
		return t.launch(ctx, resolved.plan)
	}
	if failed, is := errors.AsType[*dryrun.Error](err); is {
		return t.abortLaunch(ctx, resolved.plan, withFieldHint(failed))
	}
	// Any state would make Airflow look for a pod.
	if err == nil || t.Report.Reason == stoker.ReasonWorkloadRefused {
		t.status.AppState = v1beta2.ApplicationState{}
	}
	return err
}

// withFieldHint names the fields that mend what a ResourceQuota demands, which its refusal does not.
func withFieldHint(failed *dryrun.Error) error {
	if apierrors.IsForbidden(failed) && strings.Contains(failed.Error(), "must specify") {
		return fmt.Errorf("%w; set spec.%s.coreLimit for limits.cpu, and other resources in spec.%[2]s.template", failed, failed.Role)
	}
	return failed
}

// endUnlaunched ends an attempt that has no driver, unless a live read shows one whose status write was lost.
func (t *turn) endUnlaunched(ctx context.Context, end ending) (bool, error) {
	if err := t.Pods.Confirm(ctx); err != nil || t.adoptDriver() {
		return false, err
	}
	t.end(end)
	return true, nil
}

// yield gives back the quota of an attempt whose Workload was revoked.
func (t *turn) yield(ctx context.Context) error {
	if yielded, err := t.Workloads.Yield(ctx); err != nil || !yielded {
		return err
	}
	gone, err := t.Pods.AllGone(ctx)
	switch {
	case err != nil:
		return err
	case !gone:
		t.waitForOldPod(t.Pods.Remaining()[0].Name)
		return t.Workloads.ReleaseIfStranded(ctx)
	}
	t.nextRun(v1beta2.StateNew)
	return nil
}

func (t *turn) waitForOldPod(name string) {
	if t.Report.Reason != stoker.ReasonWaitingForOldPods {
		t.Report.NotReady(stoker.ReasonWaitingForOldPods, fmt.Sprintf("Waiting for the pods of the last attempt to go, such as %s.", name))
	}
}
