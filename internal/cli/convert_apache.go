package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/internal/convert/apache"
	"github.com/stoker-operator/stoker/internal/manifest"
	"github.com/stoker-operator/stoker/internal/redact"
)

const notAnApacheField = "is not a field of Apache's SparkApplication"

// convertApache returns either the conversion and its documents, or what is wrong with the manifest.
func convertApache(document manifest.Document) (*apache.Conversion, []manifest.Document, field.ErrorList, error) {
	data, err := document.MarshalJSON()
	if err != nil {
		return nil, nil, nil, fmt.Errorf("%s: %w", document.Source, err)
	}
	conversion, errs := apache.Convert(data)
	if len(errs) > 0 {
		return nil, nil, errs, nil
	}
	converted, err := documentsOf(conversion.Job, document.Source)
	if err != nil {
		return nil, nil, nil, err
	}
	converted[len(converted)-1].Warnings = document.Warnings
	return conversion, converted, nil, nil
}

// convertApacheApplications replaces each of Apache's applications with its conversion, and prints what that leaves out.
func convertApacheApplications(documents []manifest.Document, strict bool, notes io.Writer) (result []manifest.Document, err error) {
	p := &progress{to: notes}
	for _, document := range documents {
		if !apache.IsApplication(document.GroupVersionKind()) {
			result = append(result, document)
			continue
		}
		conversion, converted, errs, err := convertApache(document)
		switch {
		case err != nil:
			return nil, err
		case len(errs) > 0:
			return nil, failure{fmt.Errorf("%s: %w", document.Source, errs.ToAggregate())}
		case strict && len(conversion.UnknownFields) > 0:
			return nil, failure{fmt.Errorf("%s: %s: %s; --validate=false leaves it out",
				document.Source, strings.Join(conversion.UnknownFields, ", "), notAnApacheField)}
		}
		for _, found := range findingsOf(conversion) {
			p.warn(found.Field + ": " + found.Message)
		}
		result = append(result, converted...)
	}
	return result, nil
}

func findingsOf(conversion *apache.Conversion) (found []finding) {
	for _, path := range conversion.UnknownFields {
		found = append(found, finding{path, notAnApacheField})
	}
	return append(found, warningsOf(conversion.Job)...)
}

// renderApache converts and renders one of Apache's applications. Its findings have the paths of the manifest as written.
func (r *renderer) renderApache(ctx context.Context, document manifest.Document) (rendering, []manifest.Document, error) {
	conversion, converted, errs, err := convertApache(document)
	if err != nil {
		return rendering{}, nil, err
	}
	if len(errs) > 0 {
		result := rendering{
			Source: document.Source, Kind: document.GetKind(), Namespace: cmp.Or(document.GetNamespace(), r.namespace),
			Name: document.GetName(),
		}
		result.addErrors(errs, redact.New(document.Object))
		return result, nil, nil
	}
	result, err := r.renderConverted(ctx, converted, findingsOf(conversion))
	for _, findings := range [][]finding{result.Errors, result.Warnings} {
		for i := range findings {
			findings[i].Field = conversion.Origin(findings[i].Field)
		}
	}
	return result, converted, err
}
