// Package spelling finds the word that a mistyped one was meant to be.
// The engine and the Helm plugin share it.
package spelling

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that the fewest edits turn word into, ignoring case.
// The first wins a tie. It returns "" when every candidate takes more than maxEdits.
func Nearest[T ~string](word string, candidates []T, maxEdits int) T {
	word = strings.ToLower(word)

	var nearest T
	for _, candidate := range candidates {
		// Comparing lengths first keeps a very long word cheap.
		if len(word) > len(candidate)+maxEdits || len(candidate) > len(word)+maxEdits {
			continue
		}
		edits := levenshtein.ComputeDistance(word, strings.ToLower(string(candidate)))
		if edits <= maxEdits {
			nearest = candidate
			maxEdits = edits - 1
		}
	}
	return nearest
}
