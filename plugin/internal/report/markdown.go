package report

import (
	"fmt"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/markdown"
)

// MarkdownText returns a sentence that may hold text from a cluster or a file. It must not start a line.
func MarkdownText(text string) string {
	return markdown.Text(Escape(text))
}

// MarkdownCode returns a name from a cluster or a file as a code span.
func MarkdownCode(text string) string {
	return markdown.Code(Escape(text))
}

// MarkdownFindings returns a section with the findings, or "" if there are none.
func MarkdownFindings(findings finding.List) string {
	if len(findings) == 0 {
		return ""
	}
	page := new(strings.Builder)
	page.WriteString("\n## Findings\n")
	for _, f := range findings {
		mark := resultMarks[finding.Result(f.Severity)]
		fmt.Fprintf(page, "\n### %s %s `%s` %s\n", mark, f.Severity, f.Code, MarkdownCode(Location(f.Subject)))
		fmt.Fprintf(page, "\n**Cause:** %s\n", MarkdownText(f.Message))

		if len(f.Affected) > 0 {
			page.WriteString("\n**Affects:**\n\n")
		}
		for _, object := range f.Affected {
			fmt.Fprintf(page, "- %s\n", MarkdownCode(Location(object)))
		}

		remedy := f.Remedy()
		fmt.Fprintf(page, "\n**Fix:** %s\n", MarkdownText(remedy.Advice))
		if remedy.Command != "" {
			page.WriteString("\n" + markdown.Block("sh", Escape(remedy.Command)))
		}
		if url := HelpURL(f.Code); url != "" {
			fmt.Fprintf(page, "\nSee [`%s`](%s) in the manual.\n", f.Code, url)
		}
	}
	return page.String()
}

// WriteChecks adds a section with the result of each check.
func (r *Report) WriteChecks(page *strings.Builder) {
	page.WriteString("\n## Checks\n\n" + markdown.Header("Group", "Check", "Result", "Details"))
	for _, check := range r.Checks {
		details := []string{}
		for _, code := range check.Codes {
			details = append(details, markdown.Code(string(code)))
		}
		if check.Reason != "" {
			details = append(details, MarkdownText(check.Reason))
		}
		result := resultMarks[check.Result] + " " + strings.ReplaceAll(string(check.Result), "-", " ")
		page.WriteString(markdown.Row(check.Group, check.Title, result, strings.Join(details, ", ")))
	}
}
