package sparkpolicy

import (
	"errors"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
)

// announceChanges tells the subscribers of each change to a policy's spec or a namespace's labels.
func (s *Store) announceChanges(w *watched) error {
	_, policyErr := w.policies.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		// Also for the first list: if the CRD came late, resources have been reconciled without these policies.
		AddFunc: func(any, bool) { s.announce("") },
		UpdateFunc: func(old, updated any) {
			before, after := old.(metav1.Object), updated.(metav1.Object)
			if before.GetGeneration() != after.GetGeneration() || before.GetUID() != after.GetUID() {
				s.announce("")
			}
		},
		DeleteFunc: func(any) { s.announce("") },
	})
	_, namespaceErr := w.namespaces.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(added any, inFirstList bool) {
			if !inFirstList {
				s.announce(added.(metav1.Object).GetName())
			}
		},
		UpdateFunc: func(old, updated any) {
			if before, after := old.(metav1.Object), updated.(metav1.Object); !maps.Equal(before.GetLabels(), after.GetLabels()) {
				s.announce(after.GetName())
			}
		},
	})
	return errors.Join(policyErr, namespaceErr)
}
