package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/test/model"
)

// reader reads from a cache, or through a request from the store.
type reader struct {
	from    func() objects
	request func(what string, do func() error) error
	// found, if set, is told of each object that Get returns.
	found func(client.Object)
}

func notFound(kind, name string) error {
	return apierrors.NewNotFound(schema.GroupResource{Resource: kind}, name)
}

func conflict(kind, name string) error {
	return apierrors.NewConflict(schema.GroupResource{Resource: kind}, name, errors.New("it has changed"))
}

func copyInto(to, from client.Object) {
	if metadata, only := to.(*metav1.PartialObjectMetadata); only {
		metadata.ObjectMeta = *meta.AsPartialObjectMetadata(from).ObjectMeta.DeepCopy()
		return
	}
	reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from.DeepCopyObject()).Elem())
}

func (r reader) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	kind := kindOf(into)
	return r.request("get "+kind+" "+key.Name, func() error {
		found := r.from()[kind][key.Name]
		if found == nil {
			return notFound(kind, key.Name)
		}
		if r.found != nil {
			r.found(found)
		}
		copyInto(into, found)
		return nil
	})
}

func (r reader) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	kind, selectors := strings.TrimSuffix(kindOf(into), "List"), (&client.ListOptions{}).ApplyOptions(options)
	_, metadataOnly := into.(*metav1.PartialObjectMetadataList)
	return r.request("list "+kind, func() error {
		var items []runtime.Object
		for _, object := range r.from().sorted(kind) {
			switch {
			case selectors.LabelSelector != nil && !selectors.LabelSelector.Matches(labels.Set(object.GetLabels())):
			case selectors.FieldSelector != nil && !selectors.FieldSelector.Matches(fieldsOf(object)):
			case metadataOnly:
				items = append(items, meta.AsPartialObjectMetadata(object))
			default:
				items = append(items, object)
			}
		}
		return meta.SetList(into, items)
	})
}

func fieldsOf(object client.Object) fields.Set {
	set := fields.Set{children.OwnerIndex: strings.Join(children.OwnerIndexValues(object), "")}
	if pod, isPod := object.(*corev1.Pod); isPod {
		set["status.phase"] = string(pod.Status.Phase)
	}
	return set
}

// writer is the operator's client. A method that the operator should not call is missing, and panics.
type writer struct {
	client.Client
	cached reader
	world  *world
}

func (w writer) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	return w.cached.Get(ctx, key, into, options...)
}

func (w writer) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	return w.cached.List(ctx, into, options...)
}

func (writer) GroupVersionKindFor(object runtime.Object) (schema.GroupVersionKind, error) {
	return apiutil.GVKForObject(object, scheme)
}

func (w writer) Create(_ context.Context, object client.Object, options ...client.CreateOption) error {
	kind, dryRun := kindOf(object), len((&client.CreateOptions{}).ApplyOptions(options).DryRun) > 0
	var stored client.Object
	err := w.world.request("create "+kind+" "+object.GetName(), func() error {
		if w.world.objects[kind][object.GetName()] != nil {
			return apierrors.NewAlreadyExists(schema.GroupResource{Resource: kind}, object.GetName())
		}
		if kind == podKind && w.world.refuses(object.GetLabels()[stoker.RoleLabel]) {
			causes := &w.world.ledger(model.OwnerUID(object)).causes
			causes.refused, causes.faults = true, causes.faults+1
			return apierrors.NewForbidden(schema.GroupResource{Resource: kind}, object.GetName(), errors.New("a policy refuses it"))
		}
		if stored = clone(object); !dryRun {
			w.world.create(stored)
		}
		return nil
	})
	if err == nil {
		copyInto(object, stored)
	}
	return err
}

func (w writer) Delete(_ context.Context, object client.Object, options ...client.DeleteOption) error {
	kind, name, wanted := kindOf(object), object.GetName(), (&client.DeleteOptions{}).ApplyOptions(options).Preconditions
	return w.world.request("delete "+kind+" "+name, func() error {
		stored := w.world.objects[kind][name]
		switch {
		case stored == nil:
			return notFound(kind, name)
		case wanted == nil || wanted.UID == nil:
			w.world.fail(8, "%s %s was deleted by name alone", kind, name)
		case *wanted.UID != stored.GetUID(), wanted.ResourceVersion != nil && *wanted.ResourceVersion != stored.GetResourceVersion():
			return conflict(kind, name)
		case kind == podKind && w.world.obstacle == deletionsRefused:
			return apierrors.NewForbidden(schema.GroupResource{Resource: kind}, name, errors.New("a policy refuses it"))
		}
		w.world.delete(stored, false)
		return nil
	})
}

