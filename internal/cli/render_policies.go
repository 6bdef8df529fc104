package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policyv1alpha1 "github.com/stoker-operator/stoker/api/policy/v1alpha1"
	"github.com/stoker-operator/stoker/internal/manifest"
	"github.com/stoker-operator/stoker/internal/policy"
	"github.com/stoker-operator/stoker/internal/scope"
	"github.com/stoker-operator/stoker/internal/spark"
)

// knownPolicies are those that render applies, and the namespaces that it matches them against.
type knownPolicies struct {
	all        []policyv1alpha1.SparkPolicy
	namespaces map[string]labels.Set
	// faults are those of the policies that the API server would refuse.
	faults map[string]field.ErrorList
	// cluster is nil if only files are read.
	cluster *cluster
}

func isPolicy(document manifest.Document) bool {
	return document.GroupVersionKind() == policyv1alpha1.SparkPolicyKind
}

func isNamespace(document manifest.Document) bool {
	return document.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Namespace")
}

func (k *knownPolicies) readCluster(ctx context.Context, c *cluster) error {
	var list policyv1alpha1.SparkPolicyList
	if err := c.List(ctx, &list); err != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("listing the cluster's SparkPolicies: %w", explain(err, policyv1alpha1.SparkPolicyKind.Kind))
	}
	k.all, k.cluster = list.Items, c
	return nil
}

// readPolicies takes in the SparkPolicies and Namespaces among the documents, and returns what it finds of each policy.
// One from a file takes the place of the cluster's with the same name, so that an edit can be tried first.
func (r *renderer) readPolicies(ctx context.Context, documents []manifest.Document) (results []rendering, err error) {
	known := &r.policies
	known.namespaces, known.faults = map[string]labels.Set{}, map[string]field.ErrorList{}
	for _, document := range documents {
		if isNamespace(document) {
			known.namespaces[document.GetName()] = document.GetLabels()
		}
		if !isPolicy(document) {
			continue
		}
		schema, err := r.schemaOf(policyv1alpha1.SparkPolicyKind)
		if err != nil {
			return nil, err
		}
		object, typed := withoutServerFields(document.Unstructured), policyv1alpha1.SparkPolicy{}
		object.SetNamespace(metav1.NamespaceDefault) // The checks of metadata are those for a namespaced kind.
		unknown, errs := schema.Admit(ctx, object)
		for _, path := range unknown {
			errs = append(errs, field.Forbidden(field.NewPath(path), "is not a known field"))
		}
		if len(errs) == 0 {
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
				return nil, failure{fmt.Errorf("%s: %w", document.Source, err)}
			}
		}
		typed.Name, known.faults[document.GetName()] = document.GetName(), errs
		known.all = append(slices.DeleteFunc(known.all, func(p policyv1alpha1.SparkPolicy) bool { return p.Name == typed.Name }), typed)
		result := rendering{Source: document.Source, Kind: document.GetKind(), Name: typed.Name}
		result.addErrors(known.validate(&typed), nil)
		result.Valid = len(result.Errors) == 0
		results = append(results, result)
	}
	return results, nil
}

func (k *knownPolicies) validate(checked *policyv1alpha1.SparkPolicy) field.ErrorList {
	if errs := k.faults[checked.Name]; len(errs) > 0 {
		return errs
	}
	return spark.ValidatePolicy(checked)
}

// namespacePolicies is what the policies mean for one namespace.
type namespacePolicies struct {
	policies policy.Set
	problem  *policy.Problem
	// summary is empty if there is no policy at all.
	summary string
}

func (k *knownPolicies) selectFor(ctx context.Context, namespace string) (selected namespacePolicies, err error) {
	if len(k.all) == 0 {
		return selected, nil
	}
	given, known := k.namespaces[namespace]
	if !known && k.cluster != nil {
		live := scope.Namespace()
		if err := k.cluster.Get(ctx, client.ObjectKey{Name: namespace}, live); err != nil {
			return selected, fmt.Errorf("reading the labels of the namespace %s: %w", namespace, err)
		}
		given, known = live.Labels, true
		k.namespaces[namespace] = given
	}
	selected.policies, selected.problem = policy.Select(k.all, labels.Merge(given, labels.Set{corev1.LabelMetadataName: namespace}),
		k.validate)
	if selected.summary = strings.Join(selected.policies.Names(), ", "); selected.summary == "" {
		selected.summary = "none selects the namespace " + namespace
	}
	if !known && len(selected.policies) < len(k.all) {
		selected.summary += "; for those that select by other labels than its name, add its Namespace to the files"
	}
	return selected, nil
}
