package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func newFinding(severity finding.Severity, code codes.Code, object string) finding.Finding {
	return finding.Finding{
		Code:     code,
		Severity: severity,
		Subject:  finding.Subject{Object: object},
		Message:  "the cause",
		Fix:      "the fix",
	}
}

func textOf(t *testing.T, r *Report) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, r.WriteText(NewPrinter(&text, Terminal{})))
	return text.String()
}

func TestTextSortsAndGroupsFindings(t *testing.T) {
	r := New([]finding.Section{{Findings: finding.List{
		newFinding(finding.Warning, "slow", "B"),
		newFinding(finding.Info, "ignored", "A"),
		newFinding(finding.Warning, "slow", "A"),
		newFinding(finding.Error, "down", "C"),
	}}}, []codes.Code{"ignored"})

	assert.Equal(t, `
error [down] C
  the cause
  fix: the fix

warning [slow] A
warning [slow] B
  the cause
  fix: the fix

1 error, 2 warnings, 0 info, 0 skipped, 1 ignored
`, textOf(t, r))
}

func TestHiddenInfoIsStillCountedAndSkippedChecksStillShow(t *testing.T) {
	r := New([]finding.Section{{Findings: finding.List{
		newFinding(finding.Info, "note", "A"),
		newFinding(finding.Skipped, "unread", "B"),
	}}}, nil)
	r.HideInfo = true

	assert.Equal(t, `
skipped [unread] B
  the cause
  fix: the fix

0 errors, 0 warnings, 1 info (not shown), 1 skipped
`, textOf(t, r))
}

func TestChecklist(t *testing.T) {
	unread := newFinding(finding.Skipped, "not-checked", "Nodes")
	r := New([]finding.Section{
		{Group: "Install", Title: "passes"},
		{Group: "Install", Title: "has no evidence", NoEvidence: "there is none"},
		{Group: "Install", Title: "is ignored", Findings: finding.List{newFinding(finding.Error, "ignored", "A")}},
		{Group: "Install", Title: "is skipped", Findings: finding.List{unread}},
		{Group: "Agents", Title: "fails", Findings: finding.List{unread, newFinding(finding.Error, "down", "A")}},
	}, []codes.Code{"ignored"})
	r.Checklist = true

	assert.Equal(t, `
Broken now, with causes first
  error [down] A
    the cause
    fix: the fix

Install
  ✓ passes
  - has no evidence (nothing to check: there is none)
  ? is skipped
      skipped [not-checked] Nodes
        the cause
        fix: the fix
        see: `+codesURL+`#not-checked

Agents
  ✗ fails
      error [down] A, as above
      skipped [not-checked] Nodes, as above

1 error, 0 warnings, 0 info, 1 skipped, 1 ignored
`, textOf(t, r))
}

func TestPrinterPutsACommandOnItsOwnLine(t *testing.T) {
	f := newFinding(finding.Error, "down", "A")
	f.Position = finding.Position{File: "a.yaml", Line: 3}
	f = f.WithRemedy(finding.Remedy{Advice: "restart it", Command: "kubectl delete pod a"})

	tests := []struct {
		name   string
		colour bool
		want   string
	}{
		{
			name: "plain",
			want: "error [down] a.yaml:3 A\n  the cause\n  fix: restart it:\n    kubectl delete pod a\n",
		},
		{
			name:   "in colour",
			colour: true,
			want: "\x1b[31merror [down]\x1b[0m a.yaml:3 A\n  the cause\n  fix: restart it:\n" +
				"\x1b[1m    kubectl delete pod a\x1b[0m\n",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var text strings.Builder
			p := NewPrinter(&text, Terminal{Colour: test.colour})
			p.Finding("", f)
			require.NoError(t, p.Flush())
			assert.Equal(t, test.want, text.String())
		})
	}
}
