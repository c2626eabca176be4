package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/jedib0t/go-pretty/v6/text"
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

const (
	// hangingIndent is how much further than the first line the later lines of a sentence are indented.
	hangingIndent = 2
	// narrowestProse keeps a deep indent in a narrow terminal from leaving one word on each line.
	narrowestProse = 20
	// glue stands for a space at which no line may end. It is as wide as one, and escaped text cannot hold it.
	glue = "\x00_"
)

// commandInProse matches a command that a sentence mentions, with its flags.
var commandInProse = regexp.MustCompile(`\b(helm( kagenti)?|kubectl( rollout)?) [a-z-]+( --?[A-Za-z][\w=-]*)*`)

// hang returns escaped prose as lines. The first starts with prefix, and the others with indent spaces.
func (p Printer) hang(prefix, prose string, indent int) []string {
	if p.terminal.Width == 0 || displayWidth(prefix+prose) <= p.terminal.Width {
		return []string{prefix + prose}
	}
	lines := Wrap(prose, max(p.terminal.Width-indent, narrowestProse))
	for i := range lines {
		lines[i] = prefix + lines[i]
		prefix = strings.Repeat(" ", indent)
	}
	return lines
}

// Wrap breaks prose into lines of at most width columns. It splits no word and no command, so that they can be copied:
// one that is wider gets a line to itself.
func Wrap(prose string, width int) []string {
	glued := commandInProse.ReplaceAllStringFunc(prose, func(command string) string {
		return strings.ReplaceAll(command, " ", glue)
	})

	// The library would split a word that is too wide, so it gets a stand-in that just fills a line.
	standIn := "\x01" + strings.Repeat("_", width)
	var tooWide []string
	words := strings.Fields(glued)
	for i, word := range words {
		if displayWidth(word) > width {
			tooWide = append(tooWide, word)
			words[i] = standIn
		}
	}

	lines := strings.Split(text.WrapSoft(strings.Join(words, " "), width), "\n")
	for i, line := range lines {
		if line == standIn {
			line = tooWide[0]
			tooWide = tooWide[1:]
		}
		lines[i] = strings.ReplaceAll(strings.TrimRight(line, " "), glue, " ")
	}
	return lines
}

// SpacedSelector returns a label selector with a space after each comma, so that a long list of values can wrap.
// It selects the same objects.
func SpacedSelector(selector string) string {
	return OneLine(strings.ReplaceAll(selector, ",", ", "))
}

func cutIndent(line string) (indent, rest string) {
	rest = strings.TrimLeft(line, " ")
	return line[:len(line)-len(rest)], rest
}

// displayWidth counts the columns that text takes in a terminal.
func displayWidth(s string) int {
	return text.StringWidth(s)
}

// isUnsafe reports whether a character could move a terminal's cursor, or reorder or hide text.
func isUnsafe(r rune) bool {
	// Nearly all output is printable ASCII, and searching the tables for it would slow a large preview.
	if ' ' <= r && r <= '~' {
		return false
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// Escape makes text from a cluster or a file safe to print on one line,
// by writing each control character as its Go escape sequence.
func Escape(text string) string {
	var escaped strings.Builder
	escaped.Grow(len(text))
	for _, r := range text {
		if isUnsafe(r) {
			quoted := strconv.QuoteRuneToASCII(r)
			escaped.WriteString(strings.Trim(quoted, "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// maxJSONEscape is the highest character that one \uXXXX sequence can stand for.
const maxJSONEscape = 0xFFFF

// WriteJSON writes indented JSON. It also escapes the control characters that JSON allows unescaped.
func WriteJSON(w io.Writer, value any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}

	var escaped bytes.Buffer
	for _, r := range encoded.String() {
		// The encoder has escaped the newlines in strings, so any that remain are its own.
		if isUnsafe(r) && r != '\n' && r <= maxJSONEscape {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	_, err := escaped.WriteTo(w)
	return err
}
