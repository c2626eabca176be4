package report

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// Style is an ANSI colour or weight.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Printer writes text for people. Everything passes through Clean.
type Printer struct {
	*bufio.Writer
	colour bool
}

// NewPrinter buffers until Flush, which reports any failed write.
func NewPrinter(w io.Writer, colour bool) Printer { return Printer{bufio.NewWriter(w), colour} }

// Print writes part of a line.
func (p Printer) Print(style Style, text string) {
	if text = Clean(text); p.colour && style != Plain {
		text = "\x1b[" + string(style) + "m" + text + "\x1b[0m"
	}
	fmt.Fprint(p, text)
}

// Linef ends a line.
func (p Printer) Linef(style Style, format string, args ...any) {
	p.Print(style, fmt.Sprintf(format, args...))
	fmt.Fprintln(p)
}

// Table aligns rows.
func (p Printer) Table(indent string, rows [][]string) {
	table := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Clean(cell)
		}
		fmt.Fprintln(table, indent+strings.Join(cells, "\t"))
	}
	table.Flush()
}

var looks = map[finding.Severity]struct {
	mark  string
	style Style
}{finding.Error: {"✗", Red}, finding.Warning: {"!", Yellow}, finding.Info: {"i", Cyan}, finding.Skipped: {"?", Yellow}}

var endsInCommand = regexp.MustCompile(`^(.*?:) ((?:kubectl|helm) .*)$`)

// Finding prints one, or several that differ only in their subject. A fix's command gets a line of its own, ready to copy.
func (p Printer) Finding(indent string, alike ...finding.Finding) {
	for _, f := range alike {
		p.Print(looks[f.Severity].style, fmt.Sprintf("%s%s [%s]", indent, f.Severity, f.Code))
		p.Linef(Plain, " %s", strings.TrimSpace(f.Place()+" "+f.Object))
	}
	f := alike[0]
	p.Linef(Plain, "%s  %s", indent, f.Message)
	if parts := endsInCommand.FindStringSubmatch(f.Fix); parts != nil {
		p.Linef(Plain, "%s  fix: %s", indent, parts[1])
		p.Linef(Bold, "%s    %s", indent, parts[2])
	} else {
		p.Linef(Plain, "%s  fix: %s", indent, f.Fix)
	}
}

// Count is "1 error" or "2 errors".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
