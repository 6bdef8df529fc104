package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// checkNothingIsDropped refuses what the YAML converter would silently drop: text after the document's value, and
// duplicate keys. The converter's strict mode is no use here, because it also refuses to override a key from an anchor.
func checkNothingIsDropped(document []byte) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(document)); ; {
		var root yaml.Node
		err := decoder.Decode(&root)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = repeatedKeyIn(&root)
		}
		if err != nil {
			return err
		}
	}
}

func repeatedKeyIn(node *yaml.Node) error {
	seen := map[string]int{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Value != "<<" {
			if first, repeated := seen[child.Value]; repeated {
				return fmt.Errorf("line %d: the key %q is already set on line %d", child.Line, child.Value, first)
			}
			seen[child.Value] = child.Line
		}
		if err := repeatedKeyIn(child); err != nil {
			return err
		}
	}
	return nil
}
