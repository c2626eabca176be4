package status

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/markdown"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

// WriteMarkdown prints the same parts as WriteText, and a diagram.
func (s *Status) WriteMarkdown(w io.Writer) error {
	var page strings.Builder
	fmt.Fprintf(&page, "# helm kagenti status\n\n**%s**\n\nChecked: %s\n", s.summary(), report.MarkdownText(s.Target))
	if len(s.Workloads) > 0 {
		page.WriteString("\n" + markdown.Header(columns...))
	}
	for _, workload := range s.Workloads {
		cells := workload.cells()
		for i, cell := range cells {
			cells[i] = report.MarkdownCode(cell)
		}
		page.WriteString(markdown.Row(cells...))
	}

	s.writeDiagram(&page)
	if groups := s.accessGroups(); len(groups) > 0 {
		page.WriteString("\n## " + accessHeading + "\n\n" + markdown.Header("Workloads", "Settings"))
		for _, group := range groups {
			page.WriteString(markdown.Row(codeLines(group.workloads), codeLines(group.lines)))
		}
	}
	if tally := s.pendingChanges(); len(tally) > 0 {
		page.WriteString("\n## Pending changes\n\n" + markdown.Header("What", "Old", "New", "Workloads"))
		for _, change := range tally.ByReach() {
			page.WriteString(markdown.Row(
				report.MarkdownCode(change.Name),
				report.MarkdownCode(change.Old),
				report.MarkdownCode(change.New),
				strconv.Itoa(tally[change]),
			))
		}
	}
	if reasons := s.reasonsInUse(); len(reasons) > 0 {
		page.WriteString("\n## Reasons\n\n" + markdown.Header("Reason", "Meaning", "Fix"))
		for _, reason := range reasons {
			code := markdown.Code(string(reason.Code))
			page.WriteString(markdown.Row(code, report.MarkdownText(reason.Cause), report.MarkdownText(reason.Fix)))
		}
	}
	page.WriteString(report.MarkdownFindings(s.Findings))
	_, err := io.WriteString(w, page.String())
	return err
}

func codeLines(texts []string) string {
	var lines []string
	for _, text := range texts {
		lines = append(lines, report.MarkdownCode(text))
	}
	return strings.Join(lines, "<br>")
}
