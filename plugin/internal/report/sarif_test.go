package report

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func sarifOf(t *testing.T, findings ...finding.Finding) string {
	t.Helper()
	r := &Report{Findings: findings}
	var encoded strings.Builder
	require.NoError(t, r.WriteSARIF(&encoded, "1.2.3"))
	return encoded.String()
}

func TestSARIFNamesTheFileLineAndObject(t *testing.T) {
	t.Chdir(t.TempDir())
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

	want := sarifDriver{Name: "helm-kagenti", Version: "1.2.3", Rules: []sarifRule{newSARIFRule("down"), newSARIFRule("slow")}}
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

func TestEveryRuleHasADescriptionAndALink(t *testing.T) {
	for _, entry := range codes.All() {
		code := entry.Code
		rule := newSARIFRule(code)
		assert.Greater(t, len(rule.Short.Text), len("warning"), code)
		assert.Regexp(t, `^https://.*\.md#[a-z-]+$`, rule.HelpURI, code)
	}
}

func TestEverySARIFResultIsInAFileOfTheRepository(t *testing.T) {
	repository := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(repository, ".git"), 0o700))
	require.NoError(t, os.MkdirAll(filepath.Join(repository, "apps"), 0o700))
	t.Chdir(filepath.Join(repository, "apps"))
	const workflow = ".github/workflows/review.yaml"
	t.Setenv("GITHUB_WORKFLOW_REF", "owner/name/"+workflow+"@refs/pull/1/merge")

	for file, want := range map[string]string{
		"a.yaml":                            "apps/a.yaml",
		filepath.Join(repository, "b.yaml"): "b.yaml",
		"/dev/fd/63":                        workflow,
		"stdin":                             workflow,
		"--set":                             workflow,
		"":                                  workflow,
	} {
		location := newSARIFLocation(finding.Subject{Position: finding.Position{File: file}}).Physical
		assert.Equal(t, want, location.Artifact.URI)
		assert.Equal(t, 1, location.Region.StartLine)
	}
}

func TestTextStaysTextInSARIF(t *testing.T) {
	assert.Equal(t, `\[here\](there) {{0}}`, newSARIFMessage("[here](there) {0}").Text)
}
