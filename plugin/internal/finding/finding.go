// Package finding defines what every command reports.
package finding

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/server/inject"
)

// Severity grades a finding by how much it can break.
type Severity string

// The severities, gravest first.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
	// Skipped is something that could not be checked. It is never shown as a pass.
	Skipped Severity = "skipped"
)

// Severities lists them, gravest first.
var Severities = []Severity{Error, Warning, Info, Skipped}

// AtLeast is true when s is as grave as other. Nothing is as grave as an unknown severity.
func (s Severity) AtLeast(other Severity) bool {
	return slices.Index(Severities, s) <= slices.Index(Severities, other)
}

// Position is a place in a user's file. It is empty for what was read from a cluster.
type Position struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Place is FILE:LINE, or as much of that as is known.
func (p Position) Place() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Subject is what a finding is about.
type Subject struct {
	Object string `json:"object"`
	Position
}

// About names an object, as KIND NAMESPACE/NAME or KIND NAME.
func About(kind, namespace, name string) Subject {
	if namespace != "" {
		name = namespace + "/" + name
	}
	return Subject{Object: kind + " " + name}
}

// Finding is one fault, with its cure.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Subject
	Message string `json:"message"`
	// Fix may end in ": " and a kubectl or helm command.
	Fix string `json:"fix"`
}

// List collects findings.
type List []Finding

// Add appends findings.
func (l *List) Add(findings ...Finding) {
	*l = append(*l, findings...)
}

// FromResult returns the engine's refusals as errors, and its warnings as warnings.
// The reason for a skip is no fault, so it is left out.
func FromResult(result inject.Result, about Subject) List {
	var findings List
	add := func(severity Severity, notices []inject.Notice) {
		for _, notice := range notices {
			findings.Add(Finding{
				Code:     notice.Code,
				Severity: severity,
				Subject:  about,
				Message:  notice.Cause,
				Fix:      notice.Fix,
			})
		}
	}
	if result.Outcome == inject.Refused {
		add(Error, result.Reasons)
	}
	add(Warning, result.Warnings)
	return findings
}

// Has is true when a finding is at least that grave.
func (l List) Has(severity Severity) bool {
	return slices.ContainsFunc(l, func(f Finding) bool { return f.Severity.AtLeast(severity) })
}

// Without returns the findings that have none of the codes.
func (l List) Without(codes []Code) List {
	return slices.DeleteFunc(slices.Clone(l), func(f Finding) bool { return slices.Contains(codes, f.Code) })
}

// Sorted returns the findings in their stable order, without repeats.
func (l List) Sorted() List {
	return slices.Compact(slices.SortedFunc(slices.Values(l), func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(slices.Index(Severities, a.Severity), slices.Index(Severities, b.Severity)),
			cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line),
			cmp.Compare(a.Object, b.Object), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Message, b.Message))
	}))
}

// Section is the result of one check.
type Section struct {
	Group string
	// Title states what is true when there are no findings.
	Title    string
	Findings List
}
