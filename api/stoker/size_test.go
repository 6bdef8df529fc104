package stoker

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func listOf(count int, entry string) string {
	return "[" + strings.TrimSuffix(strings.Repeat(entry+",", count), ",") + "]"
}

func mapOf(count int) string {
	entries := make([]string, count)
	for i := range entries {
		entries[i] = fmt.Sprintf(`"%d":""`, i)
	}
	return "{" + strings.Join(entries, ",") + "}"
}

func TestOversized(t *testing.T) {
	const tooLarge = ": is too large: a spec must hold at most 25000 values in all"
	square := func(rows int) string { return listOf(rows, listOf(999, "0")) }
	for name, c := range map[string]struct {
		document string
		want     []string
	}{
		"the longest of each": {`{"a":` + listOf(1000, "{}") + `,"b":` + listOf(5000, `""`) + `,"c":` + mapOf(5000) + `}`, nil},
		"commas in a string":  {`{"a":"` + strings.Repeat("{},", 30_000) + `"}`, nil},
		"a list": {
			`{"a":{"b":[{},{"c":` + listOf(1001, "{}") + `}]}}`, []string{"a.b[1].c: must have at most 1000 entries"},
		},
		"nulls become objects":  {`{"a":` + listOf(1001, "null") + `}`, []string{"a: must have at most 1000 entries"}},
		"a list of strings":     {`{"a":` + listOf(5001, `""`) + `}`, []string{"a: must have at most 5000 entries"}},
		"a map":                 {`{"a":` + mapOf(5001) + `}`, []string{"a: must have at most 5000 entries"}},
		"the object itself":     {mapOf(5001), []string{": must have at most 5000 entries"}},
		"a list for the object": {listOf(1001, "{}"), []string{": must have at most 1000 entries"}},
		"the most values":       {`{"a":` + square(24) + `,"b":` + listOf(997, "0") + `}`, nil},
		"one value more":        {`{"a":` + square(24) + `,"b":` + listOf(998, "0") + `}`, []string{"a" + tooLarge}},
		"two fields together":   {`{"a":` + square(14) + `,"b":` + square(13) + `}`, []string{"a" + tooLarge}},
		"broken JSON":           {`{"a":` + strings.Repeat("[", 2000), nil},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, value := range Oversized([]byte(c.document)) {
				got = append(got, value.Field+": "+value.Problem)
			}
			NewWithT(t).Expect(got).To(Equal(c.want))
		})
	}
}

func TestAHugeTemplateIsNotDecoded(t *testing.T) {
	g := NewWithT(t)
	huge := &PodTemplate{Raw: []byte(`{"metadata":{"name":"kept"},"spec":{"containers":` + listOf(300_000, "{}") + `}}`)}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	template, report := huge.Parse()
	runtime.ReadMemStats(&after)

	g.Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", 4*len(huge.Raw)))
	g.Expect(report.BadValues).To(ConsistOf(HaveField("Field", "spec.containers")))
	g.Expect(template.Name).To(Equal("kept"))
	written, err := EncodeWithBadValues(template, report.BadValues)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(string(written)).To(Equal(string(huge.Raw)))
}
