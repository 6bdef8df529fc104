package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/stoker-operator/stoker/internal/apischeme"
	"github.com/stoker-operator/stoker/test/model"
)

const (
	namespace   = "team"
	gracePeriod = 30
)

var scheme = must(apischeme.New())

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func kindOf(object runtime.Object) string { return must(apiutil.GVKForObject(object, scheme)).Kind }

func clone[T client.Object](object T) T { return object.DeepCopyObject().(T) }

// objects holds one namespace by kind and name. Stored objects never change: a write replaces them.
type objects map[string]map[string]client.Object

func (o objects) set(kind, name string, object client.Object) {
	if o[kind] == nil {
		o[kind] = map[string]client.Object{}
	}
	if o[kind][name] = object; object == nil {
		delete(o[kind], name)
	}
}

func (o objects) sorted(kind string) []client.Object {
	return slices.SortedFunc(maps.Values(o[kind]), func(a, b client.Object) int { return cmp.Compare(a.GetName(), b.GetName()) })
}

func all[T client.Object](in objects, kind string) []T {
	var found []T
	for _, object := range in.sorted(kind) {
		found = append(found, object.(T))
	}
	return found
}

// change is one write. before is nil for a creation, and after for a removal.
type change struct {
	kind, name    string
	before, after client.Object
}

// store is the API server's storage, with its rules for versions, finalizers and grace periods.
type store struct {
	objects
	now      time.Time
	version  int
	onChange func(change)
}

func (s *store) Now() time.Time                  { return s.now }
func (s *store) Since(t time.Time) time.Duration { return s.now.Sub(t) }
func (s *store) stamp() metav1.Time              { return metav1.NewTime(s.now).Rfc3339Copy() }

func (s *store) create(object client.Object) {
	object.SetUID(types.UID(fmt.Sprintf("uid-%d", s.version+1)))
	object.SetCreationTimestamp(s.stamp())
	object.SetGeneration(1)
	if pod, isPod := object.(*corev1.Pod); isPod {
		pod.Status.Phase = corev1.PodPending
	}
	s.put(object)
}

func (s *store) put(object client.Object) {
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	kind, name := kindOf(object), object.GetName()
	written := change{kind: kind, name: name, before: s.objects[kind][name], after: object}
	grace := object.GetDeletionGracePeriodSeconds()
	if grace != nil && *grace == 0 && len(object.GetFinalizers()) == 0 {
		written.after = nil
	}
	s.set(kind, name, written.after)
	s.onChange(written)
}

// delete removes an object, or starts its termination. Only a pod that runs on a node gets a grace period.
func (s *store) delete(object client.Object, force bool) {
	grace := int64(0)
	if pod, isPod := object.(*corev1.Pod); isPod && !force && pod.Spec.NodeName != "" && !model.Terminal(pod) {
		grace = gracePeriod
	}
	if before := object.GetDeletionGracePeriodSeconds(); before != nil && *before <= grace {
		return
	}
	object = clone(object)
	object.SetDeletionGracePeriodSeconds(&grace)
	object.SetDeletionTimestamp(new(metav1.NewTime(s.stamp().Add(time.Duration(grace) * time.Second))))
	s.put(object)
}

func edit[T client.Object](s *store, object T, change func(T)) {
	object = clone(object)
	change(object)
	s.put(object)
}
