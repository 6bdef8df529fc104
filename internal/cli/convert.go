package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stoker-operator/stoker/internal/apischeme"
	"github.com/stoker-operator/stoker/internal/convert"
	"github.com/stoker-operator/stoker/internal/convert/apache"
	"github.com/stoker-operator/stoker/internal/convert/sparksubmit"
	"github.com/stoker-operator/stoker/internal/manifest"
)

func newConvert(config *kubeconfig) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert (-f FILE | [options] MAIN-FILE [arguments])",
		Short: "Print the manifest for a spark-submit command line, or for an application of Apache's operator",
		Long: `Print the manifest for a spark-submit command line, or for an application of Apache's operator.

With -f it converts each SparkApplication of spark.apache.org, and prints other objects as they are.
Otherwise it takes the same command line as submit. It needs no cluster.

The manifest goes to standard output, with any secrets that the input holds. What has no equivalent, and
what render would say of the result, goes to standard error.`,
		Example: "  kubectl stoker convert --queue spark --properties-file etl.conf etl.py > etl.yaml\n" +
			"  kubectl stoker convert -f apache.yaml > stoker.yaml",
		DisableFlagsInUseLine: true,
	}
	paths, options := bindFiles(cmd), sparksubmit.BindFlags(cmd.Flags())
	cmd.Args, cmd.ValidArgsFunction = filesOrCommandLine, nil
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		r := &renderer{
			schemas: map[string]*manifest.Schema{}, namespace: cmp.Or(config.overrides.Context.Namespace, metav1.NamespaceDefault),
		}
		if r.scheme, err = apischeme.New(); err != nil {
			return err
		}
		var output conversionOutput
		if len(*paths) > 0 {
			err = output.addFiles(cmd, r, *paths)
		} else {
			err = output.addCommandLine(cmd, r, config, sparksubmit.Command{Options: options, Args: args})
		}
		if err != nil {
			return err
		}
		return output.write(cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	return cmd
}

func filesOrCommandLine(cmd *cobra.Command, args []string) (err error) {
	if !cmd.Flags().Changed("filename") {
		return nil
	}
	cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Name != "filename" {
			err = usageError(cmd, fmt.Errorf("--%s belongs to a spark-submit command line, and has no effect with -f", flag.Name))
		}
	})
	return cmp.Or(err, onlyFiles(cmd, args))
}

// conversionOutput is the manifests to print, and what render says of each converted application.
type conversionOutput struct {
	documents []manifest.Document
	checked   []rendering
}

func (o *conversionOutput) addFiles(cmd *cobra.Command, r *renderer, paths []string) error {
	documents, err := readFiles(cmd, paths)
	if err != nil {
		return err
	}
	for _, document := range documents {
		if !apache.IsApplication(document.GroupVersionKind()) {
			warnOfDroppedText(&progress{to: cmd.ErrOrStderr()}, document)
			o.documents = append(o.documents, document)
			continue
		}
		result, converted, err := r.renderApache(cmd.Context(), document)
		if err != nil {
			return err
		}
		o.documents, o.checked = append(o.documents, converted...), append(o.checked, result)
	}
	if len(o.checked) == 0 {
		return failure{errors.New("found no SparkApplication of spark.apache.org")}
	}
	return nil
}

func (o *conversionOutput) addCommandLine(cmd *cobra.Command, r *renderer, config *kubeconfig, command sparksubmit.Command) error {
	submission, err := convertCommandLine(config, command)
	if err != nil {
		return usageError(cmd, err)
	}
	if o.documents, err = documentsOf(submission.Job, commandLineSource); err != nil {
		return err
	}
	result, err := r.renderConverted(cmd.Context(), o.documents, warningsOf(submission.Job))
	o.checked = append(o.checked, result)
	return err
}

// write prints an invalid application too, so that it can be corrected by hand.
func (o *conversionOutput) write(out, notes io.Writer) error {
	invalid := 0
	for i := range o.checked {
		if o.checked[i].Objects = nil; !o.checked[i].Valid {
			invalid++
		}
	}
	for _, document := range o.documents {
		o.checked[0].Objects = append(o.checked[0].Objects, document.Unstructured)
	}
	err := renderReport{Resources: o.checked}.write(out, notes)
	if err == nil && invalid > 0 {
		err = failure{fmt.Errorf("found %s among %d", count(invalid, "invalid application"), len(o.checked))}
	}
	return err
}

// documentsOf writes a job as manifests, with its application last.
func documentsOf(job *convert.Job, source string) ([]manifest.Document, error) {
	var documents []manifest.Document
	for _, typed := range append(job.Dependents, job.Application) {
		object := &unstructured.Unstructured{}
		data, err := json.Marshal(typed)
		if err == nil {
			err = object.UnmarshalJSON(data)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: writing %s: %w", source, typed.GetName(), err)
		}
		documents = append(documents, manifest.Document{Unstructured: withoutServerFields(object), Source: source})
	}
	return documents, nil
}

func warningsOf(job *convert.Job) (found []finding) {
	for _, warning := range job.Warnings {
		found = append(found, finding{warning.Path, warning.Message})
	}
	return found
}

// renderConverted renders the application of documentsOf, with the conversion's warnings before its own.
func (r *renderer) renderConverted(ctx context.Context, documents []manifest.Document, warnings []finding) (rendering, error) {
	app := documents[len(documents)-1]
	result, err := r.render(ctx, applicationKind(), app)
	if err != nil {
		return result, fmt.Errorf("%s: %w", app.Source, err)
	}
	result.Warnings = append(warnings, result.Warnings...)
	result.Valid = r.accepts(result)
	return result, nil
}
