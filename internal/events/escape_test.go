package events

import (
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"
)

func TestClean(t *testing.T) {
	g := NewWithT(t)
	r := Report{Redact: strings.NewReplacer("se\x1bcret", "*").Replace}
	const text = "naïve 日本語 שלום 👩\u200d🔬 C:\\dir\n\tat Main"
	for given, want := range map[string]string{
		text:                            text,
		"a\x1b[2J\rb\x00\x7f\u009b":     `a\u001b[2J\u000db\u0000\u007f\u009b`,
		"\u202etxt\u2066\u200f\u2028":   `\u202etxt\u2066\u200f\u2028`,
		"a lone \x9bbyte":               "a lone byte",
		"hidden first: the se\x1bcret.": "hidden first: the *.",
	} {
		g.Expect(r.Clean(given)).To(Equal(want))
		g.Expect(r.Clean(want)).To(Equal(want))
	}
	long := r.Clean(strings.Repeat("\aé", MaxMessage/4))
	g.Expect(len(long)).To(BeNumerically("~", MaxMessage-1, 1))
	g.Expect(utf8.ValidString(long)).To(BeTrue())
}
