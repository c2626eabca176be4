// Package spelling suggests what a mistyped word was meant to be.
package spelling

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the first of the closest candidates, or "" when none is close.
func Nearest[T ~string](word string, candidates []T) (nearest T) {
	word = strings.ToLower(word)
	reach := min(max(2, len(word)/3), len(word)-1, 8)
	for _, candidate := range candidates {
		if len(word) > len(candidate)+reach {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(string(candidate))); distance <= reach {
			nearest, reach = candidate, distance-1
		}
	}
	if nearest != "" || len(word) < 5 {
		return nearest
	}
	// A word cut short, as in "replicas" for "replicaCount" or "timeout" for "timeoutSeconds".
	for _, candidate := range candidates {
		if strings.HasPrefix(strings.ToLower(string(candidate)), strings.TrimSuffix(word, "s")) {
			return candidate
		}
	}
	return ""
}
