package report

import (
	"fmt"
	"regexp"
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

// MermaidClasses defines the colours of the nodes that have a severity.
const MermaidClasses = "  classDef error fill:#ffebe9,stroke:#cf222e,stroke-width:3px,color:#1f2328\n" +
	"  classDef warning fill:#fff8c5,stroke:#9a6700,stroke-width:2px,color:#1f2328"

// MermaidNode declares a box under an ID of our own, so that no name becomes part of the diagram's syntax.
// The lines are plain text, and the severity may be empty.
func MermaidNode(id string, severity finding.Severity, lines ...string) string {
	node := id + "[" + MermaidLabel(lines...) + "]"
	if severity != "" {
		node += ":::" + string(severity)
	}
	return node
}

// MermaidLabel quotes lines of plain text for a node or an edge.
func MermaidLabel(lines ...string) string {
	var escaped []string
	for _, line := range lines {
		escaped = append(escaped, mermaidText(line))
	}
	return `"` + strings.Join(escaped, "<br>") + `"`
}

// mermaidSyntax matches all that Mermaid, or the Markdown and HTML within its labels, could take for syntax.
// That includes what would start a link or a list.
var mermaidSyntax = regexp.MustCompile(`(?i)www\.|^[^a-z]|[^a-z0-9 ,./-]`)

// mermaidText writes such characters as Mermaid's numeric entities.
func mermaidText(text string) string {
	return mermaidSyntax.ReplaceAllStringFunc(Escape(text), func(match string) string {
		var entities strings.Builder
		for _, r := range match {
			fmt.Fprintf(&entities, "#%d;", r)
		}
		return entities.String()
	})
}
