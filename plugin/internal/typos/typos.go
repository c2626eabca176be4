// Package typos suggests what a mistyped key or value was meant to be.
package typos

import (
	"strings"

	"github.com/kagenti/kagenti-webhook/server/spelling"
)

// shortestAbbreviation is the length from which a word may be the start of a longer one.
const shortestAbbreviation = 5

// Suggest returns the candidate that was probably meant, or "" when none is close.
func Suggest[T ~string](word string, candidates []T) T {
	// A longer word may have more wrong, but some of the word must be right.
	maxEdits := min(max(2, len(word)/3), len(word)-1, 8)
	nearest := spelling.Nearest(word, candidates, maxEdits)
	if nearest != "" || len(word) < shortestAbbreviation {
		return nearest
	}

	// A word cut short, as in "replicas" for "replicaCount" or "timeout" for "timeoutSeconds".
	stem := strings.TrimSuffix(strings.ToLower(word), "s")
	for _, candidate := range candidates {
		if strings.HasPrefix(strings.ToLower(string(candidate)), stem) {
			return candidate
		}
	}
	return ""
}
