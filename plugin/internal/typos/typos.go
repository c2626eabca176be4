// Package typos suggests what a mistyped key or value was meant to be.
package typos

import (
	"strings"

	"github.com/kagenti/kagenti-webhook/server/inject/spelling"
)

const (
	// shortestAbbreviation is the length from which a word may be the start of a longer one.
	shortestAbbreviation = 5

	// A word may differ from a candidate in a third of its letters, within these bounds.
	minEditLimit = 2
	maxEditLimit = 8
)

// Suggest returns the candidate that was probably meant, or "" when none is close.
func Suggest[T ~string](word string, candidates []T) T {
	nearest := spelling.Nearest(word, candidates, editLimit(word))
	if nearest != "" {
		return nearest
	}
	return expandAbbreviation(word, candidates)
}

// editLimit returns how many edits may separate a word from the candidate that was meant.
func editLimit(word string) int {
	limit := max(len(word)/3, minEditLimit)
	limit = min(limit, maxEditLimit)
	// At least one letter must be right, or a short word would match any other.
	return min(limit, len(word)-1)
}

// expandAbbreviation returns the first candidate that starts with the word or its singular,
// such as "timeoutSeconds" for "timeout" and "replicaCount" for "replicas".
func expandAbbreviation[T ~string](word string, candidates []T) T {
	if len(word) < shortestAbbreviation {
		return ""
	}
	stem := strings.TrimSuffix(strings.ToLower(word), "s")
	for _, candidate := range candidates {
		lowerCase := strings.ToLower(string(candidate))
		if strings.HasPrefix(lowerCase, stem) {
			return candidate
		}
	}
	return ""
}
