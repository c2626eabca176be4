// Package lists groups items, and names a few of many.
package lists

import (
	"fmt"
	"slices"
	"strings"
)

// GroupBy returns the groups in the order of their first items.
func GroupBy[T any, K comparable](items []T, keyOf func(T) K) [][]T {
	var groups [][]T
	indexes := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		index, seen := indexes[key]
		if !seen {
			index = len(groups)
			indexes[key] = index
			groups = append(groups, nil)
		}
		groups[index] = append(groups[index], item)
	}
	return groups
}

// FirstOfEach keeps the first item with each key.
func FirstOfEach[T any, K comparable](items []T, keyOf func(T) K) []T {
	var firsts []T
	for _, group := range GroupBy(items, keyOf) {
		firsts = append(firsts, group[0])
	}
	return firsts
}

// Summarize sorts the names, drops repeats, lists the first few and counts the rest.
func Summarize(names []string) string {
	return SummarizeWith(names, ", ")
}

// SummarizeWith is Summarize with another separator.
func SummarizeWith(items []string, separator string) string {
	const maxListed = 3
	unique := slices.Compact(slices.Sorted(slices.Values(items)))
	if len(unique) <= maxListed {
		return strings.Join(unique, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(unique[:maxListed], separator), len(unique)-maxListed)
}

// Filter returns the items to keep, and leaves the list as it is.
func Filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
