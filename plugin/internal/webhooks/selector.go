package webhooks

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Selector is a label selector as a list of requirements. Joining two lists gives the selector
// for what matches both.
type Selector []labels.Requirement

// ParseSelector converts a selector of the API. An absent one matches everything, as it does in a webhook.
func ParseSelector(written *metav1.LabelSelector) (Selector, error) {
	if written == nil {
		return nil, nil
	}
	parsed, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return nil, err
	}
	requirements, _ := parsed.Requirements() // This fails only for a nil selector.
	return Selector(requirements), nil
}

// String returns the selector as kubectl's --selector takes it.
func (s Selector) String() string {
	return labels.Requirements(s).String()
}

// Labels are what is known of an object's labels.
type Labels struct {
	labels.Set
	// Partial means that the object may have more, as when the manifests leave out a Namespace.
	Partial bool
}

// Match says whether the labels match, and which requirement made the answer No or Maybe.
// Partial labels are assumed to lack a label that opts in, but may have one that opts out.
func (s Selector) Match(known Labels) (answer Answer, clause string) {
	answer = Yes
	for _, requirement := range s {
		if !requirement.Matches(known.Set) {
			return No, requirement.String()
		}
		if known.Partial && !known.Has(requirement.Key()) {
			answer = Maybe
			clause = requirement.String()
		}
	}
	return answer, clause
}

// HasKey reports whether the selector requires anything of that label.
func (s Selector) HasKey(key string) bool {
	return slices.ContainsFunc(s, func(requirement labels.Requirement) bool { return requirement.Key() == key })
}

// Forbids reports whether nothing with that label can match.
func (s Selector) Forbids(key, value string) bool {
	return !s.allows(key, labels.Set{key: value})
}

// OptIn reports whether an object needs some label in order to match.
func (s Selector) OptIn() bool {
	return slices.ContainsFunc(s, needsLabel)
}

// needsLabel reports whether only an object that has the label can meet the requirement.
func needsLabel(requirement labels.Requirement) bool {
	operator := requirement.Operator()
	return operator != selection.NotIn && operator != selection.DoesNotExist
}

// Example returns a copy of base with the labels that the selector needs, and whether the result matches.
func (s Selector) Example(base labels.Set) (labels.Set, bool) {
	example := labels.Merge(base, nil)
	for _, requirement := range s {
		key := requirement.Key()
		if !needsLabel(requirement) || s.allows(key, example) {
			continue
		}
		if value, ok := s.allowedValue(key); ok {
			example[key] = value
		}
	}
	// Match would also spell out a clause, and the audit calls this for every pair of webhooks.
	isUnmet := func(requirement labels.Requirement) bool { return !requirement.Matches(example) }
	return example, !slices.ContainsFunc(s, isUnmet)
}

// arbitraryValue is for a label that may have any value. No real selector is expected to exclude it.
const arbitraryValue = "kagenti-example"

// allowedValue returns a value that meets every requirement on a key, or false when there is none.
func (s Selector) allowedValue(key string) (string, bool) {
	candidates := []string{arbitraryValue}
	for _, requirement := range s {
		if requirement.Key() == key {
			values := requirement.ValuesUnsorted()
			slices.Sort(values)
			candidates = append(candidates, values...)
		}
	}
	trial := labels.Set{}
	for _, value := range candidates {
		trial[key] = value
		if s.allows(key, trial) {
			return value, true
		}
	}
	return "", false
}

// allows reports whether the labels meet every requirement on one key.
func (s Selector) allows(key string, set labels.Set) bool {
	for _, requirement := range s {
		if requirement.Key() == key && !requirement.Matches(set) {
			return false
		}
	}
	return true
}

// Satisfiable reports whether any set of labels matches.
func (s Selector) Satisfiable() bool {
	_, ok := s.Example(nil)
	return ok
}

// OptInsWithin reports whether everything that matches s also has every label that other needs.
func (s Selector) OptInsWithin(other Selector) bool {
	for _, requirement := range other {
		if needsLabel(requirement) && !s.implies(requirement) {
			return false
		}
	}
	return true
}

// implies reports whether everything that matches s meets a requirement that needs a label.
// That is so when nothing can match both s and the requirement's opposite.
func (s Selector) implies(requirement labels.Requirement) bool {
	operator := selection.NotIn
	if requirement.Operator() == selection.Exists {
		operator = selection.DoesNotExist
	}
	opposite, err := labels.NewRequirement(requirement.Key(), operator, requirement.ValuesUnsorted())
	if err != nil {
		return false
	}
	both := slices.Concat(s, Selector{*opposite})
	return !both.Satisfiable()
}
