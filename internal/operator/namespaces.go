package operator

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// rightsRecheck is how often a denied namespace is tried again. The operator cannot watch its own rights.
const rightsRecheck = 10 * time.Second

// readableNamespaces leaves out the listed namespaces that the operator has no rights in, as when one was
// deleted with its Role. The caches would never sync, and no other tenant would be served. Caches cannot
// gain a namespace, so once one can be read again this aborts the process, for the next to serve it.
func readableNamespaces(ctx context.Context, cfg *rest.Config, o Options, abort context.CancelCauseFunc) ([]string, error) {
	if o.NamespaceSelector != "" || len(o.Namespaces) < 2 {
		return o.Namespaces, nil
	}
	c, err := metadata.NewForConfig(cfg)
	if err != nil {
		return nil, fmt.Errorf("creating a client: %w", err)
	}
	try := func(ctx context.Context, namespace string) error {
		_, err := c.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		return err
	}
	var readable []string
	for _, namespace := range o.Namespaces {
		err := try(ctx, namespace)
		if !apierrors.IsForbidden(err) {
			readable = append(readable, namespace)
			continue
		}
		log.FromContext(ctx).Error(err, "Not serving a namespace until the operator has its rights there", "namespace", namespace)
		go func() {
			if wait.PollUntilContextCancel(ctx, rightsRecheck, false, func(ctx context.Context) (bool, error) {
				return try(ctx, namespace) == nil, nil
			}) == nil {
				abort(fmt.Errorf("the namespace %s can be read now; exiting, to serve it after a restart", namespace))
			}
		}()
	}
	if len(readable) == 0 {
		return nil, fmt.Errorf("--namespaces: the operator may not list pods in any of %v", o.Namespaces)
	}
	return readable, nil
}
