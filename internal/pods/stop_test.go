package pods

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/events"
)

func TestGraceOfAnExecutorThatDrains(t *testing.T) {
	const podsOwn = -1
	sidecar := corev1.Container{Name: "logs"}
	native := corev1.Container{Name: "logs", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}
	for name, c := range map[string]struct {
		mode   Mode
		change func(*corev1.Pod)
		want   int64
	}{
		"while its driver runs on": {Drain, func(*corev1.Pod) {}, podsOwn},
		"when the job stops":       {Terminate, func(*corev1.Pod) {}, 5},
		"with less of its own":     {Terminate, func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(2)) }, 2},
		"with more than the cap":   {Terminate, func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(900)) }, 5},
		"with a hook":              {Terminate, func(pod *corev1.Pod) { delete(pod.Annotations, stoker.DrainsAnnotation) }, podsOwn},
		"with a sidecar": {
			Terminate, func(pod *corev1.Pod) { pod.Spec.Containers = append(pod.Spec.Containers, sidecar) }, podsOwn,
		},
		"with a native sidecar":  {Terminate, func(pod *corev1.Pod) { pod.Spec.InitContainers = []corev1.Container{native} }, podsOwn},
		"with an init container": {Terminate, func(pod *corev1.Pod) { pod.Spec.InitContainers = []corev1.Container{sidecar} }, 5},
	} {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name: "executor", Annotations: map[string]string{stoker.DrainsAnnotation: "true", stoker.WorkloadAnnotation: "base"},
			},
			Spec: corev1.PodSpec{NodeName: "node", TerminationGracePeriodSeconds: new(int64(120)), Containers: []corev1.Container{{}}},
		}
		c.change(pod)
		var got int64
		api := fake.NewClientBuilder().WithObjects(pod).WithInterceptorFuncs(interceptor.Funcs{
			Delete: func(_ context.Context, _ client.WithWatch, _ client.Object, options ...client.DeleteOption) error {
				got = ptr.Deref((&client.DeleteOptions{}).ApplyOptions(options).GracePeriodSeconds, podsOwn)
				return nil
			},
		}).Build()
		source := Source{Options: Options{MaxGrace: 5 * time.Minute}, Client: api}
		set := NewSet(source, children.Owner{}, events.NewReport(&stoker.Progress{}, time.Now()), nil)
		if err := set.Stop(t.Context(), c.mode, "Test", pod); err != nil || got != c.want {
			t.Errorf("%s: got a grace period of %d and the error %v, want %d", name, got, err, c.want)
		}
	}
}
