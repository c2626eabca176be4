package report

import (
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// The part of SARIF 2.1.0 that code scanning reads.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		Results []sarifResult `json:"results"`
	}
	sarifDriver struct {
		Name    string      `json:"name"`
		Version string      `json:"version"`
		Rules   []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID finding.Code `json:"id"`
	}
	sarifResult struct {
		RuleID  finding.Code `json:"ruleId"`
		Kind    string       `json:"kind"`
		Level   string       `json:"level"`
		Message struct {
			Text string `json:"text"`
		} `json:"message"`
		Locations [1]sarifLocation `json:"locations"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region,omitzero"`
		} `json:"physicalLocation,omitzero"`
		Logical []sarifName `json:"logicalLocations,omitempty"`
	}
	sarifName struct {
		Name string `json:"fullyQualifiedName"`
	}
)

// WriteSARIF reports a skipped check as open, which is SARIF's word for neither pass nor fail.
func (r *Report) WriteSARIF(w io.Writer, version string) error {
	run := sarifRun{Results: []sarifResult{}}
	run.Tool.Driver = sarifDriver{Name: "helm-kagenti", Version: version, Rules: []sarifRule{}}
	for _, f := range r.Findings {
		if rules := &run.Tool.Driver.Rules; !slices.Contains(*rules, sarifRule{f.Code}) {
			*rules = append(*rules, sarifRule{f.Code})
		}
		result := sarifResult{RuleID: f.Code, Kind: "fail", Level: string(f.Severity)}
		switch f.Severity {
		case finding.Info:
			result.Level = "note"
		case finding.Skipped:
			result.Kind, result.Level = "open", "none"
		}
		result.Message.Text = strings.TrimPrefix(f.Object+": ", ": ") + f.Message + ". Fix: " + f.Fix
		location := &result.Locations[0]
		if f.Object != "" {
			location.Logical = []sarifName{{f.Object}}
		}
		if f.File != "" {
			location.Physical.Artifact.URI = (&url.URL{Path: filepath.ToSlash(f.File)}).String()
			location.Physical.Region.StartLine = f.Line
		}
		run.Results = append(run.Results, result)
	}
	return WriteJSON(w, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}
