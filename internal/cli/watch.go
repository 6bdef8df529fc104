package cli

import (
	"context"
	"fmt"
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
)

// reconnectDelay is the pause before a broken watch or log stream is opened again.
const reconnectDelay = time.Second

// silentFailures is how many tries in a row may fail before a warning is printed.
const silentFailures = 2

func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(reconnectDelay):
		return true
	}
}

// denied reports whether trying again cannot help.
func denied(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }

// watchOne yields every version of the one object that the options select, and nil while there is none. It reconnects
// after errors, and warns if they persist. It ends when the context does, or with an error if access is denied.
func (c *cluster) watchOne(
	ctx context.Context, newList func() client.ObjectList, options ...client.ListOption,
) iter.Seq2[client.Object, error] {
	options = append(options, client.InNamespace(c.namespace))
	return func(yield func(client.Object, error) bool) {
		failures := 0
		deliver := func(object client.Object, err error) bool {
			failures = 0
			c.warnedOfOutage.Store(false)
			return yield(object, err)
		}
		for more := true; more; more = more && pause(ctx) {
			var err error
			if more, err = c.listAndWatch(ctx, newList(), options, deliver); denied(err) {
				yield(nil, err)
				return
			}
			if failures++; failures > silentFailures && err != nil && ctx.Err() == nil && !c.warnedOfOutage.Swap(true) {
				c.warn(fmt.Sprintf("What is shown may be out of date; trying again: %v", explain(err, "")))
			}
		}
	}
}

func (c *cluster) listAndWatch(
	ctx context.Context, list client.ObjectList, options []client.ListOption, yield func(client.Object, error) bool,
) (more bool, err error) {
	if err := c.List(ctx, list, options...); err != nil {
		return true, err
	}
	var found client.Object
	if err := meta.EachListItem(list, func(item runtime.Object) error {
		found = item.(client.Object)
		return nil
	}); err != nil {
		return true, err
	}
	from := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}}
	if !yield(found, nil) {
		return false, nil
	}
	watcher, err := c.Watch(ctx, list, append([]client.ListOption{from}, options...)...)
	if err != nil {
		return true, err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		object, isObject := event.Object.(client.Object)
		if !isObject {
			return true, apierrors.FromObject(event.Object)
		}
		if !yield(object, nil) || event.Type == watch.Deleted && !yield(nil, nil) {
			return false, nil
		}
	}
	return true, nil
}

// resourceEvent is a new version of a resource, or the error that ended the watch.
type resourceEvent struct {
	resource resource
	err      error
}

func (c *cluster) watchResource(ctx context.Context, r resource) iter.Seq[resourceEvent] {
	return func(yield func(resourceEvent) bool) {
		for object, err := range c.watchOne(ctx, r.kind.newList, client.MatchingFields{"metadata.name": r.name}) {
			if err == nil && (object == nil || object.GetUID() != r.GetUID()) {
				err = fmt.Errorf("%s was deleted", r.target)
			}
			if err != nil {
				yield(resourceEvent{err: err})
				return
			}
			if !yield(resourceEvent{resource: resourceOf(r.kind, object)}) {
				return
			}
		}
	}
}

// podEvent is a new version of a resource's lead pod (nil while there is none), or the error that ended the watch.
type podEvent struct {
	pod *corev1.Pod
	err error
}

func leadPodOf(r resource) client.MatchingLabels {
	selector := r.podLabels()
	selector[stoker.RoleLabel] = r.leadRole()
	return client.MatchingLabels(selector)
}

func (c *cluster) watchLeadPod(ctx context.Context, r resource) iter.Seq[podEvent] {
	return func(yield func(podEvent) bool) {
		for object, err := range c.watchOne(ctx, func() client.ObjectList { return &corev1.PodList{} }, leadPodOf(r)) {
			pod, _ := object.(*corev1.Pod)
			if !yield(podEvent{pod, err}) {
				return
			}
		}
	}
}

// toChannel runs a watch in the background, so that several can be waited for at once.
func toChannel[T any](ctx context.Context, values iter.Seq[T]) <-chan T {
	out := make(chan T)
	go func() {
		for value := range values {
			select {
			case out <- value:
			case <-ctx.Done():
				return
			}
		}
	}()
	return out
}
