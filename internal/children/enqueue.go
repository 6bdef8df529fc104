package children

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// EnqueueOwner maps a child's events to its owner, if that is of the given kind. It goes by labels, so it also
// serves pods that are owned through a driver or a StatefulSet, and children whose owner is gone.
func EnqueueOwner(kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, child client.Object) []reconcile.Request {
		return OwnerRequests(kind, child)
	})
}

// OwnerRequests returns the request for a child's owner, if that is of the given kind.
func OwnerRequests(kind string, child client.Object) []reconcile.Request {
	ownerKind, name := OwnerName(child)
	if ownerKind != kind || name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: types.NamespacedName{Namespace: child.GetNamespace(), Name: name}}}
}
