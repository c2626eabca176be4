package webhooks

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Selector is a label selector that can be reasoned about, as well as applied.
type Selector []labels.Requirement

// ParseSelector treats an absent selector as one that matches everything, as webhooks do.
func ParseSelector(written *metav1.LabelSelector) (Selector, error) {
	if written == nil {
		return nil, nil
	}
	parsed, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return nil, err
	}
	requirements, _ := parsed.Requirements() // only a nil selector has none to give
	return Selector(requirements), nil
}

func (s Selector) String() string { return labels.Requirements(s).String() }

// Labels are what is known of an object's labels.
type Labels struct {
	labels.Set
	// Partial means that it may have more, as when a manifest leaves out a Namespace.
	Partial bool
}

// Answer is the answer to whether something matches.
type Answer int

// The verdicts, ordered so that min is "and".
const (
	No Answer = iota
	// Maybe depends on something that the input does not show.
	Maybe
	Yes
)

func needsLabel(r *labels.Requirement) bool {
	return r.Operator() != selection.NotIn && r.Operator() != selection.DoesNotExist
}

// Match also returns the requirement that decided against Yes. Among partial
// labels an opt-out may be hiding, while an opt-in is taken to be absent.
func (s Selector) Match(l Labels) (verdict Answer, deciding string) {
	verdict = Yes
	for i := range s {
		switch r := &s[i]; {
		case !r.Matches(l.Set):
			return No, r.String()
		case l.Partial && !l.Has(r.Key()):
			verdict, deciding = Maybe, r.String()
		}
	}
	return verdict, deciding
}

// OptIn is true when an object needs some label in order to match.
func (s Selector) OptIn() bool {
	return slices.ContainsFunc(s, func(r labels.Requirement) bool { return needsLabel(&r) })
}

// Example adds to base the labels that make it match, or returns false when none can.
func (s Selector) Example(base labels.Set) (labels.Set, bool) {
	example := labels.Merge(base, nil)
	for i := range s {
		key := s[i].Key()
		if !needsLabel(&s[i]) || s.allows(key, example) {
			continue
		}
		// Where any value will do, this one is in no NotIn list.
		candidates := []string{"kagenti-example"}
		for _, r := range s {
			if r.Key() == key {
				candidates = append(candidates, r.Values().List()...)
			}
		}
		if at := slices.IndexFunc(candidates, func(value string) bool { return s.allows(key, labels.Set{key: value}) }); at >= 0 {
			example[key] = candidates[at]
		}
	}
	verdict, _ := s.Match(Labels{Set: example})
	return example, verdict == Yes
}

func (s Selector) allows(key string, set labels.Set) bool {
	return !slices.ContainsFunc(s, func(r labels.Requirement) bool { return r.Key() == key && !r.Matches(set) })
}

// Satisfiable is true when some labels match.
func (s Selector) Satisfiable() bool {
	_, ok := s.Example(nil)
	return ok
}

// OptInsWithin is true when whatever matches s also has every label that other needs.
func (s Selector) OptInsWithin(other Selector) bool {
	return !slices.ContainsFunc(other, func(r labels.Requirement) bool {
		if !needsLabel(&r) {
			return false
		}
		opposite := selection.NotIn
		if r.Operator() == selection.Exists {
			opposite = selection.DoesNotExist
		}
		negated, err := labels.NewRequirement(r.Key(), opposite, r.ValuesUnsorted())
		return err != nil || append(slices.Clip(s), *negated).Satisfiable()
	})
}
