package changes

import (
	"cmp"
	"maps"
	"slices"
)

// Tally counts the workloads that each change reaches.
type Tally map[Change]int

// Add counts the changes of one workload.
func (t Tally) Add(ofWorkload []Change) {
	for _, change := range ofWorkload {
		t[change]++
	}
}

// ByReach returns the changes, first those that reach the most workloads.
func (t Tally) ByReach() []Change {
	sorted := Sorted(slices.Collect(maps.Keys(t)))
	slices.SortStableFunc(sorted, func(a, b Change) int { return cmp.Compare(t[b], t[a]) })
	return sorted
}
