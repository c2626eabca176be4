package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/gitops"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// blindSpots reports the changes whose effect a comparison of Pods cannot show.
func (s *State) blindSpots(old *State) finding.List {
	clusters := clustersOf(s, old)
	var findings finding.List
	compare := func(current, earlier []*gitops.Release) {
		findings.Add(compareReleases(s.ourReleases(current), old.ourReleases(lists.Filter(earlier, clusters.isInUse)))...)
	}
	if s.input != old.input {
		findings.Add(readByBoth(s.input.Followed, old.input.Followed)...)
		compare(s.input.Releases, old.input.Releases)
		for cluster := range clusters.withAgents {
			compare(clusters.releasesIn(s, cluster), clusters.releasesIn(old, cluster))
		}
		findings.Add(s.reroutedAgents(clusters)...)
		findings.Add(s.vanishedAgents(old)...)
	}
	if s.chart != old.chart {
		findings.Add(readByBoth(s.chart.ReferencedFiles, old.chart.ReferencedFiles)...)
		compare(s.chart.Choice.Releases, old.chart.Choice.Releases)
	}
	return findings
}

func blindSpot(subject finding.Subject, cause, fix string) finding.Finding {
	return finding.NotChecked(subject, finding.InDoubt, cause, fix).WithSeverity(finding.Warning)
}

const (
	reviewByHand = "review that by hand; if it is meant, pass --ignore not-checked for this change"
	useWorktree  = "name the old state in a checkout of its own, made with git worktree"
)

func readByBoth(current, old []string) finding.List {
	var findings finding.List
	for _, path := range sets.List(sets.New(current...).Intersection(sets.New(old...))) {
		findings.Add(blindSpot(finding.Subject{Position: finding.Position{File: path}},
			"the old and the new state both read this, so a change in it does not show", useWorktree))
	}
	return findings
}

// reroutedAgents reports the agents that are no longer applied, come from another repository, or go to another cluster.
func (s *State) reroutedAgents(clusters *clusters) finding.List {
	var findings finding.List
	for i := range s.Entries {
		entry := &s.Entries[i]
		if !entry.isAgent() {
			continue
		}
		object := entry.Template.Object
		var cause string
		if entry.old != nil {
			cause = changeOfRepositories(object.Repositories, entry.old.Template.Object.Repositories)
		}
		if cause == "" && clusters.isUnknownFor(entry) {
			cause = fmt.Sprintf("it now goes to the cluster %.200s of %.200s, which is not known to protect it in the same way",
				object.Cluster.Destination(), object.Cluster.Folder)
		}
		if cause != "" {
			findings.Add(blindSpot(object.Subject(), cause, reviewByHand))
		}
	}
	return findings
}

// changeOfRepositories describes it for an object that was applied, or returns "".
func changeOfRepositories(current, old []string) string {
	switch {
	case len(old) == 0 || slices.Equal(current, old):
		return ""
	case len(current) == 0:
		return "nothing is known to apply it any more, so what takes its place is not checked"
	default:
		return fmt.Sprintf("it now comes from %.300s in place of %.300s, and the checkout is read for both",
			strings.Join(current, " and "), strings.Join(old, " and "))
	}
}

// vanishedAgents reports each agent that is gone, if something new may be that agent in another form.
func (s *State) vanishedAgents(old *State) finding.List {
	hasSuccessor := sets.New[*Entry]()
	newWorkloads := map[string][]string{}
	for i := range s.Entries {
		entry := &s.Entries[i]
		hasSuccessor.Insert(entry.old)
		if entry.old == nil && !entry.isAgent() {
			newWorkloads[entry.Template.Namespace] = append(newWorkloads[entry.Template.Namespace], entry.name())
		}
	}
	var newlyUnchecked []string
	wasUnchecked := keysOf(old.input.Problems)
	for _, f := range s.input.Problems.Only(codes.NotChecked) {
		if !wasUnchecked.Has(keyOf(f)) {
			newlyUnchecked = append(newlyUnchecked, cmp.Or(f.Object, f.Place()))
		}
	}

	var findings finding.List
	for i := range old.Entries {
		gone := &old.Entries[i]
		if !gone.isAgent() || hasSuccessor.Has(gone) {
			continue
		}
		namespace := gone.Template.Namespace
		wasUnseen := sets.New(old.input.Unseen.In(namespace)...)
		newlyUnseen := lists.Filter(s.input.Unseen.In(namespace), func(name string) bool { return !wasUnseen.Has(name) })
		if suspects := slices.Concat(newlyUnseen, newlyUnchecked, newWorkloads[namespace]); len(suspects) > 0 {
			findings.Add(blindSpot(finding.Subject{Object: gone.Template.Subject().Object},
				"this agent is gone, and "+suspects[0]+" may run it now, with no proxy", reviewByHand))
		}
	}
	return findings
}

