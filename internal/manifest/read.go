// Package manifest reads Kubernetes manifests as kubectl does, and checks Stoker's kinds as the API server would.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
)

const (
	// maxSize is far beyond what the API server would take, and stops a wrong file from filling memory.
	maxSize = 32 << 20
	// lookahead is how far kubectl looks for the brace that marks a file as JSON.
	lookahead = 4096
)

// Document is one object of a file.
type Document struct {
	*unstructured.Unstructured
	// Source is the file's name, and the line at which the document begins or else its number.
	Source string
	// Warnings name the text that was dropped in reading. Those of a list are on its first item.
	Warnings []Warning
}

// Warning says what was dropped, and at which field.
type Warning struct{ Path, Message string }

// Read returns the objects of a file of YAML documents or JSON values, with lists flattened.
func Read(name string, file io.Reader) ([]Document, error) {
	text, err := decodeText(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	values, err := decodeValues(text)
	layout := parseLayout(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, explain(err, len(values), layout, string(text)))
	}
	var documents []Document
	for i, value := range values {
		source := layout.source(name, i)
		found, err := objectsOf(value, source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		if len(found) > 0 {
			found[0].Warnings = layout.warnings(i, len(values))
		}
		documents = append(documents, found...)
	}
	return documents, nil
}

// decodeText undoes a byte-order mark, and the UTF-16 that PowerShell writes.
func decodeText(file io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("is larger than %d MiB", maxSize>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return data, err
}

// decodeValues returns the documents that are not empty. With an error, it returns those before it.
func decodeValues(text []byte) (values []any, err error) {
	for decoder := kyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), lookahead); ; {
		// Decoding straight into a map would turn large integers into floats.
		var raw json.RawMessage
		var value any
		if err = decoder.Decode(&raw); err == nil && len(raw) > 0 {
			err = kjson.Unmarshal(raw, &value)
		}
		switch {
		case errors.Is(err, io.EOF):
			return values, nil
		case err != nil:
			return values, err
		case value != nil:
			values = append(values, value)
		}
	}
}

func objectsOf(value any, source string) ([]Document, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case []any:
		var documents []Document
		for _, item := range value {
			found, err := objectsOf(item, source)
			if err != nil {
				return nil, err
			}
			documents = append(documents, found...)
		}
		return documents, nil
	case map[string]any:
		if items, listed := value["items"]; listed {
			return objectsOf(items, source)
		}
		if object := (&unstructured.Unstructured{Object: value}); object.GetKind() != "" && object.GetAPIVersion() != "" {
			return []Document{{Unstructured: object, Source: source}}, nil
		}
	}
	return nil, errors.New("is not a Kubernetes object: it needs apiVersion and kind")
}
