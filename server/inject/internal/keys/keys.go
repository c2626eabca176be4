// Package keys names the labels and annotations that the engine reads and writes, and finds
// likely typos of them. The annotation of a setting is declared with that setting.
package keys

const (
	// Prefix starts each of our keys.
	Prefix = "kagenti.io/"
	// RossoctlPrefix is what Kagenti calls it from v0.7. We can read keys under it, and never write one.
	RossoctlPrefix = "rossoctl.io/"
)

// The labels that decide whether a Pod is injected, and with what.
const (
	TypeLabel         = Prefix + "type"
	InjectLabel       = Prefix + "inject"
	SPIRELabel        = Prefix + "spire"
	ProxyLabel        = Prefix + "envoy-proxy-inject"
	SpiffeHelperLabel = Prefix + "spiffe-helper-inject"
	RegistrationLabel = Prefix + "client-registration-inject"
)

// The values of those labels, besides "true" and "false".
const (
	Agent    = "agent"
	Tool     = "tool"
	Enabled  = "enabled"
	Disabled = "disabled"
)

// The annotations that the engine writes.
const (
	StatusAnnotation           = Prefix + "injection-status"
	OriginalImagesAnnotation   = Prefix + "original-images"
	OriginalURLAnnotation      = Prefix + "original-url"
	ProxyConfigAnnotation      = Prefix + "authbridge-config"
	DefaultContainerAnnotation = "kubectl.kubernetes.io/default-container"
)

// labelValues lists the values that each of our labels understands.
var labelValues = map[string][]string{
	TypeLabel:         {Agent, Tool},
	InjectLabel:       {Enabled, Disabled},
	SPIRELabel:        {Enabled, Disabled},
	ProxyLabel:        {"true", "false"},
	SpiffeHelperLabel: {"true", "false"},
	RegistrationLabel: {"true", "false"},
}

// WrittenOnPods reports whether the annotation is one in which the engine records what it did.
func WrittenOnPods(annotation string) bool {
	return annotation == StatusAnnotation || annotation == OriginalImagesAnnotation
}
