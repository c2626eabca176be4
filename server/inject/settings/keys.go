package settings

import (
	"maps"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
)

// Keys reads a Pod's labels and annotations by their names under names.Prefix. It also returns
// each key as the Pod spells it, so that a message names what the user wrote.
type Keys struct {
	Labels      map[string]string
	Annotations map[string]string
	// Rossoctl makes it read each key under names.RossoctlPrefix too.
	Rossoctl bool
}

// Label returns a label's value. If the Pod has it under both prefixes, the value with the higher priority wins.
func (k Keys) Label(key string) (value, spelled string) {
	value = k.Labels[key]
	if !k.Rossoctl {
		return value, key
	}
	alias := names.AsRossoctl(key)
	if aliased := k.Labels[alias]; priority(key, aliased) > priority(key, value) {
		return aliased, alias
	}
	return value, key
}

// Switch reads a label that is on unless it is "false". Any value but "true" and "false" draws a warning elsewhere.
func (k Keys) Switch(label string) Setting[bool] {
	value, spelled := k.Label(label)
	if value != "true" && value != "false" {
		return Setting[bool]{Value: true, Source: fromConfiguration}
	}
	return Setting[bool]{Value: value == "true", Source: fromLabel(spelled)}
}

// priority puts an opt-out first. It also puts an agent before a tool, which may get no sidecars.
func priority(key, value string) int {
	switch {
	case !slices.Contains(labelValues[key], value):
		return 0
	case value == names.Disabled || value == "false" || value == names.Agent:
		return 2
	}
	return 1
}

// Annotation returns an annotation's value. If the Pod has it under both prefixes, names.Prefix wins.
func (k Keys) Annotation(key string) (value, spelled string) {
	value, set := k.Annotations[key]
	if set || !k.Rossoctl {
		return value, key
	}
	alias := names.AsRossoctl(key)
	if aliased, set := k.Annotations[alias]; set {
		return aliased, alias
	}
	return "", key
}

// RequiresAuth is false for an annotation that cannot be read, which refuses only a Pod that gets the proxy.
func (k Keys) RequiresAuth() bool {
	text, _ := k.Annotation(names.RequireAuthAnnotation)
	isRequired, _ := parse.Bool(strings.TrimSpace(text))
	return isRequired
}

// HasRossoctlType reports whether the Pod is an agent or a tool under names.RossoctlPrefix, whether or not that is read.
func (k Keys) HasRossoctlType() bool {
	return names.IsAgentOrTool(k.Labels[names.RossoctlPrefix+"type"])
}

// labelValues lists the values that each of our labels understands.
var labelValues = map[string][]string{
	names.TypeLabel:         {names.Agent, names.Tool},
	names.InjectLabel:       {names.Enabled, names.Disabled},
	names.SPIRELabel:        {names.Enabled, names.Disabled},
	names.ProxyLabel:        {"true", "false"},
	names.SpiffeHelperLabel: {"true", "false"},
	names.RegistrationLabel: {"true", "false"},
}

// knownNames is every label and annotation that has a meaning on a Pod, without its prefix.
// It is sorted, so that the same typo always gets the same suggestion.
var knownNames = listKnownNames()

func listKnownNames() []string {
	keys := []string{
		names.NativeAnnotation, names.KeepGuaranteedAnnotation, names.CredentialsAnnotation,
		names.ExcludedPortsAnnotation, names.BypassPathsAnnotation, names.CaptureAnnotation,
		names.InboundPortAnnotation, names.RequireAuthAnnotation, names.OutboundPortsAnnotation, v1alpha1.AuthVersionAnnotation,
		names.StatusAnnotation, names.OriginalImagesAnnotation,
	}
	keys = slices.AppendSeq(keys, maps.Keys(labelValues))
	for _, container := range names.Containers {
		for _, field := range resourceFields {
			keys = append(keys, field.annotation(container))
		}
	}
	for i, key := range keys {
		keys[i] = strings.TrimPrefix(key, names.Prefix)
	}
	slices.Sort(keys)
	return keys
}

// IsKey reports whether a label or an annotation, under either prefix, has a meaning on a Pod.
func IsKey(key string) bool {
	name, hasPrefix := strings.CutPrefix(key, names.Prefix)
	if !hasPrefix {
		name, hasPrefix = strings.CutPrefix(key, names.RossoctlPrefix)
	}
	return hasPrefix && slices.Contains(knownNames, name)
}

func isLabel(name string) bool {
	return labelValues[names.Prefix+name] != nil
}
