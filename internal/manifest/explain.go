package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	kyaml "k8s.io/apimachinery/pkg/util/yaml"
)

var placeholder = regexp.MustCompile(`(^\s*|: +)(\{\{|\{\w+\})`)

// explain words an error that came after so many documents, and names the usual causes that a parser cannot.
func explain(err error, read int, l layout, text string) error {
	// The reader counts lines from the start of each document.
	message := fmt.Sprintf("document %d: %v", read+1, err)
	if syntax, isJSON := errors.AsType[kyaml.JSONSyntaxError](err); isJSON {
		message = fmt.Sprintf("line %d: invalid JSON: %v", 1+strings.Count(text[:min(int(syntax.Offset), len(text))], "\n"), syntax.Err)
	} else if _, isYAML := errors.AsType[kyaml.YAMLSyntaxError](err); isYAML && l.err != nil && len(l.documents) == read {
		message = "invalid YAML: " + strings.TrimPrefix(l.err.Error(), "yaml: ")
	}
	// The cause lies past the beginning of the last good document.
	number, skipped := 0, 0
	if read > 0 && read <= len(l.documents) {
		skipped = l.documents[read-1].Line
	}
	for line := range strings.Lines(text) {
		if number++; number <= skipped {
			continue
		}
		if mistake := mistakeIn(line); mistake != "" {
			return fmt.Errorf("%s (line %d %s)", message, number, mistake)
		}
	}
	return errors.New(message)
}

func mistakeIn(line string) string {
	content := strings.TrimLeft(line, " \t\u00a0")
	switch indent := line[:len(line)-len(content)]; {
	case strings.Contains(indent, "\t") && !strings.HasPrefix(content, `"`):
		return "is indented with a tab; use spaces"
	case strings.Contains(indent, "\u00a0") || strings.Contains(line, ":\u00a0"):
		return "has a no-break space; use a plain one"
	case strings.HasPrefix(line, "```"):
		return "is a Markdown code fence; remove it"
	case strings.HasPrefix(content, "//"):
		return "begins with //; JSON has no comments, and YAML's begin with #"
	case placeholder.MatchString(line):
		return "holds a placeholder; fill it in first"
	}
	return ""
}
