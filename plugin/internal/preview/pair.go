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

	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
)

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
