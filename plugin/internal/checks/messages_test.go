package checks

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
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
	change := fieldChange{advice: "set it", field: "field", value: always("it's")}
	tests := []struct {
		name  string
		given []option
		want  string
	}{
		{name: "manifests get no command", given: []option{mutating("a"), offline}, want: "set it"},
		{
			name:  "a cluster gets a command that is quoted for the shell",
			given: []option{mutating("a")},
			want: "set it, in its chart or manifest. For now: kubectl patch mutatingwebhookconfiguration a " +
				`-p '{"webhooks":[{"name":"hook","field":"it'"'"'s"}]}'`,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := newSnapshot(t, test.given...)
			remedy := patchFix(newInput(agents.New(s, ""), 0), change)(s.Webhooks)
			assert.Equal(t, test.want, finding.Finding{}.WithRemedy(remedy).Fix)
		})
	}
}
