package spark

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

// controllerFields are read by the controller, and change nothing that is rendered.
var controllerFields = []string{
	"restartPolicy", "suspend", "suspendPolicy", "managedBy", "timeToLiveSeconds", "startDeadlineSeconds", "activeDeadlineSeconds",
}

// fieldContexts are the specs in which a field is tried, by the start of its path. Each has the field's block in
// working order, so that it is the field itself that makes the difference.
var fieldContexts = map[string]string{
	"dynamicAllocation":     `dynamicAllocation: {enabled: true}`,
	"batchSchedulerOptions": `batchScheduler: volcano`,
	"monitoring":            `monitoring: {exposeDriverMetrics: true, prometheus: {jmxExporterJar: /a.jar}}`,
	"sparkUIOptions":        `sparkUIOptions: {}`,
	"driverIngressOptions":  `driverIngressOptions: [{servicePort: 80, servicePortName: web, ingressURLFormat: a.example.com}]`,
	"driver":                roleContext,
	"executor":              roleContext + `, instances: 9`,
}

const roleContext = `gpu: {name: a.com/gpu, quantity: 1}, secrets: [{name: a, path: /a}], configMaps: [{name: b, path: /b}],
	ports: [{name: a, containerPort: 1}], envSecretKeyRefs: {A: {name: a, key: a}}`

// samples are values for the fields that the plain sample of their type does not suit, by the end of their path.
var samples = map[string]string{
	"mode": `"client"`, "imagePullPolicy": `"Always"`, "memoryOverheadFactor": `"0.7"`, "batchScheduler": `"volcano"`, "type": `"R"`,
	"sparkConf": `{"spark.a": "b"}`, "packages": `["a:b:1"]`, "resources": `{"cpu": 9}`, "serviceType": `"NodePort"`,
	"ingressTLS":  `[{"secretName": "a"}]`,
	"coreRequest": `"2"`, "coreLimit": `"2"`, "memory": `"2g"`, "memoryOverhead": `"2g"`, "memoryLimit": `"9g"`, "gpu.name": `"b.com/gpu"`,
	"protocol": `"UDP"`, "secretType": `"GCPServiceAccount"`, "template": `{"spec": {"subdomain": "a"}}`, "volumes": `[{"name": "a"}]`,
	"volumeMounts": `[{"name": "gone", "mountPath": "/c"}]`, "env": `[{"name": "B"}]`, "envFrom": `[{"prefix": "a"}]`,
	"sidecars": `[{"name": "a", "image": "a"}]`, "initContainers": `[{"name": "a", "image": "a"}]`,
	"tolerations": `[{"key": "a"}]`, "hostAliases": `[{"ip": "10.0.0.1"}]`,
}

// TestEveryFieldWorksOrIsReported changes each field of the spec in turn. A new field fails here until something reads it.
func TestEveryFieldWorksOrIsReported(t *testing.T) {
	paths := specFields(reflect.TypeFor[v1beta2.SparkApplicationSpec](), nil)
	if len(paths) < 150 {
		t.Fatalf("found only %d fields", len(paths))
	}
	for _, path := range paths {
		name := strings.Join(path, ".")
		if slices.Contains(controllerFields, path[0]) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			context := fieldContexts[path[0]]
			if path[0] == "driver" || path[0] == "executor" {
				context = path[0] + ": {" + context + "}"
			}
			app := application(t, context)
			before := launchOf(t, app, everyOption, Run{})
			changeField(t, reflect.ValueOf(&app.Spec).Elem(), path, name)

			if _, errs := Resolve(app, everyOption, Run{}); len(errs) > 0 {
				if !strings.HasPrefix(errs[0].Field, "spec."+name) {
					t.Fatalf("refused under another path: %v", errs)
				}
				return
			}
			after := launchOf(t, app, everyOption, Run{})
			reported := slices.Contains(after.warnedPaths(), "spec."+name) || slices.Contains(after.warnedPaths(), "spec."+name+"[0]")
			if !reported && cmp.Equal(before.objects, after.objects) && before.Allocation == after.Allocation {
				t.Error("has no effect, and is not reported")
			}
		})
	}
}

// ownStruct looks through pointers, lists and maps for a struct of the API package.
func ownStruct(t reflect.Type) (reflect.Type, bool) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	return t, t.Kind() == reflect.Struct && t.PkgPath() == reflect.TypeFor[v1beta2.SparkApplication]().PkgPath()
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

func specFields(t reflect.Type, prefix []string) (paths [][]string) {
	for _, field := range reflect.VisibleFields(t) {
		if field.Anonymous || jsonName(field) == "-" {
			continue
		}
		path := append(slices.Clone(prefix), jsonName(field))
		if inner, own := ownStruct(field.Type); own {
			paths = append(paths, specFields(inner, path)...)
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}

func changeField(t *testing.T, value reflect.Value, path []string, name string) {
	switch {
	case len(path) == 0:
		if err := json.Unmarshal([]byte(sample(value, name)), value.Addr().Interface()); err != nil {
			t.Fatalf("add a sample for this field: %v", err)
		}
	case value.Kind() == reflect.Pointer:
		if value.IsNil() {
			value.Set(reflect.New(value.Type().Elem()))
		}
		changeField(t, value.Elem(), path, name)
	case value.Kind() == reflect.Slice:
		changeField(t, value.Index(0), path, name)
	case value.Kind() == reflect.Map:
		key, element := value.MapKeys()[0], reflect.New(value.Type().Elem()).Elem()
		element.Set(value.MapIndex(key))
		changeField(t, element, path, name)
		value.SetMapIndex(key, element)
	default:
		for _, field := range reflect.VisibleFields(value.Type()) {
			if jsonName(field) == path[0] {
				changeField(t, value.FieldByIndex(field.Index), path[1:], name)
			}
		}
	}
}

func sample(value reflect.Value, name string) string {
	for suffix, sample := range samples {
		if strings.HasSuffix("."+name, "."+suffix) {
			return sample
		}
	}
	kind := value.Kind()
	if kind == reflect.Pointer {
		kind = value.Type().Elem().Kind()
	}
	switch kind {
	case reflect.String:
		return `"sample"`
	case reflect.Bool:
		if !value.IsZero() || strings.HasSuffix(name, "shuffleTrackingEnabled") {
			return "false"
		}
		return "true"
	case reflect.Slice:
		return `["sample"]`
	case reflect.Map:
		return `{"sample": "sample"}`
	case reflect.Struct:
		return `{}`
	default:
		return "7"
	}
}
