package report

import (
	"maps"
	"regexp"
	"strings"
	"sync"

	"github.com/kagenti/kagenti-webhook/docs"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// docsURL is where the manual can be read on the web.
const docsURL = "https://github.com/kagenti/kagenti-webhook/blob/main/docs/"

// rule is what the manual says about one code.
type rule struct {
	// description is the first paragraph of the code's entry, without its links and its last full stop.
	description string
	url         string
}

var (
	// codeEntry matches a code's heading and the paragraph below it. A checkout on Windows may have CRLF.
	codeEntry    = regexp.MustCompile(`(?m)^### ([a-z0-9-]+)[\r\n]+([^\r\n]+)`)
	markdownLink = regexp.MustCompile(`\[([^]]*)\]\([^)]*\)`)
)

// rules reads the entries of the manual, so that the two cannot differ. A code that both pages list is the plugin's.
var rules = sync.OnceValue(func() map[codes.Code]rule {
	found := rulesIn("reason-codes.md")
	maps.Copy(found, rulesIn("checks.md"))
	return found
})

// HelpURL returns the address of the code's entry in the manual, or "" if it has none.
func HelpURL(code codes.Code) string {
	return rules()[code].url
}

func rulesIn(page string) map[codes.Code]rule {
	text, _ := docs.Codes.ReadFile(page) // The page is embedded.
	found := map[codes.Code]rule{}
	for _, entry := range codeEntry.FindAllStringSubmatch(string(text), -1) {
		code := entry[1]
		paragraph := markdownLink.ReplaceAllString(entry[2], "$1")
		found[codes.Code(code)] = rule{
			description: strings.TrimSuffix(paragraph, "."),
			url:         docsURL + page + "#" + code,
		}
	}
	return found
}
