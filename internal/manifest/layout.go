package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const maxRepeatedKeys = 50

// layout knows the lines of a file's documents and keys, which Kubernetes' reader does not report. It only words
// messages: what a file holds, and whether it is accepted, is for that reader alone to say.
type layout struct {
	// documents are those that are not empty, up to the first that is not plain YAML, such as a second JSON value.
	documents []*yaml.Node
	// err says why there are no more, with a line that counts from the start of the file.
	err error
}

func parseLayout(text []byte) (l layout) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			if !errors.Is(err, io.EOF) {
				l.err = err
			}
			return l
		}
		if root := document.Content[0]; root.ShortTag() != "!!null" {
			l.documents = append(l.documents, root)
		}
	}
}

func (l layout) source(name string, index int) string {
	if index < len(l.documents) {
		return fmt.Sprintf("%s:%d", name, l.documents[index].Line)
	}
	return fmt.Sprintf("%s, document %d", name, index+1)
}

// warnings names what the reader dropped of one of the documents that it has read.
func (l layout) warnings(index, read int) []Warning {
	if index >= len(l.documents) {
		return nil
	}
	warnings := appendRepeatedKeys(nil, l.documents[index], nil)
	if index == read-1 && read < len(l.documents) {
		warnings = append(warnings, Warning{"---",
			fmt.Sprintf("the file has %d documents, of which kubectl reads only %d; end its lines with LF or CRLF",
				len(l.documents), read)})
	}
	return warnings
}

func appendRepeatedKeys(warnings []Warning, node *yaml.Node, path *field.Path) []Warning {
	lines := map[string]int{}
	for i, child := range node.Content {
		switch {
		case len(warnings) >= maxRepeatedKeys:
			return warnings
		case node.Kind == yaml.SequenceNode:
			warnings = appendRepeatedKeys(warnings, child, path.Index(i))
		case i%2 == 1:
			warnings = appendRepeatedKeys(warnings, child, pathOf(path, node.Content[i-1].Value))
		case child.Kind == yaml.ScalarNode && child.Value != "<<":
			if earlier, repeated := lines[child.Value]; repeated {
				warnings = append(warnings, Warning{pathOf(path, child.Value).String(),
					fmt.Sprintf("is set on line %d and again on line %d; the later value counts", earlier, child.Line)})
			}
			lines[child.Value] = child.Line
		}
	}
	return warnings
}

func pathOf(parent *field.Path, key string) *field.Path {
	if strings.ContainsAny(key, "./") {
		return parent.Key(key)
	}
	return parent.Child(key)
}
