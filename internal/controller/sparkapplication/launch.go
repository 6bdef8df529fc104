package sparkapplication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/driver"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/dryrun"
	"github.com/stoker-operator/stoker/internal/kueue"
	"github.com/stoker-operator/stoker/internal/spark"
)

func (a *adapter) PodSets() []kueue.PodSet { return a.resolve().plan.PodSets() }

// Launch creates the driver before the attempt is saved. If that write is lost, the next reconcile finds the driver.
func (a *adapter) Launch(ctx context.Context) (bool, error) {
	// On a first run the driver's name alone rules out a second driver.
	if a.status.SubmissionID != "" || a.Report.Reason == stoker.ReasonAPIUnavailable {
		if gone, err := a.Pods.AllGone(ctx); err != nil || !gone {
			return false, err
		}
	}
	plan := a.resolve().plan
	objects, err := a.render(plan)
	if err != nil {
		return false, err
	}
	metav1.SetMetaDataAnnotation(&objects.Driver.ObjectMeta, stoker.SpecHashAnnotation, a.status.SpecHash)
	metav1.SetMetaDataAnnotation(&objects.Driver.ObjectMeta, stoker.PodNameAnnotation, objects.Driver.Name)
	if plan.Floor > 0 {
		// This finds out now what only the driver's log would tell later: that the admission conflicts with every executor.
		template := plan.Executor.DeepCopy()
		if err := a.Workloads.Place(ctx, stoker.RoleExecutor, &template.ObjectMeta, &template.Spec); err != nil {
			return false, err
		}
	}
	// If a pod has the name, its arrival in the cache, or its going, triggers the next reconcile.
	if _, err = driver.Create(ctx, a.Context, stoker.RoleDriver, objects); errors.Is(err, driver.ErrOldPod) {
		a.WaitForOldPod(objects.Driver.Name)
		return false, nil
	} else if err != nil || objects.Driver.UID == "" {
		return false, err
	}
	a.launched = objects
	return true, nil
}

func (a *adapter) render(plan *spark.Plan) (*spark.Objects, error) {
	objects, err := plan.Render(func(template *corev1.PodTemplateSpec) { a.Workloads.Gate(stoker.RoleExecutor, template) })
	if err != nil {
		return nil, fmt.Errorf("%w: %w", reconciler.ErrUnusable, err)
	}
	for _, object := range objects.Before {
		if kind, err := a.Client.GroupVersionKindFor(object); err == nil && kind.Kind == podGroupKind {
			a.status.PodGroup = &v1beta2.PodGroupReference{APIVersion: kind.GroupVersion().String(), Name: object.GetName()}
		}
	}
	a.status.HTTPRoute = cmp.Or(objects.UI.WebUIRouteName, a.status.HTTPRoute)
	return objects, nil
}

func (a *adapter) failSubmission(refusal error) {
	status, plan, message := a.status, a.resolve().plan, refusal.Error()
	// Name the field that mends it, which the API server's words do not.
	switch failed, inDryRun := errors.AsType[*dryrun.Error](refusal); {
	case inDryRun && apierrors.IsForbidden(failed) && strings.Contains(message, "must specify"):
		message += fmt.Sprintf("; set spec.%s.coreLimit for limits.cpu, and other resources in spec.%[1]s.template", failed.Role)
	case errors.Is(refusal, driver.ErrPodNameTaken):
		message += "; set spec.driver.podName to another name"
	}
	status.SubmissionAttempts++
	status.SubmissionID, status.LastSubmissionAttemptTime = plan.SubmissionID, a.Report.Stamp()
	status.DriverInfo.PodName = plan.Driver.Name
	a.end(ending{outcome: v1beta2.OutcomeSubmissionFailed, message: message})
	status.AppState.State = v1beta2.StateSubmissionFailed
	a.Report.Warning(v1beta2.EventSubmissionFailed, message)
}
