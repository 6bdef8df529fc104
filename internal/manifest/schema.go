package manifest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/api/meta"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/config/crd"
)

// Schema is the CRD of one kind, ready for the API server's own pruning and validation code.
type Schema struct {
	structure *structural.Structural
	values    validation.SchemaValidator
	rules     *cel.Validator
}

// LoadSchema prepares the schema of one of Stoker's kinds.
func LoadSchema(kind schema.GroupVersionKind) (*Schema, error) {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	data, err := crd.Files.ReadFile(plural.Group + "_" + plural.Resource + ".yaml")
	if err != nil {
		return nil, err
	}
	var definition apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(data, &definition); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(definition.Spec.Versions,
		func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == kind.Version })
	if i < 0 {
		return nil, fmt.Errorf("the CRD of %s has no version %s", kind.Kind, kind.Version)
	}
	var props apiextensions.JSONSchemaProps
	versioned := definition.Spec.Versions[i].Schema.OpenAPIV3Schema
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(versioned, &props, nil); err != nil {
		return nil, err
	}
	s := &Schema{}
	if s.structure, err = structural.NewStructural(&props); err != nil {
		return nil, err
	}
	s.rules = cel.NewValidator(s.structure, true, celconfig.PerCallLimit)
	s.values, _, err = validation.NewSchemaValidator(&props)
	return s, err
}

// Admit turns an object into what a create would store. It returns the paths of the unknown fields that it
// pruned, and why the API server would refuse the object.
func (s *Schema) Admit(ctx context.Context, object *unstructured.Unstructured) (unknown []string, errs field.ErrorList) {
	content, metadataPath := object.Object, field.NewPath("metadata")
	delete(content, "status")
	metadata, _, unknown, err := objectmeta.GetObjectMetaWithOptions(content, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return nil, field.ErrorList{
			field.Invalid(metadataPath, field.OmitValueType{}, err.Error()+"; put numbers and true or false in quotes"),
		}
	}
	if metadata == nil {
		return nil, field.ErrorList{field.Required(metadataPath.Child("name"), "")}
	}
	unknown = append(unknown,
		pruning.PruneWithOptions(content, s.structure, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	defaulting.PruneNonNullableNullsWithoutDefaults(content, s.structure)
	defaulting.Default(content, s.structure)

	errs = apivalidation.ValidateObjectMeta(metadata, true, apivalidation.NameIsDNSSubdomain, metadataPath)
	errs = append(errs, validation.ValidateCustomResource(nil, content, s.values)...)
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, s.structure, content)...)
	if len(errs) == 0 {
		errs, _ = s.rules.Validate(ctx, nil, s.structure, content, nil, celconfig.RuntimeCELCostBudget)
	}
	for _, err := range errs {
		err.Detail = strings.TrimPrefix(err.Detail, err.Field+" in body ")
		if err.Type == field.ErrorTypeTypeInvalid {
			err.BadValue = field.OmitValueType{}
			if strings.HasPrefix(err.Detail, "must be of type string") && !strings.HasSuffix(err.Detail, `"object"`) &&
				!strings.HasSuffix(err.Detail, `"array"`) {
				err.Detail = "must be a string; put it in quotes"
			}
		}
	}
	slices.SortStableFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	return unknown, errs
}
