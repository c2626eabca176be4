package report

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

func sarifOf(t *testing.T, findings ...finding.Finding) string {
	t.Helper()
	r := &Report{Findings: findings}
	var encoded strings.Builder
	require.NoError(t, r.WriteSARIF(&encoded, "1.2.3"))
	return encoded.String()
}

func TestSARIFNamesTheFileLineAndObject(t *testing.T) {
	f := newFinding(finding.Error, "down", "Pod a")
	f.Position = finding.Position{File: "my agents/a.yaml", Line: 3}

	var log struct {
		Runs []struct{ Results []json.RawMessage }
	}
	require.NoError(t, json.Unmarshal([]byte(sarifOf(t, f)), &log))

	assert.JSONEq(t, `{
		"ruleId": "down",
		"kind": "fail",
		"level": "error",
		"message": {"text": "Pod a: the cause. Fix: the fix"},
		"locations": [{
			"physicalLocation": {"artifactLocation": {"uri": "my%20agents/a.yaml"}, "region": {"startLine": 3}},
			"logicalLocations": [{"fullyQualifiedName": "Pod a"}]
		}]
	}`, string(log.Runs[0].Results[0]))
}

func TestSARIFListsEachRuleOnce(t *testing.T) {
	encoded := sarifOf(t,
		newFinding(finding.Error, "down", "A"),
		newFinding(finding.Error, "down", "B"),
		newFinding(finding.Warning, "slow", "A"))

	var log sarifLog
	require.NoError(t, json.Unmarshal([]byte(encoded), &log))

	want := sarifDriver{Name: "helm-kagenti", Version: "1.2.3", Rules: []sarifRule{{ID: "down"}, {ID: "slow"}}}
	assert.Equal(t, want, log.Runs[0].Tool.Driver)
	assert.Len(t, log.Runs[0].Results, 3)
}

func TestSARIFLevels(t *testing.T) {
	tests := []struct {
		severity  finding.Severity
		wantKind  string
		wantLevel string
	}{
		{severity: finding.Error, wantKind: "fail", wantLevel: "error"},
		{severity: finding.Warning, wantKind: "fail", wantLevel: "warning"},
		{severity: finding.Info, wantKind: "fail", wantLevel: "note"},
		{severity: finding.Skipped, wantKind: "open", wantLevel: "none"},
	}
	for _, test := range tests {
		t.Run(string(test.severity), func(t *testing.T) {
			result := newSARIFResult(newFinding(test.severity, "down", "A"))
			assert.Equal(t, test.wantKind, result.Kind)
			assert.Equal(t, test.wantLevel, result.Level)
		})
	}
}
