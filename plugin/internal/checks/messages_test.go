package checks_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
)

func TestSummarize(t *testing.T) {
	tests := []struct {
		name  string
		names []string
		want  string
	}{
		{name: "none", names: nil, want: ""},
		{name: "sorted, without repeats", names: []string{"c", "a", "b", "a"}, want: "a, b, c"},
		{name: "more than three", names: []string{"e", "d", "c", "b", "a"}, want: "a, b, c and 2 more"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, lists.Summarize(test.names))
		})
	}
}

func TestPatchFix(t *testing.T) {
	change := checks.FieldChange{Advice: "set it", Field: "field", Value: checks.Always("it's")}
	tests := []struct {
		name  string
		given []Option
		want  string
	}{
		{name: "manifests get no command", given: []Option{Mutating("a"), Offline}, want: "set it"},
		{
			name:  "a cluster gets a command that is quoted for the shell",
			given: []Option{Mutating("a")},
			want: "set it, in its chart or manifest. For now: kubectl patch mutatingwebhookconfiguration a " +
				`-p '{"webhooks":[{"name":"hook","field":"it'"'"'s"}]}'`,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := NewSnapshot(t, test.given...)
			remedy := checks.PatchFix(checks.NewInput(agents.New(s, ""), 0), change)(s.Webhooks)
			assert.Equal(t, test.want, finding.Finding{}.WithRemedy(remedy).Fix)
		})
	}
}
