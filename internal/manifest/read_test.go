package manifest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
)

const (
	first      = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  script: |\n    é\n    ---\n"
	second     = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\n"
	firstJSON  = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"script":"\u00e9\n---\n"}}`
	secondJSON = "{\n\t\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": {\"name\": \"b\"}\n}"
	both       = first + "---\n" + second
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(both, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, text := range map[string]string{
		"plain":               both,
		"no last newline":     strings.TrimSuffix(both, "\n"),
		"CRLF":                strings.ReplaceAll(both, "\n", "\r\n"),
		"a byte-order mark":   "\ufeff" + both,
		"UTF-16LE":            utf16(unicode.LittleEndian),
		"UTF-16BE":            utf16(unicode.BigEndian),
		"a Latin-1 comment":   both + "# caf\xe9\n",
		"empty documents":     "# Licence\n---\n---\n" + first + "--- # next\n" + second + "---\n",
		"end markers":         first + "...\n---\n" + second + "...\n",
		"a mark and comment":  first + "---# next\n" + second,
		"an overridden merge": first + "---\nbase: &base {kind: Secret, apiVersion: v1}\n<<: *base\nkind: ConfigMap\nmetadata: {name: b}\n",
		"JSON values":         "\ufeff" + firstJSON + "\n" + secondJSON,
		"a JSON array":        "[" + firstJSON + "," + secondJSON + "]",
		"a List":              `{"apiVersion":"v1","kind":"List","items":[` + firstJSON + "," + secondJSON + "]}",
		"JSON, then YAML":     firstJSON + "\n---\n" + second,
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			documents, err := Read("f", strings.NewReader(text))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(documents).To(HaveLen(2))
			g.Expect(documents[0].Object["data"]).To(HaveKeyWithValue("script", "é\n---\n"))
			g.Expect(documents[1].GetKind() + " " + documents[1].GetName()).To(Equal("ConfigMap b"))
			g.Expect(append(documents[0].Warnings, documents[1].Warnings...)).To(BeEmpty())
		})
	}
}

func TestTheLaterOfARepeatedKeyCountsWithAWarning(t *testing.T) {
	for text, want := range map[string]Warning{
		first + "---\n" + second + "data:\n  a.b: early\n  a.b: late\n": {"data[a.b]",
			"is set on line 14 and again on line 15; the later value counts"},
		second + "data: {c: d}\ndata: {a.b: late}\n": {"data", "is set on line 4 and again on line 5; the later value counts"},
		`{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"ConfigMap","data":{"a.b":"early","a.b":"late"}}]}`: {
			"items[0].data[a.b]", "is set on line 1 and again on line 1; the later value counts"},
	} {
		g := NewWithT(t)
		documents, err := Read("f", strings.NewReader(text))
		g.Expect(err).NotTo(HaveOccurred())
		last := documents[len(documents)-1]
		g.Expect(last.Object["data"]).To(Equal(map[string]any{"a.b": "late"}))
		g.Expect(last.Warnings).To(ConsistOf(want))
	}
}

func TestADocumentThatKubectlSkipsDrawsAWarning(t *testing.T) {
	g := NewWithT(t)
	documents, err := Read("f", strings.NewReader(strings.ReplaceAll(both, "\n", "\r")))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(documents).To(ConsistOf(HaveField("Warnings", ConsistOf(HaveField("Message", ContainSubstring("2 documents"))))))
}

func TestSourcesAndIntegers(t *testing.T) {
	const large = "size: 9007199254740993\n"
	for text, want := range map[string][]string{
		"# Licence\n---\n" + large + both:                                     {"f:3", "f:13"},
		`{"apiVersion":"v1","kind":"A","size":9007199254740993}` + secondJSON: {"f:1", "f, document 2"},
	} {
		g := NewWithT(t)
		documents, err := Read("f", strings.NewReader(text))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect([]string{documents[0].Source, documents[1].Source}).To(Equal(want))
		g.Expect(documents[0].Object).To(HaveKeyWithValue("size", int64(9007199254740993)))
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		both + "data:\n\tkey: value\n":       "line 14 is indented with a tab",
		both + "data: a: b\n":                "f: invalid YAML: line 13: mapping values are not allowed",
		both + "data: {{ .Values.data }}\n":  "line 13 holds a placeholder",
		"kind:\u00a0Pod\nspec: {}\n":         "line 1 has a no-break space",
		"```yaml\n" + second + "```\n":       "line 1 is a Markdown code fence",
		"// note\n" + secondJSON:             "JSON has no comments",
		first + "---\nname: b\n":             "f:10: is not a Kubernetes object",
		"just words":                         "needs apiVersion and kind",
		firstJSON + "\n{\"kind\": \"a\",\n]": "line 3: invalid JSON",
	} {
		_, err := Read("f", strings.NewReader(text))
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{both, firstJSON + secondJSON, "- - a", "\xff\xfea"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		documents, _ := Read("f", strings.NewReader(text))
		for _, document := range documents {
			if document.GetKind() == "" || document.GetAPIVersion() == "" {
				t.Errorf("%s has no kind or version", document.Source)
			}
		}
	})
}
