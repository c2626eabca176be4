package typos

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSuggest(t *testing.T) {
	candidates := []string{"a", "port", "replicaCount", "timeoutSeconds", "topologySpreadConstraints"}
	tests := []struct {
		name string
		word string
		want string
	}{
		{name: "wrong case", word: "PORT", want: "port"},
		{name: "swapped letters", word: "prot", want: "port"},
		{name: "three edits in a short word", word: "pxxx", want: ""},
		{name: "four edits in a long word", word: "topolgySpredConstrant", want: "topologySpreadConstraints"},
		{name: "abbreviation", word: "timeout", want: "timeoutSeconds"},
		{name: "plural abbreviation", word: "replicas", want: "replicaCount"},
		{name: "abbreviation that is too short", word: "time", want: ""},
		{name: "no letter is right", word: "b", want: ""},
		{name: "unrelated word", word: "affinity", want: ""},
		{name: "empty word", word: "", want: ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, Suggest(test.word, candidates))
		})
	}
}
