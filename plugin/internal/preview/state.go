package preview

import (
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
	return slices.Concat(weighDoubts(problems, old.Unread()), s.blindSpots(old), s.lostForAnyAgent(usual))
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

// keyOf is the same for a finding on both sides. They are in different folders, so its file does not count.
func keyOf(f finding.Finding) string {
	return f.Object + " " + f.Message + f.Unchecked
}

func keysOf(findings finding.List) sets.Set[string] {
	keys := sets.New[string]()
	for _, f := range findings {
		keys.Insert(keyOf(f))
	}
	return keys
}

// weighDoubts returns the problems of both sides. What was not checked becomes a warning, if it may hide a change.
func weighDoubts(current, old finding.List) finding.List {
	inCurrent, inOld := keysOf(current), keysOf(old)
	onlyOld := lists.Filter(old, func(f finding.Finding) bool { return f.Code != codes.NotChecked || !inCurrent.Has(keyOf(f)) })

	all := slices.Concat(current, onlyOld)
	for i, f := range all {
		isChanged := inCurrent.Has(keyOf(f)) != inOld.Has(keyOf(f))
		if f.Doubt == finding.InDoubt || f.Doubt == finding.DoubtIfChanged && isChanged {
			all[i].Severity = finding.Warning
		}
		if i >= len(current) && f.Code == codes.NotChecked {
			all[i].Message = "in the old state, " + f.Message
		}
	}
	return all
}
