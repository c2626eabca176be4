package report

import (
	"cmp"
	"io"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// These types are the part of SARIF 2.1.0 that code scanning reads.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool    sarifTool     `json:"tool"`
		Results []sarifResult `json:"results"`
	}
	sarifTool struct {
		Driver sarifDriver `json:"driver"`
	}
	sarifDriver struct {
		Name    string      `json:"name"`
		Version string      `json:"version"`
		Rules   []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID      codes.Code   `json:"id"`
		Short   sarifMessage `json:"shortDescription"`
		Full    sarifMessage `json:"fullDescription"`
		Help    sarifMessage `json:"help"`
		HelpURI string       `json:"helpUri"`
	}
	sarifResult struct {
		RuleID    codes.Code      `json:"ruleId"`
		Kind      string          `json:"kind"`
		Level     string          `json:"level"`
		Message   sarifMessage    `json:"message"`
		Locations []sarifLocation `json:"locations"`
		Related   []sarifLocation `json:"relatedLocations,omitempty"`
	}
	sarifMessage struct {
		Text string `json:"text"`
	}
	sarifLocation struct {
		Physical sarifPhysicalLocation  `json:"physicalLocation,omitzero"`
		Logical  []sarifLogicalLocation `json:"logicalLocations,omitempty"`
	}
	sarifPhysicalLocation struct {
		Artifact sarifArtifactLocation `json:"artifactLocation"`
		Region   sarifRegion           `json:"region,omitzero"`
	}
	sarifArtifactLocation struct {
		URI string `json:"uri"`
	}
	sarifRegion struct {
		StartLine int `json:"startLine"`
	}
	sarifLogicalLocation struct {
		Name string `json:"fullyQualifiedName"`
	}
)

// WriteSARIF writes the findings as one SARIF run, by the given version of the plugin.
func (r *Report) WriteSARIF(w io.Writer, version string) error {
	described := []sarifRule{}
	results := []sarifResult{}
	for _, f := range r.Findings {
		if rule := newSARIFRule(f.Code); !slices.Contains(described, rule) {
			described = append(described, rule)
		}
		results = append(results, newSARIFResult(f))
	}

	driver := sarifDriver{Name: "helm-kagenti", Version: version, Rules: described}
	return WriteJSON(w, sarifLog{
		Schema:  "https://json.schemastore.org/sarif-2.1.0.json",
		Version: "2.1.0",
		Runs:    []sarifRun{{Tool: sarifTool{Driver: driver}, Results: results}},
	})
}

func newSARIFRule(code codes.Code) sarifRule {
	description, helpURL := ruleDescription(code), HelpURL(code)
	firstSentence, _, _ := strings.Cut(description, ". ")
	return sarifRule{
		ID:      code,
		Short:   newSARIFMessage(firstSentence),
		Full:    newSARIFMessage(description),
		Help:    newSARIFMessage(description + ". See " + helpURL),
		HelpURI: helpURL,
	}
}

// In a SARIF message, braces hold a placeholder and brackets a link.
var sarifEscaper = strings.NewReplacer("{", "{{", "}", "}}", `\`, `\\`, "[", `\[`, "]", `\]`)

func newSARIFMessage(text string) sarifMessage {
	return sarifMessage{Text: sarifEscaper.Replace(Escape(text))}
}

func newSARIFResult(f finding.Finding) sarifResult {
	where := f.Object
	if pathInRepository(f.File) == "" {
		where = Location(f.Subject)
	}
	result := sarifResult{
		RuleID:    f.Code,
		Kind:      "fail",
		Level:     string(f.Severity),
		Message:   newSARIFMessage(sentence(where, f)),
		Locations: []sarifLocation{newSARIFLocation(f.Subject)},
	}

	for _, object := range f.Affected {
		result.Related = append(result.Related, newSARIFLocation(object))
	}

	// SARIF has the levels "error" and "warning" too, but other words for the rest.
	switch f.Severity {
	case finding.Info:
		result.Level = "note"
	case finding.Skipped:
		result.Kind = "open" // It has neither passed nor failed.
		result.Level = "none"
	}
	return result
}

func newSARIFLocation(subject finding.Subject) sarifLocation {
	var location sarifLocation
	if subject.Object != "" {
		location.Logical = []sarifLogicalLocation{{Name: subject.Object}}
	}
	path, line := pathInRepository(subject.File), subject.Line
	if path == "" {
		path, line = placeOfCommand(), 1
	}
	uri := url.URL{Path: path}
	location.Physical = sarifPhysicalLocation{
		Artifact: sarifArtifactLocation{URI: uri.String()},
		Region:   sarifRegion{StartLine: max(line, 1)},
	}
	return location
}

var workflowFile = regexp.MustCompile(`\.github/workflows/[^@]+`)

// placeOfCommand is the file for a finding that has none, since code scanning rejects a result without one.
// In GitHub Actions, it is the workflow that runs the plugin.
func placeOfCommand() string {
	return cmp.Or(workflowFile.FindString(os.Getenv("GITHUB_WORKFLOW_REF")), "README.md")
}
