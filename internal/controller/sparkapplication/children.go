package sparkapplication

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/spark"
)

const podGroupKind = "PodGroup"

// expose creates one batch of the UI Service, the Ingresses, the HTTPRoute and the disruption budget. The job runs
// without them, so a refusal is only reported.
func (a *adapter) expose(ctx context.Context, objects *spark.Objects) error {
	missing, err := a.Children.Missing(ctx, objects.After)
	if err != nil {
		return err
	}
	refused, more, err := a.createBatch(ctx, missing)
	if err != nil {
		return err
	}
	info := objects.UI
	info.PodName = a.status.DriverInfo.PodName
	for _, object := range objects.After {
		switch object := object.(type) {
		case *networkingv1.Ingress:
			if refused[object] && object.Name == info.WebUIIngressName {
				info.WebUIIngressName, info.WebUIIngressAddress = "", ""
			}
		case *gatewayv1.HTTPRoute:
			if refused[object] {
				info.WebUIRouteName = ""
			}
		case *corev1.Service:
			if object.Name != info.WebUIServiceName {
				continue
			}
			if refused[object] {
				info.WebUIServiceName, info.WebUIPort = "", 0
			} else if info.WebUIAddress, err = a.address(ctx, object, info.WebUIPort); err != nil {
				return err
			}
		}
	}
	if info.WebUIIngressName == "" && info.WebUIRouteName == "" {
		info.WebUIIngressAddress = ""
	}
	a.status.DriverInfo, a.status.ExposurePending = info, more
	return nil
}

// createBatch creates objects until it has made a batch of them, and reports whether more are left. A refused object
// is missing again in each reconcile, so after a batch of refusals it gives up on the rest of that kind.
func (a *adapter) createBatch(ctx context.Context, missing []client.Object) (refused map[client.Object]bool, more bool, err error) {
	refused = map[client.Object]bool{}
	refusals, created := map[schema.GroupVersionKind]int{}, 0
	for _, object := range missing {
		kind, err := a.Client.GroupVersionKindFor(object)
		switch {
		case err != nil:
			return nil, false, err
		case refusals[kind] == children.BatchSize:
			continue
		case created == children.BatchSize:
			return refused, true, nil
		}
		switch err := a.Children.Create(ctx, object); {
		case err == nil:
			created++
		case children.Refused(err):
			refused[object] = true
			a.warnOfExposure(object.GetName(), err.Error())
			if refusals[kind]++; refusals[kind] == children.BatchSize {
				a.warnOfExposure(kind.Kind,
					fmt.Sprintf("After %d refusals, no further %s is tried for this attempt.", refusals[kind], kind.Kind))
			}
		case apierror.Denied(err):
			a.warnOfExposure(object.GetName(), err.Error())
			return nil, false, err
		default:
			return nil, false, err
		}
	}
	return refused, false, nil
}

func (a *adapter) warnOfExposure(subject, message string) {
	a.Report.Notify(corev1.EventTypeWarning, v1beta2.EventExposureFailed, a.status.SubmissionID+subject, message)
}

func (a *adapter) address(ctx context.Context, service *corev1.Service, port int32) (string, error) {
	// Only the reconcile that created it has the server's answer.
	if service.UID == "" {
		if err := a.APIReader.Get(ctx, client.ObjectKeyFromObject(service), service); err != nil {
			return "", fmt.Errorf("reading Service %s: %w", service.Name, err)
		}
	}
	if service.Spec.ClusterIP == "" {
		return "", nil
	}
	return net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(port))), nil
}

// finishExposing picks up what the launch left undone.
func (a *adapter) finishExposing(ctx context.Context) error {
	if !a.status.ExposurePending {
		return nil
	}
	resolved := a.resolve()
	if len(resolved.problems) > 0 {
		a.status.ExposurePending = false
		return nil
	}
	objects, err := a.render(resolved.plan)
	if err != nil {
		return err
	}
	return a.expose(ctx, objects)
}

func (a *adapter) wantsDisruptionBudget() bool {
	return a.options.Spark.EnableDriverPDB && ptr.Deref(a.app.Spec.DriverPodDisruptionBudget, false)
}

// sweep deletes the children that no attempt needs. Those that lead to the driver go when it ends. What
// it mounts stays as long as it does, to be looked at.
func (a *adapter) sweep(ctx context.Context) error {
	everything := func(metav1.Object) bool { return true }
	// An unrecorded driver of this run may yet turn up.
	current := spark.SubmissionID(a.app.UID, a.status.Run)
	ofEarlierRun := func(child metav1.Object) bool { return child.GetLabels()[stoker.SubmissionIDLabel] != current }
	if a.attemptLive() {
		// An earlier attempt may have left more than there were reconciles to sweep.
		err := a.Children.Sweep(ctx, func(child metav1.Object) bool {
			return ofEarlierRun(child) && child.GetLabels()[stoker.SubmissionIDLabel] != a.status.SubmissionID
		}, children.Kinds...)
		if a.wantsDisruptionBudget() {
			return err
		}
		return errors.Join(err, a.Children.Sweep(ctx, everything, children.DisruptionBudget))
	}
	if a.attemptEnded() {
		return errors.Join(
			a.Children.Sweep(ctx, everything, children.Service, children.Ingress, children.DisruptionBudget),
			a.deleteUnwatched(ctx),
		)
	}
	err := a.Children.Sweep(ctx, ofEarlierRun, children.Kinds...)
	if a.appState() == v1beta2.StateSuspended {
		err = errors.Join(err, a.deleteUnwatched(ctx))
	}
	return err
}

// deleteUnwatched deletes the children that only status knows of, since their CRDs may be absent.
func (a *adapter) deleteUnwatched(ctx context.Context) error {
	if a.status.HTTPRoute != "" {
		if err := a.Children.DeleteOptional(ctx, spark.HTTPRouteKind, a.status.HTTPRoute); err != nil {
			return err
		}
		a.status.HTTPRoute = ""
	}
	ref := a.status.PodGroup
	if ref == nil {
		return nil
	}
	if err := a.Children.DeleteOptional(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, podGroupKind), ref.Name); err != nil {
		return err
	}
	a.status.PodGroup = nil
	return nil
}
