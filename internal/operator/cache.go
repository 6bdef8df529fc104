package operator

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/scope"
)

func cacheOptions(served scope.Scope) cache.Options {
	return cache.Options{
		DefaultNamespaces: served.Watched(),
		DefaultTransform:  cache.TransformStripManagedFields(),
		// No periodic resync: a reconcile is triggered by a watch or by a deadline.
		SyncPeriod: new(time.Duration(0)),
	}
}

// cacheSelectors keeps what others made out of memory.
func cacheSelectors() map[client.Object]cache.ByObject {
	created := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{stoker.CreatedLabel: "true"})}
	selectors := map[client.Object]cache.ByObject{
		&corev1.Pod{}: {Label: labels.SelectorFromSet(labels.Set{stoker.LaunchedLabel: "true"})},
		&corev1.Event{}: {
			Field: fields.SelectorFromSet(fields.Set{"involvedObject.kind": "Pod", "reason": pods.FailedMount}),
		},
		&appsv1.StatefulSet{}:                    created,
		&networkingv1.NetworkPolicy{}:            created,
		&autoscalingv2.HorizontalPodAutoscaler{}: created,
	}
	for _, kind := range children.Kinds {
		selectors[children.Metadata(kind)] = created
	}
	return selectors
}

func indexCache(ctx context.Context, mgr manager.Manager) error {
	indexer := mgr.GetFieldIndexer()
	errs := []error{
		indexer.IndexField(ctx, &corev1.Pod{}, children.OwnerIndex, children.OwnerIndexValues),
		indexer.IndexField(ctx, &corev1.Event{}, pods.SubjectIndex, pods.SubjectIndexValues),
	}
	for _, kind := range children.Kinds {
		errs = append(errs, indexer.IndexField(ctx, children.Metadata(kind), children.OwnerIndex, children.OwnerIndexValues))
	}
	return errors.Join(errs...)
}
