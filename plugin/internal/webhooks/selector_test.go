package webhooks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
)

// selector parses the syntax of kubectl's --selector.
func selector(t *testing.T, text string) Selector {
	t.Helper()
	requirements, err := labels.ParseToRequirements(text)
	require.NoError(t, err)
	return requirements
}

func TestSelectorMatch(t *testing.T) {
	complete := Labels{Set: labels.Set{"a": "1"}}
	partial := Labels{Set: labels.Set{"a": "1"}, Partial: true}
	tests := []struct {
		name       string
		selector   string
		known      Labels
		want       Answer
		wantClause string
	}{
		{name: "empty selector", selector: "", known: partial, want: Yes},
		{name: "every requirement is met", selector: "a=1,!b", known: complete, want: Yes},
		{name: "one is not met", selector: "a=1,b=2", known: complete, want: No, wantClause: "b=2"},
		{name: "an unknown label may opt out", selector: "a=1,!b", known: partial, want: Maybe, wantClause: "!b"},
		{name: "an unknown label does not opt in", selector: "b", known: partial, want: No, wantClause: "b"},
		{name: "a known label does not opt out", selector: "a notin (2)", known: partial, want: Yes},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			answer, clause := selector(t, test.selector).Match(test.known)
			assert.Equal(t, test.want, answer)
			assert.Equal(t, test.wantClause, clause)
		})
	}
}

func TestExample(t *testing.T) {
	tests := []struct {
		name     string
		selector string
		base     labels.Set
		// want is nil when no labels match.
		want labels.Set
	}{
		{name: "opt-out needs no label", selector: "!a,b notin (1)", want: labels.Set{}},
		{name: "any value", selector: "a", want: labels.Set{"a": arbitraryValue}},
		{name: "value that two requirements allow", selector: "a in (1,2),a notin (1)", want: labels.Set{"a": "2"}},
		{name: "base that matches", selector: "a in (1,2)", base: labels.Set{"a": "2"}, want: labels.Set{"a": "2"}},
		{name: "base is extended", selector: "a=1", base: labels.Set{"b": "2"}, want: labels.Set{"a": "1", "b": "2"}},
		{name: "base that opts out", selector: "!a", base: labels.Set{"a": "1"}},
		{name: "two different values", selector: "a=1,a=2"},
		{name: "present and absent", selector: "a,!a"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			example, ok := selector(t, test.selector).Example(test.base)
			require.Equal(t, test.want != nil, ok)
			if ok {
				assert.Equal(t, test.want, example)
			}
		})
	}
}

func TestOptIn(t *testing.T) {
	assert.True(t, selector(t, "a=1,!b").OptIn())
	assert.False(t, selector(t, "a notin (1),!b").OptIn())
}

func TestOptInsWithin(t *testing.T) {
	tests := []struct {
		name  string
		inner string
		outer string
		want  bool
	}{
		{name: "fewer values", inner: "a=1", outer: "a in (1,2)", want: true},
		{name: "more values", inner: "a in (1,2)", outer: "a=1", want: false},
		{name: "a value implies the key", inner: "a=1", outer: "a", want: true},
		{name: "the key does not imply a value", inner: "a", outer: "a=1", want: false},
		{name: "another key", inner: "a=1", outer: "b=1", want: false},
		{name: "opt-outs do not count", inner: "a=1", outer: "!b", want: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			inner := selector(t, test.inner)
			outer := selector(t, test.outer)
			assert.Equal(t, test.want, inner.OptInsWithin(outer))
		})
	}
}
