package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
)

// changeGroup is the changes that reach exactly the same workloads.
type changeGroup struct {
	changes []changes.Change
	entries []*Entry
	// added is what these changes add to the requests of all the replicas.
	added corev1.ResourceList
}

// changeGroups returns each distinct change once, first those that reach the most workloads.
func (v *View) changeGroups() []*changeGroup {
	tally := changes.Tally{}
	reached := map[changes.Change][]*Entry{}
	for i := range v.Entries {
		entry := &v.Entries[i]
		tally.Add(entry.changes)
		for _, change := range entry.changes {
			reached[change] = append(reached[change], entry)
		}
	}

	var groups []*changeGroup
	groupOf := map[changes.Change]*changeGroup{}
	byFirstEntry := map[*Entry][]*changeGroup{}
	for _, change := range tally.ByReach() {
		entries := reached[change]
		candidates := byFirstEntry[entries[0]]
		index := slices.IndexFunc(candidates, func(group *changeGroup) bool { return slices.Equal(group.entries, entries) })
		if index < 0 {
			index = len(candidates)
			groups = append(groups, &changeGroup{entries: entries, added: corev1.ResourceList{}})
			byFirstEntry[entries[0]] = append(candidates, groups[len(groups)-1])
		}
		group := byFirstEntry[entries[0]][index]
		group.changes = append(group.changes, change)
		groupOf[change] = group
	}

	for i := range v.Entries {
		v.Entries[i].addRequestsTo(groupOf)
	}
	return groups
}

// addRequestsTo counts what the workload's requests grow by once, under the change that is most likely the cause.
func (e *Entry) addRequestsTo(groupOf map[changes.Change]*changeGroup) {
	if len(e.changes) == 0 || e.old.isRefused() || e.isRefused() {
		return
	}
	replicas, _ := e.Template.Replicas()
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		cause := slices.IndexFunc(e.changes, func(change changes.Change) bool {
			addsContainers := slices.Contains([]string{"profile", "sidecars", "add-ons"}, change.Name)
			return addsContainers || strings.HasSuffix(change.Name, " "+string(name)+" request")
		})
		added := groupOf[e.changes[max(cause, 0)]].added

		growth := e.addedRequest(name)
		growth.Sub(e.old.addedRequest(name))
		growth.Mul(int64(replicas))
		growth.Add(added[name])
		added[name] = growth
	}
}

// maxNames is how many workloads are named for one change or finding.
const maxNames = 5

// listNames names the first few, and counts the others. format is applied to each name.
func listNames(entries []*Entry, format func(string) string) string {
	var names []string
	for _, entry := range entries[:min(len(entries), maxNames)] {
		names = append(names, format(entry.name()))
	}
	if len(entries) > maxNames {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(entries)-maxNames)
	}
	return strings.Join(names, ", ")
}

// describeCost returns a sentence about the requests.
func (g *changeGroup) describeCost() string {
	var added, freed []string
	for _, requested := range []struct {
		name  corev1.ResourceName
		label string
	}{
		{name: corev1.ResourceCPU, label: "CPU"},
		{name: corev1.ResourceMemory, label: "memory"},
	} {
		amount := g.added[requested.name].DeepCopy()
		switch amount.Sign() {
		case 1:
			added = append(added, amount.String()+" "+requested.label)
		case -1:
			amount.Neg()
			freed = append(freed, amount.String()+" "+requested.label)
		}
	}

	var effects []string
	if len(added) > 0 {
		effects = append(effects, "adds "+strings.Join(added, " and "))
	}
	if len(freed) > 0 {
		effects = append(effects, "frees "+strings.Join(freed, " and "))
	}
	if len(effects) == 0 {
		return "It adds no CPU or memory."
	}
	return "It " + strings.Join(effects, " and ") + " in total."
}

// examples returns one workload for each group, whose diff shows the change.
func examples(groups []*changeGroup) []*Entry {
	var chosen []*Entry
	seen := sets.New[*Entry]()
	for _, group := range groups {
		// A workload with few other changes shows this one best.
		example := slices.MinFunc(group.entries, func(a, b *Entry) int { return cmp.Compare(len(a.changes), len(b.changes)) })
		if !seen.Has(example) {
			seen.Insert(example)
			chosen = append(chosen, example)
		}
	}
	return chosen
}
