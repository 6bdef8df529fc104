package spark

import (
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
)

// k8s starts the keys of Spark's Kubernetes backend.
const k8s = "spark.kubernetes."

// conf is a set of Spark properties that remembers which field each came from, so that an error names
// what the user wrote. Its typed getters rewrite a value in the one spelling that every Spark accepts.
type conf struct {
	*findings
	values  map[string]string
	origins map[string]*field.Path
	// enforced are the keys that no field of the resource can set, with the policy's field that says so.
	enforced map[string]*field.Path
}

func newConf(found *findings) *conf {
	return &conf{findings: found, values: map[string]string{}, origins: map[string]*field.Path{}}
}

func (c *conf) has(key string) bool {
	_, ok := c.values[key]
	return ok
}

// get returns the first of the keys' values that is not blank, trimmed as the driver trims it.
func (c *conf) get(keys ...string) string {
	for _, key := range keys {
		if value := strings.TrimSpace(c.values[key]); value != "" {
			return value
		}
	}
	return ""
}

// origin is the field that set a key, or else where the user would set it.
func (c *conf) origin(key string) *field.Path {
	if path := c.origins[key]; path != nil {
		return path
	}
	return specPath.Child("sparkConf").Key(key)
}

// put sets a key that no policy enforces, with no warning if that overrides a value.
func (c *conf) put(key, value string, from *field.Path) {
	if !c.keepsEnforced(key, value, from) {
		c.values[key], c.origins[key] = value, from
	}
}

// set sets a key from a field that overrides sparkConf, and warns if it does. A nil path means that Stoker sets the key.
func (c *conf) set(key, value string, from *field.Path) {
	if c.keepsEnforced(key, value, from) {
		return
	}
	if loser := c.origins[key]; loser != nil && c.get(key) != strings.TrimSpace(value) {
		if from == nil {
			c.warn(loser, "is ignored: Stoker sets %s itself", key)
		} else {
			c.warn(loser, "is overridden by %s", from)
		}
	}
	c.put(key, value, from)
}

// setIfGiven is set for a field that may be blank.
func (c *conf) setIfGiven(key, value string, from *field.Path) {
	if value != "" {
		c.set(key, value, from)
	}
}

func (c *conf) setCount(key string, value *int32, from *field.Path) {
	if value != nil {
		c.set(key, strconv.Itoa(int(*value)), from)
	}
}

func (c *conf) setAll(prefix string, values map[string]string, from *field.Path) {
	for _, key := range sortedKeys(values) {
		c.set(prefix+key, values[key], from.Key(key))
	}
}

// setUnlessInConf sets a key from a field, unless sparkConf sets it too.
func (c *conf) setUnlessInConf(key, value string, from *field.Path) {
	switch existing := c.get(key); {
	case value == "":
	case existing == "" || c.isDefault(key):
		c.put(key, value, from)
	case existing != value:
		c.warn(from, "is overridden by %s", c.origin(key))
	}
}

func (c *conf) setDefault(key, value string) {
	if c.get(key) == "" {
		c.put(key, value, nil)
	}
}

func (c *conf) remove(key string) {
	delete(c.values, key)
	delete(c.origins, key)
}

// under returns what follows the prefix in each key that has it, sorted.
func (c *conf) under(prefix string) []string {
	var names []string
	for key := range c.values {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// list splits a value at its commas. It gives nothing for a list that is too long.
func (c *conf) list(key string) []string {
	if length := listLength(c.values[key]); length > stoker.MaxEntries {
		c.limit(c.origin(key), length, stoker.MaxEntries)
		return nil
	}
	return slices.Collect(SplitList(c.values[key]))
}

// given reports whether a typed key has a value. A blank one is removed, since Spark would fail to parse it.
func (c *conf) given(key string) bool {
	if c.get(key) == "" {
		c.remove(key)
	}
	return c.has(key)
}

func (c *conf) boolean(key string) bool {
	if !c.given(key) {
		return false
	}
	value, ok := parseBool(c.get(key))
	if !ok {
		c.invalid(c.origin(key), c.get(key), "must be true or false")
	}
	c.values[key] = strconv.FormatBool(value)
	return value
}

func (c *conf) integer(key string, fallback, least, most int32) int32 {
	if !c.given(key) {
		return fallback
	}
	value, err := strconv.ParseInt(c.get(key), 10, 32)
	if err != nil || int32(value) < least || int32(value) > most {
		c.invalid(c.origin(key), c.get(key), "must be a whole number from %d to %d", least, most)
		c.remove(key)
		return fallback
	}
	c.values[key] = strconv.FormatInt(value, 10)
	return int32(value)
}

func (c *conf) count(key string, fallback int32) int32 {
	return c.integer(key, fallback, 0, math.MaxInt32)
}

func (c *conf) port(key string, fallback int32) int32 {
	return c.integer(key, fallback, 0, math.MaxUint16)
}

// size returns MiB. A bare number counts units of bareUnit bytes.
func (c *conf) size(key string, fallback, bareUnit int64) int64 {
	if !c.given(key) {
		return fallback
	}
	value, err := parseSize(c.get(key), bareUnit)
	if err != nil {
		c.invalid(c.origin(key), c.get(key), "%v", err)
		c.remove(key)
		return fallback
	}
	c.values[key] = formatSize(value)
	return value
}

const maxOverheadFactor = 1000

func (c *conf) factor(key string, fallback float64) float64 {
	if !c.given(key) {
		return fallback
	}
	value, err := strconv.ParseFloat(c.get(key), 64)
	if err != nil || math.IsNaN(value) || value < 0 || value > maxOverheadFactor {
		c.invalid(c.origin(key), c.get(key), "must be a number from 0 to %d, such as 0.2", maxOverheadFactor)
		c.remove(key)
		return fallback
	}
	c.values[key] = strconv.FormatFloat(value, 'g', -1, 64)
	return value
}

func parseBool(text string) (value, ok bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	return text == "true", text == "true" || text == "false"
}

// SplitList splits comma-separated lists as Spark does: entries are trimmed, and blank ones dropped.
func SplitList(lists ...string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for entry := range strings.SplitSeq(strings.Join(lists, ","), ",") {
			if entry = strings.TrimSpace(entry); entry != "" && !yield(entry) {
				return
			}
		}
	}
}

func listLength(lists ...string) int {
	length := 0
	for range SplitList(lists...) {
		length++
	}
	return length
}

func joinList(entries []string) string {
	var joined strings.Builder
	for entry := range SplitList(entries...) {
		joined.WriteString("," + entry)
	}
	return strings.TrimPrefix(joined.String(), ",")
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// merged copies maps into a new one, later ones winning. It is nil if they are all empty.
func merged(layers ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	if len(all) == 0 {
		return nil
	}
	return all
}

// text reads an optional string. Clients send "" for unset, and people leave spaces around values.
func text(value *string) string {
	if value == nil {
		return ""
	}
	return strings.TrimSpace(*value)
}
