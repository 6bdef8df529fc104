// Package redact finds the values in a spec that look like secrets, and removes them from messages and printed objects.
package redact

import (
	"slices"
	"sync"
)

// Placeholder replaces a secret.
const Placeholder = "[redacted]"

// Redactor knows the secrets of one spec. A nil Redactor changes nothing.
type Redactor struct {
	inText matcher
	// inObjects leaves out the short secrets, which would match ordinary names in an object. Only the plugin needs it.
	inObjects func() matcher
	// unreadable means that the secrets are unknown, so everything is redacted.
	unreadable bool
}

// New scans a spec or a whole manifest, of any kind. It takes whatever json.Marshal does.
func New(spec any) *Redactor {
	secrets, err := collect(spec)
	slices.SortFunc(secrets, longestFirst)
	secrets = slices.Compact(secrets)
	secrets = secrets[:min(len(secrets), maxSecrets)]
	return &Redactor{
		inText: newMatcher(secrets),
		inObjects: sync.OnceValue(func() matcher {
			return newMatcher(slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < minSubstringLength }))
		}),
		unreadable: err != nil,
	}
}

// Text redacts a message for a log, an event, status or a terminal.
func (r *Redactor) Text(text string) string {
	switch {
	case r == nil:
		return text
	case r.unreadable:
		return Placeholder
	}
	return r.inText.replace(text)
}

// Value redacts one value of an object that was rendered from the spec. The key may be empty.
func (r *Redactor) Value(key, value string) string {
	switch {
	case r == nil || value == "":
		return value
	case r.unreadable || looksSecret(key, value):
		return Placeholder
	}
	return r.inObjects().replace(Embedded(value))
}

// Embedded redacts what shows by its form that it is a secret, such as the password in a URL. It needs no spec.
func Embedded(value string) string {
	for _, match := range slices.Backward(embeddedSecret.FindAllStringSubmatchIndex(value, -1)) {
		start, end := max(match[2], match[4]), max(match[3], match[5])
		value = value[:start] + Placeholder + value[end:]
	}
	return value
}

// Object redacts every value of an unstructured object, in place.
func (r *Redactor) Object(object map[string]any) { replaceStrings(object, "", r.Value) }
