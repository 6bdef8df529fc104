package compatibility

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/config/crd"
)

// crdFields lists the names of each served version of each CRD, and its fields with their types.
func crdFields(t *testing.T) (lines []string) {
	files, err := fs.Glob(crd.Files, "*.yaml")
	must(t, err)
	for _, file := range files {
		content, err := crd.Files.ReadFile(file)
		must(t, err)
		var definition apiextensionsv1.CustomResourceDefinition
		must(t, yaml.Unmarshal(content, &definition))
		names := definition.Spec.Names
		for _, version := range definition.Spec.Versions {
			if !version.Served {
				continue
			}
			prefix := fmt.Sprintf("crd %s/%s ", version.Name, names.Kind)
			for _, name := range append(names.ShortNames, definition.Name) {
				lines = append(lines, prefix+"name "+name)
			}
			lines = append(lines, schemaFields(prefix, version.Schema.OpenAPIV3Schema)...)
		}
	}
	return lines
}

func schemaFields(path string, schema *apiextensionsv1.JSONSchemaProps) (lines []string) {
	for name, property := range schema.Properties {
		lines = append(lines, schemaFields(path+"."+name, &property)...)
	}
	if schema.Items != nil {
		lines = append(lines, schemaFields(path+"[]", schema.Items.Schema)...)
	}
	if schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil {
		lines = append(lines, schemaFields(path+"{}", schema.AdditionalProperties.Schema)...)
	}
	for _, value := range schema.Enum {
		lines = append(lines, fmt.Sprintf("%s accepts %s", path, value.Raw))
	}
	if schema.XPreserveUnknownFields != nil {
		lines = append(lines, path+" keeps unknown fields")
	}
	// The path of a field within a list or an object already says what that is.
	if len(lines) == 0 || len(schema.Enum) > 0 {
		lines = append(lines, path+" "+cmp.Or(schema.Type, "int-or-string"))
	}
	return lines
}

// valuesSchema is as much of a JSON schema as names the chart's values. Helm refuses any other.
type valuesSchema struct {
	Properties map[string]valuesSchema
	Items      *valuesSchema
}

func helmValues(t *testing.T) []string {
	content, err := os.ReadFile("../../charts/stoker/values.schema.json")
	must(t, err)
	var schema valuesSchema
	must(t, json.Unmarshal(content, &schema))
	return schema.names("helm ")
}

func (s valuesSchema) names(path string) (lines []string) {
	for name, property := range s.Properties {
		lines = append(append(lines, path+"."+name), property.names(path+"."+name)...)
	}
	if s.Items != nil {
		lines = append(lines, s.Items.names(path+"[]")...)
	}
	return lines
}
