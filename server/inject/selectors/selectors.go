// Package selectors compares label selectors.
package selectors

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// CanOverlap is false only if no set of labels matches both selectors.
func CanOverlap(a, b labels.Selector) bool {
	return !excludes(a, b) && !excludes(b, a)
}

// excludes reports whether a narrows some label down to values that b rejects.
func excludes(a, b labels.Selector) bool {
	requirements, _ := a.Requirements()
	for _, requirement := range requirements {
		candidates := satisfying(requirement)
		anyAccepted := slices.ContainsFunc(candidates, func(candidate labels.Set) bool {
			return acceptsLabel(b, requirement.Key(), candidate)
		})
		if len(candidates) > 0 && !anyAccepted {
			return true
		}
	}
	return false
}

// satisfying lists every state of the label that meets the requirement, or nothing when there is no end to them.
func satisfying(requirement labels.Requirement) []labels.Set {
	var candidates []labels.Set
	switch requirement.Operator() {
	case selection.DoesNotExist:
		candidates = append(candidates, labels.Set{})
	case selection.Equals, selection.In:
		for _, value := range requirement.ValuesUnsorted() {
			candidates = append(candidates, labels.Set{requirement.Key(): value})
		}
	}
	return candidates
}

// acceptsLabel looks only at what the selector requires of one key.
func acceptsLabel(selector labels.Selector, key string, candidate labels.Set) bool {
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if requirement.Key() == key && !requirement.Matches(candidate) {
			return false
		}
	}
	return true
}
