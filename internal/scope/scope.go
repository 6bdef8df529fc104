// Package scope says which namespaces the operator serves.
package scope

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=list;watch

// Scope is the listed namespaces and those that match the selector. The zero value is all of them.
type Scope struct {
	names    []string
	selector labels.Selector
}

// New parses a scope.
func New(names []string, selector string) (Scope, error) {
	if selector == "" {
		return Scope{names: names}, nil
	}
	parsed, err := labels.Parse(selector)
	if err != nil {
		return Scope{}, fmt.Errorf("--namespace-selector: %w", err)
	}
	return Scope{names: names, selector: parsed}, nil
}

// SelectsByLabel reports whether a namespace can join or leave while the operator runs.
func (s Scope) SelectsByLabel() bool { return s.selector != nil }

// Selector returns the label selector, or "".
func (s Scope) Selector() string {
	if !s.SelectsByLabel() {
		return ""
	}
	return s.selector.String()
}

// Watched returns the namespaces that caches need, or nil for all.
func (s Scope) Watched() map[string]cache.Config {
	if s.SelectsByLabel() || len(s.names) == 0 {
		return nil
	}
	watched := map[string]cache.Config{}
	for _, name := range s.names {
		watched[name] = cache.Config{}
	}
	return watched
}

// Watches reports whether the caches hold a namespace.
func (s Scope) Watches(name string) bool {
	watched := s.Watched()
	_, listed := watched[name]
	return listed || watched == nil
}

// Includes reports whether a watched namespace is served.
func (s Scope) Includes(ctx context.Context, cached client.Reader, name string) (bool, error) {
	if !s.SelectsByLabel() || slices.Contains(s.names, name) {
		return true, nil
	}
	namespace := Namespace()
	if err := cached.Get(ctx, client.ObjectKey{Name: name}, namespace); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return s.selector.Matches(labels.Set(namespace.Labels)), nil
}

// Namespace returns the empty object under which namespaces are cached.
func Namespace() *metav1.PartialObjectMetadata {
	namespace := &metav1.PartialObjectMetadata{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	return namespace
}
