package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/apischeme"
	"github.com/stoker-operator/stoker/internal/convert/apache"
	"github.com/stoker-operator/stoker/internal/manifest"
	"github.com/stoker-operator/stoker/internal/policy"
	"github.com/stoker-operator/stoker/internal/redact"
	"github.com/stoker-operator/stoker/internal/spark"
)

// placeholderUID replaces the UID that the API server would assign. IDs and some names derive from it.
const placeholderUID = "00000000-0000-0000-0000-000000000000"

type renderer struct {
	options     spark.Options
	namespace   string
	showSecrets bool
	strict      bool
	allSources  bool
	policies    knownPolicies
	scheme      *runtime.Scheme
	schemas     map[string]*manifest.Schema
}

func newRender(config *kubeconfig) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render -f FILE",
		Short: "Check manifests without a cluster, and print the objects that they would become",
		Long: `Check manifests without a cluster, and print the objects that they would become.

It applies the API server's checks and then the operator's. Findings go to standard error, and the pods,
Spark properties and Workload to standard output. Values that look secret are hidden.

SparkPolicies among the files are checked and applied, and so are the cluster's with --cluster-policies.
Each value that a policy gave is listed with the policy's field.

The flags from --default-batch-scheduler to --kube-scheduler-names are the operator's own. Give those
that your operator runs with.`,
		Example: "  kubectl stoker render -f job.yaml\n  kubectl stoker render --quiet --strict -f manifests/\n" +
			"  kubectl stoker render --cluster-policies -n ads -f job.yaml",
	}
	r := &renderer{schemas: map[string]*manifest.Schema{}}
	paths, output := bindFiles(cmd), bindFormat(cmd)
	quiet := cmd.Flags().BoolP("quiet", "q", false, "Report the findings, and print no objects")
	cmd.Flags().BoolVar(&r.strict, "strict", false, "Treat warnings as errors")
	cmd.Flags().BoolVar(&r.showSecrets, "show-secrets", false, "Print values that look secret")
	cmd.Flags().BoolVar(&r.allSources, "sources", false, "Say of every value where it came from, and not only of those from policies")
	fromCluster := cmd.Flags().Bool("cluster-policies", false, "Apply the SparkPolicies of the cluster")
	var operatorFlags flag.FlagSet
	r.options.BindFlags(&operatorFlags)
	cmd.Flags().AddGoFlagSet(&operatorFlags)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := r.options.Validate(); err != nil {
			return err
		}
		documents, err := readFiles(cmd, *paths)
		if err != nil {
			return err
		}
		r.namespace = cmp.Or(config.overrides.Context.Namespace, metav1.NamespaceDefault)
		if *fromCluster {
			c, err := config.connect(cmd)
			if err == nil {
				r.namespace, err = c.namespace, r.policies.readCluster(cmd.Context(), c)
			}
			if err != nil {
				return err
			}
		}
		report, err := r.renderAll(cmd.Context(), documents, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		invalid := 0
		for i := range report.Resources {
			if *quiet {
				report.Resources[i].Objects = nil
			}
			if !report.Resources[i].Valid {
				invalid++
			}
		}
		if *output == "" {
			err = report.write(cmd.OutOrStdout(), cmd.ErrOrStderr())
		} else {
			err = output.print(cmd.OutOrStdout(), report, nil)
		}
		if err == nil && invalid > 0 {
			err = failure{fmt.Errorf("found %s among %d", count(invalid, "invalid resource"), len(report.Resources))}
		}
		return err
	}
	return cmd
}

func (r *renderer) renderAll(ctx context.Context, documents []manifest.Document, notes io.Writer) (report renderReport, err error) {
	if r.scheme, err = apischeme.New(); err != nil {
		return report, err
	}
	if report.Resources, err = r.readPolicies(ctx, documents); err != nil {
		return report, err
	}
	for _, document := range documents {
		if isPolicy(document) || isNamespace(document) && len(r.policies.all) > 0 {
			continue
		}
		if apache.IsApplication(document.GroupVersionKind()) {
			result, _, err := r.renderApache(ctx, document)
			if err != nil {
				return report, err
			}
			report.Resources = append(report.Resources, result)
			continue
		}
		k, ours, err := kindOf(document)
		if err != nil {
			return report, err
		}
		if !ours {
			note(notes, "%s: skipped %s %s, which is not a kind of Stoker's", document.Source, document.GetKind(), document.GetName())
			continue
		}
		result, err := r.render(ctx, k, document)
		if err != nil {
			return report, fmt.Errorf("%s: %w", document.Source, err)
		}
		result.Valid = r.accepts(result)
		report.Resources = append(report.Resources, result)
	}
	if len(report.Resources) == 0 {
		return report, failure{errors.New(
			"found no SparkApplication, ScheduledSparkApplication, SparkConnect, SparkCluster or SparkPolicy")}
	}
	return report, nil
}

