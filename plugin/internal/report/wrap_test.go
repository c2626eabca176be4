package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func printed(t *testing.T, terminal Terminal, write func(Printer)) string {
	t.Helper()
	var out strings.Builder
	p := NewPrinter(&out, terminal)
	write(p)
	require.NoError(t, p.Flush())
	return out.String()
}

func TestWrap(t *testing.T) {
	tests := []struct {
		name  string
		prose string
		want  []string
	}{
		{name: "nothing", prose: "", want: []string{""}},
		{name: "a full line", prose: "twenty columns, just so", want: []string{"twenty columns, just", "so"}},
		{name: "no break at a hyphen", prose: "the chart is kagenti-webhook", want: []string{"the chart is", "kagenti-webhook"}},
		{
			name:  "words that are too wide",
			prose: "from registry.example/proxy:v1 registry.example/proxy:v2 on",
			want:  []string{"from", "registry.example/proxy:v1", "registry.example/proxy:v2", "on"},
		},
		{
			name:  "a command with its flags",
			prose: "prove it with helm kagenti status --probe, or not",
			want:  []string{"prove it with", "helm kagenti status --probe,", "or not"},
		},
		{name: "a short command", prose: "you may now run helm upgrade", want: []string{"you may now run", "helm upgrade"}},
		{name: "wide characters", prose: "天気予報です 天気予報です", want: []string{"天気予報です", "天気予報です"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, Wrap(test.prose, 20))
		})
	}
}

var longFinding = finding.Finding{
	Code:     "made-up",
	Severity: finding.Error,
	Subject:  finding.About("Deployment", "team1", "weather-agent"),
	Message:  "its Pods are refused, because the webhook has no server",
}.WithRemedy(finding.Remedy{
	Advice:  "start the webhook's server again, and wait for it",
	Command: "kubectl -n kagenti-webhook-system scale deployment kagenti-webhook --replicas=2",
})

func TestAFindingWrapsButItsCommandDoesNot(t *testing.T) {
	const want = `error [made-up] Deployment
    team1/weather-agent
  its Pods are refused, because the
  webhook has no server
  fix: start the webhook's server again,
       and wait for it:
    kubectl -n kagenti-webhook-system scale deployment kagenti-webhook --replicas=2
`
	assert.Equal(t, want, printed(t, Terminal{Width: 40}, func(p Printer) { p.Finding("", longFinding) }))
}

func TestColourDoesNotMoveLineBreaks(t *testing.T) {
	write := func(p Printer) { p.Finding("  ", longFinding) }
	coloured := printed(t, Terminal{Width: 40, Colour: true}, write)
	assert.Contains(t, coloured, "\x1b[31m  error [made-up]\x1b[0m")

	withoutColour := strings.NewReplacer("\x1b[31m", "", "\x1b[1m", "", "\x1b[0m", "").Replace(coloured)
	assert.Equal(t, printed(t, Terminal{Width: 40}, write), withoutColour)
}

func TestALineHasAHangingIndent(t *testing.T) {
	write := func(p Printer) { p.Line(Plain, "  one two three four five six seven\x00_") }
	assert.Equal(t, "  one two three four five\n    six seven\\x00_\n", printed(t, Terminal{Width: 30}, write))
	assert.Equal(t, "  one two three four five six seven\\x00_\n", printed(t, Terminal{}, write))
}

func TestAFindingPointsToItsOwnEntryInTheManual(t *testing.T) {
	f := longFinding
	f.Code = codes.SingleReplica
	text := printed(t, Terminal{Width: 40}, func(p Printer) { p.Finding("", f) })
	assert.Contains(t, text, "\n  see: "+codesURL+"#single-replica\n")
	assert.Contains(t, MarkdownFindings(finding.List{f}), "("+codesURL+"#single-replica)")
}
