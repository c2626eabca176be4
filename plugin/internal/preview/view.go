package preview

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/parallel"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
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

// outcomeText says in a few words what becomes of the Pod.
func (e *Entry) outcomeText() string {
	switch {
	case e.PodSecurity != "":
		return "rejected by Pod Security"
	case len(e.limitFindings) > 0:
		return "rejected by a LimitRange"
	case e.guardFindings.Has(finding.Error):
		return "rejected by the guard"
	case e.Effect.Outcome == inject.Unchanged:
		return "already injected"
	case e.Effect.Outcome == inject.Completed:
		return string(inject.Injected)
	default:
		return string(e.Effect.Outcome)
	}
}

// headline says what becomes of the Pod and, when there are old values, what the change means for the workload.
func (e *Entry) headline() string {
	headline := e.outcomeText()
	if !e.isCompared {
		return headline
	}
	if e.old == nil {
		return headline + "; new"
	}
	if e.old.Template.Name != e.Template.Name {
		headline += "; in place of " + e.old.Template.Name
	}
	oldOutcome := e.old.outcomeText()
	if oldOutcome != headline {
		headline += ", was " + oldOutcome
	}

	switch {
	case e.needsRestart():
		return headline + "; needs a restart"
	case !e.changed():
		return headline + "; no change"
	case !e.isRefused():
		return headline + "; changes with its next Pod"
	default:
		return headline
	}
}

// changed reports whether there is an old state, in which injection gave the workload something else.
func (e *Entry) changed() bool {
	return len(e.changes) > 0
}

// needsRestart reports whether the workload has Pods that only a restart would bring up to date.
func (e *Entry) needsRestart() bool {
	if !e.changed() {
		return false
	}
	hasOldPods := !e.old.isRefused()
	// A change of the template rolls the workload by itself.
	hasSameTemplate := bytes.Equal(e.old.Submitted, e.Submitted) && e.old.Template.Key == e.Template.Key
	// Jobs and CronJobs get new Pods with their next run.
	runsToCompletion := e.Template.Group == "batch"
	return hasOldPods && hasSameTemplate && !e.isRejected() && !runsToCompletion
}

// details returns the lines that say why the Pod is skipped, or what it gets.
func (e *Entry) details() []string {
	var lines []string
	if e.Effect.Outcome == inject.Skipped {
		reason := e.Effect.Reasons[0]
		lines = append(lines, fmt.Sprintf("[%s] %s", reason.Code, reason.Cause))
	}

	status := e.Effect.Status
	if len(status.Sidecars) > 0 {
		lines = append(lines, "profile: "+status.Profile)
		lines = append(lines, "sidecars: "+strings.Join(status.Sidecars, ", "))
	}
	if !e.isRefused() && workloads.IsAgentOrTool(e.Template.Pod.Labels) {
		lines = append(lines, "protection: "+e.Next.Protection.String())
		if access := e.Next.Access; access != nil {
			lines = append(lines, access.Lines()...)
		}
	}
	if len(status.Overrides) > 0 {
		lines = append(lines, "overrides: "+strings.Join(status.Overrides, ", "))
	}
	if len(status.Addons) > 0 {
		lines = append(lines, "add-ons: "+strings.Join(status.Addons, ", "))
	}
	cpu := e.addedRequest(corev1.ResourceCPU)
	memory := e.addedRequest(corev1.ResourceMemory)
	if !cpu.IsZero() || !memory.IsZero() {
		lines = append(lines, fmt.Sprintf("requests added: %s CPU, %s memory", cpu.String(), memory.String()))
	}
	if status.AgentRuntime != "" {
		lines = append(lines, "AgentRuntime: "+status.AgentRuntime)
	}
	return append(lines, e.notes...)
}

// summary counts the workloads by outcome, as in "3 workloads, 2 injected, 1 skipped".
func (v *View) summary() string {
	if v.Failure != "" {
		return "Nothing was previewed, because " + v.Failure + "."
	}
	entries := v.Entries
	var outcomes []string // In order of first appearance.
	counts := map[string]int{}
	restarts := 0
	for _, entry := range entries {
		outcome := entry.outcomeText()
		if counts[outcome] == 0 {
			outcomes = append(outcomes, outcome)
		}
		counts[outcome]++
		if entry.needsRestart() {
			restarts++
		}
	}

	parts := []string{report.Count(len(entries), "workload")}
	for _, outcome := range outcomes {
		parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
	}
	hasOldValues := len(entries) > 0 && entries[0].isCompared
	if hasOldValues {
		parts = append(parts, fmt.Sprintf("%d to restart", restarts))
	}
	if count := len(v.Problems.Only(codes.NotChecked)); count > 0 {
		parts = append(parts, report.Count(count, "thing")+" not checked")
	}
	return strings.Join(parts, ", ")
}
