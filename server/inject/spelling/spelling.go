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

const (
	// keySeparators are what a label or annotation key may hold besides letters and digits.
	keySeparators = "./-_"
	// longestTopLevelDomain covers io, com, dev and org.
	longestTopLevelDomain = 3
)

// NameInKey returns NAME for a label or annotation key that is, or was probably meant to be, PROJECT.io/NAME.
// The key may have any letter case and any separators. It may have a subdomain, and either a typo in
// the project or a wrong or missing ".io". Both at once are another project, as kagent.dev is.
// It does not allocate.
func NameInKey(key, project string) (name string, ok bool) {
	for {
		if name, ok := nameAfterProject(key, project); ok {
			return name, true
		}
		dot := strings.IndexByte(key, '.')
		hasSubdomain := dot >= 0 && dot < strings.IndexByte(key, '/')
		if !hasSubdomain {
			return "", false
		}
		key = key[dot+1:]
	}
}

// nameAfterProject is NameInKey for a key without a subdomain.
func nameAfterProject(key, project string) (name string, ok bool) {
	word, rest := cutWord(key)
	if isJoinedToIO(word, project) {
		return rest, rest != ""
	}
	if !OneEditApart(word, project) {
		return "", false
	}

	topLevelDomain, afterDomain := cutWord(rest)
	switch {
	case strings.EqualFold(topLevelDomain, "io"):
		return afterDomain, afterDomain != ""
	case !strings.EqualFold(word, project):
		return "", false
	case len(topLevelDomain) <= longestTopLevelDomain:
		return afterDomain, afterDomain != ""
	case strings.EqualFold(topLevelDomain[:len("io")], "io"):
		return rest[len("io"):], true
	default:
		// With a slash still to come, the project is only the start of someone else's domain.
		return rest, !strings.Contains(rest, "/")
	}
}

// isJoinedToIO reports whether the word is PROJECT.io without its dot.
func isJoinedToIO(word, project string) bool {
	if len(word) != len(project)+len("io") {
		return false
	}
	return strings.EqualFold(word[:len(project)], project) && strings.EqualFold(word[len(project):], "io")
}

// cutWord returns the text before the first separator, and the text after the separators there.
func cutWord(text string) (word, rest string) {
	for i := range len(text) {
		switch text[i] {
		case '.', '/', '-', '_':
			return text[:i], strings.TrimLeft(text[i:], keySeparators)
		}
	}
	return text, ""
}

// OneEditApart reports whether two ASCII words differ by at most one letter, or by the order of
// two neighbouring ones. It ignores case, and does not allocate.
func OneEditApart(a, b string) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	if len(a) > len(b)+1 {
		return false
	}
	for b != "" && strings.EqualFold(a[:1], b[:1]) {
		a = a[1:]
		b = b[1:]
	}

	switch {
	case len(a) <= 1:
		return true
	case len(a) > len(b):
		return strings.EqualFold(a[1:], b)
	case strings.EqualFold(a[1:], b[1:]):
		return true
	default:
		swapped := strings.EqualFold(a[:1], b[1:2]) && strings.EqualFold(a[1:2], b[:1])
		return swapped && strings.EqualFold(a[2:], b[2:])
	}
}
