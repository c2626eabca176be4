package preview

import (
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

// View is a preview that is ready to print.
type View struct {
	Entries []Entry
	// Problems are the findings about the input that belong to no entry.
	Problems finding.List
	// Ignore has the codes to leave out of the entries' findings when they are printed.
	Ignore []finding.Code
	// NoDiff leaves out the diffs.
	NoDiff bool
}

// Findings returns the problems and the findings of every entry, including those to ignore.
func (v *View) Findings() finding.List {
	findings := slices.Clone(v.Problems)
	for _, entry := range v.Entries {
		findings.Add(entry.Findings()...)
	}
	return findings
}

// WriteText prints a summary and a diff for each workload, then the problems and the totals.
func (v *View) WriteText(p report.Printer) error {
	for _, entry := range v.Entries {
		v.printEntry(p, entry)
		p.Newline()
	}
	for _, problem := range v.Problems {
		p.Finding("", problem)
	}
	p.Line(report.Bold, summary(v.Entries))
	return p.Flush()
}

func (v *View) printEntry(p report.Printer, entry Entry) {
	const indent = "  "
	p.Linef(report.Bold, "%s: %s", entry.Workload.Subject().Object, entry.headline())
	for _, line := range entry.details() {
		p.Line(report.Plain, indent+line)
	}
	for _, f := range entry.Findings().Without(v.Ignore) {
		f.Object = "" // The first line names it.
		p.Finding(indent, f)
	}
	if v.NoDiff {
		return
	}
	for _, line := range entry.diff() {
		p.Line(diffLineStyle(line), line)
	}
}

func diffLineStyle(line string) report.Style {
	switch {
	case strings.HasPrefix(line, "+"):
		return report.Green
	case strings.HasPrefix(line, "-"):
		return report.Red
	case strings.HasPrefix(line, "@"):
		return report.Cyan
	default:
		return report.Plain
	}
}
