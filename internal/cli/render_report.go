package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/internal/redact"
	"github.com/stoker-operator/stoker/internal/spark"
)

// renderReport is the output of the render command with -o.
type renderReport struct {
	Resources []rendering `json:"resources"`
}

type rendering struct {
	Source    string    `json:"source"`
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Valid     bool      `json:"valid"`
	Errors    []finding `json:"errors,omitempty"`
	Warnings  []finding `json:"warnings,omitempty"`
	// Summary says in a few lines what would run.
	Summary []string `json:"summary,omitempty"`
	// Sources says where the values came from: those of policies, or with --sources all.
	Sources []spark.Source               `json:"sources,omitempty"`
	Objects []*unstructured.Unstructured `json:"objects,omitempty"`
}

type finding struct {
	Field   string `json:"field"`
	Message string `json:"message"`
}

func (r *rendering) addErrors(errs field.ErrorList, redactor *redact.Redactor) {
	for _, err := range errs {
		found := finding{strings.Replace(err.Field, "<nil>", "metadata", 1), redactor.Text(err.ErrorBody())}
		if !slices.Contains(r.Errors, found) {
			r.Errors = append(r.Errors, found)
		}
	}
}

// write prints the objects first, so that on a terminal the findings are what stays in view.
func (r renderReport) write(out, notes io.Writer) error {
	for _, result := range r.Resources {
		for _, object := range result.Objects {
			encoded, err := yaml.Marshal(object)
			if err == nil {
				_, err = fmt.Fprintf(out, "---\n%s", encoded)
			}
			if err != nil {
				return err
			}
		}
	}
	for _, result := range r.Resources {
		verdict := "is valid"
		if !result.Valid {
			verdict = "is invalid"
		}
		note(notes, "%s: %s %s %s", result.Source, result.Kind, cmp.Or(result.Name, "without a name"), verdict)
		for _, line := range result.Summary {
			note(notes, "  %s", line)
		}
		for _, source := range result.Sources {
			note(notes, "  value:    %s, from %s", strings.TrimSuffix(source.Name+" = "+source.Value, " = "), cmp.Or(source.From, "Stoker"))
		}
		for _, found := range result.Errors {
			note(notes, "  error:    %s: %s", found.Field, found.Message)
		}
		for _, found := range result.Warnings {
			note(notes, "  warning:  %s: %s", found.Field, found.Message)
		}
	}
	return nil
}
