package preview

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/gitops"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/parallel"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// State is the preview of one side of a change.
type State struct {
	Entries []Entry
	input   *gitops.Result
	chart   *Chart
}

// NewState previews the snapshots that were made of the input.
func NewState(input *gitops.Result, clusters []*cluster.Snapshot, chart *Chart) (*State, error) {
	entries, err := Run(clusters, chart)
	return &State{Entries: entries, input: input, chart: chart}, err
}

// Unread reports the parts of the manifests and the values that could not be read.
func (s *State) Unread() finding.List {
	return slices.Concat(s.input.Problems, s.chart.Unread)
}

// Compare gives each entry its old state. It returns the problems of this state with those of the comparison.
func (s *State) Compare(old *State, problems finding.List) finding.List {
	pair(s.Entries, old.Entries)
	usual := plainAgent(old.chart)
	var paired []*Entry
	for i := range s.Entries {
		entry := &s.Entries[i]
		entry.isCompared = true
		if entry.old != nil {
			paired = append(paired, entry)
		}
		if entry.old == nil || !entry.old.isAgent() || entry.old.isRefused() {
			entry.usual = usual
		}
	}
	for i, found := range parallel.Map(paired, (*Entry).findChanges) {
		paired[i].changes = found
	}
	return slices.Concat(weighDoubts(problems, old.Unread()), weighDoubts(s.blindSpots(old), nil), s.lostForAnyAgent(usual))
}

// plainAgent previews an agent that has no settings of its own, in a namespace that no values name.
func plainAgent(chart *Chart) *Entry {
	var input manifests.Input
	input.Add("", []byte(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: agent}, spec: {template: {
		metadata: {labels: {`+names.TypeLabel+`: agent}}, spec: {containers: [{name: app, ports: [{containerPort: 8000}]}]}}}}`))
	s := cluster.FromManifests(input.Objects, "any-namespace")
	fleet := agents.New(s.WithChart(chart.Config, chart.Gates, chart.Webhooks), "")
	entry := newEntry(fleet, s.Workloads[0], chart)
	return &entry
}

// lostForAnyAgent reports values that protect less, when no workload of the input shows that.
func (s *State) lostForAnyAgent(before *Entry) finding.List {
	now := plainAgent(s.chart)
	now.old = before
	findings := now.protectionFindings()
	for i := range s.Entries {
		if len(findings) == 0 || len(s.Entries[i].protectionFindings()) > 0 {
			return nil
		}
	}
	for i := range findings {
		findings[i].Object = "an agent with no settings of its own"
	}
	return findings
}

// weighDoubts returns the problems of both sides. What was not checked becomes a warning, if it may hide a change.
func weighDoubts(current, old finding.List) finding.List {
	// The two sides are in different folders, so their files do not count.
	key := func(f finding.Finding) string { return f.Object + " " + f.Message }
	keys := func(findings finding.List) sets.Set[string] {
		all := sets.New[string]()
		for _, f := range findings {
			all.Insert(key(f))
		}
		return all
	}
	inCurrent, inOld := keys(current), keys(old)
	onlyOld := lists.Filter(old, func(f finding.Finding) bool { return f.Code != codes.NotChecked || !inCurrent.Has(key(f)) })

	all := slices.Concat(current, onlyOld)
	for i, f := range all {
		isChanged := inCurrent.Has(key(f)) != inOld.Has(key(f))
		if f.Doubt == finding.InDoubt || f.Doubt == finding.DoubtIfChanged && isChanged {
			all[i].Severity = finding.Warning
		}
		if i >= len(current) && f.Code == codes.NotChecked {
			all[i].Message = "in the old state, " + f.Message
		}
	}
	return all
}

// blindSpots reports the changes that this comparison cannot show.
func (s *State) blindSpots(old *State) finding.List {
	var findings finding.List
	report := func(subject finding.Subject, cause, fix string) {
		findings.Add(finding.NotChecked(subject, finding.InDoubt, cause, fix))
	}
	reportShared := func(current, earlier []string) {
		for _, path := range sets.List(sets.New(current...).Intersection(sets.New(earlier...))) {
			report(finding.Subject{Position: finding.Position{File: path}},
				"the old and the new state both read this, so a change in it does not show",
				"name the old state in a checkout of its own, made with git worktree")
		}
	}

	if s.input != old.input {
		reportShared(s.input.Followed, old.input.Followed)
	}
	if s.chart == old.chart {
		if valuesOfOurReleases(s.input) != valuesOfOurReleases(old.input) {
			report(finding.Subject{Object: "the chart"}, "its release differs in the old manifests, and both sides use the values of -f",
				"name the old release with --against")
		}
		return findings
	}
	reportShared(s.chart.ReferencedFiles, old.chart.ReferencedFiles)
	if s.chart.Revision != old.chart.Revision && s.chart.Revision != "" && old.chart.Revision != "" {
		report(finding.Subject{Object: "the chart"},
			fmt.Sprintf("it goes from %s to %s, and one chart renders both sides", old.chart.Revision, s.chart.Revision),
			"compare the output of preview -o yaml from the plugins of both versions")
	}
	return findings
}

// valuesOfOurReleases describes each release of our chart among the manifests, for comparing.
func valuesOfOurReleases(input *gitops.Result) string {
	all := sets.New[string]()
	for _, r := range input.Releases {
		if r.Likelihood() == gitops.Unrelated {
			continue
		}
		all.Insert(fmt.Sprint(r.Revision, r.Values(nil).Tree))
		if r.Chart != nil {
			all.Insert(fmt.Sprint(r.Chart.Values))
		}
	}
	return fmt.Sprint(sets.List(all))
}
