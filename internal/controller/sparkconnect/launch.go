package sparkconnect

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/spark"
)

// Stand implements longlived.Subject. The Service keeps its address through restarts and suspensions.
func (s *server) Stand(ctx context.Context) error {
	service := s.plan.Service.DeepCopy()
	if err := s.Children.Apply(ctx, service); err != nil {
		return err
	}
	s.connect.Status.Server.ServiceName = service.Name
	return s.Children.Sweep(ctx, func(child metav1.Object) bool { return !madeForRun(child) && child.GetName() != service.Name }, children.Service)
}

func madeForRun(child metav1.Object) bool { return child.GetLabels()[stoker.SubmissionIDLabel] != "" }

// Converge implements longlived.Subject. A run has one server pod: once status names it, no other is made.
func (s *server) Converge(ctx context.Context) error {
	if s.connect.Status.Server.PodName != "" || s.pod() != nil {
		return nil
	}
	objects, err := s.plan.Render(func(template *corev1.PodTemplateSpec) { s.Workloads.Gate(stoker.RoleExecutor, template) })
	if err != nil {
		return err
	}
	pod := objects.Driver
	pod.Finalizers = append(pod.Finalizers, stoker.OutcomeFinalizer)
	if err := s.Workloads.Place(ctx, spark.ServerPodSet, &pod.ObjectMeta, &pod.Spec); err != nil {
		return err
	}
	switch err := s.Children.EnsureBeforePod(ctx, objects.Before, s.Pods.AllGone); {
	case errors.Is(err, children.ErrNotReadyForPod):
		return nil // An earlier reconcile made the pod.
	case err != nil:
		return err
	}
	if err = s.Client.Create(ctx, pod); apierrors.IsAlreadyExists(err) {
		err = s.explainTakenName(ctx)
	}
	if err != nil {
		return fmt.Errorf("creating server pod %s: %w", spark.ConnectPodName(s.connect), err)
	}
	s.connect.Status.Server.PodName = spark.ConnectPodName(s.connect)
	s.Workloads.WarnIfUncovered(spark.ServerPodSet, pod)
	return nil
}

// letGo removes the finalizer that keeps a server pod until saved status accounts for it. Without that, one
// that was deleted at once would be made again with its Spark application ID, beside its old executors.
func (s *server) letGo(ctx context.Context) error {
	if pod := s.pod(); pod != nil && (s.connect.Status.Server.PodName != "" || !s.Active()) {
		return s.Pods.RemoveFinalizer(ctx, pod)
	}
	return nil
}

// explainTakenName returns nil if an earlier reconcile made the pod.
func (s *server) explainTakenName(ctx context.Context) error {
	existing, err := s.Pods.Lookup(ctx, spark.ConnectPodName(s.connect))
	switch {
	case err != nil:
		return err
	case existing == nil || existing.DeletionTimestamp != nil:
		return errors.New("an earlier pod of that name is going")
	}
	return s.Children.CheckOwner(existing)
}

// Dismantle implements longlived.Subject. Nothing brings a server back, so the cache will do.
func (s *server) Dismantle(ctx context.Context, _ bool) error {
	// What the server mounts stays as long as it does.
	if s.pod() != nil {
		return nil
	}
	return s.Children.Sweep(ctx, madeForRun, children.ConfigMap, children.Service, children.VolumeClaim)
}

// pod returns the server pod, or nil.
func (s *server) pod() *corev1.Pod {
	for _, pod := range s.Pods.All() {
		if s.Owner.Controls(pod) {
			return pod
		}
	}
	return nil
}
