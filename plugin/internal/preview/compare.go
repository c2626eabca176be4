package preview

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/gitops"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/parallel"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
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

func (e *Entry) isAgent() bool {
	return e.old != nil && e.old.isAgent() || workloads.IsAgentOrTool(e.Template.Pod.Labels)
}

func (e *Entry) findChanges() []changes.Change {
	var found []changes.Change
	if e.old.isRejected() != e.isRejected() {
		found = append(found, changes.Change{Name: "a new Pod", Old: e.old.outcomeText(), New: e.outcomeText()})
	}
	if e.old.isRefused() || e.isRefused() || e.old.nextJSON == e.nextJSON {
		return found
	}

	// A value that is the workload's name would make a change of its own for each workload.
	names := strings.NewReplacer(e.Template.Namespace+"/"+e.Template.Name, "NAMESPACE/WORKLOAD")
	generalize := func(value string) string {
		if value == e.Template.Name {
			return "WORKLOAD"
		}
		return names.Replace(value)
	}
	for _, change := range changes.BetweenPredicted(e.old.pods(), e.pods()) {
		if !strings.HasSuffix(change.Name, " image") {
			change.Old = generalize(change.Old)
			change.New = generalize(change.New)
		}
		found = append(found, change)
	}
	return found
}

// protectionFindings reports a change that takes an agent's proxy away, makes a new hole in it, or lets more callers in.
func (e *Entry) protectionFindings() finding.List {
	switch {
	case e.isRefused():
		return nil // A Pod that is refused has an error of its own.
	case e.usual != nil && workloads.IsAgentOrTool(e.Template.Pod.Labels):
		return protectionReduced("it is a new agent or tool, whose protection would usually be %s, and is %s",
			e.usual.Next.Protection, e.Next.Protection.LostSince(e.usual.Next.Protection))
	case e.old != nil && !e.old.isRefused():
		return protectionReduced("its protection was %s, and becomes %s", e.old.Next.Protection, e.ToReview(e.old.Agent))
	default:
		return nil
	}
}

func protectionReduced(format string, before, lost agents.Protection) finding.List {
	if len(lost) == 0 {
		return nil
	}
	return finding.List{{
		Code:     codes.ProtectionReduced,
		Severity: finding.Warning,
		Message:  fmt.Sprintf(format, before.Grade(), lost.DescribeLoss()) + ", because " + lost[0].Cause,
		Fix:      lost[0].Fix + "; or, if that is meant, pass --ignore protection-reduced",
	}}
}

// place is what the old and the new state of a workload have in common.
type place struct {
	workloads.Key
	template string
}

func (e *Entry) place() place {
	return place{Key: e.Template.Key, template: strings.Join(e.Template.TemplatePath, ".")}
}

// clues say in turn which old workload a new one may be: the same, one that was moved, and one that was renamed.
var clues = []func(*Entry) string{
	func(e *Entry) string { return fmt.Sprint(e.place()) },
	func(e *Entry) string { return e.Template.Name + " " + e.place().template },
	func(e *Entry) string { return e.Template.Namespace + " " + e.imageNames() },
	(*Entry).imageNames,
	func(e *Entry) string {
		return e.Template.Namespace + " " + filepath.Base(e.Template.Object.Subject().File)
	},
}

// imageNames lists the images of the Pod's containers, without their tags and digests.
func (e *Entry) imageNames() string {
	var names []string
	for _, container := range e.Template.Pod.Spec.Containers {
		name, _, _ := strings.Cut(path.Base(container.Image), "@")
		name, _, _ = strings.Cut(name, ":")
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

// pair gives each entry its counterpart among the old ones, if it has one.
func pair(entries, old []Entry) {
	var candidates []*Entry
	for i := range old {
		candidates = append(candidates, &old[i])
	}
	isTaken := sets.New[*Entry]()
	for round, clue := range clues {
		byClue := map[string][]*Entry{}
		for _, candidate := range candidates {
			byClue[clue(candidate)] = append(byClue[clue(candidate)], candidate)
		}
		for i := range entries {
			entry := &entries[i]
			if entry.old != nil || len(byClue[clue(entry)]) == 0 {
				continue
			}
			entry.old = entry.closestOf(byClue[clue(entry)])
			isTaken.Insert(entry.old)
		}
		// Only a workload that is gone can have moved, and a new name matters only for an agent.
		candidates = lists.Filter(candidates, func(e *Entry) bool { return !isTaken.Has(e) && (round == 0 || e.isAgent()) })
	}
}

// closestOf picks among renamed workloads by what is left of their names, and among those of one name in several
// overlays by the ends of their folders' paths.
func (e *Entry) closestOf(candidates []*Entry) *Entry {
	// When a whole fleet is renamed at once, comparing each with all would take too long.
	const maxCandidates = 500
	distance := func(other *Entry) int { return levenshtein.ComputeDistance(e.Template.Name, other.Template.Name) }
	return slices.MinFunc(candidates[:min(len(candidates), maxCandidates)], func(a, b *Entry) int {
		return cmp.Or(
			cmp.Compare(distance(a), distance(b)),
			cmp.Compare(e.likenessTo(b), e.likenessTo(a)),
			cmp.Compare(b.Template.Namespace, a.Template.Namespace),
		)
	})
}

// likenessTo counts the characters that the places of two entries have in common at their ends.
func (e *Entry) likenessTo(other *Entry) int {
	own, theirs := e.origin, other.origin
	common := 0
	for common < min(len(own), len(theirs)) && own[len(own)-1-common] == theirs[len(theirs)-1-common] {
		common++
	}
	return common
}
