package compat

import (
	"fmt"
	"maps"
	"slices"
)

// inventory maps each name that users rely on to what must stay true of it, such as its default.
type inventory map[string]string

// breakingChanges describes each released entry that is gone or has changed. New entries are welcome.
func breakingChanges(released, current inventory) []string {
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(released)) {
		value, exists := current[name]
		switch {
		case !exists:
			changes = append(changes, name+" is gone")
		case value != released[name]:
			changes = append(changes, fmt.Sprintf("%s changed from [%s] to [%s]", name, released[name], value))
		}
	}
	return changes
}
