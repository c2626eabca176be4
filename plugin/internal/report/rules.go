package report

import (
	"regexp"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// docsURL is where the manual can be read on the web.
const docsURL = "https://github.com/kagenti/kagenti-webhook/blob/main/docs/"

// HelpURL returns the address of the code's entry in the manual, or "" if it has none.
func HelpURL(code codes.Code) string {
	entry, found := codes.Lookup(code)
	if !found {
		return ""
	}
	return docsURL + entry.Page + "#" + string(code)
}

var markdownLink = regexp.MustCompile(`\[([^]]*)\]\([^)]*\)`)

// ruleDescription returns the code's meaning, without its links and its last full stop.
func ruleDescription(code codes.Code) string {
	entry, _ := codes.Lookup(code)
	return strings.TrimSuffix(markdownLink.ReplaceAllString(entry.Meaning, "$1"), ".")
}
