package compatibility

import (
	"fmt"
	"go/constant"
	"go/types"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/stoker-operator/stoker/api/stoker"
)

const module = "github.com/stoker-operator/stoker/"

func loadPackages(t *testing.T) []*packages.Package {
	config := &packages.Config{Mode: packages.NeedName | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesInfo}
	loaded, err := packages.Load(config, module+"api/...", module+"internal/...")
	must(t, err)
	if packages.PrintErrors(loaded) > 0 {
		t.Fatal("the code does not compile")
	}
	return loaded
}

// goAPI lists what the packages under api export. A constant comes with its value, which covers labels, states and reasons.
func goAPI(loaded []*packages.Package) (lines []string) {
	for _, pkg := range loaded {
		if !strings.HasPrefix(pkg.PkgPath, module+"api/") {
			continue
		}
		for _, name := range pkg.Types.Scope().Names() {
			if object := pkg.Types.Scope().Lookup(name); object.Exported() {
				for _, text := range describe(object) {
					lines = append(lines, fmt.Sprintf("go %s.%s%s", strings.TrimPrefix(pkg.PkgPath, module), name, text))
				}
			}
		}
	}
	return lines
}

// describe gives a struct's fields a line each, so that a new field changes none. An interface has one line, since a
// new method would break its implementations.
func describe(object types.Object) []string {
	spell := func(of types.Type) string { return typeString(of, object.Pkg()) }
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf(" const %s = %s", spell(object.Type()), object.Val().ExactString())}
	case *types.TypeName:
		lines := []string{" type " + spell(object.Type().Underlying())}
		if structure, ok := object.Type().Underlying().(*types.Struct); ok {
			lines = []string{" type struct"}
			for field := range structure.Fields() {
				if field.Exported() {
					lines = append(lines, fmt.Sprintf(".%s field %s", field.Name(), spell(field.Type())))
				}
			}
		}
		for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
			// Those of embedded Kubernetes types come and go with Kubernetes.
			if m := method.Obj(); m.Exported() && strings.HasPrefix(m.Pkg().Path(), module) {
				lines = append(lines, fmt.Sprintf(".%s %s", m.Name(), spell(m.Type())))
			}
		}
		return lines
	default:
		return []string{" " + spell(object.Type())}
	}
}

// typeString leaves out the names of parameters, on which no caller depends.
func typeString(of types.Type, within *types.Package) string {
	if signature, ok := of.(*types.Signature); ok {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var variables []*types.Var
			for variable := range tuple.Variables() {
				variables = append(variables, types.NewParam(0, nil, "", variable.Type()))
			}
			return types.NewTuple(variables...)
		}
		of = types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
	}
	return strings.ReplaceAll(types.TypeString(of, types.RelativeTo(within)), module, "")
}

var (
	metricName = regexp.MustCompile(`^(stoker|spark_application|spark_executor)_[a-z_]+$`)
	ownKey     = regexp.MustCompile(`^` + regexp.QuoteMeta(stoker.Prefix) + `[a-z-]+$`)
)

// namesInCode lists the metrics, and the keys of Stoker's own labels and annotations, some of which no package exports.
func namesInCode(loaded []*packages.Package) (lines []string) {
	for _, pkg := range loaded {
		for _, expression := range pkg.TypesInfo.Types {
			if expression.Value == nil || expression.Value.Kind() != constant.String {
				continue
			}
			switch text := constant.StringVal(expression.Value); {
			case metricName.MatchString(text):
				lines = append(lines, "metric "+text)
			case ownKey.MatchString(text):
				lines = append(lines, "key "+text)
			}
		}
	}
	return lines
}
