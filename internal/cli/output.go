package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/internal/events"
)

// format is the value of -o. The empty one is text for people.
type format string

const (
	formatJSON format = "json"
	formatYAML format = "yaml"
)

func bindFormat(cmd *cobra.Command) *format {
	f := new(format)
	cmd.Flags().VarP(f, "output", "o", "Print data as json or yaml")
	completeFlag(cmd, "output",
		cobra.FixedCompletions([]string{string(formatJSON), string(formatYAML)}, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	if *f = format(value); *f != formatJSON && *f != formatYAML {
		return errors.New("must be json or yaml")
	}
	return nil
}

func (f *format) print(out io.Writer, data any, text func(*page)) error {
	var encoded []byte
	var err error
	switch *f {
	case formatJSON:
		encoded, err = json.MarshalIndent(data, "", "  ")
		encoded = append(encoded, '\n')
	case formatYAML:
		encoded, err = yaml.Marshal(data)
	default:
		p := &page{width: widthOf(out)}
		text(p)
		encoded = []byte(p.text.String())
	}
	if err == nil {
		_, err = out.Write(encoded)
	}
	return err
}

// note prints a side message. It ignores write errors, so that they do not change the command's result.
func note(to io.Writer, layout string, args ...any) {
	_, _ = fmt.Fprintln(to, events.Escape(fmt.Sprintf(layout, args...)))
}

// widthOf returns the terminal width, or 0 (no wrapping) for a pipe or a file.
func widthOf(out io.Writer) int {
	if file, isFile := out.(*os.File); isFile {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return width
		}
	}
	return 0
}

// page lays out text for people.
type page struct {
	text  strings.Builder
	width int
}

func (p *page) line(text string) { p.table("", [][]string{{text}}) }

// section prints a titled table, unless it has no more rows than its header.
func (p *page) section(title string, header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	p.line("")
	p.line(title)
	if header != nil {
		rows = append([][]string{header}, rows...)
	}
	p.table("  ", rows)
}

// table aligns columns, and wraps the last one within its own.
func (p *page) table(indent string, rows [][]string) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(events.Escape(cell)))
		}
	}
	for _, row := range rows {
		start, last := indent, len(row)-1
		for i, cell := range row[:last] {
			if widths[i] > 0 {
				start += fmt.Sprintf("%-*s  ", widths[i], events.Escape(cell))
			}
		}
		used := utf8.RuneCountInString(start)
		for _, line := range wrap(events.Escape(row[last]), p.width-used) {
			p.text.WriteString(strings.TrimRight(start+line, " ") + "\n")
			start = strings.Repeat(" ", used)
		}
	}
}

// minWrap is the narrowest column that is worth wrapping in.
const minWrap = 30

func wrap(text string, width int) []string {
	lines := []string{""}
	for word := range strings.FieldsSeq(text) {
		switch last := &lines[len(lines)-1]; {
		case *last == "":
			*last = word
		case width >= minWrap && utf8.RuneCountInString(*last+" "+word) > width:
			lines = append(lines, word)
		default:
			*last += " " + word
		}
	}
	return lines
}
