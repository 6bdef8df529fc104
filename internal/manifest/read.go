// Package manifest reads Kubernetes manifests as people save them, and checks Stoker's kinds as the API server would.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// maxSize is far beyond what the API server would take, and stops a wrong file from filling memory.
const maxSize = 32 << 20

// Document is one object of a file.
type Document struct {
	*unstructured.Unstructured
	// Source is the file's name, and the line at which the document begins.
	Source string
}

// Read returns the objects of a file of YAML documents or JSON values, with lists flattened.
func Read(name string, file io.Reader) ([]Document, error) {
	text, err := decodeText(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	parts, err := splitJSON(text)
	if err != nil {
		// YAML in flow style also begins with a brace.
		jsonErr := err
		if parts, err = splitYAML(text); err != nil && !errors.Is(jsonErr, errNotJSON) {
			err = jsonErr
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var documents []Document
	for _, part := range parts {
		source := fmt.Sprintf("%s:%d", name, part.line)
		var value any
		if err := kjson.Unmarshal(part.json, &value); err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		if documents, err = appendObjects(documents, value, source); err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
	}
	return documents, nil
}

// decodeText undoes a byte-order mark, the UTF-16 that PowerShell writes, and any style of line ending.
func decodeText(file io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxSize {
		return "", fmt.Errorf("is larger than %d MiB", maxSize>>20)
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return "", err
	}
	// Files that were joined with cat keep their marks.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	text = strings.ReplaceAll(text, "\n\ufeff", "\n")
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", i+1)
		}
	}
	return text, nil
}

type part struct {
	line int
	json []byte
}

var errNotJSON = errors.New("not JSON")

func splitJSON(text string) ([]part, error) {
	if trimmed := strings.TrimSpace(text); !strings.HasPrefix(trimmed, "{") && !strings.HasPrefix(trimmed, "[") {
		return nil, errNotJSON
	}
	lineAt := func(offset int64) int { return 1 + strings.Count(text[:offset], "\n") }
	var parts []part
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var raw json.RawMessage
		var syntax *json.SyntaxError
		switch err := decoder.Decode(&raw); {
		case errors.Is(err, io.EOF):
			return parts, nil
		case errors.As(err, &syntax):
			return nil, fmt.Errorf("line %d: invalid JSON: %w", lineAt(min(syntax.Offset, int64(len(text)))), err)
		case err != nil:
			return nil, fmt.Errorf("invalid JSON: %w", err)
		}
		line := lineAt(decoder.InputOffset() - int64(len(raw)))
		if repeated, _ := strictjson.UnmarshalStrict(raw, new(any), strictjson.DisallowDuplicateFields); len(repeated) > 0 {
			return nil, fmt.Errorf("line %d: %w", line, repeated[0])
		}
		parts = append(parts, part{line, raw})
	}
}

var (
	documentMarker = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	placeholder    = regexp.MustCompile(`(^\s*|: +)(\{\{|\{\w+\})`)
	lineNumber     = regexp.MustCompile(`\bline \d+`)
)

func splitYAML(text string) ([]part, error) {
	var parts []part
	lines := strings.SplitAfter(text, "\n")
	for start, end := 0, 1; start < len(lines); end++ {
		if end < len(lines) && !documentMarker.MatchString(lines[end]) {
			continue
		}
		converted, err := convertYAML(lines[start:end])
		if err != nil {
			return nil, explainYAML(err, start, lines[start:end])
		}
		parts = append(parts, part{start + 1, converted})
		start = end
	}
	return parts, nil
}

func convertYAML(lines []string) ([]byte, error) {
	var document bytes.Buffer
	for i, line := range lines {
		// An end marker or a directive belongs to a neighbouring document.
		if i == 0 && strings.HasPrefix(line, "...") || strings.HasPrefix(line, "%YAML ") {
			line = "\n"
		}
		document.WriteString(line)
	}
	converted, err := yaml.YAMLToJSON(document.Bytes())
	if err != nil {
		return nil, err
	}
	return converted, checkNothingIsDropped(document.Bytes())
}

// explainYAML counts lines from the start of the file, and names the usual causes that the parser cannot.
func explainYAML(err error, linesBefore int, lines []string) error {
	message := lineNumber.ReplaceAllStringFunc(err.Error(), func(found string) string {
		var line int
		if _, err := fmt.Sscanf(found, "line %d", &line); err != nil {
			return found
		}
		return fmt.Sprintf("line %d", line+linesBefore)
	})
	message = strings.Join(strings.Fields(strings.NewReplacer("yaml: ", "", "unmarshal errors:", "").Replace(message)), " ")
	for i, line := range lines {
		indent := line[:len(line)-len(strings.TrimLeft(line, " \t\u00a0"))]
		switch {
		case strings.Contains(indent, "\t"):
			return fmt.Errorf("invalid YAML: %s (line %d is indented with a tab; use spaces)", message, linesBefore+i+1)
		case strings.Contains(indent, "\u00a0") || strings.Contains(line, ":\u00a0"):
			return fmt.Errorf("invalid YAML: %s (line %d has a no-break space; use a plain one)", message, linesBefore+i+1)
		case strings.HasPrefix(line, "```"):
			return fmt.Errorf("invalid YAML: line %d is a Markdown code fence; remove it", linesBefore+i+1)
		case strings.HasPrefix(line[len(indent):], "//"):
			return fmt.Errorf("invalid YAML: %s (line %d begins with //; JSON has no comments, and YAML's begin with #)",
				message, linesBefore+i+1)
		case placeholder.MatchString(line):
			return fmt.Errorf("invalid YAML: %s (line %d holds a placeholder; fill it in first)", message, linesBefore+i+1)
		}
	}
	return errors.New("invalid YAML: " + message)
}

func appendObjects(documents []Document, value any, source string) ([]Document, error) {
	switch value := value.(type) {
	case nil:
		return documents, nil
	case []any:
		for _, item := range value {
			var err error
			if documents, err = appendObjects(documents, item, source); err != nil {
				return nil, err
			}
		}
		return documents, nil
	case map[string]any:
		object := &unstructured.Unstructured{Object: value}
		if items, listed := value["items"]; listed && strings.HasSuffix(object.GetKind(), "List") {
			return appendObjects(documents, items, source)
		}
		if object.GetKind() != "" && object.GetAPIVersion() != "" {
			return append(documents, Document{object, source}), nil
		}
	}
	return nil, errors.New("is not a Kubernetes object: it needs apiVersion and kind")
}
