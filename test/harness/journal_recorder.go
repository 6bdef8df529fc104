package harness

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

type source struct {
	kind      schema.GroupVersionKind
	namespace string
}

func (s source) newList() client.ObjectList {
	switch s.kind {
	case podKind:
		return &corev1.PodList{}
	case eventKind:
		return &corev1.EventList{}
	case workloadKind:
		return &kueue.WorkloadList{}
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(s.kind.GroupVersion().WithKind(s.kind.Kind + "List"))
	return list
}

// recorder adds the changes of one source to a Journal.
type recorder struct {
	source
	journal *Journal
	// version is where the next watch starts.
	version string
	latest  map[types.UID]Change
}

// open returns nil while the kind is not served, as before Kueue is installed.
func (r *recorder) open() watch.Interface {
	w, err := r.journal.cluster.Client.Watch(r.journal.ctx, r.newList(),
		&client.ListOptions{Namespace: r.namespace, Raw: &metav1.ListOptions{ResourceVersion: r.version}})
	if err != nil {
		return nil
	}
	return w
}

func (r *recorder) run(w watch.Interface) {
	for {
		if w != nil {
			for event := range w.ResultChan() {
				if object, ok := event.Object.(client.Object); ok {
					r.version = object.GetResourceVersion()
					r.add(event.Type, object, r.version)
				} else {
					r.relist()
				}
			}
		}
		select {
		case <-r.journal.ctx.Done():
			return
		case <-time.After(2 * pollInterval):
			w = r.open()
		}
	}
}

// relist bridges a gap in the server's history, which a change to a CRD leaves. Only what exists now can be had, so whatever has gone
// counts as deleted now. If the list fails, the next watch meets the same gap.
func (r *recorder) relist() {
	list := r.newList()
	if r.journal.cluster.Client.List(r.journal.ctx, list, client.InNamespace(r.namespace)) != nil {
		return
	}
	r.version = list.GetResourceVersion()
	gone := sets.KeySet(r.latest)
	_ = meta.EachListItem(list, func(item runtime.Object) error { // It fails only if this function does.
		object := item.(client.Object)
		gone.Delete(object.GetUID())
		r.add(watch.Added, object, object.GetResourceVersion())
		return nil
	})
	for uid := range gone {
		if last := r.latest[uid]; !last.Deleted() {
			r.add(watch.Deleted, last.Object, r.version)
		}
	}
}

func (r *recorder) add(how watch.EventType, object client.Object, version string) {
	change := Change{Type: how, Object: object, Revision: revision(version), Seen: time.Now()}
	last, known := r.latest[object.GetUID()]
	if change.Revision <= last.Revision {
		return
	}
	if known && how == watch.Added {
		change.Type = watch.Modified
	}
	r.latest[object.GetUID()] = change
	r.journal.mu.Lock()
	defer r.journal.mu.Unlock()
	r.journal.changes = append(r.journal.changes, change)
}
