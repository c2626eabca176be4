package checks

import (
	"slices"
	"time"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// input is the snapshot and the options, with what several checks derive from them.
type input struct {
	*agents.Fleet
	// WarnWithin is how close to its expiry a certificate draws a warning.
	WarnWithin time.Duration

	results map[string]any
}

func newInput(fleet *agents.Fleet, warnWithin time.Duration) *input {
	return &input{Fleet: fleet, WarnWithin: warnWithin, results: map[string]any{}}
}

// once computes what several checks derive from the input only once, and keeps it under that name.
func once[T any](in *input, name string, compute func(*input) T) T {
	if _, isKnown := in.results[name]; !isKnown {
		in.results[name] = compute(in)
	}
	return in.results[name].(T)
}

// Run returns one section for each check that applies.
func Run(fleet *agents.Fleet, warnWithin time.Duration, groups []Group) []finding.Section {
	in := newInput(fleet, warnWithin)
	var sections []finding.Section
	for _, group := range groups {
		for _, check := range group.Checks {
			if check.applies != nil && !check.applies(in.Snapshot) {
				continue
			}
			section := finding.Section{
				Name:     check.Name,
				Group:    group.Name,
				Title:    check.Title,
				Findings: check.runOrSkip(in),
			}
			if len(section.Findings) == 0 && check.whyNoEvidence != nil {
				section.NoEvidence = check.whyNoEvidence(in)
			}
			sections = append(sections, section)
		}
	}
	return sections
}

// runOrSkip returns the check's findings, or one finding for the first of its needs that is unread.
func (c Check) runOrSkip(in *input) finding.List {
	for _, source := range c.needs {
		if c.misses(in, source) {
			return finding.List{in.Skipped(source)}
		}
	}

	found := slices.Clone(c.run(in))
	for _, source := range c.alsoReads {
		if c.misses(in, source) {
			found.Add(in.Skipped(source))
		}
	}
	return found
}

func (in *input) isUnread(source cluster.Source) bool {
	return in.Unread[source] != nil
}

// predictionSources serve a check of agents only to predict what injection does to them.
var predictionSources = []cluster.Source{
	cluster.SourceInstalls,
	cluster.SourceServerConfig,
	cluster.SourceConfigurations,
	cluster.SourceNamespaces,
	cluster.SourceRuntimes,
}

// misses reports whether the source is unread, unless the check observes real Pods in its place.
func (c Check) misses(in *input, source cluster.Source) bool {
	observes := in.ConfigIsUnknown && slices.Contains(c.needs, cluster.SourceServerConfig)
	return in.isUnread(source) && (!observes || !slices.Contains(predictionSources, source))
}

// checksTheInstall is false for an app team that checks its namespace, and may not read the install.
func checksTheInstall(s *cluster.Snapshot) bool {
	return s.MayBeInstalled() && !s.ConfigIsUnknown
}

func isLive(s *cluster.Snapshot) bool {
	return s.Live
}

// serverHasOurVersion reports whether the install's server runs the same engine as this plugin.
func (in *input) serverHasOurVersion() bool {
	return in.Install.Version == in.Version
}
