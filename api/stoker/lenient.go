package stoker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// BadValue is a value that the API server stored but that does not fit its Go type, or is too large to decode.
type BadValue struct {
	// Path leads to the value through field names, map keys and list indexes.
	Path []string
	// Field is the path as people write it, such as containers[0].name.
	Field string
	// Raw is the value as JSON.
	Raw string
	// Problem says what was expected. It never quotes the value, which may be a secret.
	Problem string
}

// DecodeReport lists what DecodeLeniently left out.
type DecodeReport struct {
	BadValues     []BadValue
	UnknownFields []string
}

// DecodeLeniently fills the struct that target points to with every value of data that fits, and
// reports the rest. It takes time in proportion to the size of data, whatever that holds, and does not decode what is Oversized.
func DecodeLeniently(data []byte, target any) DecodeReport {
	rest, oversized := splitOversized(data)
	report := DecodeReport{BadValues: oversized}
	if err := report.decode(rest, target); err != nil {
		report.BadValues = append(report.BadValues, BadValue{Raw: string(data), Problem: err.Error()})
	}
	return report
}

func (r *DecodeReport) decode(data []byte, target any) error {
	tree, err := parseTree(data)
	if err != nil {
		return err
	}
	tree = r.sift(tree, reflect.TypeOf(target), nil, "")
	if data, err = json.Marshal(tree); err != nil {
		return err
	}
	return kjson.Unmarshal(data, target)
}

// EncodeWithBadValues encodes source with the values that DecodeLeniently left out put back, so
// that copying or hashing a spec does not hide what is wrong with it.
func EncodeWithBadValues(source any, bad []BadValue) ([]byte, error) {
	data, err := json.Marshal(source)
	if err != nil || len(bad) == 0 {
		return data, err
	}
	tree, err := parseTree(data)
	if err != nil {
		return nil, err
	}
	for _, value := range bad {
		tree = graft(tree, value.Path, json.RawMessage(value.Raw))
	}
	return json.Marshal(tree)
}

func graft(node any, path []string, value json.RawMessage) any {
	if len(path) == 0 {
		return value
	}
	switch node := node.(type) {
	case []any:
		if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(node) {
			node[i] = graft(node[i], path[1:], value)
		}
		return node
	case map[string]any:
		node[path[0]] = graft(node[path[0]], path[1:], value)
		return node
	default:
		return map[string]any{path[0]: graft(nil, path[1:], value)}
	}
}

func parseTree(data []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var tree any
	err := decoder.Decode(&tree)
	return tree, err
}

// maxKeyShown keeps a huge key from being copied into the path of every value below it.
const maxKeyShown = 512

// sift returns node with null in place of every value that does not fit its part of the type.
func (r *DecodeReport) sift(node any, t reflect.Type, path []string, field string) any {
	if node == nil {
		return nil
	}
	root := len(path) == 0
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	opaque := !root && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
	object, isObject := node.(map[string]any)
	list, isList := node.([]any)

	switch {
	case !opaque && isObject && t.Kind() == reflect.Struct:
		fields := jsonFields(t)
		for _, name := range slices.Sorted(maps.Keys(object)) {
			child := strings.TrimPrefix(field+"."+name, ".")
			if fieldType, known := fields[name]; known {
				object[name] = r.sift(object[name], fieldType, append(path, name), child)
			} else {
				r.UnknownFields = append(r.UnknownFields, child)
				delete(object, name)
			}
		}
	case !opaque && isObject && t.Kind() == reflect.Map:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			object[key] = r.sift(object[key], t.Elem(), append(path, key), fmt.Sprintf("%s[%.*s]", field, maxKeyShown, key))
		}
	case !opaque && isList && t.Kind() == reflect.Slice:
		for i := range list {
			index := strconv.Itoa(i)
			list[i] = r.sift(list[i], t.Elem(), append(path, index), field+"["+index+"]")
		}
	default:
		if _, isString := node.(string); isString && t.Kind() == reflect.String {
			return node
		}
		raw, err := json.Marshal(node)
		if err != nil || !fits(raw, t) {
			r.BadValues = append(r.BadValues,
				BadValue{Path: slices.Clone(path), Field: field, Raw: string(raw), Problem: "must be " + describe(t)})
			return nil
		}
	}
	return node
}

func fits(raw []byte, t reflect.Type) bool {
	if t == reflect.TypeFor[resource.Quantity]() {
		if _, err := ParseQuantity(strings.Trim(string(raw), `"`)); err != nil {
			return false
		}
	}
	return json.Unmarshal(raw, reflect.New(t).Interface()) == nil
}

func describe(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[resource.Quantity]():
		return "a Kubernetes quantity such as 500m or 2Gi"
	case t.Name() == "IntOrString":
		return "a 32-bit integer or a string"
	case t.Name() == "Time":
		return "an RFC 3339 time"
	}
	switch t.Kind() {
	case reflect.String:
		return "a string; put it in quotes"
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Int32, reflect.Int64, reflect.Int:
		return fmt.Sprintf("a %d-bit integer, without quotes", t.Bits())
	case reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}

var jsonFieldCache sync.Map

// jsonFields maps a struct's JSON names to their types, inlined structs included.
func jsonFields(t reflect.Type) map[string]reflect.Type {
	if cached, ok := jsonFieldCache.Load(t); ok {
		return cached.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			maps.Copy(fields, jsonFields(field.Type))
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	jsonFieldCache.Store(t, fields)
	return fields
}

const maxQuantityLength = 64

var hugeExponent = regexp.MustCompile(`[eE][-+]?0*[1-9][0-9]{2}`)

// ParseQuantity is resource.ParseQuantity for untrusted text. That function, and arithmetic on its
// result, can take hours over an exponent such as 1e-999999999.
func ParseQuantity(text string) (resource.Quantity, error) {
	text = strings.TrimSpace(text)
	if len(text) > maxQuantityLength || hugeExponent.MatchString(text) {
		return resource.Quantity{}, errors.New("quantity is out of range")
	}
	return resource.ParseQuantity(text)
}
