package finding

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

func TestAtLeast(t *testing.T) {
	tests := []struct {
		name      string
		severity  Severity
		threshold Severity
		want      bool
	}{
		{name: "more severe", severity: Error, threshold: Warning, want: true},
		{name: "equal", severity: Warning, threshold: Warning, want: true},
		{name: "less severe", severity: Info, threshold: Warning, want: false},
		{name: "skipped is below info", severity: Skipped, threshold: Info, want: false},
		{name: "unknown threshold", severity: Error, threshold: "never", want: false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, test.severity.AtLeast(test.threshold))
			findings := List{{Severity: Skipped}, {Severity: test.severity}}
			assert.Equal(t, test.want, findings.Has(test.threshold))
		})
	}
}

func TestPlace(t *testing.T) {
	assert.Equal(t, "a.yaml:3", Position{File: "a.yaml", Line: 3}.Place())
	assert.Equal(t, "a.yaml", Position{File: "a.yaml"}.Place())
	assert.Empty(t, Position{}.Place())
}

func TestAbout(t *testing.T) {
	pod := Subject{Object: "Pod team/agent", Kind: "Pod", Namespace: "team", Name: "agent"}
	assert.Equal(t, pod, About("Pod", "team", "agent"))
	assert.Equal(t, Subject{Object: "Node worker", Kind: "Node", Name: "worker"}, About("Node", "", "worker"))
}

func TestSortedPutsTheCauseOfAnOutageFirst(t *testing.T) {
	want := []codes.Code{codes.ServiceMissing, codes.BundleMissing, codes.DryRunFailed, codes.SelfDeadlock}
	var findings List
	for i, code := range want {
		findings.Add(Finding{Code: code, Severity: Error, Subject: Subject{Object: strconv.Itoa(len(want) - i)}})
	}
	slices.Reverse(findings)

	for i, f := range findings.Sorted() {
		assert.Equal(t, want[i], f.Code)
		assert.Equal(t, f.Code != codes.SelfDeadlock, f.IsOutage())
	}
}

func TestJSONIsFlat(t *testing.T) {
	encoded, err := json.Marshal(Finding{
		Code:     codes.NoEffect,
		Severity: Info,
		Subject:  Subject{Object: "key", Position: Position{File: "a.yaml", Line: 3}},
		Message:  "cause",
		Fix:      "fix",
	})
	require.NoError(t, err)
	assert.JSONEq(t, `{"code": "no-effect", "severity": "info", "object": "key", "file": "a.yaml", "line": 3,
		"message": "cause", "fix": "fix"}`, string(encoded))
}

func TestFromResult(t *testing.T) {
	subject := About("Pod", "team", "agent")
	reasons := []notice.Notice{{Code: "reason", Cause: "cause 1", Fix: "fix 1"}}
	warnings := []notice.Notice{{Code: "warning", Cause: "cause 2", Fix: "fix 2"}}
	refusal := Finding{Code: "reason", Severity: Error, Subject: subject, Message: "cause 1", Fix: "fix 1"}
	warning := Finding{Code: "warning", Severity: Warning, Subject: subject, Message: "cause 2", Fix: "fix 2"}

	tests := []struct {
		name    string
		outcome inject.Outcome
		want    List
	}{
		{name: "the reason for a refusal is an error", outcome: inject.Refused, want: List{refusal, warning}},
		{name: "the reason for a skip is left out", outcome: inject.Skipped, want: List{warning}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			result := inject.Result{Outcome: test.outcome, Reasons: reasons, Warnings: warnings}
			assert.Equal(t, test.want, FromResult(result, subject))
		})
	}
}

func TestWithoutLeavesTheOriginalAlone(t *testing.T) {
	findings := List{{Code: codes.NoEffect}, {Code: codes.PortClash}}
	assert.Equal(t, List{{Code: codes.PortClash}}, findings.Without([]codes.Code{codes.NoEffect}))
	assert.Equal(t, List{{Code: codes.NoEffect}, {Code: codes.PortClash}}, findings)
}

func TestSortedOrdersAndRemovesDuplicates(t *testing.T) {
	at := func(file string, line int, object string) Subject {
		return Subject{Object: object, Position: Position{File: file, Line: line}}
	}
	want := List{
		{Severity: Error, Subject: at("z.yaml", 1, "z")},
		{Severity: Warning, Subject: at("a.yaml", 9, "z")},
		{Severity: Warning, Subject: at("a.yaml", 10, "z")},
		{Severity: Warning, Subject: at("b.yaml", 1, "a"), Code: "z"},
		{Severity: Warning, Subject: at("b.yaml", 1, "b"), Code: "a", Message: "z"},
		{Severity: Warning, Subject: at("b.yaml", 1, "b"), Code: "b", Message: "a"},
		{Severity: Warning, Subject: at("b.yaml", 1, "b"), Code: "b", Message: "b"},
		{Severity: Info},
		{Severity: Skipped},
	}
	findings := slices.Concat(want, want)
	slices.Reverse(findings)
	assert.Equal(t, want, findings.Sorted())
}
