package controlplane

import (
	"context"
	"fmt"
	"path"

	etcd "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
)

// Restore fills a plane that was started without Kueue and controllers, and then starts those, so that none sees a part of the objects.
func (p *Plane) Restore(ctx context.Context, objects []*unstructured.Unstructured, controllers ...string) error {
	if err := p.store(ctx, objects); err != nil {
		return err
	}
	if err := p.StartKueue(ctx); err != nil {
		return err
	}
	return p.startControllerManager(p.assets, controllers)
}

// store writes straight into etcd, as restoring a backup would. The API server would give each object a new UID,
// generation and creation time, and could not make one that is terminating.
func (p *Plane) store(ctx context.Context, objects []*unstructured.Unstructured) error {
	store, err := etcd.NewFromURL(p.environment.ControlPlane.Etcd.URL.String())
	if err != nil {
		return fmt.Errorf("connecting to etcd: %w", err)
	}
	defer store.Close()
	for _, object := range objects {
		value, err := object.MarshalJSON()
		if err == nil {
			_, err = store.Put(ctx, storageKey(object), string(value))
		}
		if err != nil {
			return fmt.Errorf("restoring %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// storageKey is where the API server keeps an object.
func storageKey(object *unstructured.Unstructured) string {
	kind := object.GroupVersionKind()
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	prefix := resource.Resource
	switch {
	case !scheme.Scheme.Recognizes(kind):
		prefix = path.Join(kind.Group, prefix)
	case kind.Kind == "Service":
		prefix = "services/specs"
	}
	return path.Join("/registry", prefix, object.GetNamespace(), object.GetName())
}
