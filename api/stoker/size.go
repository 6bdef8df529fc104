package stoker

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Limits on the size of a spec. They count values and not bytes, because the three bytes of an empty container decode to four hundred.
const (
	// MaxListLength is the most entries of a list, unless they are all strings.
	MaxListLength = 1000
	// MaxEntries is the most entries of a map, an object or a list of strings.
	MaxEntries = 5000
	// MaxValues is the most values of a whole spec, since nested lists multiply. Each list, map and object counts as one too.
	MaxValues = 25_000
)

// Oversized returns the fields of a JSON object that are beyond the limits, without decoding them. Path and Raw are those of
// the object's own field, while Field names the list or map within it that is too long.
func Oversized(data []byte) []BadValue {
	_, oversized := splitOversized(data)
	return oversized
}

// splitOversized also returns the object without those fields.
func splitOversized(data []byte) (rest []byte, oversized []BadValue) {
	// Every value but the outermost follows one of these, so an ordinary spec needs no closer look.
	if bytes.Count(data, []byte(","))+bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= MaxListLength {
		return data, nil
	}
	_, whole := measure(data, MaxValues)
	if whole == nil {
		return data, nil
	}
	var fields map[string]json.RawMessage
	if len(whole.steps) == 0 || json.Unmarshal(data, &fields) != nil || len(fields) > MaxEntries {
		return []byte("null"), []BadValue{whole.at(nil, data)}
	}
	// Smallest first, so that fields such as suspend and timeToLiveSeconds keep working, and the largest is blamed for the total.
	bySize := func(a, b string) int { return cmp.Or(len(fields[a])-len(fields[b]), strings.Compare(a, b)) }
	left := MaxValues - 1
	for _, name := range slices.SortedFunc(maps.Keys(fields), bySize) {
		used, found := measure(fields[name], left)
		if found == nil {
			left -= used
			continue
		}
		oversized = append(oversized, found.at([]string{name}, fields[name]))
		delete(fields, name)
	}
	rest, err := json.Marshal(fields)
	if err != nil {
		return []byte("null"), []BadValue{whole.at(nil, data)}
	}
	return rest, oversized
}

// excess is the first place where a value is beyond a limit.
type excess struct {
	// steps lead to the place, innermost first, each spelled as in a field's path.
	steps   []string
	problem string
	// total says that no one place is to blame.
	total bool
}

func (e *excess) at(path []string, raw []byte) BadValue {
	field := strings.Join(path, ".")
	if !e.total {
		slices.Reverse(e.steps)
		field = strings.TrimPrefix(field+strings.Join(e.steps, ""), ".")
	}
	return BadValue{Path: path, Field: field, Raw: string(raw), Problem: e.problem}
}

// measure counts the values of a JSON document, and stops at the first excess. Broken JSON is left for the decoder to report.
func measure(data []byte, most int) (int, *excess) {
	m := meter{decoder: json.NewDecoder(bytes.NewReader(data)), left: most}
	m.decoder.UseNumber()
	_, found := m.value()
	return most - m.left, found
}

type meter struct {
	decoder *json.Decoder
	left    int
	broken  bool
}

func (m *meter) token() json.Token {
	token, err := m.decoder.Token()
	m.broken = m.broken || err != nil
	return token
}

func (m *meter) more() bool { return !m.broken && m.decoder.More() }

func (m *meter) value() (isString bool, found *excess) {
	if m.left--; m.left < 0 {
		return false, &excess{total: true, problem: fmt.Sprintf("is too large: a spec must hold at most %d values in all", MaxValues)}
	}
	switch token := m.token(); token {
	case json.Delim('['):
		return false, m.list()
	case json.Delim('{'):
		return false, m.object()
	default:
		_, isString = token.(string)
		return isString, nil
	}
}

func (m *meter) list() *excess {
	most := MaxEntries
	for i := 0; m.more(); i++ {
		isString, found := m.value()
		if found != nil {
			found.steps = append(found.steps, fmt.Sprintf("[%d]", i))
			return found
		}
		if !isString {
			most = MaxListLength
		}
		if i >= most {
			return tooLong(most)
		}
	}
	m.token()
	return nil
}

func (m *meter) object() *excess {
	for i := 0; m.more(); i++ {
		if i >= MaxEntries {
			return tooLong(MaxEntries)
		}
		name, _ := m.token().(string)
		if _, found := m.value(); found != nil {
			found.steps = append(found.steps, "."+name)
			return found
		}
	}
	m.token()
	return nil
}

func tooLong(most int) *excess {
	return &excess{problem: fmt.Sprintf("must have at most %d entries", most)}
}
