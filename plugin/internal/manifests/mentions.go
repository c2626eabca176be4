package manifests

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// ChartName is that of this project's chart.
const ChartName = "kagenti-webhook"

// UnknownValue starts the text that stands in for a variable whose value cannot be known offline.
// It is valid in a name, a label and a URL, so that the rest of the object can still be checked.
const UnknownValue = "unknown-variable"

// agentWords match our labels and annotations, also as --set and a JSON patch escape them, and our kind.
var agentWords = regexp.MustCompile(`(kagenti|rossoctl)\\*\.io(/|~1)|kagenti-enabled|AgentRuntime`)

// MentionsAgents reports whether a text has one of our labels or annotations, or an AgentRuntime.
func MentionsAgents(text []byte) bool {
	return agentWords.Match(text)
}

// ConcernsUs reports whether the object mentions agents, or may be the release of our chart.
func (o Object) ConcernsUs() bool {
	encoded, _ := o.MarshalJSON() // It was decoded from JSON.
	mayBeRelease := slices.Contains([]string{"HelmRelease", "Application", "ApplicationSet"}, o.GetKind())
	return MentionsAgents(encoded) || mayBeRelease && bytes.Contains(encoded, []byte(ChartName))
}

// Doubt is that of a finding which says that the object was not checked.
func (o Object) Doubt() finding.Doubt {
	if o.ConcernsUs() {
		return finding.InDoubt
	}
	return finding.NoDoubt
}
