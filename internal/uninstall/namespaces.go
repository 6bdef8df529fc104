package uninstall

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/scope"
)

// servedNamespaces returns those listed, those that match the selector, and those that no longer match but
// have resources that the operator was seeing through. With an error, it returns those that it found.
func servedNamespaces(ctx context.Context, cfg *rest.Config, listed []string, selector string) ([]string, error) {
	served, err := scope.New(listed, selector)
	switch {
	case err != nil:
		return nil, err
	case !served.SelectsByLabel() && len(listed) == 0:
		return []string{metav1.NamespaceAll}, nil
	case !served.SelectsByLabel():
		return listed, nil
	}
	// Untyped, because the CRDs may be another operator's, with a schema that our types cannot read.
	c, err := dynamic.NewForConfig(cfg)
	if err != nil {
		return listed, fmt.Errorf("creating a client: %w", err)
	}
	found := sets.New(listed...)
	errs := []error{each(ctx, c, corev1.SchemeGroupVersion.WithKind("Namespace"), selector, func(namespace *unstructured.Unstructured) {
		found.Insert(namespace.GetName())
	})}
	for _, kind := range []schema.GroupVersionKind{v1beta2.SparkApplicationKind, v1alpha1.SparkConnectKind, apachev1.SparkClusterKind} {
		errs = append(errs, each(ctx, c, kind, "", func(resource *unstructured.Unstructured) {
			if servedBy, _, _ := unstructured.NestedString(resource.Object, "status", "namespaceSelector"); servedBy == served.Selector() {
				found.Insert(resource.GetNamespace())
			}
		}))
	}
	return sets.List(found), errors.Join(errs...)
}

func each(
	ctx context.Context, c dynamic.Interface, kind schema.GroupVersionKind, selector string, visit func(*unstructured.Unstructured),
) error {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Resource(resource).List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		visit(item.(*unstructured.Unstructured))
		return nil
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("listing %s: %w", resource.Resource, err)
	}
	return nil
}
