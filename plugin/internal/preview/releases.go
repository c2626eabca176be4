package preview

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/gitops"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// release is one of our chart on one side of a comparison.
type release struct {
	*gitops.Release
	// isCovered is true if the Pods of that side are shown with its values.
	isCovered bool
}

func (s *State) ourReleases(releases []*gitops.Release) []release {
	var all []release
	for _, r := range s.chart.Choice.Ours(releases) {
		all = append(all, release{Release: r, isCovered: s.chart.Choice.Covers(r)})
	}
	return all
}

// compareReleases reports each release that is gone, or has changed in a way that the Pods do not show.
func compareReleases(current, old []release) finding.List {
	if len(old) == 0 {
		return nil
	}
	var changed []release
	for _, before := range old {
		index := slices.IndexFunc(current, func(now release) bool { return now.changeSince(before) == nil })
		if index < 0 {
			changed = append(changed, before)
		} else {
			current = slices.Delete(current, index, index+1)
		}
	}

	var findings finding.List
	for i, before := range changed {
		if i < len(current) {
			findings.Add(current[i].changeSince(before)...)
			continue
		}
		findings.Add(blindSpot(finding.Subject{Object: before.Subject().Object},
			"this release of the webhook is gone, so the agents in its cluster may get no proxy", reviewByHand))
	}
	for _, added := range current[min(len(changed), len(current)):] {
		if !added.isCovered {
			findings.Add(blindSpot(added.Subject(), "this release of the webhook is new, and has other values than -f",
				"run the command for this release too"))
		}
	}
	return findings
}

// changeSince reports the first change, or returns nil.
func (r release) changeSince(old release) finding.List {
	report := func(cause, fix string) finding.List { return finding.List{blindSpot(r.Subject(), cause, fix)} }
	if old.IsApplied() && !r.IsApplied() {
		return report("nothing is known to apply this release of the webhook any more, so its agents may get no proxy", reviewByHand)
	}
	if r.IsApplied() && !manifests.IsFile(old.Subject().File) {
		return report("the old release comes from a pipe, so it lacks what the objects that apply it do to it", useWorktree)
	}
	if cause := changeOfRepositories(r.Repositories, old.Repositories); cause != "" {
		return report(cause, reviewByHand)
	}

	before := old.traits()
	for i, now := range r.traits() {
		if now.value != before[i].value && now.value != "" && before[i].value != "" {
			return report(fmt.Sprintf("its %s changes from %.200s to %.200s, and the preview cannot show the effect",
				now.name, before[i].value, now.value), now.fix)
		}
	}
	isShown := r.isCovered && old.isCovered
	if r.Settings() != old.Settings() && !isShown {
		return report("its values change, and are not those that the preview uses",
			"name this release with -f, and its old state with --against; with several clusters, run the command once for each")
	}
	return nil
}

// trait is a part of a release other than its values. Its value is empty if it is not known.
type trait struct {
	name, value, fix string
}

func (r release) traits() []trait {
	chart, version := r.ChartName, r.Revision
	if r.Chart != nil {
		chart = r.Chart.Name()
	}
	if dependency := r.Dependency(); dependency != nil {
		chart, version = dependency.Repository+" "+dependency.Name, dependency.Version
	}
	// The name of a source matters only if its URL is not known.
	source := r.Source
	if r.Repository != "" {
		source = ""
	}
	return []trait{
		{name: "cluster", value: r.Target.Destination(), fix: reviewByHand},
		{name: "namespace", value: r.Install.Namespace, fix: reviewByHand},
		{name: "source", value: source, fix: reviewByHand},
		{name: "repository", value: r.Repository, fix: reviewByHand},
		{name: "chart", value: chart, fix: reviewByHand},
		{name: "chart's version", value: version, fix: "compare the output of preview -o yaml from the plugins of both versions"},
	}
}
