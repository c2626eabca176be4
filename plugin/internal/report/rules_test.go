package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/chart"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var codesURL = chart.ManualURL("reference/codes.md")

func TestHelpURLPointsAtTheCodesOwnEntry(t *testing.T) {
	tests := []struct {
		name string
		code codes.Code
		want string
	}{
		{name: "the plugin's code", code: codes.SelfDeadlock, want: codesURL + "#self-deadlock"},
		{name: "the engine's code", code: "host-network", want: codesURL + "#host-network"},
		{name: "a reason of a grade", code: codes.PathsOpen, want: codesURL + "#paths-open"},
		{name: "a topic's heading", code: "values", want: ""},
		{name: "an unknown code", code: "no-such-code", want: ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, HelpURL(test.code))
		})
	}
}

func TestADescriptionIsOneParagraphWithoutLinks(t *testing.T) {
	for _, entry := range codes.All() {
		assert.NotRegexp(t, `^[#*-]|\n|\]\(|\.$`, ruleDescription(entry.Code), entry.Code)
	}
}
