package report

import (
	"fmt"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// WriteText prints the findings and one summary line.
func (r *Report) WriteText(p Printer) error {
	if r.Checklist {
		r.printChecklist(p)
	} else {
		r.printFindings(p)
	}
	p.Heading(r.Summary())
	return p.Flush()
}

func (r *Report) printFindings(p Printer) {
	for _, group := range groupByText(r.Findings) {
		if r.HideInfo && group[0].Severity == finding.Info {
			continue
		}
		p.Newline()
		p.Finding("", group...)
	}
}

// printChecklist prints what is broken now, and then a line for each check, with its other findings below it.
func (r *Report) printChecklist(p Printer) {
	printed := map[findingKey]bool{}
	markPrinted := func(group finding.List) {
		for _, f := range group {
			printed[keyOf(f)] = true
		}
	}

	outages := lists.Filter(r.Findings, finding.Finding.IsOutage)
	if len(outages) > 0 {
		p.Heading("Broken now, with causes first")
	}
	for _, group := range groupByText(outages) {
		p.Finding("  ", group...)
		markPrinted(group)
	}

	const indent = "      "
	heading := ""
	for _, section := range r.sections {
		if section.Group != heading {
			heading = section.Group
			p.Heading(heading)
		}
		printCheckTitle(p, section)

		for _, group := range groupByText(section.Findings) {
			// Several checks may have one finding, such as that of an unread source. It is printed in full once.
			first := group[0]
			if printed[keyOf(first)] {
				p.Linef(Plain, "%s%s [%s] %s, as above", indent, first.Severity, first.Code, first.Object)
				continue
			}
			p.Finding(indent, group...)
			markPrinted(group)
		}
	}
}

// findingKey identifies a finding in a map.
type findingKey struct {
	code     codes.Code
	severity finding.Severity
	subject  finding.Subject
	message  string
	fix      string
}

func keyOf(f finding.Finding) findingKey {
	return findingKey{code: f.Code, severity: f.Severity, subject: f.Subject, message: f.Message, fix: f.Fix}
}

var resultMarks = map[finding.Result]string{
	finding.Passed:                  "✓",
	finding.NothingToCheck:          "-",
	finding.Ignored:                 "-",
	finding.Result(finding.Error):   "✗",
	finding.Result(finding.Warning): "!",
	finding.Result(finding.Info):    "i",
	finding.Result(finding.Skipped): "?",
}

func printCheckTitle(p Printer, section finding.Section) {
	result := section.Result()
	style := severityStyles[finding.Severity(result)]
	if result == finding.Passed {
		style = Green
	}

	title := section.Title
	if result == finding.NothingToCheck {
		title += " (nothing to check: " + section.NoEvidence + ")"
	}
	p.Labelled(style, "  "+resultMarks[result]+" ", title)
}

// Summary counts the findings by severity.
func (r *Report) Summary() string {
	counts := map[finding.Severity]int{}
	for _, f := range r.Findings {
		counts[f.Severity]++
	}
	info := fmt.Sprintf("%d info", counts[finding.Info])
	if r.HideInfo && counts[finding.Info] > 0 {
		info += " (not shown)"
	}
	summary := fmt.Sprintf("%s, %s, %s, %d skipped",
		Count(counts[finding.Error], "error"),
		Count(counts[finding.Warning], "warning"),
		info,
		counts[finding.Skipped])
	if ignored := len(r.all) - len(r.Findings); ignored > 0 {
		summary += fmt.Sprintf(", %d ignored", ignored)
	}
	return summary
}

// groupByText groups the findings that differ only in their subject, in order of first appearance.
func groupByText(findings finding.List) [][]finding.Finding {
	return lists.GroupBy(findings, func(f finding.Finding) findingKey {
		// A finding that lists affected objects stays by itself, so that the list is not taken for the others'.
		if len(f.Affected) == 0 {
			f.Subject = finding.Subject{}
		}
		return keyOf(f)
	})
}

var severityStyles = map[finding.Severity]Style{
	finding.Error:   Red,
	finding.Warning: Yellow,
	finding.Info:    Cyan,
	finding.Skipped: Yellow,
}

// maxAffectedLines is how many affected objects the text lists. JSON and Markdown list them all.
const maxAffectedLines = 10

// Finding writes one finding, or several that differ only in their subject.
func (p Printer) Finding(indent string, findings ...finding.Finding) {
	for _, f := range findings {
		lead := fmt.Sprintf("%s%s [%s]", indent, f.Severity, f.Code)
		p.Led(severityStyles[f.Severity], lead, " "+Location(f.Subject))
	}
	first := findings[0]
	indent += "  "
	p.Labelled(Plain, indent, first.Message)
	p.affected(indent, first.Affected)
	p.remedy(indent, first.Remedy())
	if url := HelpURL(first.Code); url != "" {
		p.Verbatim(Faint, indent+"see: "+url)
	}
}

func (p Printer) affected(indent string, objects []finding.Subject) {
	label := indent + "affects: "
	for _, object := range objects[:min(len(objects), maxAffectedLines)] {
		p.Labelled(Plain, label, Location(object))
		label = strings.Repeat(" ", len(label))
	}
	if len(objects) > maxAffectedLines {
		p.Labelled(Plain, label, fmt.Sprintf("and %d more, which -o json lists", len(objects)-maxAffectedLines))
	}
}

func (p Printer) remedy(indent string, remedy finding.Remedy) {
	if remedy.Command == "" {
		p.Labelled(Plain, indent+"fix: ", remedy.Advice)
		return
	}
	// The command gets a line of its own, so that it is easy to copy.
	p.Labelled(Plain, indent+"fix: ", remedy.Advice+":")
	p.Verbatim(Bold, indent+"  "+remedy.Command)
}

// Location returns "FILE:LINE OBJECT", or as much of that as is known.
func Location(subject finding.Subject) string {
	return strings.TrimSpace(subject.Place() + " " + subject.Object)
}
