package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestControlCharactersAreEscaped(t *testing.T) {
	tests := []struct {
		name     string
		text     string
		wantText string
		wantJSON string
	}{
		{name: "printable text", text: "é <a> ✓", wantText: "é <a> ✓", wantJSON: `"é <a> ✓"`},
		{name: "a line break", text: "a\nb", wantText: `a\nb`, wantJSON: `"a\nb"`},
		{name: "an escape sequence", text: "\x1b[2J", wantText: `\x1b[2J`, wantJSON: `"\u001b[2J"`},
		{name: "the ends of printable ASCII", text: "\x1f ~\x7f", wantText: `\x1f ~\x7f`, wantJSON: `"\u001f ~\u007f"`},
		{name: "a C1 control", text: "\u009b", wantText: `\u009b`, wantJSON: `"\u009b"`},
		{name: "a change of direction", text: "\u202e", wantText: `\u202e`, wantJSON: `"\u202e"`},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.wantText, Escape(test.text))

			var table strings.Builder
			p := NewPrinter(&table, Terminal{})
			p.Table(Table{Rows: [][]string{{test.text}}})
			require.NoError(t, p.Flush())
			assert.Equal(t, test.wantText+"\n", table.String())

			var encoded strings.Builder
			require.NoError(t, WriteJSON(&encoded, test.text))
			assert.Equal(t, test.wantJSON+"\n", encoded.String())
		})
	}
}

func TestJSONHasAnEmptyListForNoFindings(t *testing.T) {
	r := New(nil, nil)

	var encoded strings.Builder
	require.NoError(t, WriteJSON(&encoded, r))

	assert.JSONEq(t, `{"findings": []}`, encoded.String())
}
