package reconciler

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/digest"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/spark"
)

// conflictRetry is a backstop: the change that caused a conflict normally triggers the next reconcile first.
const conflictRetry = time.Second

// Result turns the end of a reconcile into the controller's answer. A zero wake asks for no further reconcile.
func (e Env) Result(ctx context.Context, wake time.Time, err error) (reconcile.Result, error) {
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return reconcile.Result{}, nil // Shutting down: the next leader starts from the saved status.
	case errors.Is(err, errOutdated), apierrors.IsConflict(err):
		log.FromContext(ctx).V(1).Info("Something changed during the pass", "cause", err.Error())
		return reconcile.Result{RequeueAfter: conflictRetry}, nil
	case err != nil || wake.IsZero():
		return reconcile.Result{}, err
	default:
		return reconcile.Result{RequeueAfter: max(time.Millisecond, wake.Sub(e.Clock.Now()))}, nil
	}
}

// SaveStatus writes a resource's status, and reports a refusal. After the write, pruned says whether the
// API server dropped Stoker's fields.
func (e Env) SaveStatus(ctx context.Context, resource client.Object, out *events.Report, pruned func() bool) error {
	from := resource.GetResourceVersion()
	err := e.Client.Status().Update(ctx, resource)
	if err == nil && pruned() {
		err = apierrors.NewBadRequest("the installed CRD drops Stoker's status fields; apply Stoker's CRDs")
	}
	if apierror.Refused(err) {
		out.Notify(corev1.EventTypeWarning, stoker.EventStatusUpdateFailed, from, fmt.Sprintf("The API server refused a status update: %v", err))
	}
	if err != nil {
		return fmt.Errorf("saving status: %w", err)
	}
	return nil
}

// WarnOfIgnoredFields asks for one Event for each distinct set of warnings.
func WarnOfIgnoredFields(out *events.Report, warnings []spark.Warning) {
	if len(warnings) == 0 {
		return
	}
	var texts []string
	for _, warning := range warnings {
		texts = append(texts, warning.String())
	}
	message := strings.Join(texts, "; ")
	if len(texts) > 1 {
		message = fmt.Sprintf("%d fields, which `kubectl stoker render` lists in full: %s", len(texts), message)
	}
	out.Notify(corev1.EventTypeWarning, stoker.EventFieldIgnored, digest.Of(texts...), message)
}
