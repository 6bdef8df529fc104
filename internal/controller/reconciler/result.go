package reconciler

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// conflictRetry is a backstop: the change that caused a conflict normally triggers the next reconcile first.
const conflictRetry = time.Second

// Result turns the end of a reconcile into the controller's answer. The zero time asks for no further reconcile.
func (e Env) Result(ctx context.Context, requeueAt time.Time, err error) (reconcile.Result, error) {
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return reconcile.Result{}, nil // Shutting down: the next leader starts from the saved status.
	case errors.Is(err, errOutdated), apierrors.IsConflict(err):
		log.FromContext(ctx).V(1).Info("Something changed during the reconcile", "cause", err.Error())
		return reconcile.Result{RequeueAfter: conflictRetry}, nil
	case err != nil || requeueAt.IsZero():
		return reconcile.Result{}, err
	default:
		return reconcile.Result{RequeueAfter: max(time.Millisecond, requeueAt.Sub(e.Clock.Now()))}, nil
	}
}
