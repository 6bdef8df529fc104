package sparkapplication

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/spark"
)

// errUnusable marks a launch that cannot work as the spec and the cluster are.
var errUnusable = errors.New("cannot launch")

// launch creates the attempt's objects, the driver last. Their names derive from the run, so repeating it is harmless.
func (t *turn) launch(ctx context.Context, plan *spark.Plan) error {
	// On a first run the driver's name alone rules out a second driver.
	if t.status.SubmissionID != "" || t.Report.Reason == stoker.ReasonAPIUnavailable {
		if gone, err := t.Pods.AllGone(ctx); err != nil || !gone {
			return err
		}
	}
	objects, err := t.render(plan)
	if err == nil {
		err = t.create(ctx, plan, objects)
	}
	switch {
	case err == nil && objects.Driver.UID == "", errors.Is(err, children.ErrNotReadyForPod):
		return nil // A pod of ours has the name. Its arrival in the cache, or its going, triggers the next reconcile.
	case err == nil:
		t.beginAttempt(objects.Driver)
		t.Workloads.WarnIfUncovered(stoker.RoleDriver, objects.Driver)
		return t.expose(ctx, objects)
	default:
		return t.abortLaunch(ctx, plan, err)
	}
}

// abortLaunch fails the submission for an error that will last, and otherwise says what the launch waits for.
func (t *turn) abortLaunch(ctx context.Context, plan *spark.Plan, err error) error {
	switch {
	case apierror.QuotaFull(err):
		t.delayLaunch(stoker.ReasonResourceQuotaFull, fmt.Sprintf("Waiting for room in the namespace's ResourceQuota: %v", err))
		return nil
	case apierror.Permanent(err), errors.Is(err, errUnusable), errors.Is(err, children.ErrNameTaken), errors.Is(err, kueue.ErrConflict):
		// The API server may have accepted a driver earlier, whose status write was lost.
		if err := t.Pods.Confirm(ctx); err != nil || t.adoptDriver() {
			return err
		}
		t.failSubmission(plan, err)
		return nil
	default:
		t.delayLaunch(stoker.ReasonAPIUnavailable, fmt.Sprintf("The launch is tried again shortly: %v", err))
		if apierror.Denied(err) {
			t.Report.Notify(corev1.EventTypeWarning, v1beta2.EventLaunchDelayed, plan.SubmissionID, fmt.Sprintf("The launch waits until the operator has the right: %v", err))
		}
		return err
	}
}

func (t *turn) render(plan *spark.Plan) (*spark.Objects, error) {
	objects, err := plan.Render(func(template *corev1.PodTemplateSpec) { t.Workloads.Gate(stoker.RoleExecutor, template) })
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnusable, err)
	}
	for _, object := range objects.Before {
		if kind, err := t.Client.GroupVersionKindFor(object); err == nil && kind.Kind == podGroupKind {
			t.status.PodGroup = &v1beta2.PodGroupReference{APIVersion: kind.GroupVersion().String(), Name: object.GetName()}
		}
	}
	return objects, nil
}

func (t *turn) create(ctx context.Context, plan *spark.Plan, objects *spark.Objects) error {
	driver := objects.Driver
	driver.Finalizers = append(driver.Finalizers, stoker.OutcomeFinalizer)
	metav1.SetMetaDataAnnotation(&driver.ObjectMeta, stoker.SpecHashAnnotation, t.status.SpecHash)
	metav1.SetMetaDataAnnotation(&driver.ObjectMeta, stoker.PodNameAnnotation, driver.Name)
	if err := t.Workloads.Place(ctx, stoker.RoleDriver, &driver.ObjectMeta, &driver.Spec); err != nil {
		return err
	}
	if err := t.checkExecutor(ctx, plan); err != nil {
		return err
	}
	switch err := t.Children.EnsureBeforePod(ctx, objects.Before, t.Pods.AllGone); {
	case meta.IsNoMatchError(err):
		return fmt.Errorf("%w: spec.batchScheduler: the scheduler is not installed: %w", errUnusable, err)
	case err != nil:
		return err
	}
	err := t.Client.Create(ctx, driver)
	if apierrors.IsAlreadyExists(err) {
		err = t.explainTakenName(ctx, driver.Name)
	}
	if err != nil {
		return fmt.Errorf("creating driver pod %s: %w", driver.Name, err)
	}
	return nil
}

// explainTakenName returns nil if the pod that has the driver's name is ours, or a deleted namesake's.
func (t *turn) explainTakenName(ctx context.Context, name string) error {
	existing, err := t.Pods.Lookup(ctx, name)
	switch {
	case err != nil:
		return err
	case existing == nil:
		return errors.New("a pod of that name has only just gone")
	case t.Owner.Controls(existing):
		return nil
	}
	if controller := metav1.GetControllerOfNoCopy(existing); controller != nil && controller.Kind == t.Owner.Kind.Kind && controller.Name == t.app.Name {
		t.waitForOldPod(name)
		return nil
	}
	return fmt.Errorf("%w; set spec.driver.podName to another name", children.ErrNameTaken)
}

// checkExecutor finds out now what only the driver's log would tell later: that the admission conflicts with every executor.
func (t *turn) checkExecutor(ctx context.Context, plan *spark.Plan) error {
	if plan.Floor == 0 {
		return nil
	}
	template := plan.Executor.DeepCopy()
	return t.Workloads.Place(ctx, stoker.RoleExecutor, &template.ObjectMeta, &template.Spec)
}

// delayLaunch waits out something that passes by itself. It spends no retry.
func (t *turn) delayLaunch(reason, message string) {
	t.status.AppState = v1beta2.ApplicationState{}
	if t.Report.Reason == reason {
		return
	}
	t.Report.NotReady(reason, message)
	if reason == stoker.ReasonResourceQuotaFull {
		t.Report.Warning(v1beta2.EventLaunchDelayed, message)
	}
}

func (t *turn) failSubmission(plan *spark.Plan, cause error) {
	status := t.status
	status.SubmissionAttempts++
	status.SubmissionID, status.LastSubmissionAttemptTime = plan.SubmissionID, t.Report.Stamp()
	status.DriverInfo.PodName = plan.Driver.Name
	t.end(ending{outcome: v1beta2.OutcomeSubmissionFailed, message: cause.Error()})
	t.enter(v1beta2.StateSubmissionFailed)
	t.Report.Warning(v1beta2.EventSubmissionFailed, cause.Error())
}
