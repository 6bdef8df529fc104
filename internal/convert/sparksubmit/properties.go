package sparksubmit

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// blanks are the characters that Java skips around keys.
const blanks = " \t\f"

var (
	// assignment splits a logical line into its key and its value, both still escaped.
	assignment = regexp.MustCompile(`(?s)^((?:\\.|[^\\=: \t\f])*)[ \t\f]*[=:]?[ \t\f]*(.*)$`)
	// escape matches a run of \uXXXX whole, because two of them may be one character.
	escape = regexp.MustCompile(`(?s)(?:\\u[0-9a-fA-F]{4})+|\\.`)

	errNotText   = errors.New("is not UTF-8 text; save the file as UTF-8")
	errBadEscape = errors.New(`has a \u without four hexadecimal digits; write a backslash as \\`)
)

// parseProperties reads a Java properties file as spark-submit does, and also one with a byte-order mark.
// It is not left to a library, as the common one cuts a continued value short at a CRLF, and breaks escaped surrogate pairs.
func parseProperties(data []byte) (map[string]string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n")
	properties := map[string]string{}
	for i := 0; i < len(lines); i++ {
		number, line := i+1, strings.TrimLeft(lines[i], blanks)
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		var logical strings.Builder
		for isContinued(line) {
			logical.WriteString(line[:len(line)-1])
			if i, line = i+1, ""; i < len(lines) {
				line = strings.TrimLeft(lines[i], blanks)
			}
		}
		if logical.WriteString(line); logical.Len() == 0 {
			continue
		}
		key, value, err := parseAssignment(logical.String())
		if err != nil {
			return nil, fmt.Errorf("line %d %w", number, err)
		}
		properties[key] = value
	}
	return properties, nil
}

// isContinued reports whether a line ends in a backslash that is not itself escaped.
func isContinued(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

func parseAssignment(line string) (key, value string, err error) {
	if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
		return "", "", errNotText
	}
	parts := assignment.FindStringSubmatch(line)
	if key, err = unescape(parts[1]); err != nil {
		return "", "", err
	}
	value, err = unescape(parts[2])
	// Spark keeps line breaks at the ends, since a value may be a record's delimiter.
	return key, strings.TrimFunc(value, func(r rune) bool { return r <= ' ' && r != '\r' && r != '\n' }), err
}

func unescape(text string) (unescaped string, err error) {
	unescaped = escape.ReplaceAllStringFunc(text, func(sequence string) string {
		if i := strings.IndexByte("tnrf", sequence[1]); i >= 0 {
			return "\t\n\r\f"[i : i+1]
		}
		if sequence[1] != 'u' {
			return sequence[1:]
		}
		var units []uint16
		for digits := range strings.SplitSeq(sequence[2:], `\u`) {
			unit, parseErr := strconv.ParseUint(digits, 16, 16)
			if parseErr != nil {
				err = errBadEscape
			}
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
	return unescaped, err
}
