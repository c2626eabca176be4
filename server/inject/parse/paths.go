package parse

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
)

// Paths is a list of patterns for URL paths, in the syntax of path.Match.
type Paths []string

// PathList reads text such as "/metrics, /public/*".
func PathList(text string) (Paths, error) {
	patterns := splitList(text)
	for _, pattern := range patterns {
		if !strings.HasPrefix(pattern, "/") {
			return nil, fmt.Errorf("%.40q does not start with /", pattern)
		}
		_, err := path.Match(pattern, "")
		if err != nil || strings.ContainsFunc(pattern, unicode.IsControl) {
			return nil, fmt.Errorf("%.40q is not a valid pattern", pattern)
		}
	}
	return patterns, nil
}

// Match reports whether any pattern matches the URL path.
func (p Paths) Match(urlPath string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		matched, _ := path.Match(pattern, urlPath) // PathList has checked the pattern
		return matched
	})
}

// String is a comma-separated list.
func (p Paths) String() string {
	return strings.Join(p, ",")
}
