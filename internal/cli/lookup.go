package cli

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (c *cluster) get(ctx context.Context, t target) (resource, error) {
	object := t.kind.newObject()
	err := c.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: t.name}, object)
	if apierrors.IsNotFound(err) {
		return resource{}, fmt.Errorf("there is no %s %q in the namespace %s%s",
			t.kind.Kind, t.name, c.namespace, c.suggestOtherKind(ctx, t))
	}
	if err != nil {
		return resource{}, explain(err, t.kind.Kind)
	}
	return resourceOf(t.kind, object), nil
}

// suggestOtherKind suggests a resource of another kind that has the name.
func (c *cluster) suggestOtherKind(ctx context.Context, t target) string {
	for _, k := range kinds() {
		if k.Kind != t.kind.Kind && c.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: t.name}, k.newObject()) == nil {
			return fmt.Sprintf("; did you mean %s?", target{k, t.name})
		}
	}
	return ""
}

func (c *cluster) list(ctx context.Context, k kind, options ...client.ListOption) ([]resource, error) {
	found, err := c.listIn(ctx, c.namespace, k, options...)
	return found, explain(err, k.Kind)
}

// listIn lists all namespaces for "".
func (c *cluster) listIn(ctx context.Context, namespace string, k kind, options ...client.ListOption) ([]resource, error) {
	list := k.newList()
	if err := c.List(ctx, list, append(options, client.InNamespace(namespace))...); err != nil {
		return nil, err
	}
	var found []resource
	err := meta.EachListItem(list, func(item runtime.Object) error {
		found = append(found, resourceOf(k, item.(client.Object)))
		return nil
	})
	return found, err
}

// open reads the resource that an argument names.
func (c *cluster) open(ctx context.Context, arg string) (resource, error) {
	t, err := parseTarget(arg, applicationKind())
	if err != nil {
		return resource{}, err
	}
	return c.get(ctx, t)
}
