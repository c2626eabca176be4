package keys

import (
	"slices"
	"strings"
)

// Reader reads a Pod's labels and annotations by their names under Prefix. It also returns
// each key as the Pod spells it, so that a message names what the user wrote.
type Reader struct {
	Labels      map[string]string
	Annotations map[string]string
	// Rossoctl makes it read each key under RossoctlPrefix too.
	Rossoctl bool
}

// AsRossoctl returns one of our keys under RossoctlPrefix.
func AsRossoctl(key string) string {
	return RossoctlPrefix + strings.TrimPrefix(key, Prefix)
}

// IsAgentOrTool reports whether a value of TypeLabel asks for injection.
func IsAgentOrTool(podType string) bool {
	return podType == Agent || podType == Tool
}

// Label returns a label's value. If the Pod has it under both prefixes, the value with the higher priority wins.
func (r Reader) Label(key string) (value, spelled string) {
	value = r.Labels[key]
	if !r.Rossoctl {
		return value, key
	}
	alias := AsRossoctl(key)
	if aliased := r.Labels[alias]; priority(key, aliased) > priority(key, value) {
		return aliased, alias
	}
	return value, key
}

// priority puts an opt-out first. It also puts an agent before a tool, which may get no sidecars.
func priority(key, value string) int {
	switch {
	case !slices.Contains(labelValues[key], value):
		return 0
	case value == Disabled || value == "false" || value == Agent:
		return 2
	}
	return 1
}

// Annotation returns an annotation's value. If the Pod has it under both prefixes, Prefix wins.
func (r Reader) Annotation(key string) (value, spelled string) {
	value, set := r.Annotations[key]
	if set || !r.Rossoctl {
		return value, key
	}
	alias := AsRossoctl(key)
	if aliased, set := r.Annotations[alias]; set {
		return aliased, alias
	}
	return "", key
}

// HasRossoctlType reports whether the Pod is an agent or a tool under RossoctlPrefix, whether or not that is read.
func (r Reader) HasRossoctlType() bool {
	return IsAgentOrTool(r.Labels[RossoctlPrefix+"type"])
}
