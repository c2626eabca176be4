package manifests

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// parserMessage splits the first line of a parser's error into the line number and the reason.
var parserMessage = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?(.*)`)

// syntaxFailure explains a parser's error. Parsers report only the symptom, so the fix comes from
// searching the text for the usual causes.
func syntaxFailure(text []byte, err error) *parseFailure {
	parts := parserMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // The parser gives no number for line 1.
	failure := &parseFailure{
		line:  max(line, 1),
		cause: fmt.Sprintf("this is not valid YAML or JSON: %.200s", parts[2]),
		fix:   "correct the syntax at or just after this line",
	}

	unprintableOffset := bytes.IndexFunc(text, isUnprintable)
	nonBreakingSpaceOffset := bytes.IndexRune(text, '\u00a0')
	switch {
	case unprintableOffset >= 0:
		failure.line = 1 + countNewlines(text[:unprintableOffset])
		failure.fix = "save it as UTF-8, without control characters"
	case nonBreakingSpaceOffset >= 0:
		failure.line = 1 + countNewlines(text[:nonBreakingSpaceOffset])
		failure.fix = "replace the non-breaking space, which text from a web page often has"
	case hasMarkdownFence(text):
		failure.fix = "remove the ``` lines"
	case bytes.Contains(text, []byte("{{")):
		failure.fix = "if it is a template, render it first, with helm template"
	case bytes.Contains(text, []byte("\n\t")):
		failure.fix = "indent with spaces, not tabs"
	}
	return failure
}

// isUnprintable reports whether a rune is invalid UTF-8, or a control character other than white space.
func isUnprintable(r rune) bool {
	if r == utf8.RuneError {
		return true
	}
	return unicode.IsControl(r) && !unicode.IsSpace(r)
}

func hasMarkdownFence(text []byte) bool {
	return bytes.HasPrefix(text, []byte("```")) || bytes.Contains(text, []byte("\n```"))
}
