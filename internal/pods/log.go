package pods

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// +kubebuilder:rbac:groups="",resources=pods/log,verbs=get

// The bounds of LogTail. It runs in a reconcile, so a kubelet that does not answer must not keep the worker.
const (
	tailLines   = 2000
	tailBytes   = 1 << 20
	tailTimeout = 5 * time.Second
)

// LogTail returns the end of the log of a pod's container.
type LogTail func(ctx context.Context, pod *corev1.Pod, container string) (string, error)

// NewLogTail reads logs through the API server.
func NewLogTail(api corev1client.PodsGetter) LogTail {
	return func(ctx context.Context, pod *corev1.Pod, container string) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, tailTimeout)
		defer cancel()
		// The limit on bytes cuts off the end, which is the part that counts. So long lines are read again, fewer of them.
		for lines := int64(tailLines); lines > 0; lines /= 10 {
			options := &corev1.PodLogOptions{Container: container, TailLines: &lines, LimitBytes: new(int64(tailBytes))}
			tail, err := api.Pods(pod.Namespace).GetLogs(pod.Name, options).MaxRetries(0).DoRaw(ctx)
			if err != nil {
				return "", fmt.Errorf("reading the log of pod %s: %w", pod.Name, err)
			}
			if len(tail) < tailBytes {
				return string(tail), nil
			}
		}
		return "", nil
	}
}