func (w writer) Patch(_ context.Context, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	kind, name, data := kindOf(object), object.GetName(), must(patch.Data(object))
	var result client.Object
	err := w.world.request("patch "+kind+" "+name+" "+string(data), func() error {
		stored := w.world.objects[kind][name]
		if patch.Type() == types.ApplyPatchType {
			result = clone(object)
			return w.world.apply(stored, result)
		}
		if stored == nil {
			return notFound(kind, name)
		}
		patched, err := applyPatch(must(json.Marshal(stored)), patch.Type(), data)
		if err != nil {
			return apierrors.NewInvalid(schema.GroupKind{Kind: kind}, name, nil)
		}
		result = reflect.New(reflect.TypeOf(stored).Elem()).Interface().(client.Object)
		if err := json.Unmarshal(patched, result); err != nil {
			return err
		}
		if result.GetResourceVersion() != stored.GetResourceVersion() {
			return conflict(kind, name)
		}
		if before, isWorkload := stored.(*kueueapi.Workload); isWorkload &&
			!equality.Semantic.DeepEqual(before.Spec, result.(*kueueapi.Workload).Spec) {
			frozen := result.(*kueueapi.Workload).Spec
			if isBurst(before) {
				frozen.Priority = before.Spec.Priority
			}
			if holds(before, kueueapi.WorkloadQuotaReserved) && !equality.Semantic.DeepEqual(before.Spec, frozen) {
				w.world.fail(1, "the spec of Workload %s was changed under its reservation", name)
			}
			result.SetGeneration(before.Generation + 1)
		}
		if stored.GetDeletionTimestamp() != nil &&
			slices.ContainsFunc(result.GetFinalizers(), func(f string) bool { return !slices.Contains(stored.GetFinalizers(), f) }) {
			return apierrors.NewInvalid(schema.GroupKind{Kind: kind}, name, nil)
		}
		w.world.put(result)
		return nil
	})
	if err == nil {
		copyInto(object, result)
	}
	return err
}

// apply is a server-side apply by an object's only manager.
func (w *world) apply(stored, object client.Object) error {
	switch {
	case stored == nil && object.GetUID() == "":
		w.create(object)
		return nil
	case stored == nil, object.GetUID() != "" && object.GetUID() != stored.GetUID(),
		object.GetResourceVersion() != "" && object.GetResourceVersion() != stored.GetResourceVersion():
		return conflict(kindOf(object), object.GetName())
	}
	object.SetUID(stored.GetUID())
	object.SetCreationTimestamp(stored.GetCreationTimestamp())
	object.SetGeneration(stored.GetGeneration())
	if before, isSet := stored.(*appsv1.StatefulSet); isSet {
		set := object.(*appsv1.StatefulSet)
		if set.Status = before.Status; !equality.Semantic.DeepEqual(before.Spec, set.Spec) {
			set.Generation++
		}
	}
	w.put(object)
	return nil
}

func applyPatch(document []byte, patchType types.PatchType, data []byte) ([]byte, error) {
	if patchType == types.JSONPatchType {
		return must(jsonpatch.DecodePatch(data)).Apply(document)
	}
	return jsonpatch.MergePatch(document, data)
}

func (w writer) Status() client.SubResourceWriter { return statusWriter{writer: w} }

type statusWriter struct {
	client.SubResourceWriter
	writer writer
}

func (s statusWriter) Patch(ctx context.Context, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
	return s.writer.Patch(ctx, object, patch)
}

func (s statusWriter) Update(_ context.Context, object client.Object, _ ...client.SubResourceUpdateOption) error {
	w, kind, name := s.writer.world, kindOf(object), object.GetName()
	var result client.Object
	err := w.request("save "+name+" "+progressOf(object).Phase+" "+progressOf(object).Reason, func() error {
		stored := w.objects[kind][name]
		if stored == nil {
			return notFound(kind, name)
		}
		if stored.GetResourceVersion() != object.GetResourceVersion() {
			return conflict(kind, name)
		}
		result = clone(stored)
		switch result := result.(type) {
		case *v1beta2.SparkApplication:
			result.Status = asStored(object.(*v1beta2.SparkApplication).Status)
		case *v1alpha1.SparkConnect:
			result.Status = asStored(object.(*v1alpha1.SparkConnect).Status)
		case *apachev1.SparkCluster:
			result.Status = asStored(object.(*apachev1.SparkCluster).Status)
		case *v1beta2.ScheduledSparkApplication:
			result.Status = asStored(object.(*v1beta2.ScheduledSparkApplication).Status)
		}
		w.put(result)
		return nil
	})
	if err == nil {
		copyInto(object, result)
	}
	return err
}

// asStored goes through JSON, which rounds times and drops empty values as the API server would.
func asStored[T any](value T) (stored T) {
	if err := json.Unmarshal(must(json.Marshal(value)), &stored); err != nil {
		panic(err)
	}
	return stored
}

func progressOf(resource client.Object) stoker.Progress {
	switch resource := resource.(type) {
	case *v1alpha1.SparkConnect:
		return resource.Status.Progress
	case *apachev1.SparkCluster:
		return resource.Status.Progress
	case *v1beta2.ScheduledSparkApplication:
		return stoker.Progress{Conditions: resource.Status.Conditions, Timeline: resource.Status.Timeline}
	default:
		return resource.(*v1beta2.SparkApplication).Status.Progress
	}
}
