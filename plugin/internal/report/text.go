package report

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// WriteText prints the target, any webhooks and certificates, the findings and one summary line.
func (r *Report) WriteText(p Printer) error {
	p.Line(Bold, r.Target)
	r.printPolicies(p)
	r.printWebhooks(p)
	r.printCertificates(p)
	if r.Checklist {
		r.printChecklist(p)
	} else {
		r.printFindings(p)
	}
	p.Heading(r.summary())
	return p.Flush()
}

func (r *Report) printFindings(p Printer) {
	for _, group := range groupByText(r.Findings) {
		p.Newline()
		p.Finding("", group...)
	}
}

// printChecklist prints a line for each check, with its findings below it.
func (r *Report) printChecklist(p Printer) {
	const indent = "      "
	heading := ""
	printed := map[finding.Finding]bool{}
	for _, section := range r.sections {
		if section.Group != heading {
			heading = section.Group
			p.Heading(heading)
		}
		printCheckTitle(p, section)

		for _, group := range groupByText(section.Findings) {
			// Every check that needs an unread source has the same finding, which is printed in full once.
			first := group[0]
			if printed[first] {
				p.Linef(Plain, "%s%s, as above", indent, first.Severity)
				continue
			}
			p.Finding(indent, group...)
			printed[first] = true
		}
	}
}

var severityMarks = map[finding.Severity]string{
	finding.Error:   "✗",
	finding.Warning: "!",
	finding.Info:    "i",
	finding.Skipped: "?",
}

// printCheckTitle marks the title with the severity of the check's first finding, which is its most severe.
func printCheckTitle(p Printer, section finding.Section) {
	if len(section.Findings) == 0 {
		p.Print(Green, "  ✓")
	} else {
		severity := section.Findings[0].Severity
		p.Print(severityStyles[severity], "  "+severityMarks[severity])
	}
	p.Linef(Plain, " %s", section.Title)
}

// summary counts the findings by severity.
func (r *Report) summary() string {
	counts := map[finding.Severity]int{}
	for _, f := range r.Findings {
		counts[f.Severity]++
	}
	summary := fmt.Sprintf("%s, %s, %d info, %d skipped",
		Count(counts[finding.Error], "error"),
		Count(counts[finding.Warning], "warning"),
		counts[finding.Info],
		counts[finding.Skipped])
	if r.ignoredCount > 0 {
		summary += fmt.Sprintf(", %d ignored", r.ignoredCount)
	}
	return summary
}

// groupByText groups the findings that differ only in their subject, in order of first appearance.
func groupByText(findings finding.List) []finding.List {
	var groups []finding.List
	indexes := map[finding.Finding]int{}
	for _, f := range findings {
		withoutSubject := f
		withoutSubject.Subject = finding.Subject{}
		index, seen := indexes[withoutSubject]
		if !seen {
			index = len(groups)
			indexes[withoutSubject] = index
			groups = append(groups, nil)
		}
		groups[index].Add(f)
	}
	return groups
}
