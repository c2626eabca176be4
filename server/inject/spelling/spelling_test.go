package spelling

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNearest(t *testing.T) {
	candidates := []string{"port", "sort", "podLabels"}
	tests := []struct {
		name     string
		word     string
		maxEdits int
		want     string
	}{
		{name: "case is ignored", word: "PODLABELS", maxEdits: 0, want: "podLabels"},
		{name: "the nearest wins", word: "sorts", maxEdits: 2, want: "sort"},
		{name: "the first wins a tie", word: "fort", maxEdits: 2, want: "port"},
		{name: "too many edits", word: "fork", maxEdits: 1, want: ""},
		{name: "a very long word", word: strings.Repeat("p", 1<<20), maxEdits: 8, want: ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, Nearest(test.word, candidates, test.maxEdits))
		})
	}
}
