package preview

import (
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/parallel"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// View is a preview that is ready to print.
type View struct {
	Entries []Entry
	// Problems are the findings about the input that belong to no entry.
	Problems finding.List
	// Ignore has the codes to leave out of the entries' findings when they are printed.
	Ignore []codes.Code
	// NoDiff leaves out the diffs.
	NoDiff bool
	// Failure says why there is no preview, if there is none.
	Failure string
}

// Findings returns the problems and the findings of every entry, including those to ignore.
func (v *View) Findings() finding.List {
	findings := slices.Clone(v.Problems)
	for _, entry := range v.Entries {
		findings.Add(entry.Findings()...)
	}
	return findings
}

// isCompared reports whether there are old values or manifests.
func (v *View) isCompared() bool {
	return len(v.Entries) > 0 && v.Entries[0].isCompared
}

// ofInterest returns the entries that are worth a line, and counts the others.
func (v *View) ofInterest() (entries []*Entry, others int) {
	for i := range v.Entries {
		entry := &v.Entries[i]
		if entry.isAgent() || entry.isPatched || entry.changed() || len(entry.Findings()) > 0 {
			entries = append(entries, entry)
		}
	}
	return entries, len(v.Entries) - len(entries)
}

func describeOthers(count int) string {
	return "Not an agent or a tool: " + report.Count(count, "workload") + "."
}

const noChange = "No existing workload gets other sidecars or settings."

// WriteText prints a summary and a diff for each workload, then the problems and the totals.
// A comparison starts with its changes, and has one diff for each of those.
func (v *View) WriteText(p report.Printer) error {
	if v.isCompared() {
		v.printComparison(p)
	} else {
		v.printEntries(p)
	}
	for _, problem := range v.Problems {
		p.Finding("", problem)
	}
	p.Line(report.Bold, v.summary())
	return p.Flush()
}

func (v *View) printEntries(p report.Printer) {
	for entry, diff := range parallel.Stream(v.Entries, func(entry Entry) []string { return v.diffOf(&entry) }) {
		v.printEntry(p, &entry)
		printDiff(p, diff)
		p.Newline()
	}
}

func (v *View) diffOf(entry *Entry) []string {
	if v.NoDiff {
		return nil
	}
	return entry.diff()
}

func (v *View) printComparison(p report.Printer) {
	groups := v.changeGroups()
	if len(groups) == 0 {
		p.Line(report.Bold, noChange)
		p.Newline()
	}
	for _, group := range groups {
		for _, change := range group.changes {
			p.Line(report.Bold, change.String())
		}
		names := listNames(group.entries, func(name string) string { return name })
		p.Linef(report.Plain, "  It reaches %s: %s.", report.Count(len(group.entries), "workload"), names)
		p.Line(report.Plain, "  "+group.describeCost())
		p.Newline()
	}
	for _, example := range examples(groups) {
		if lines := v.diffOf(example); len(lines) > 0 {
			p.Line(report.Bold, "For example, "+example.name())
			printDiff(p, lines)
			p.Newline()
		}
	}

	entries, others := v.ofInterest()
	for _, entry := range entries {
		v.printEntry(p, entry)
		p.Newline()
	}
	if others > 0 {
		p.Line(report.Plain, describeOthers(others))
	}
}

func (v *View) printEntry(p report.Printer, entry *Entry) {
	const indent = "  "
	p.Linef(report.Bold, "%s: %s", entry.name(), entry.headline())
	for _, line := range entry.details() {
		p.Line(report.Plain, indent+line)
	}
	for _, f := range entry.Findings().Without(v.Ignore) {
		f.Object = "" // The first line names it.
		p.Finding(indent, f)
	}
}

func printDiff(p report.Printer, lines []string) {
	for _, line := range lines {
		p.Verbatim(diffLineStyle(line), line)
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