func (r *renderer) accepts(result rendering) bool {
	return len(result.Errors) == 0 && (!r.strict || len(result.Warnings) == 0)
}

func (r *renderer) schemaOf(kind schema.GroupVersionKind) (_ *manifest.Schema, err error) {
	if r.schemas[kind.Kind] == nil {
		if r.schemas[kind.Kind], err = manifest.LoadSchema(kind); err != nil {
			return nil, fmt.Errorf("loading the schema: %w", err)
		}
	}
	return r.schemas[kind.Kind], nil
}

func (r *renderer) render(ctx context.Context, k kind, document manifest.Document) (result rendering, err error) {
	crd, err := r.schemaOf(k.GroupVersionKind)
	if err != nil {
		return result, err
	}
	object := withoutServerFields(document.Unstructured)
	if stated, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "namespace"); stated == nil || stated == "" {
		object.SetNamespace(r.namespace)
	}
	if prefix := object.GetGenerateName(); object.GetName() == "" && prefix != "" {
		object.SetName(prefix[:min(len(prefix), 58)] + "xxxxx")
	}
	object.SetUID(cmp.Or(document.GetUID(), placeholderUID))
	result = rendering{Source: document.Source, Kind: k.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
	for _, warning := range document.Warnings {
		result.Warnings = append(result.Warnings, finding{warning.Path, warning.Message})
	}
	// The API server's checks are slow on a huge list, and would bury this finding under one for each entry.
	if result.addErrors(checkSize(k, object), nil); len(result.Errors) > 0 {
		return result, nil
	}
	redactor := redact.New(object.Object)
	if r.showSecrets {
		redactor = nil
	}

	unknown, errs := crd.Admit(ctx, object)
	for _, path := range unknown {
		result.Warnings = append(result.Warnings,
			finding{path, "is not a known field: kubectl refuses it, and for other clients the API server drops it"})
	}
	if result.addErrors(errs, redactor); len(errs) > 0 {
		return result, nil
	}
	typed := k.newObject()
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return result, failure{errors.New(redactor.Text(err.Error()))}
	}
	selected, err := r.policies.selectFor(ctx, object.GetNamespace())
	if err != nil {
		return result, err
	}
	if selected.problem != nil {
		result.Errors = append(result.Errors, finding{"metadata.namespace", selected.problem.Message})
		return result, nil
	}
	planned, err := planResource(typed, r.options, selected.policies)
	if err != nil {
		return result, failure{err}
	}
	result.addErrors(planned.errs, redactor)
	for _, warning := range planned.warnings {
		result.Warnings = append(result.Warnings, finding{warning.Path, redactor.Text(warning.Message)})
	}
	if result.Summary = planned.summary; selected.summary != "" {
		result.Summary = append(result.Summary, summaryLine("policies", selected.summary))
	}
	for _, source := range planned.sources {
		if source.Value = redactor.Value(source.Name, source.Value); r.allSources || policy.OwnsText(source.From) {
			result.Sources = append(result.Sources, source)
		}
	}
	for _, child := range planned.objects {
		gvk, err := apiutil.GVKForObject(child, r.scheme)
		if err != nil {
			return result, err
		}
		child.GetObjectKind().SetGroupVersionKind(gvk)
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(child)
		if err != nil {
			return result, err
		}
		delete(content, "status")
		if err := redactObject(redactor, content); err != nil {
			return result, err
		}
		result.Objects = append(result.Objects, &unstructured.Unstructured{Object: content})
	}
	return result, nil
}

func checkSize(k kind, object *unstructured.Unstructured) field.ErrorList {
	path := []string{"spec"}
	if k.GroupVersionKind == v1beta2.ScheduledSparkApplicationKind {
		path = append(path, "template")
	}
	// A spec that is missing or malformed is for the schema to refuse.
	spec, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	return spark.CheckSize(field.NewPath(path[0], path[1:]...), spec)
}
