// Package screenshot draws a command and its coloured output as an SVG picture of a terminal.
package screenshot

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"unicode"
)

// The sizes are in pixels. A cell is as wide as in the widest of the usual monospace fonts.
const (
	fontSize       = 13
	cellWidth      = 7.85
	lineHeight     = 18
	padding        = 18
	titleBarHeight = 32
)

// The window has its own dark background and a border, so that it looks the same on a light and on a dark page.
const window = `<svg xmlns="http://www.w3.org/2000/svg" role="img" ` +
	`width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d">
<title>%[3]s</title>
<style>
text { font: %[4]dpx ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; white-space: pre; fill: #d5dae2 }
.bold { font-weight: bold; fill: #ffffff }
.faint { fill: #939dab }
.red { fill: #ff8078 }
.green { fill: #6fd682 }
.yellow { fill: #eac25a }
.cyan { fill: #66cfe0 }
</style>
<rect x="0.5" y="0.5" width="%[5]d" height="%[6]d" rx="8" fill="#181c24" stroke="#434b58"/>
<g fill="#434b58"><circle cx="23" cy="19" r="5"/><circle cx="41" cy="19" r="5"/><circle cx="59" cy="19" r="5"/></g>
`

// Render draws a terminal of that many columns, in which the command has printed the output.
// It fails on an escape sequence or a control character that it cannot draw.
func Render(command, output string, columns int) (string, error) {
	prompt := "\x1b[32m$ \x1b[0m\x1b[1m" + command + "\x1b[0m\n"
	rows, err := layOut(prompt+output, columns)
	if err != nil {
		return "", err
	}

	width := int(float64(columns)*cellWidth) + 2*padding
	height := titleBarHeight + len(rows)*lineHeight + padding
	var svg strings.Builder
	fmt.Fprintf(&svg, window, width, height, html.EscapeString(command), fontSize, width-1, height-1)
	for i, row := range rows {
		writeRow(&svg, row, titleBarHeight+(i+1)*lineHeight)
	}
	svg.WriteString("</svg>\n")
	return svg.String(), nil
}

func writeRow(svg *strings.Builder, spans row, baseline int) {
	if len(spans) == 0 {
		return
	}
	fmt.Fprintf(svg, `<text x="%d" y="%d" xml:space="preserve">`, padding, baseline)
	for _, span := range spans {
		text := html.EscapeString(span.text)
		if span.class == "" {
			svg.WriteString(text)
		} else {
			fmt.Fprintf(svg, `<tspan class="%s">%s</tspan>`, span.class, text)
		}
	}
	svg.WriteString("</text>\n")
}

// classes maps the ANSI codes that the plugin prints to CSS classes. The plugin never combines two codes.
var classes = map[string]string{
	"0":  "",
	"1":  "bold",
	"2":  "faint",
	"31": "red",
	"32": "green",
	"33": "yellow",
	"36": "cyan",
}

// styleOrCharacter matches a sequence that sets the style, or else any one character.
var styleOrCharacter = regexp.MustCompile(`(?s)\x1b\[([0-9;]+)m|.`)

// span is a run of text in one style.
type span struct {
	class string
	text  string
}

// row is one line of the screen.
type row []span

// with returns the row with one more character.
func (r row) with(class, character string) row {
	last := len(r) - 1
	if last < 0 || r[last].class != class {
		return append(r, span{class: class, text: character})
	}
	r[last].text += character
	return r
}

// layOut splits text into rows. Like a terminal, it continues a line that is too long on the next row.
func layOut(text string, columns int) ([]row, error) {
	var rows []row
	var current row
	class := ""
	column := 0

	for _, match := range styleOrCharacter.FindAllStringSubmatch(strings.TrimSuffix(text, "\n"), -1) {
		character := match[0]
		code := match[1]
		if code != "" {
			var known bool
			class, known = classes[code]
			if !known {
				return nil, fmt.Errorf("cannot draw the ANSI style %s", code)
			}
			continue
		}

		if character == "\n" || column == columns {
			rows = append(rows, current)
			current = nil
			column = 0
		}
		if character == "\n" {
			continue
		}
		if strings.ContainsFunc(character, unicode.IsControl) {
			return nil, fmt.Errorf("cannot draw the control character %q", character)
		}
		current = current.with(class, character)
		column++
	}
	return append(rows, current), nil
}
