package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// Style is the ANSI code of a colour or a weight.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Terminal says how text is to be shown. Its zero value suits a pipe.
type Terminal struct {
	Colour bool
	// Width is the number of columns. At 0, nothing is wrapped.
	Width int
}

// Printer writes text for a terminal. It escapes all that it prints, because
// names and messages come from clusters and files.
type Printer struct {
	out      *bufio.Writer
	terminal Terminal
}

// NewPrinter returns a Printer that buffers its output until Flush.
func NewPrinter(w io.Writer, terminal Terminal) Printer {
	return Printer{out: bufio.NewWriter(w), terminal: terminal}
}

// Flush writes what is buffered, and returns the first error of any write.
func (p Printer) Flush() error {
	return p.out.Flush()
}

// Newline leaves a line blank.
func (p Printer) Newline() {
	fmt.Fprintln(p.out)
}

// Verbatim writes one line however long it is, so that a command, a diff or a URL can be copied.
func (p Printer) Verbatim(style Style, text string) {
	fmt.Fprintln(p.out, p.paint(style, Escape(text)))
}

// Line writes prose. What does not fit is indented further than the first line.
func (p Printer) Line(style Style, text string) {
	indent, prose := cutIndent(Escape(text))
	for _, line := range p.hang(indent, prose, len(indent)+hangingIndent) {
		fmt.Fprintln(p.out, p.paint(style, line))
	}
}

// Linef writes formatted prose, as Line does.
func (p Printer) Linef(style Style, format string, args ...any) {
	p.Line(style, fmt.Sprintf(format, args...))
}

// Heading writes a blank line, and then a line in bold.
func (p Printer) Heading(text string) {
	p.Newline()
	p.Line(Bold, text)
}

// Labelled writes prose in a column beside a short label, which ends in a space. Only the label has the style.
func (p Printer) Labelled(style Style, label, text string) {
	label = Escape(label)
	p.writeLed(style, label, p.hang(label, Escape(text), displayWidth(label)))
}

// Led writes prose that follows a long lead, which alone has the style. What does not fit goes under the lead.
func (p Printer) Led(style Style, lead, text string) {
	const belowAnyDetail = 2 * hangingIndent
	lead = Escape(lead)
	indent, prose := cutIndent(lead + Escape(text))
	p.writeLed(style, lead, p.hang(indent, prose, len(indent)+belowAnyDetail))
}

// writeLed writes lines that are already escaped.
func (p Printer) writeLed(style Style, lead string, lines []string) {
	if rest, found := strings.CutPrefix(lines[0], lead); found {
		lines[0] = p.paint(style, lead) + rest
	}
	for _, line := range lines {
		fmt.Fprintln(p.out, line)
	}
}

func (p Printer) paint(style Style, escaped string) string {
	if !p.terminal.Colour || style == Plain {
		return escaped
	}
	return "\x1b[" + string(style) + "m" + escaped + "\x1b[0m"
}

// Count returns a number with its noun, as in "1 error" or "2 errors".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// OneLine replaces each run of white space, line breaks included, with one space.
func OneLine(text string) string {
	return strings.Join(strings.Fields(text), " ")
}
