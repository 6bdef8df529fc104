package dryrun

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/children"
)

// probePrefix starts the name of a resource that is created only in a dry run.
const probePrefix = "stoker-probe-"

// WebhookSuspends creates an unsuspended copy of a resource in a dry run, and reports whether admission suspends or refuses it.
// Kueue's webhooks do that while its own integration for the kind is on.
func WebhookSuspends(ctx context.Context, writer client.Writer, owner children.Owner, resource client.Object) (bool, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(resource)
	if err != nil {
		return false, fmt.Errorf("copying the %s: %w", owner.Kind.Kind, err)
	}
	probe := &unstructured.Unstructured{Object: map[string]any{"spec": content["spec"]}}
	unstructured.RemoveNestedField(probe.Object, "spec", "suspend")
	probe.SetGroupVersionKind(owner.Kind)
	probe.SetNamespace(owner.Namespace)
	probe.SetGenerateName(probePrefix)
	probe.SetLabels(resource.GetLabels())
	probe.SetAnnotations(resource.GetAnnotations())
	err = writer.Create(ctx, probe, client.DryRunAll)
	if apierror.Permanent(err) {
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("trying a %s in a dry run: %w", owner.Kind.Kind, err)
	}
	suspended, _, err := unstructured.NestedBool(probe.Object, "spec", "suspend")
	return suspended, err
}
