package report

import (
	"regexp"
	"strings"

	"github.com/kagenti/kagenti-webhook/chart"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// HelpURL returns the address of the code's entry in the manual, or "" if it has none.
func HelpURL(code codes.Code) string {
	if _, found := codes.Lookup(code); !found {
		return ""
	}
	return chart.ManualURL("reference/codes.md#" + string(code))
}

var markdownLink = regexp.MustCompile(`\[([^]]*)\]\([^)]*\)`)

// ruleDescription returns the code's meaning, without its links and its last full stop.
func ruleDescription(code codes.Code) string {
	entry, _ := codes.Lookup(code)
	return strings.TrimSuffix(markdownLink.ReplaceAllString(entry.Meaning, "$1"), ".")
}
