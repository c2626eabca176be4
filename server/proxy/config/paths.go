package config

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
)

// anyDepth ends a pattern that matches everything below a folder.
const anyDepth = "/**"

// Paths is a list of patterns for URL paths, in the syntax of path.Match. A pattern may end in anyDepth.
type Paths []string

// CheckPattern judges one entry of Paths.
func CheckPattern(pattern string) error {
	if !strings.HasPrefix(pattern, "/") {
		return fmt.Errorf("%.40q does not start with /", pattern)
	}
	_, err := path.Match(pattern, "")
	if err != nil || strings.ContainsFunc(pattern, unicode.IsControl) {
		return fmt.Errorf("%.40q is not a valid pattern", pattern)
	}
	return nil
}

// Match reports whether a path, exactly as it was sent, is canonical and matches a pattern.
func (p Paths) Match(rawPath string) bool {
	matches := func(pattern string) bool { return matchesPattern(pattern, rawPath) }
	return slices.ContainsFunc(p, matches) && IsCanonical(rawPath)
}

// String is a comma-separated list.
func (p Paths) String() string {
	return strings.Join(p, ",")
}

func matchesPattern(pattern, rawPath string) bool {
	if folder, isDeep := strings.CutSuffix(pattern, anyDepth); isDeep {
		depth := strings.Count(folder, "/") + 1
		segments := strings.SplitN(rawPath, "/", depth+1)
		if len(segments) <= depth {
			return false
		}
		pattern = folder
		rawPath = strings.Join(segments[:depth], "/")
	}
	matched, _ := path.Match(pattern, rawPath) // CheckPattern has seen the pattern.
	return matched
}

// IsCanonical reports whether every app reads the path as we do. It allows no percent sign,
// because apps differ in how often they decode, and in whether they do so before they split the path.
func IsCanonical(rawPath string) bool {
	if !strings.HasPrefix(rawPath, "/") || strings.Contains(rawPath, "//") {
		return false
	}
	if strings.ContainsFunc(rawPath, isUnsafeInPath) {
		return false
	}
	for segment := range strings.SplitSeq(rawPath, "/") {
		// Besides . and .., this covers the dots that some frameworks trim.
		if strings.HasSuffix(segment, ".") {
			return false
		}
	}
	return true
}

func isUnsafeInPath(r rune) bool {
	return !IsAlphanumeric(r) && !strings.ContainsRune("/-._~:@=,", r)
}

// IsAlphanumeric is true of ASCII's letters and digits.
func IsAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
