package uninstall

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// operatorTimeout is well past a pod's grace period. A pod that outlasts it is on a lost node.
const operatorTimeout = time.Minute

// Options is what the uninstall hook needs beyond the operator's own flags.
type Options struct {
	// OperatorPods is NAMESPACE/SELECTOR, or empty to wait for nothing.
	OperatorPods string
}

// BindFlags registers the options.
func (o *Options) BindFlags(fs *flag.FlagSet) {
	fs.StringVar(&o.OperatorPods, "release-after-pods", "",
		"With --release-finalizers, first wait up to a minute for the pods `namespace/selector` to stop, "+
			"so that they add no finalizer afterwards.")
}

// Release waits for the operator to stop, then removes Stoker's finalizers in the namespaces that it served.
// It deletes nothing, and goes on past a failure.
func (o Options) Release(ctx context.Context, cfg *rest.Config, listed []string, selector string) error {
	c, err := metadata.NewForConfig(cfg)
	if err != nil {
		return fmt.Errorf("creating a client: %w", err)
	}
	if err := o.awaitOperator(ctx, c); err != nil {
		return err
	}
	namespaces, err := servedNamespaces(ctx, cfg, listed, selector)
	errs := []error{err}
	for _, namespace := range namespaces {
		for _, h := range finalizers {
			errs = append(errs, h.releaseAll(ctx, c.Resource(h.resource), namespace))
		}
	}
	return errors.Join(errs...)
}

func (o Options) awaitOperator(ctx context.Context, c metadata.Interface) error {
	if o.OperatorPods == "" {
		return nil
	}
	namespace, selector, _ := strings.Cut(o.OperatorPods, "/")
	if namespace == "" || selector == "" {
		return fmt.Errorf("--release-after-pods: %q is not namespace/selector", o.OperatorPods)
	}
	alive := metav1.ListOptions{LabelSelector: selector, FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}
	err := wait.PollUntilContextTimeout(ctx, time.Second, operatorTimeout, true, func(context.Context) (bool, error) {
		list, err := c.Resource(pods).Namespace(namespace).List(ctx, alive)
		return err == nil && len(list.Items) == 0, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		log.FromContext(ctx).Info("The operator's pods have not stopped; releasing the finalizers all the same", "pods", o.OperatorPods)
		return nil
	}
	if err != nil {
		return fmt.Errorf("waiting for the operator's pods to stop: %w", err)
	}
	return nil
}
