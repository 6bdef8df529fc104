package sparkpolicy

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	policyv1alpha1 "github.com/stoker-operator/stoker/api/policy/v1alpha1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/events"
)

// +kubebuilder:rbac:groups=stoker-operator.github.io,resources=sparkpolicies/status,verbs=update

// setupStatus starts the controller that writes each policy's status. It reads the store's cache, so a
// status that answers a generation also shows that new attempts get that generation.
func setupStatus(mgr manager.Manager, s *Store, w *watched) error {
	err := builder.ControllerManagedBy(mgr).Named("sparkpolicy").
		WatchesRawSource(&source.Informer{Informer: w.policies, Handler: &handler.EnqueueRequestForObject{}}).
		Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			policy := &policyv1alpha1.SparkPolicy{}
			err := w.Get(ctx, request.NamespacedName, policy)
			if err == nil && s.updateStatus(policy) {
				err = mgr.GetClient().Status().Update(ctx, policy)
			}
			if apierrors.IsConflict(err) {
				err = nil // The newer version triggers another reconcile.
			}
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}))
	if err != nil {
		return fmt.Errorf("building the SparkPolicy controller: %w", err)
	}
	return nil
}

// updateStatus reports whether it changed anything.
func (s *Store) updateStatus(policy *policyv1alpha1.SparkPolicy) bool {
	report := events.NewReport(&stoker.Progress{Conditions: policy.Status.DeepCopy().Conditions}, time.Now())
	report.Observed(policy.Generation)
	if errs := s.validate(policy); len(errs) > 0 {
		report.Set(policyv1alpha1.ConditionValid, false, policyv1alpha1.ReasonInvalid,
			fmt.Sprintf("No attempt starts in this policy's namespaces until it is corrected: %v", errs.ToAggregate()))
	} else {
		report.Set(policyv1alpha1.ConditionValid, true, policyv1alpha1.ReasonValid, "The policy applies to new attempts.")
	}
	before := policy.Status
	policy.Status = policyv1alpha1.SparkPolicyStatus{ObservedGeneration: policy.Generation, Conditions: report.Conditions}
	return !equality.Semantic.DeepEqual(before, policy.Status)
}
