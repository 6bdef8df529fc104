package sparkconnect

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/controller/driver"
	"github.com/stoker-operator/stoker/internal/spark"
)

// ApplyPersistent implements serving.Server. The Service keeps its address through restarts and suspensions.
func (s *server) ApplyPersistent(ctx context.Context) error {
	service := s.plan.Service.DeepCopy()
	if err := s.Children.Apply(ctx, service); err != nil {
		return err
	}
	s.connect.Status.Server.ServiceName = service.Name
	renamed := func(child metav1.Object) bool { return !madeForRun(child) && child.GetName() != service.Name }
	return errors.Join(s.Children.Sweep(ctx, renamed, children.Service), s.applyRoute(ctx))
}

func madeForRun(child metav1.Object) bool { return child.GetLabels()[stoker.SubmissionIDLabel] != "" }

// ApplyRun implements serving.Server. A run has one server pod: once status names it, no other is made.
func (s *server) ApplyRun(ctx context.Context) error {
	if s.connect.Status.Server.PodName != "" || s.pod() != nil {
		return nil
	}
	objects, err := s.plan.Render(func(template *corev1.PodTemplateSpec) { s.Workloads.Gate(stoker.RoleExecutor, template) })
	if err != nil {
		return err
	}
	exists, err := driver.Create(ctx, s.Context, spark.ServerPodSet, objects)
	if exists {
		s.connect.Status.Server.PodName = spark.ConnectPodName(s.connect)
	}
	return err
}

// Sync also removes the finalizer that keeps a server pod until saved status accounts for it. Without that, one
// that was deleted at once would be made again with its Spark application ID, beside its old executors.
func (s *server) Sync(ctx context.Context) (goOn bool, err error) {
	s.Pods.Expect(spark.ConnectPodName(s.connect))
	goOn, err = s.Adapter.Sync(ctx)
	if pod := s.pod(); pod != nil && (s.connect.Status.Server.PodName != "" || !s.Active()) {
		err = errors.Join(err, s.Pods.RemoveFinalizer(ctx, pod))
	}
	return goOn, err
}

// DeleteRunObjects implements serving.Server. Nothing brings a server back, so the cache will do.
func (s *server) DeleteRunObjects(ctx context.Context) error {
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
