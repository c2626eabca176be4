package settings

import "github.com/kagenti/kagenti-webhook/server/inject/config"

// Source is the layer that decided a value.
type Source struct {
	layer string
	// name says which label, annotation, add-on, override or AgentRuntime, in a layer that has several.
	name string
}

const (
	labelLayer      = "label"
	annotationLayer = "annotation"
)

// The sources that have no name.
var (
	// FromConfigFile is config.yaml without its overrides.
	FromConfigFile = Source{layer: "config.yaml"}
	// FromPod is the Pod's spec.
	FromPod = Source{layer: "the Pod"}
	// FromBuiltIn is the built-in default.
	FromBuiltIn = Source{layer: "built-in default"}
	// fromConfiguration is the built-in default, config.yaml or an override. sourceInConfig tells them apart.
	fromConfiguration = Source{}
)

func fromRuntime(name string) Source   { return Source{layer: "AgentRuntime", name: name} }
func fromLabel(key string) Source      { return Source{layer: labelLayer, name: key} }
func fromAnnotation(key string) Source { return Source{layer: annotationLayer, name: key} }

// FromAddon is the source of what an add-on sets.
func FromAddon(name string) Source {
	return Source{layer: "add-on", name: name}
}

// IsOnPod reports whether the source is a label or an annotation that the Pod's author, or another webhook, set.
func (s Source) IsOnPod() bool {
	return s.layer == labelLayer || s.layer == annotationLayer
}

// String is what explain prints.
func (s Source) String() string {
	if s.name == "" {
		return s.layer
	}
	return s.layer + " " + s.name
}

// sourceInConfig returns the layer of the configuration that last changed a value.
// The chart writes every default into config.yaml, so that file counts as the source only where it differs.
func (s *Settings) sourceInConfig(textIn func(*config.Config) string) Source {
	configured := s.Config
	for ; configured.Variant.Below != nil; configured = configured.Variant.Below {
		if textIn(configured) != textIn(configured.Variant.Below) {
			applied := configured.Variant.Applied
			return Source{layer: "override", name: applied[len(applied)-1]}
		}
	}
	if textIn(configured) == textIn(config.BuiltIn()) {
		return FromBuiltIn
	}
	return FromConfigFile
}
