// Package flags has parsers for flag.FlagSet.Func.
package flags

import (
	"encoding/json"
	"strings"
)

// List parses a comma-separated list, and appends it to into.
func List(into *[]string) func(string) error {
	return func(value string) error {
		// Kubeflow's chart writes an empty list as a pair of quotes.
		if value == "" || value == `""` {
			return nil
		}
		for item := range strings.SplitSeq(value, ",") {
			*into = append(*into, strings.TrimSpace(item))
		}
		return nil
	}
}

// JSON parses a JSON value, and refuses unknown fields.
func JSON[T any](into *T) func(string) error {
	return func(value string) error {
		if value == "" {
			return nil
		}
		decoder := json.NewDecoder(strings.NewReader(value))
		decoder.DisallowUnknownFields()
		return decoder.Decode(into)
	}
}
