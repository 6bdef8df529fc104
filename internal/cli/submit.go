package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/manifest"
)

// submission stores a job, and the objects that come with it.
type submission struct {
	*cluster
	job        manifest.Document
	validation client.FieldValidation
	progress   *progress
}

func (s submission) submit(ctx context.Context, companions []manifest.Document) (resource, error) {
	var namespaces, dependents, others []manifest.Document
	for _, document := range companions {
		switch {
		case document.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Namespace"):
			namespaces = append(namespaces, document)
		case document.GetAnnotations()[stoker.RemoveWithJobAnnotation] != "true":
			others = append(others, document)
		case cmp.Or(document.GetNamespace(), s.namespace) != s.namespace:
			// The garbage collector would find no owner in that namespace, and delete the object at once.
			return resource{}, failure{fmt.Errorf("%s: an object that is removed with the job must be in its namespace, %s",
				document.Source, s.namespace)}
		default:
			dependents = append(dependents, document)
		}
	}
	if err := s.apply(ctx, namespaces); err != nil {
		return resource{}, err
	}
	if len(others)+len(dependents) > 0 {
		// A refused job must leave nothing behind, except its namespace, which the dry run needs.
		if _, _, err := s.store(ctx, client.NewDryRunClient(s.cluster)); err != nil {
			return resource{}, refusal(s.job, err)
		}
	}
	if err := s.apply(ctx, others); err != nil {
		return resource{}, err
	}
	stored, did, err := s.storeWithDependents(ctx, dependents)
	if err != nil {
		return resource{}, err
	}
	app := &v1beta2.SparkApplication{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, app); err != nil {
		return resource{}, fmt.Errorf("reading the stored application: %w", err)
	}
	s.progress.say(did, fmt.Sprintf("%s in the namespace %s", app.Name, app.Namespace))
	return resourceOf(applicationKind(), app), nil
}

func (s submission) apply(ctx context.Context, documents []manifest.Document) error {
	for _, document := range documents {
		if err := s.applyOne(ctx, s.cluster, document); err != nil {
			return err
		}
		s.progress.say("applied", kindAndName(document))
	}
	return nil
}

func (s submission) applyOne(ctx context.Context, c client.Client, document manifest.Document, owners ...metav1.OwnerReference) error {
	object := withoutServerFields(document.Unstructured)
	object.SetNamespace(cmp.Or(object.GetNamespace(), s.namespace))
	if len(owners) > 0 {
		object.SetOwnerReferences(owners)
	}
	// Use a patch, because a typed apply does not support field validation.
	data, err := object.MarshalJSON()
	if err == nil {
		err = c.Patch(ctx, object, client.RawPatch(types.ApplyPatchType, data), client.FieldOwner(fieldManager), client.ForceOwnership,
			s.validation)
	}
	if err != nil {
		return refusal(document, err)
	}
	return nil
}

func kindAndName(document manifest.Document) string {
	return strings.ToLower(document.GetKind()) + "/" + document.GetName()
}

// store sends the manifest as written, so that the API server sees its unknown fields. did is the verb to print.
func (s submission) store(ctx context.Context, c client.Client) (stored *unstructured.Unstructured, did string, err error) {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultBackoff, raced, func() error {
		stored, did = withoutServerFields(s.job.Unstructured), "created"
		if s.job.GetName() != "" {
			existing := &unstructured.Unstructured{}
			existing.SetGroupVersionKind(v1beta2.SparkApplicationKind)
			if err := c.Get(ctx, client.ObjectKeyFromObject(stored), existing); !apierrors.IsNotFound(err) {
				if err == nil {
					did, err = s.replace(ctx, c, existing, stored)
				}
				return err
			}
		}
		return c.Create(ctx, stored, client.FieldOwner(fieldManager), s.validation)
	})
	return stored, did, err
}

// replace gives an existing application the wanted spec, and keeps the metadata that others have added.
func (s submission) replace(ctx context.Context, c client.Client, existing, wanted *unstructured.Unstructured) (string, error) {
	if existing.GetDeletionTimestamp() != nil {
		return "", errors.New("an application of that name is being deleted; try again when it is gone")
	}
	labels, annotations := map[string]string{}, map[string]string{}
	maps.Copy(labels, existing.GetLabels())
	// The file alone says which queue and priority the job has.
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, "kueue.x-k8s.io/") })
	maps.Copy(annotations, existing.GetAnnotations())
	for field, merged := range map[string]map[string]string{"labels": labels, "annotations": annotations} {
		stated, _, err := unstructured.NestedNullCoercingStringMap(wanted.Object, "metadata", field)
		if err != nil {
			return "", failure{err}
		}
		maps.Copy(merged, stated)
	}
	state, _, _ := unstructured.NestedString(existing.Object, "status", "applicationState", "state")
	finished := v1beta2.ApplicationStateType(state).Terminal()
	if finished {
		annotations[stoker.RerunAnnotation] = rerunToken()
	}
	generation := existing.GetGeneration()
	existing.SetLabels(labels)
	existing.SetAnnotations(annotations)
	wanted.Object["metadata"] = existing.Object["metadata"]
	switch err := c.Update(ctx, wanted, client.FieldOwner(fieldManager), s.validation); {
	case finished:
		return "rerunning", err
	case wanted.GetGeneration() != generation:
		return "updated", err
	default:
		return "following", err
	}
}

// withoutServerFields makes the output of `kubectl get -o yaml` fit to be sent.
func withoutServerFields(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	delete(object.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	return object
}

func refusal(document manifest.Document, err error) error {
	invalid := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	if err = fmt.Errorf("%s: %w", document.Source, explain(err, document.GetKind())); invalid {
		return failure{err}
	}
	return err
}
