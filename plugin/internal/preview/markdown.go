package preview

import (
	"fmt"
	"html"
	"io"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

// maxCommentLength leaves some room under GitHub's limit of 65,536 characters for a comment.
const maxCommentLength = 60000

// WriteMarkdown prints a pull request comment: a table of the workloads, then as many collapsed diffs as fit.
func (v *View) WriteMarkdown(w io.Writer) error {
	var comment strings.Builder
	fmt.Fprintf(&comment, "### AuthBridge preview\n\n%s\n\n", summary(v.Entries))
	for _, problem := range v.Problems {
		location := escapeMarkdown(report.Location(problem.Subject))
		fmt.Fprintf(&comment, "%s: %s\n\n", location, markdownFinding(problem))
	}
	v.writeMarkdownTable(&comment)
	if !v.NoDiff {
		v.writeMarkdownDiffs(&comment)
	}
	_, err := io.WriteString(w, comment.String())
	return err
}

func (v *View) writeMarkdownTable(comment *strings.Builder) {
	comment.WriteString("| Workload | Pod | Details |\n|---|---|---|\n")
	for _, entry := range v.Entries {
		var details []string
		for _, line := range entry.details() {
			details = append(details, escapeMarkdown(line))
		}
		for _, f := range entry.Findings().Without(v.Ignore) {
			details = append(details, markdownFinding(f))
		}
		name := escapeMarkdown(entry.Workload.Subject().Object)
		fmt.Fprintf(comment, "| %s | %s | %s |\n", name, entry.headline(), strings.Join(details, "<br>"))
	}
}

// writeMarkdownDiffs stops at the first diff that would make the comment too long.
func (v *View) writeMarkdownDiffs(comment *strings.Builder) {
	for _, entry := range v.Entries {
		lines := entry.diff()
		if len(lines) == 0 {
			continue
		}
		for i, line := range lines {
			lines[i] = report.Escape(line)
		}
		diff := strings.Join(lines, "\n")
		if comment.Len()+len(diff) > maxCommentLength {
			comment.WriteString("\nThe other diffs would not fit in a comment. " +
				"`helm kagenti preview` shows them all.\n")
			return
		}

		name := html.EscapeString(report.Escape(entry.Workload.Subject().Object))
		fence := codeFenceFor(diff)
		fmt.Fprintf(comment, "\n<details><summary>%s</summary>\n\n", name)
		fmt.Fprintf(comment, "%sdiff\n%s\n%s\n", fence, diff, fence)
		comment.WriteString("\n</details>\n")
	}
}

// codeFenceFor returns a fence that the code does not contain, so that the code cannot end its own block.
func codeFenceFor(code string) string {
	fence := "```"
	for strings.Contains(code, fence) {
		fence += "`"
	}
	return fence
}

func markdownFinding(f finding.Finding) string {
	return fmt.Sprintf("**%s** `%s` %s. Fix: %s", f.Severity, f.Code, escapeMarkdown(f.Message), escapeMarkdown(f.Fix))
}

var markdownEscaper = strings.NewReplacer(
	`\`, `\\`,
	"|", `\|`,
	"`", "\\`",
	"*", `\*`,
	"_", `\_`,
	"[", `\[`,
	"<", "&lt;",
	"&", "&amp;",
	"@", "&#64;",
)

// escapeMarkdown keeps text from a manifest from ending a table cell, or adding markup or a mention.
func escapeMarkdown(text string) string {
	return markdownEscaper.Replace(report.Escape(text))
}
