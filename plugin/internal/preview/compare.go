package preview

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/parallel"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// Compare gives each entry its counterpart among those of the old values and manifests.
func Compare(entries, old []Entry) {
	// Overlays can have workloads of one name. Those are paired by the end of their folders' paths.
	type place struct {
		workloads.Key
		template string
	}
	placeOf := func(e *Entry) place {
		return place{Key: e.Template.Key, template: strings.Join(e.Template.TemplatePath, ".")}
	}
	byPlace := map[place][]*Entry{}
	for i := range old {
		byPlace[placeOf(&old[i])] = append(byPlace[placeOf(&old[i])], &old[i])
	}

	// A workload that is gone from its namespace may have moved to another.
	gone := maps.Clone(byPlace)
	for i := range entries {
		delete(gone, placeOf(&entries[i]))
	}
	moved := map[place][]*Entry{}
	for from, candidates := range gone {
		from.Namespace = ""
		moved[from] = append(moved[from], candidates...)
	}

	var paired []*Entry
	for i := range entries {
		entry := &entries[i]
		entry.isCompared = true
		here := placeOf(entry)
		candidates := byPlace[here]
		if len(candidates) == 0 {
			here.Namespace = ""
			candidates = moved[here]
		}
		if len(candidates) == 0 {
			continue
		}
		counterpart := slices.MaxFunc(candidates, func(a, b *Entry) int {
			byLikeness := cmp.Compare(entry.likenessTo(a), entry.likenessTo(b))
			return cmp.Or(byLikeness, cmp.Compare(a.Template.Namespace, b.Template.Namespace))
		})
		entry.old = counterpart
		paired = append(paired, entry)
	}
	for i, found := range parallel.Map(paired, (*Entry).findChanges) {
		paired[i].changes = found
	}
}

// likenessTo counts the characters that the places of two entries have in common at their ends.
func (e *Entry) likenessTo(other *Entry) int {
	own := cmp.Or(e.Template.Object.Build, e.Template.Object.Subject().Place())
	theirs := cmp.Or(other.Template.Object.Build, other.Template.Object.Subject().Place())
	common := 0
	for common < min(len(own), len(theirs)) && own[len(own)-1-common] == theirs[len(theirs)-1-common] {
		common++
	}
	return common
}

func (e *Entry) isAgent() bool {
	return e.old != nil && e.old.isAgent() || workloads.IsAgentOrTool(e.Template.Pod.Labels)
}

func (e *Entry) findChanges() []changes.Change {
	var found []changes.Change
	if e.old.isRejected() != e.isRejected() {
		found = append(found, changes.Change{Name: "a new Pod", Old: e.old.outcomeText(), New: e.outcomeText()})
	}
	if e.old.isRefused() || e.isRefused() || bytes.Equal(e.old.NextJSON, e.NextJSON) {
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
	for _, change := range changes.BetweenPredicted(e.old.Change(), e.Change()) {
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
	if e.old == nil || e.old.isRefused() || e.isRefused() {
		return nil // A Pod that is refused has an error of its own.
	}
	lost := e.ToReview(e.old.Agent)
	if len(lost) == 0 {
		return nil
	}
	return finding.List{{
		Code:     codes.ProtectionReduced,
		Severity: finding.Warning,
		Message: fmt.Sprintf("its protection was %s, and becomes %s, because %s",
			e.old.Next.Protection.Grade(), lost.DescribeLoss(), lost[0].Cause),
		Fix: lost[0].Fix + "; or, if that is meant, pass --ignore protection-reduced",
	}}
}

// BlindSpots reports what a comparison of two sets of values cannot show.
func BlindSpots(chart, old *Chart) finding.List {
	var findings finding.List
	if chart.Revision != old.Revision && chart.Revision != "" && old.Revision != "" {
		findings.Add(finding.New(codes.NotChecked, finding.Subject{Object: "the chart"},
			fmt.Sprintf("it goes from %s to %s, and one chart renders both sides", old.Revision, chart.Revision)).
			WithFix("compare the output of preview -o yaml from the plugins of both versions"))
	}
	for _, file := range chart.ReferencedFiles {
		if slices.Contains(old.ReferencedFiles, file) {
			findings.Add(finding.New(codes.NotChecked, finding.Subject{Position: finding.Position{File: file}},
				"the old and the new release both read this file, so a change in it does not show").
				WithSeverity(finding.Warning).
				WithFix("name the old release in a checkout of its own, made with git worktree"))
		}
	}
	return findings
}
