// Package report writes findings as text, JSON or SARIF.
package report

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

// Report is everything that a checking command prints. Its fields are the JSON output.
type Report struct {
	// Target says what was checked: a cluster, manifests or values.
	Target       string            `json:"target"`
	Policies     []snapshot.Policy `json:"policies,omitempty"`
	Webhooks     []Webhook         `json:"webhooks,omitempty"`
	Certificates []Certificate     `json:"certificates,omitempty"`
	Findings     finding.List      `json:"findings"`

	// Checklist makes the text output list every check, including those that passed.
	Checklist bool `json:"-"`

	sections     []finding.Section
	ignoredCount int
}

// Add records the results of checks, without the findings whose code is to be ignored.
func (r *Report) Add(sections []finding.Section, ignore []finding.Code) {
	for _, section := range sections {
		all := section.Findings.Sorted()
		kept := all.Without(ignore)
		r.ignoredCount += len(all) - len(kept)

		// A check whose findings are all ignored has not passed, so it is left out of the checklist.
		if len(all) > 0 && len(kept) == 0 {
			continue
		}
		section.Findings = kept
		r.sections = append(r.sections, section)
		r.Findings.Add(kept...)
	}

	r.Findings = r.Findings.Sorted()
	if r.Findings == nil {
		r.Findings = finding.List{} // JSON shows this as [], not null.
	}
}
