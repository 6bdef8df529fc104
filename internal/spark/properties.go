package spark

import (
	"fmt"
	"strings"
	"unicode"
)

// EncodeProperties writes a Java properties file in UTF-8, sorted by key.
// It is not left to a library, as the common one loses a value's leading space and a key's leading # or !.
func EncodeProperties(values map[string]string) string {
	var file strings.Builder
	for _, key := range sortedKeys(values) {
		writeEscaped(&file, key, " =:#!")
		file.WriteByte('=')
		value := values[key]
		if strings.HasPrefix(value, " ") {
			file.WriteByte('\\')
		}
		writeEscaped(&file, value, "")
		file.WriteByte('\n')
	}
	return file.String()
}

func writeEscaped(file *strings.Builder, text, special string) {
	if !strings.ContainsFunc(text, func(char rune) bool { return char < ' ' || char > '~' || char == '\\' }) &&
		!strings.ContainsAny(text, special) {
		file.WriteString(text)
		return
	}
	for _, char := range text {
		switch {
		case char == '\n':
			file.WriteString(`\n`)
		case char == '\\' || strings.ContainsRune(special, char):
			file.WriteByte('\\')
			file.WriteRune(char)
		case unicode.IsControl(char):
			fmt.Fprintf(file, `\u%04x`, char)
		default:
			file.WriteRune(char)
		}
	}
}