// clusters are those to which Flux or Argo CD applies the agents of a comparison.
type clusters struct {
	// byFolder is true if the repository applies our release together with agents. Otherwise a folder tells nothing.
	byFolder bool
	// withAgents have agents in the new state, and hadAgents had them in the old one.
	withAgents, hadAgents sets.Set[manifests.Cluster]
	// withOurValues have a release with the values of the new state.
	withOurValues sets.Set[manifests.Cluster]
}

func clustersOf(current, old *State) *clusters {
	c := &clusters{byFolder: hasReleaseBesideAgents(current) || hasReleaseBesideAgents(old)}
	c.withAgents = c.ofAgents(current)
	c.hadAgents = c.ofAgents(old)
	c.withOurValues = sets.New[manifests.Cluster]()
	for _, r := range current.releasesInCheckout() {
		if current.chart.Choice.Covers(r) {
			c.withOurValues.Insert(c.key(r.Target))
		}
	}
	return c
}

func (c *clusters) key(cluster manifests.Cluster) manifests.Cluster {
	if !c.byFolder {
		cluster.Folder = ""
	}
	cluster.Name = cluster.Destination()
	return cluster
}

// of returns the cluster of an agent, and false for another workload or one that nothing applies.
func (c *clusters) of(e *Entry) (manifests.Cluster, bool) {
	object := e.Template.Object
	return c.key(object.Cluster), e.isAgent() && object.IsApplied()
}

func (c *clusters) ofAgents(s *State) sets.Set[manifests.Cluster] {
	all := sets.New[manifests.Cluster]()
	for i := range s.Entries {
		if cluster, isApplied := c.of(&s.Entries[i]); isApplied {
			all.Insert(cluster)
		}
	}
	return all
}

func (s *State) releasesInCheckout() []*gitops.Release {
	return lists.Filter(slices.Concat(s.input.Releases, s.input.OtherReleases), (*gitops.Release).MayBeOurs)
}

// hasReleaseBesideAgents reports whether a release of ours and an agent have the same folder and destination.
func hasReleaseBesideAgents(s *State) bool {
	c := clusters{byFolder: true}
	withAgents := c.ofAgents(s)
	return slices.ContainsFunc(s.releasesInCheckout(), func(r *gitops.Release) bool { return withAgents.Has(c.key(r.Target)) })
}

func (c *clusters) releasesIn(s *State, cluster manifests.Cluster) []*gitops.Release {
	return lists.Filter(s.releasesInCheckout(), func(r *gitops.Release) bool { return c.byFolder && c.key(r.Target) == cluster })
}

// isInUse is false for an old release in another cluster, which has lost all its agents.
func (c *clusters) isInUse(r *gitops.Release) bool {
	cluster := c.key(r.Target)
	return cluster.Name == manifests.OwnCluster || c.withAgents.Has(cluster) || !c.hadAgents.Has(cluster)
}

// isUnknownFor reports whether an agent arrives in a cluster in which its Pod may be another than the preview shows.
func (c *clusters) isUnknownFor(e *Entry) bool {
	cluster, isApplied := c.of(e)
	if !isApplied {
		return false
	}
	if e.old != nil {
		if before, wasApplied := c.of(e.old); wasApplied {
			// Its old Pod is shown with the values of its new cluster too, so only full protection proves that it loses nothing.
			isShown := c.withOurValues.Has(cluster) && (c.withOurValues.Has(before) || len(e.Next.Protection) == 0)
			return cluster != before && !isShown
		}
	}
	isUsual := c.hadAgents.Has(cluster) || !c.byFolder && cluster.Name == manifests.OwnCluster
	return !isUsual && !c.withOurValues.Has(cluster)
}
