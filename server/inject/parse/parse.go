// Package parse reads the values that people type into annotations and config.yaml.
// Each error completes a sentence such as `annotation KEY is "VALUE": ...`.
package parse

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Bool reads true or false, in any letter case.
func Bool(text string) (bool, error) {
	switch {
	case strings.EqualFold(text, "true"):
		return true, nil
	case strings.EqualFold(text, "false"):
		return false, nil
	}
	return false, errors.New("it is neither true nor false")
}

// SecretName accepts what a Secret can be named.
func SecretName(text string) (string, error) {
	if len(validation.IsDNS1123Subdomain(text)) > 0 {
		return "", errors.New("it is not a Secret's name")
	}
	return text, nil
}

// PathList reads text such as "/metrics, /public/*".
func PathList(text string) (proxyconfig.Paths, error) {
	patterns := splitList(text)
	for _, pattern := range patterns {
		if err := proxyconfig.CheckPattern(pattern); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

var wildcard = regexp.MustCompile(`\[[^]]*]|[*?]`)

// CheckCanonical finds a pattern that would open nothing in the built-in proxy, which opens only canonical paths.
func CheckCanonical(pattern string) error {
	example := wildcard.ReplaceAllString(pattern, "x")
	if !proxyconfig.IsCanonical(example) {
		return fmt.Errorf("%.40q would open nothing, because the builtin profile opens only paths of "+
			"letters, digits and /-._~:@=, with no doubled slash and no dot at the end of a segment", pattern)
	}
	return nil
}

// splitList splits on commas, semicolons and white space, since people type all three.
func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool {
		return r == ',' || r == ';' || unicode.IsSpace(r)
	})
}

// Union joins two lists in order, without repeats. It does not modify either.
func Union[List ~[]Item, Item comparable](first, second List) List {
	var union List
	seen := make(map[Item]bool)
	for _, item := range slices.Concat(first, second) {
		if !seen[item] {
			seen[item] = true
			union = append(union, item)
		}
	}
	return union
}
