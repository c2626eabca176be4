// Package report writes findings as text, JSON or SARIF.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

// Report is everything that a checking command prints. Its fields are the JSON output.
type Report struct {
	// Target says what was looked at.
	Target       string            `json:"target"`
	Policies     []snapshot.Policy `json:"policies,omitempty"`
	Webhooks     []Webhook         `json:"webhooks,omitempty"`
	Certificates []Certificate     `json:"certificates,omitempty"`
	Findings     finding.List      `json:"findings"`

	// Checklist also shows, in text, the checks that passed.
	Checklist bool `json:"-"`
	sections  []finding.Section
	ignored   int
}

// Add takes in the results of checks, less the codes to ignore.
func (r *Report) Add(sections []finding.Section, ignore []finding.Code) {
	for _, section := range sections {
		all := section.Findings.Sorted()
		section.Findings = all.Without(ignore)
		r.ignored += len(all) - len(section.Findings)
		// A check whose findings are all ignored has not passed.
		if len(section.Findings) > 0 || len(all) == 0 {
			r.sections, r.Findings = append(r.sections, section), append(r.Findings, section.Findings...)
		}
	}
	r.Findings = append(finding.List{}, r.Findings.Sorted()...)
}

// unsafe is true for what could move the cursor, or reorder or hide text.
func unsafe(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }

// Clean makes text from a cluster or a file safe to print on one line.
func Clean(text string) string {
	var clean strings.Builder
	for _, r := range text {
		if unsafe(r) {
			clean.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			clean.WriteRune(r)
		}
	}
	return clean.String()
}

// WriteJSON also escapes the control characters that JSON would allow as they are.
func WriteJSON[T any](w io.Writer, value T) error {
	var encoded, escaped bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r != '\n' && r <= 0xFFFF && unsafe(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	_, err := escaped.WriteTo(w)
	return err
}
