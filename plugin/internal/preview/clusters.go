package preview

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/gitops"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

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
