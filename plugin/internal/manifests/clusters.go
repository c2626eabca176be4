package manifests

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
)

// identity is what no two objects of one cluster share.
type identity struct {
	kind      schema.GroupKind
	namespace string
	name      string
}

// unit is the objects of one build, or all that were read from plain files. Digests are much faster to compare.
type unit map[identity][sha256.Size]byte

func newUnit(objects []Object) unit {
	u := unit{}
	var agents []identity
	allAboutAgents := sha256.Sum256([]byte(objects[0].Cluster.Folder))
	for _, object := range objects {
		encoded, _ := json.Marshal(object.Object) // It holds only JSON values.
		digest := sha256.Sum256(encoded)
		u[identityOf(object)] = digest
		if object.Cluster.Name != "" {
			// Builds for different clusters clash over this entry, even if they have no object in common.
			u[identity{}] = sha256.Sum256([]byte(object.Cluster.Name))
		}
		if MentionsAgents(encoded) {
			allAboutAgents = sha256.Sum256(slices.Concat(allAboutAgents[:], digest[:]))
			if !object.Is("", "Namespace") {
				agents = append(agents, identityOf(object))
			}
		}
	}
	// Builds that share an agent clash, unless they have the same root and agree about all agents.
	// Otherwise one could borrow the other's AgentRuntime, or hide that the agent is in two clusters.
	for _, id := range agents {
		u[id] = allAboutAgents
	}
	return u
}

// clashesWith reports whether both have an object of one name, and disagree about it.
func (u unit) clashesWith(other unit) bool {
	for id, digest := range u {
		if namesake, exists := other[id]; exists && digest != namesake {
			return true
		}
	}
	return false
}

// ByCluster divides objects into sets that could each be applied to one cluster. Overlays that define the same
// object differently, as those for staging and production do, go into different sets. Any other object is in all.
func ByCluster(objects []Object) [][]Object {
	if !slices.ContainsFunc(objects, func(object Object) bool { return object.Build != "" }) {
		return [][]Object{objects}
	}
	var builds []string
	units := map[string]unit{}
	for _, ofBuild := range lists.GroupBy(objects, func(object Object) string { return object.Build }) {
		build := ofBuild[0].Build
		builds = append(builds, build)
		units[build] = newUnit(ofBuild)
	}

	clashing := clashingBuilds(units)
	var clusters []unit
	clusterOf := map[string]int{}
	for _, build := range builds {
		if !clashing.Has(build) {
			continue
		}
		index := slices.IndexFunc(clusters, func(cluster unit) bool { return !units[build].clashesWith(cluster) })
		if index < 0 {
			index = len(clusters)
			clusters = append(clusters, unit{})
		}
		maps.Copy(clusters[index], units[build])
		clusterOf[build] = index
	}

	divided := make([][]Object, max(len(clusters), 1))
	for index := range divided {
		divided[index] = withoutRepeats(slices.DeleteFunc(slices.Clone(objects), func(object Object) bool {
			own, isInOne := clusterOf[object.Build]
			return isInOne && own != index
		}))
	}
	return divided
}

// clashingBuilds returns those that clash with any other.
func clashingBuilds(units map[string]unit) sets.Set[string] {
	buildsOf := map[identity][]string{}
	for build, objects := range units {
		for id := range objects {
			buildsOf[id] = append(buildsOf[id], build)
		}
	}
	clashing := sets.New[string]()
	for id, builds := range buildsOf {
		// Unless all agree about an object, each disagrees with at least one.
		differs := func(build string) bool { return units[build][id] != units[builds[0]][id] }
		if slices.ContainsFunc(builds[1:], differs) {
			clashing.Insert(builds...)
		}
	}
	return clashing
}

func identityOf(object Object) identity {
	return identity{kind: object.GroupVersionKind().GroupKind(), namespace: object.GetNamespace(), name: object.GetName()}
}

// withoutRepeats keeps an object that several builds have in common once.
func withoutRepeats(objects []Object) []Object {
	firstBuild := map[identity]string{}
	return slices.DeleteFunc(objects, func(object Object) bool {
		id := identityOf(object)
		if _, seen := firstBuild[id]; !seen {
			firstBuild[id] = object.Build
		}
		return firstBuild[id] != object.Build
	})
}
