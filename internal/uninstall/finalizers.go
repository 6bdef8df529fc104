// Package uninstall removes the finalizers that only a running operator would otherwise remove.
package uninstall

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/log"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
)

// held names a finalizer, and the objects on which it is Stoker's to remove.
type held struct {
	resource  schema.GroupVersionResource
	selector  string
	finalizer string
}

var (
	pods = corev1.SchemeGroupVersion.WithResource("pods")

	finalizers = []held{
		// The finalizer is Stoker's own, so a pod that lost its labels is released too.
		{resource: pods, finalizer: stoker.OutcomeFinalizer},
		{resource: kueue.SchemeGroupVersion.WithResource("workloads"), selector: stoker.OwnerKindLabel,
			finalizer: kueue.ResourceInUseFinalizerName},
		{resource: kueue.SchemeGroupVersion.WithResource("workloads"), selector: kueue.MultiKueueOriginLabel,
			finalizer: stoker.QuotaFinalizer},
	}
)

func (h held) releaseAll(ctx context.Context, c metadata.Getter, namespace string) error {
	var errs []error
	pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return c.Namespace(namespace).List(ctx, opts)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: h.selector}, func(item runtime.Object) error {
		if object, ok := item.(*metav1.PartialObjectMetadata); ok && slices.Contains(object.Finalizers, h.finalizer) {
			errs = append(errs, h.release(ctx, c.Namespace(object.Namespace), object))
		}
		return nil
	})
	// Without Kueue's CRDs there are no Workloads.
	if err != nil && !apierrors.IsNotFound(err) {
		errs = append(errs, fmt.Errorf("listing %s: %w", h.resource.Resource, err))
	}
	return errors.Join(errs...)
}

func (h held) release(ctx context.Context, c metadata.ResourceInterface, object *metav1.PartialObjectMetadata) error {
	_, err := c.Patch(ctx, object.Name, types.JSONPatchType, children.WithoutFinalizer(object, h.finalizer), metav1.PatchOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("releasing %s %s/%s: %w", h.resource.Resource, object.Namespace, object.Name, err)
	}
	log.FromContext(ctx).Info("Removed a finalizer", "resource", h.resource.Resource, "namespace", object.Namespace, "name", object.Name)
	return nil
}
