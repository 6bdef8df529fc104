package events

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

// Escape keeps text from steering a terminal or reordering what is shown around it. It spells out control and bidirectional
// characters as JSON does, such as \u001b, and drops invalid UTF-8. Line feeds and tabs stay. Escaping twice changes nothing more.
func Escape(text string) string {
	text = strings.ToValidUTF8(text, "")
	if !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if needsEscape(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

func needsEscape(r rune) bool {
	return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// EscapingWriter applies Escape to each write, which must hold whole characters. A line of JSON stays valid.
type EscapingWriter struct{ To io.Writer }

func (w EscapingWriter) Write(data []byte) (int, error) {
	if _, err := io.WriteString(w.To, Escape(string(data))); err != nil {
		return 0, err
	}
	return len(data), nil
}
