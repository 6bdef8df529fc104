package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// minSecretLength skips values such as "1" or "on": replacing them would garble a message and hide nothing.
	minSecretLength = 4
	// minSubstringLength is the length from which a secret is replaced wherever it occurs. A shorter one, such as
	// "spark", is replaced only as a whole word, because inside a longer name it is probably a coincidence.
	minSubstringLength = 8
	// secretPieceLength splits a long secret into pieces. That bounds the time of a search, and finds it in a truncated message.
	secretPieceLength = 64
	// maxSecrets bounds a matcher's memory. One value can embed a hundred thousand secrets.
	maxSecrets = 10_000
)

// dottedName is a word, or a name such as spark.driver.memory or spark-pi.
var dottedName = regexp.MustCompile(`\w+(?:[.-]\w+)*`)

// matcher replaces known secrets in text.
type matcher struct {
	long  *strings.Replacer
	short []string
}

func newMatcher(secrets []string) matcher {
	var spellings []string
	for _, secret := range secrets {
		for piece := range slices.Chunk([]rune(secret), secretPieceLength) {
			if len(piece) >= minSecretLength {
				// The API server quotes the values that it refuses.
				quoted := strconv.Quote(string(piece))
				spellings = append(spellings, string(piece), quoted[1:len(quoted)-1])
			}
		}
	}
	// Longest first, so that a secret which starts with another is hidden whole.
	slices.SortFunc(spellings, longestFirst)
	var pairs, short []string
	for _, spelling := range slices.Compact(spellings) {
		if len(spelling) < minSubstringLength && dottedName.FindString(spelling) == spelling {
			short = append(short, spelling)
		} else {
			pairs = append(pairs, spelling, Placeholder)
		}
	}
	return matcher{long: strings.NewReplacer(pairs...), short: short}
}

func longestFirst(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }

func (m matcher) replace(text string) string {
	text = m.long.Replace(text)
	if len(m.short) == 0 {
		return text
	}
	return dottedName.ReplaceAllStringFunc(text, func(name string) string {
		if slices.Contains(m.short, name) {
			return Placeholder
		}
		return name
	})
}
