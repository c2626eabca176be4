// Package report writes findings as text, JSON, Markdown or SARIF.
package report

import (
	"cmp"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// Report is the findings of a command, and the result of each of its checks. Its fields are the JSON output.
type Report struct {
	Findings finding.List `json:"findings"`
	Checks   []Check      `json:"checks,omitempty"`

	// Checklist makes the text output list every check, including those that passed.
	Checklist bool `json:"-"`
	// HideInfo leaves the findings of severity info out of a text output that is no checklist. They are still counted.
	HideInfo bool `json:"-"`

	sections []finding.Section
	// all has the ignored findings too.
	all finding.List
}

// Check is the result of one check.
type Check struct {
	Name   string         `json:"name"`
	Group  string         `json:"group"`
	Title  string         `json:"title"`
	Result finding.Result `json:"result"`
	// Reason says why there was nothing to check.
	Reason string `json:"reason,omitempty"`
	// Codes are those of the check's findings.
	Codes []codes.Code `json:"codes,omitempty"`
}

// New returns the report of those checks, without the findings whose code is to be ignored.
func New(sections []finding.Section, ignore []codes.Code) *Report {
	r := new(Report)
	for _, section := range sections {
		all := section.Findings.Sorted()
		section.Findings = all.Without(ignore)
		r.all.Add(all...)

		// A check whose findings are all ignored has not passed, so it is left out of the checklist.
		if len(all) > 0 && len(section.Findings) == 0 {
			r.addCheck(section, finding.Ignored)
			continue
		}
		r.addCheck(section, section.Result())
		r.sections = append(r.sections, section)
	}

	r.all = r.all.Sorted()
	r.Findings = r.all.Without(ignore)
	if r.Findings == nil {
		r.Findings = finding.List{} // JSON shows this as [], not null.
	}
	return r
}

// CompareUrgency puts the worst findings first, for an output that may have to leave some out.
func CompareUrgency(a, b finding.Finding) int {
	rank := func(f finding.Finding) int {
		// A loss of protection is what a reviewer must not miss among the warnings.
		if f.Code == codes.ProtectionReduced {
			return 1
		}
		return 2 * slices.Index(finding.Severities, f.Severity)
	}
	return cmp.Compare(rank(a), rank(b))
}

func (r *Report) addCheck(section finding.Section, result finding.Result) {
	if section.Name == "" {
		return
	}
	check := Check{
		Name:   section.Name,
		Group:  section.Group,
		Title:  section.Title,
		Result: result,
		Reason: section.NoEvidence,
	}
	for _, f := range section.Findings {
		if !slices.Contains(check.Codes, f.Code) {
			check.Codes = append(check.Codes, f.Code)
		}
	}
	r.Checks = append(r.Checks, check)
}
